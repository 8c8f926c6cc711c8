"""A ladder: the boots to make, and the price of each step."""

from collections.abc import Iterator, Mapping

from kerntax.explain.waterfall import Ladder, Step
from kerntax.model.boot_schedule import Boot
from kerntax.model.units import duration, percent, plus_minus
from kerntax.reports.blocks import Bar, Block, Column, Heading, Note, Paragraph, Table, Verbatim
from kerntax.reports.wording import cause_name, mode_name, section

_CAUSES_SHOWN = 3


def boot_blocks(
    commands: Mapping[Boot, str], last: str, opening: str | None = None
) -> Iterator[Block]:
    """What to do in each boot, and `last` after them all."""
    yield Paragraph(
        opening
        or f"The ladder takes {len(commands)} boots. Give each its own arguments in place of those "
        "of the boot before, and leave the rest of the kernel's command line as it is. kerntax "
        "changes no boot setting. For a quicker and less certain answer, give --boots 1."
    )
    for boot, command in commands.items():
        yield Heading(f"Boot {boot.number}: {boot.name}")
        arguments = " ".join(boot.kernel_arguments) or "(none)"
        yield Verbatim([f"  arguments: {arguments}", f"  then run:  {command}"])
    yield Verbatim(["", f"Afterwards: {last}"])


def ladder_section(ladder: Ladder | None) -> list[Block]:
    """The waterfall, then each step's largest causes."""
    if ladder is None:
        return []
    title = (
        f"Ladder: {duration(ladder.top_ns)} per {ladder.unit} in {ladder.top}, "
        f"{duration(ladder.bottom_ns)} in {ladder.bottom}"
    )
    return section(title, _steps(ladder), ladder.emulated, anchor="Ladder")


def _steps(ladder: Ladder) -> Iterator[Block]:
    headings = "turned off", "price", Column("+/-", faint=True), "in %", "in all"
    table = Table(headings, style="ladder", waterfall=True)
    for step in ladder.steps:
        sure = step.comparison.effect.changed
        bar = Bar(step.cost_ns, "measured", step.total_ns - step.cost_ns, step.cost_ns_ci, sure)
        price = duration(step.cost_ns), plus_minus(step.cost_ns_ci), percent(step.cost_pct)
        table.add(
            step.label, *price, percent(step.total_pct), bar=bar, tone="" if sure else "faint"
        )
    last = ladder.steps[-1]
    total = duration(last.total_ns), "", "", percent(last.total_pct)
    table.add("all steps", *total, tone="strong", bar=Bar(last.total_ns, "total"))
    yield table
    yield Note(
        f"Percentages are of the time in {ladder.bottom}. A price holds with those above it "
        "already off."
    )
    if ladder.single_boot:
        yield Note("With one boot of each mode, a small price may be only that boot's luck.")
    for step in ladder.steps:
        yield Paragraph(
            (f"{step.label} (", mode_name(step.comparison.effect.mode), f"): {_causes(step)}")
        )


def _causes(step: Step) -> str:
    effect, found = step.comparison.effect, step.comparison.attribution
    if not effect.changed:
        within = effect.verdict == "no-difference"
        return "within 1% of the step before" if within else "not told apart from noise"
    if not found.causes:
        return "no causes were recorded"
    sure = [cause for cause in found.causes if cause.clear and cause.delta_ns * step.cost_ns < 0]
    listed = ", ".join(f"{cause_name(c)} {duration(-c.delta_ns)}" for c in sure[:_CAUSES_SHOWN])
    if not listed:
        return "no single cause stands out of the noise"
    if found.unexplained_ns is not None:
        margin = plus_minus(found.unexplained_ns_ci)
        listed += f"; unexplained {duration(-found.unexplained_ns)} +/- {margin}"
    return f"CPU time per run in {listed}"
