"""Where a study was recorded, and what differed between its modes."""

from collections.abc import Iterable, Iterator, Mapping

from kerntax.explain.ladder import acting_in
from kerntax.explain.pair import Comparison
from kerntax.recording import RecordedMode
from kerntax.reports.blocks import Block, Column, Details, Facts, Note, Paragraph, Table, Text
from kerntax.reports.report import Report
from kerntax.reports.wording import mode_name

_OPTIONS_SHOWN = 12


def difference_blocks(comparisons: Iterable[Comparison], *, named: bool) -> Iterator[Block]:
    """Each different set of changes, once. It is `named` by its mode where no heading does that."""
    distinct = {(c.effect.mode, c.changes.summary): c for c in comparisons if c.changes}
    for comparison in distinct.values():
        effect, changes = comparison.effect, comparison.changes
        assert changes
        which = (mode_name(effect.mode), f" against {effect.baseline}")
        yield Paragraph((*(which if named else ("What differs",)), f": {changes.summary}"))
        if len(changes.changes) > 2:
            each = [Note(change.text) for change in changes.changes]
            yield Details(f"The {len(each)} changes", each)
        headings = "kernel option", effect.baseline, effect.mode
        table = Table([Column(heading, is_text=True) for heading in headings], most_unfolded=2000)
        for option in changes.config:
            table.add(option.option, option.baseline or "n", option.other or "n")
        table.fold(_OPTIONS_SHOWN)
        yield table


def machine_blocks(report: Report) -> Iterator[Block]:
    """Each mode's first machine, and the mitigations that acted on its workload."""
    modes: dict[str, RecordedMode] = {}
    for mode in sorted(report.compared.study.recorded, key=lambda m: report.modes.index(m.name)):
        modes.setdefault(mode.name, mode)
    if modes:
        yield _merged({name: _facts(mode) for name, mode in modes.items()})
        reported = {name: mode.first.machine.vulnerabilities for name, mode in modes.items()}
        yield Details("What the kernel says of each vulnerability", [_merged(reported)])


def _merged(facts: Mapping[str, Mapping[str, str | None]]) -> Facts:
    """Each fact by mode, or once where all modes share it."""
    rows: list[tuple[str, Text]] = []
    for label in dict.fromkeys(label for known in facts.values() for label in known):
        values = {mode: known.get(label) or "unknown" for mode, known in facts.items()}
        if len(distinct := set(values.values())) > 1:
            for number, (mode, value) in enumerate(values.items()):
                rows.append(("" if number else label, (mode_name(mode), f": {value}")))
        elif distinct != {"unknown"}:
            rows.append((label, distinct.pop()))
    return Facts(rows)


def _facts(mode: RecordedMode) -> dict[str, str | None]:
    machine, cpus = mode.first.machine, mode.first.manifest.cpus
    kind = "emulated" if machine.emulated else "virtual" if machine.virtual else None
    smt = None if machine.smt_active is None else f"SMT {'on' if machine.smt_active else 'off'}"

    def joined(*parts: str | None) -> str:
        return ", ".join(filter(None, parts))

    return {
        "CPU": joined(machine.cpu_model, machine.cpu_signature or machine.arch, kind),
        "Microcode": machine.microcode,
        "CPUs": joined(
            machine.online and f"{machine.online} online", smt, cpus and f"workload on {cpus}"
        ),
        "Governor": joined(*sorted(set(machine.governors.values()))),
        "Memory": f"{machine.memory_kib / 2**20:,.1f} GiB" if machine.memory_kib else None,
        "Kernel": joined(machine.release, machine.build_id and f"build {machine.build_id[:12]}"),
        "Command line": machine.cmdline,
        "Boots": str(len({part.boot for part in mode.parts})),
        "In force": joined(*sorted(acting_in(mode))) or "no mitigation",
    }
