"""What the HTML and the Markdown report both say."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from kerntax.explain.causes.leading import leading_cause
from kerntax.explain.comparison import Comparison
from kerntax.model.units import duration, printable
from kerntax.reports import sentences as words
from kerntax.reports.gathering import Report, Workload
from kerntax.reports.setting import Command, ModeSetting
from kerntax.reports.waterfall import Row, Waterfall
from kerntax.statistics import Index, Summary


def answer(report: Report) -> str:
    """The report in one sentence."""
    compared, first = report.compared, report.workloads[0]
    if len(report.workloads) > 1 and compared.index:
        worst = max(compared.index, key=lambda entry: entry.mean_pct or 0)
        text = index_sentence(worst, compared.baseline)
        verdicts = {f.effect.verdict for f in compared.comparisons if f.effect.mode == worst.mode}
        judged = any(one.effect.mean_pct_ci for one in compared.comparisons)
        if judged and not verdicts & {"slower", "faster"}:
            text += ", but none of them clearly changed"
    elif report.lead:
        text = words.headline(report.lead.effect)
    elif len(report.workloads) > 1:
        text = f"The times of {len(report.workloads)} workloads in {', '.join(report.modes)}"
    else:
        text = _time_sentence(first, first.summaries[0])
    return text + " (emulated)" * report.emulated


def index_sentence(entry: Index, baseline: str) -> str:
    """An index claims no verdict: its workloads have theirs."""
    over = f"over {entry.workloads} workload{'s' * (entry.workloads != 1)}"
    if entry.mean_pct is None:
        return f"{entry.mode} cannot be compared with {baseline} {over}"
    change = f"{words.percent(entry.mean_pct)[1:]} {'less' if entry.mean_pct < 0 else 'more'}"
    text = f"{entry.mode} took {change} time than {baseline} {over}"
    interval = entry.mean_pct_ci and words.percent_interval(entry.mean_pct_ci)
    return f"{text} (95% interval {interval})" if interval else text


def _time_sentence(workload: Workload, summary: Summary) -> str:
    unit = "run" if workload.whole_runs else "tick"
    takes = f"takes {duration(summary.mean_ns)} per {unit}"
    if workload.breakdowns:
        return f"{workload.name} {takes} in mode {summary.mode}"
    return f"{summary.name} {takes}"


def support(report: Report) -> Iterator[str]:
    """The sentences that follow the answer."""
    compared, first = report.compared, report.workloads[0]
    if len(report.workloads) > 1:
        if report.lead:
            yield "That is the geometric mean of their ratios."
            yield _standing_out(report.lead)
        return
    if not report.lead:
        summary = first.summaries[0]
        yield (
            f"That is the mean of {summary.runs:,} runs."
            if summary.runs > 1
            else "That is from one run."
        )
        for profiled in first.profiled[:1]:
            if largest := profiled.largest_in_kernel:
                yield (
                    f"{words.share(profiled.kernel_share)} of its CPU time is in the kernel, whose "
                    f"largest part is {words.state_name(largest.kind, largest.name)}."
                )
        return
    evidence = words.evidence(report.lead.effect)
    yield f"{evidence[0].upper()}{evidence[1:]}."
    if compared.ladder and (step := report.dearest):
        price = f"{duration(step.cost_ns)} per {compared.ladder.unit}"
        yield f"The ladder's dearest step is {step.label}, at {price}."
        return
    if cause := leading_cause(report.lead):
        share = "" if cause.share is None else f", {words.share(cause.share)} of the change"
        spent = "CPU time" if cause in report.lead.attribution.causes else "waiting"
        yield (
            f"The largest cause is {words.cause_name(cause)}: "
            f"{duration(cause.delta_ns, signed=True)} of {spent} per run{share}."
        )


def _standing_out(lead: Comparison) -> str:
    effect, cause = lead.effect, leading_cause(lead)
    if effect.mean_pct is None:
        return "No workload can be compared."
    change = f"{effect.workload}: {words.percent(effect.mean_pct)} in {effect.mode}"
    if effect.verdict not in ("slower", "faster"):
        return f"The worst is {change} ({effect.verdict})."
    kind = "slowdown" if effect.verdict == "slower" else "saving"
    led = f", led by {words.cause_name(cause)}" if cause else ""
    return f"The largest clear {kind} is {change}{led}."


def row_name(waterfall: Waterfall, row: Row) -> str:
    if row.cause:
        return words.cause_name(row.cause)
    names = {"rest": f"{len(waterfall.rest)} more", "total": "extra CPU time"}
    return names.get(row.part, row.part)


def row_basis(row: Row) -> str:
    return row.cause.basis if row.cause else "residual" if row.part == "unexplained" else ""


def machine_rows(settings: Sequence[ModeSetting]) -> list[tuple[str, dict[str, str]]]:
    """Each fact by mode, or under "" where all modes share it."""
    return _merged({setting.mode: _facts(setting) for setting in settings})


def vulnerability_rows(settings: Sequence[ModeSetting]) -> list[tuple[str, dict[str, str]]]:
    """The kernel's own words, as in `machine_rows`."""
    return _merged({setting.mode: setting.machine.vulnerabilities for setting in settings})


def _merged(facts: Mapping[str, Mapping[str, str | None]]) -> list[tuple[str, dict[str, str]]]:
    rows = []
    for label in dict.fromkeys(label for known in facts.values() for label in known):
        values = {mode: known.get(label) or "unknown" for mode, known in facts.items()}
        if any(known.get(label) for known in facts.values()):
            distinct = set(values.values())
            rows.append((label, {"": distinct.pop()} if len(distinct) == 1 else values))
    return rows


def _facts(setting: ModeSetting) -> dict[str, str | None]:
    machine = setting.machine
    kind = "emulated" if machine.emulated else "virtual" if machine.virtual else None
    pinned = setting.cpus and f"workload on {setting.cpus}"
    smt = None if machine.smt_active is None else f"SMT {'on' if machine.smt_active else 'off'}"
    memory_kib = machine.memory_kib

    def joined(*parts: str | None) -> str:
        return ", ".join(filter(None, parts))

    return {
        "CPU": joined(machine.cpu_model, machine.cpu_signature or machine.arch, kind),
        "Microcode": machine.microcode,
        "CPUs": joined(machine.online and f"{machine.online} online", smt, pinned),
        "Governor": joined(*sorted(set(machine.governors.values()))),
        "Memory": f"{memory_kib / 2**20:,.1f} GiB" if memory_kib else None,
        "Kernel": joined(machine.release, machine.build_id and f"build {machine.build_id[:12]}"),
        "Command line": machine.cmdline,
        "Boots": str(setting.boots),
        "In force": joined(*setting.in_force) or "no mitigation",
    }


def command_lines(commands: Sequence[Command], width: int) -> Iterator[str]:
    """Lines that a shell takes as they are. Only a single word can be longer than `width`."""
    for command in commands:
        if command.boot:
            yield from _wrapped(
                ["# booted with:", *printable(command.boot).split()], width, "", "#"
            )
        # An option stays with its value.
        groups: list[str] = []
        takes_value = False
        for word in map(_quoted, command.words):
            if takes_value and not word.startswith("-") and len(groups[-1] + word) < width - 6:
                groups[-1] += f" {word}"
            else:
                groups.append(word)
            takes_value = word.startswith("-")
        groups += [f"< {_quoted(command.input)}"] if command.input else []
        yield from _wrapped(groups, width, " \\", " ")


def _wrapped(parts: list[str], width: int, ending: str, indent: str) -> Iterator[str]:
    line = parts[0]
    for part in parts[1:]:
        if len(line) + len(part) + len(ending) >= width:
            yield line + ending
            line = indent
        line += f" {part}"
    yield line


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    escaped = printable(word.replace("\\", "\\\\")).replace("'", "\\'")
    return f"$'{escaped}'"
