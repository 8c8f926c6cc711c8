"""Write the C headers for the tables that the recorder shares with the analysis.

usage: c_tables.py FOLDER

The recorder's build runs this with a bare Python, so the tables may import no other package.
"""

import json
import string
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from kerntax.model import modes
from kerntax.model.architectures import ARCHITECTURES
from kerntax.model.options import OPTIONS, Option, Value
from kerntax.model.states import RECORDED_KINDS, Trait

FIRST_LONG_OPTION = 256  # above every letter
HELP_WIDTH = 80
HELP_INDENT = " " * 23

# How struct options declares an option's value, and the statement that reads it from `text`.
MEMBERS = {
    Value.NOTHING: ("bool {name}", "o->{name} = true"),
    Value.TEXT: ("const char *{name}", "o->{name} = text"),
    Value.WHOLE: ("int {name}", "o->{name} = parse_whole({word}, text, {least}, {most})"),
    Value.POSITIVE: ("double {name}", "o->{name} = parse_positive({word}, text)"),
    Value.TIME: ("int64_t {name}", "o->{name} = parse_time_ns({word}, text)"),
    Value.SIZE: ("uint32_t {name}", "o->{name} = parse_buffer_bytes({word}, text)"),
    Value.CPUS: ("struct cpu_list {name}", "parse_cpus({word}, text, &o->{name})"),
}
UNITS = {Value.TIME: "_ns", Value.SIZE: "_bytes"}


def quoted(text: str) -> str:
    """A C string. JSON spells printable text, tabs and newlines as C does."""
    return json.dumps(text, ensure_ascii=False)


def kinds() -> Iterator[str]:
    yield "#pragma once"
    yield "enum kind {"
    yield from (f"\tKIND_{kind.name}," for kind in RECORDED_KINDS)
    yield "\tKIND_COUNT,\n};"
    yield f"#define KIND_NAMES {', '.join(quoted(kind) for kind in RECORDED_KINDS)}"
    for trait in Trait:
        bits = sum(1 << n for n, kind in enumerate(RECORDED_KINDS) if trait in kind.traits)
        yield f"#define KINDS_{trait.name} {bits:#x}"


def mode_grammar() -> Iterator[str]:
    yield f"#define MAX_MODE_TEXT {modes.MAX_TEXT}"
    yield f"#define MAX_MODE_NAME {modes.MAX_NAME}"
    yield f"#define PART_NAME {quoted(modes.PART_NAME)}"
    yield f"#define ARGUMENT {quoted(modes.ARGUMENT)}"
    yield f"#define UNPRINTABLE {quoted(modes.UNPRINTABLE)}"
    yield "static const struct known_mode { const char *name, *arguments; } known_modes[] = {"
    for name in modes.KNOWN_MODES:
        yield f"\t{{ {quoted(name)}, {quoted(' '.join(modes.BOOT_MODES.get(name, ())))} }},"
    yield "};"
    yield "static const struct { const char *on, *off; } opposite_modes[] = {"
    for on, (_, off) in modes.FORCING_MODES.items():
        yield f"\t{{ {quoted(on)}, {quoted(off)} }},"
    yield "};"
    for architecture in ARCHITECTURES:
        yield f"#ifdef __{architecture.machine}__"
        yield f"#define ARCHITECTURE {quoted(architecture.name)}"
        yield f"#define MODES_HERE {quoted(', '.join(modes.MODES_ON[architecture.name]))}"
        yield "#endif"
    yield "static const char *const mitigation_parameters[] = {"
    yield from (f"\t{quoted(parameter)}," for parameter in sorted(modes.PARAMETERS))
    yield "};"
    yield from map(refusal_macro, modes.Refusal)


def refusal_macro(refusal: modes.Refusal) -> str:
    """Its parameters are the message's fields, in the order in which they first appear."""
    fields = [field for _, field, _, _ in string.Formatter().parse(refusal) if field]
    parameters = dict.fromkeys(fields, "%s")
    message = quoted(refusal.replace("%", "%%").format(**parameters))
    call = f"fail({', '.join(['BAD_USAGE', message, *fields])})"
    return f"#define REFUSE_{refusal.name}({', '.join(parameters)}) {call}"


def member(option: Option) -> str:
    return option.name + UNITS.get(option.value, "")


def option_members() -> Iterator[str]:
    for option in OPTIONS:
        if option.value is not Value.OWN:
            declaration, _ = MEMBERS[option.value]
            yield declaration.format(name=member(option)) + ";"


def statement(option: Option) -> str:
    if option.value is Value.OWN:
        return f"take_{option.name}({'o, text' if option.metavar else 'o'})"
    _, template = MEMBERS[option.value]
    least, most = option.limits
    return template.format(name=member(option), word=word(option), least=least, most=most)


def word(option: Option) -> str:
    return quoted(option.flag.removeprefix("--"))


def help_lines(option: Option) -> list[str]:
    flags = ", ".join(filter(None, (option.short, option.flag)))
    start = f"  {flags} {option.metavar}".rstrip() + "  "
    return textwrap.wrap(
        option.help,
        HELP_WIDTH,
        initial_indent=start.ljust(len(HELP_INDENT)),
        subsequent_indent=HELP_INDENT,
        break_on_hyphens=False,
    )


def option_parser() -> Iterator[str]:
    codes = {
        option: f"'{option.short[1]}'" if option.short else str(number)
        for number, option in enumerate(OPTIONS, FIRST_LONG_OPTION)
    }
    letters = "".join(o.short[1] + (":" if o.metavar else "") for o in OPTIONS if o.short)
    yield f"#define FIRST_LONG_OPTION {FIRST_LONG_OPTION}"
    yield f'static const char short_options[] = "+:h{letters}";'
    yield "static const struct option long_options[] = {"
    for option, code in codes.items():
        argument = "required_argument" if option.metavar else "no_argument"
        yield f"\t{{ {word(option)}, {argument}, NULL, {code} }},"
    yield "\t{ \"help\", no_argument, NULL, 'h' },\n\t{},\n};"

    yield "static const char option_help[] ="
    yield from (quoted(line + "\n") for option in OPTIONS for line in help_lines(option))
    yield ";"

    yield "static void set_defaults(struct options *o)\n{"
    yield from (
        f"\to->{member(option)} = {option.default};" for option in OPTIONS if option.default
    )
    yield "}"

    yield "static void take_option(struct options *o, int code, const char *text)\n{"
    yield "\tswitch (code) {"
    yield from (f"\tcase {code}: {statement(option)}; break;" for option, code in codes.items())
    yield "\t}\n}"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for lines in kinds, mode_grammar, option_members, option_parser:
        path = folder / f"{lines.__name__}.h"
        text = "\n".join(["/* Made by scripts/c_tables.py from kerntax.model. */", *lines(), ""])
        # A header that stays as it is keeps its date, so that make compiles nothing for it.
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
