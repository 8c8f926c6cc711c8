"""`make man`: kerntax(1) and a page for each command, made from the commands' own parsers."""

import argparse
import textwrap
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from argparse_manpage.manpage import Manpage

from kerntax.cli.main import COMMANDS, build_parsers
from kerntax.model.modes import BOOT_MODES, DEFAULT

DEFAULTS = "An option's default is in parentheses."
MODES = {
    DEFAULT: "The machine as it is.",
    "ssbd": "The workload runs with speculative store bypass disabled.",
    "ibpb": "The branch predictor is emptied on switches to and from the workload.",
    **{name: f"Boot with {' '.join(arguments)}" for name, arguments in BOOT_MODES.items()},
    "NAME='ARGUMENTS'": "Boot with these kernel arguments.",
}
STATUSES = {
    "0": "Done.",
    "1": "The measurement failed.",
    "2": "Bad usage or input.",
    "3": "Surely slower than --fail-above allows.",
    "4": "The data cannot tell that, or a bisection blames no commit.",
}
MANUAL = "The manual is in docs/ of the source, and in /usr/share/doc/kerntax of the package."


def pages() -> dict[str, str]:
    """Each page's text, by its name."""
    parser, commands = build_parsers()
    # Or the library would put every command's options on this one page.
    parser._positionals._group_actions.clear()
    sections = {
        "commands": _list({f"kerntax-{name}(1)": text for name, text in COMMANDS.items()}),
        "modes": _list(MODES),
        "exit status": _list(STATUSES),
    }
    summary = "what CPU vulnerability mitigations cost a workload, and where"
    found = {"kerntax": _page(parser, summary, ["kerntax COMMAND [OPTIONS]"], sections, "perf(1)")}
    for name, command in commands.items():
        command.description = f"{command.description} {DEFAULTS}"
        page = _page(command, COMMANDS[name], _synopsis(command), {}, "kerntax(1)")
        found[f"kerntax-{name}"] = page
    return found


def _page(
    parser: argparse.ArgumentParser,
    summary: str,
    synopsis: Iterable[str],
    sections: dict[str, str],
    see_also: str,
) -> str:
    # The library would fill the examples into one paragraph.
    examples, parser.epilog = textwrap.dedent((parser.epilog or "").partition("\n")[2]), None
    page = Manpage(parser)
    page.prog, page.description = parser.prog.replace(" ", "-"), summary
    page.source, page.manual = f"kerntax {version('kerntax')}", "kerntax manual"
    sections = {
        "synopsis": "\n.br\n".join(map(_text, synopsis)),
        **sections,
        **({"examples": f".nf\n{_example_lines(examples)}\n.fi"} if examples else {}),
        "see also": f"{see_also}\n.PP\n{_text(MANUAL)}",
    }
    for heading, text in sections.items():
        page.add_section(heading, "=", text)
    # Options and paths are neither hyphenated nor stretched, so that a search finds them.
    title, _, body = str(page).partition("\n")
    title = title.replace(r"\-", "-")  # or mandoc cannot read the date
    return f"{title}\n.nh\n.ad l\n{body}"


def _synopsis(command: argparse.ArgumentParser) -> list[str]:
    """argparse's own lists dozens of options."""
    if command.usage:
        return [line.strip() for line in (command.usage % {"prog": command.prog}).splitlines()]
    needed = (one for one in command._actions if one.required and one.help != argparse.SUPPRESS)
    words = [
        " ".join([*one.option_strings[:1], str(one.metavar)]) + "..." * (one.nargs == "+")
        for one in needed
    ]
    return [" ".join([command.prog, "[OPTIONS]", *words])]


def _example_lines(examples: str) -> str:
    """What --help says beside an example goes above it, since a page is narrower."""
    lines = []
    for line in examples.splitlines():
        command, _, remark = line.strip().partition("  ")
        lines += [f"# {remark.strip()}"] * bool(remark) + [command]
    return "\n".join(map(_text, lines))


def _list(items: dict[str, str]) -> str:
    return "\n".join(f".TP\n.B {_text(name)}\n{_text(text)}" for name, text in items.items())


def _text(line: str) -> str:
    return r"\&" + line.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets man1/")
    folder = parser.parse_args().folder / "man1"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in pages().items():
        (folder / f"{name}.1").write_text(text)


if __name__ == "__main__":
    main()
