"""A ladder in the terminal: the boots to make, and the waterfall that they give."""

from collections.abc import Mapping

from rich.console import Console

from kerntax.explain.comparison import Ladder, Step
from kerntax.model.boot_schedule import Boot
from kerntax.model.units import duration, printable
from kerntax.render.terminal import table
from kerntax.reports import sentences as words

_BAR_WIDTH = 16
_CAUSES_SHOWN = 3


def print_boots(out: Console, commands: Mapping[Boot, str], last: str) -> None:
    """What to do in each boot, and `last` after them all. Commands are never wrapped."""
    out.print(
        f"The ladder takes {len(commands)} boots. Give each its own arguments in place of those of "
        "the boot before, and leave the rest of the kernel's command line as it is. kerntax "
        "changes no boot setting."
    )
    for boot, command in commands.items():
        out.print(f"\nBoot {boot.number}: {printable(boot.name)}", style="bold")
        arguments = " ".join(boot.kernel_arguments) or "(none)"
        out.print(printable(f"  arguments: {arguments}"), soft_wrap=True)
        out.print(printable(f"  then run:  {command}"), soft_wrap=True)
    out.print(f"\nAfterwards: {printable(last)}", soft_wrap=True)


def print_ladder(out: Console, ladder: Ladder | None) -> None:
    """The waterfall, then each step's largest causes."""
    if ladder is None:
        return
    title = (
        f"Ladder: {duration(ladder.top_ns)} per {ladder.unit} in {ladder.top}, "
        f"{duration(ladder.bottom_ns)} in {ladder.bottom}"
    )
    out.print(printable(title) + (" (emulated times)" if ladder.emulated else ""), style="bold")
    rows = table("turned off", "price", "±", "in %", "in all", "", left=(0, 5))
    for step in ladder.steps:
        rows.add_row(
            printable(step.label),
            duration(step.cost_ns),
            words.plus_minus(step.cost_ns_ci),
            words.percent(step.cost_pct),
            words.percent(step.total_pct),
            _bar(ladder, step, "#" if out.options.ascii_only else "█"),
        )
    out.print(rows)
    out.print(
        printable(f"Percentages are of the time in {ladder.bottom}. ")
        + "A price holds with those above it already off.",
    )
    if ladder.single_boot:
        out.print("With one boot of each mode, a small price may be only that boot's luck.")
    out.print()
    for step in ladder.steps:
        out.print(printable(f"{step.label} ({step.comparison.effect.mode}): {_causes(step)}"))
    out.print()


def _bar(ladder: Ladder, step: Step, block: str) -> str:
    """From the total before the step to the total after it; `?` for a step within the noise."""
    totals = [0, *(one.total_ns for one in ladder.steps)]
    scale = _BAR_WIDTH / ((max(totals) - min(totals)) or 1)
    ends = (step.total_ns - step.cost_ns, step.total_ns)
    start, end = sorted(round((total - min(totals)) * scale) for total in ends)
    return " " * min(start, _BAR_WIDTH - 1) + (
        block if step.comparison.effect.changed else "?"
    ) * max(end - start, 1)


def _causes(step: Step) -> str:
    if not step.comparison.effect.changed:
        within = step.comparison.effect.verdict == "no-difference"
        return "within 1% of the step before" if within else "not told apart from noise"
    attribution = step.comparison.attribution
    if not attribution.causes:
        return "no causes were recorded"
    sure = [c for c in attribution.causes if c.clear and c.delta_ns * step.cost_ns < 0]
    listed = ", ".join(
        f"{words.cause_name(cause)} {duration(-cause.delta_ns)}" for cause in sure[:_CAUSES_SHOWN]
    )
    if not listed:
        return "no single cause stands out of the noise"
    if attribution.unexplained_ns is not None:
        margin = words.plus_minus(attribution.unexplained_ns_ci)
        listed += f"; unexplained {duration(-attribution.unexplained_ns)} ± {margin}"
    return f"CPU time per run in {listed}"
