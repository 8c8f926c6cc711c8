"""The words around a flame graph. The script words weights and shares by the same rules."""

from collections.abc import Iterator, Sequence

from kerntax.model.units import count, duration, printable
from kerntax.reports.blocks import Block, Verbatim, Warnings
from kerntax.stacks.profile import NS_PER_RUN, TRANSITIONS, Profile, ThunkPrice
from kerntax.stacks.shares import thunk_shares, truncated_share

MAX_NAME_LENGTH = 400
_CALLERS_SHOWN = 5
_FOR_WHOLE_STACKS = (
    "A stack is cut short where it is very deep, or at code with neither unwind tables nor frame "
    "pointers. perf's files need --call-graph dwarf."
)


def amount(weight: float, unit: str, *, signed: bool = False) -> str:
    """A weight with its unit, such as `4.82 ms` or `1,200 cycles`."""
    if unit == NS_PER_RUN:
        return duration(weight, signed=signed)
    figure = f"{weight:.2g}" if 0 < abs(weight) < 1 else count(weight)
    unit = unit.removesuffix("s") if abs(weight) == 1 and unit in ("samples", "counts") else unit
    return f"{'+' if signed and weight >= 0 else ''}{figure} {name(unit)}".rstrip()


def percent(share: float) -> str:
    """A fraction as a percentage that is never rounded to nothing."""
    if 0 < share < 0.00005:
        return "<0.01%"
    return f"{100 * share:.{2 if 0 < share < 0.01 else 1}f}%"


def name(text: str) -> str:
    """Users' text as one plain line. The middle of a huge C++ or Rust symbol is left out."""
    if len(text) > MAX_NAME_LENGTH:
        text = f"{text[: MAX_NAME_LENGTH - 100]}…{text[-99:]}"
    return printable(text)


def summary(profile: Profile) -> str:
    """How much the picture holds, such as `412 ms per run, 8,000 samples`."""
    text = amount(profile.total, profile.unit) + (" per run" if profile.per_run else "")
    if profile.samples is None or (profile.unit == "samples" and not profile.per_run):
        return text
    return f"{text}, {profile.samples:,} sample{'s' * (profile.samples != 1)}"


def change(baseline: Profile, other: Profile) -> str:
    """The change of the whole, such as `+412 ms per run (+41.3%)`."""
    before, after = baseline.total, other.total
    text = amount(after - before, other.unit, signed=True)
    if baseline.per_run and other.per_run:
        text += " per run"
    return f"{text} ({after / before - 1:+z,.1%})" if before else text


def mitigation_summary(profile: Profile) -> str:
    """The mitigations' shares in a line, for a picture whose colours say something else."""
    return ", ".join(f"in {p.mitigation} {percent(p.share)}" for p in thunk_shares(profile))


def price(thunk: ThunkPrice) -> str:
    """Such as `9.6% (6.3% to 16.2%)`."""
    low, high = map(percent, thunk.share_range)
    return "not priced" if thunk.share is None else f"{percent(thunk.share)} ({low} to {high})"


def thunk_notes(profiles: Sequence[Profile]) -> Iterator[str]:
    """Why samples in thunks have no price, and what a reader must know of those that have one."""
    for note in dict.fromkeys(thunk.note for p in profiles for thunk in p.thunks if thunk.note):
        yield f"Thunks: {note}."
    if any(thunk_shares(profile) and not profile.thunks for profile in profiles):
        yield (
            "Samples in a mitigation's own code are not its cost, which can be a hundred times "
            "as much. These cannot be priced: that takes the CPU profile of a calibrated recording."
        )


def _priced_notes(profiles: Sequence[Profile]) -> Iterator[str]:
    for profile in profiles:
        if prices := [f"{t.name} {price(t)}" for t in profile.thunks if t.share is not None]:
            where = f" in {name(profile.mode)}" * (len(profiles) > 1)
            yield f"What thunks cost{where}, mostly in the code after them: {', '.join(prices)}."


def notes(profiles: Sequence[Profile]) -> list[str]:
    """What a reader must know before trusting the picture."""
    lines = [printable(note) for note in dict.fromkeys(n for p in profiles for n in p.notes)]
    if len(profiles) > 1:
        lines.append(
            "Colour is the change of a frame with all that it calls. "
            "It has no interval: a change of a few samples is noise."
        )
    lines += [*_priced_notes(profiles), *thunk_notes(profiles)]
    if any(map(has_masked_code, profiles)):
        lines.append(
            "A timer cannot sample entry, exit or switch code. Frames such as [syscall exit] hold "
            "the samples that piled up where interrupts reopened."
        )
    cut = [(p.mode, share) for p in profiles if (share := truncated_share(p)) is not None]
    if cut:
        parts = [f"{percent(s)} in {name(m)}" if len(profiles) > 1 else percent(s) for m, s in cut]
        remedy = f" {_FOR_WHOLE_STACKS}" if any(share for _, share in cut) else ""
        lines.append(f"Stacks cut short: {', '.join(parts)}.{remedy}")
    return lines


def has_masked_code(profile: Profile) -> bool:
    return any(stack and stack[-1].name in TRANSITIONS for stack in profile.weights)


def warnings(profiles: Sequence[Profile]) -> list[str]:
    """Each notice once."""
    messages = [notice.message for profile in profiles for notice in profile.notices]
    if len({profile.per_run for profile in profiles}) > 1:
        messages.append("One profile is per run and the other a whole file, which may hold more.")
    return [f"Warning: {printable(message)}" for message in dict.fromkeys(messages)]


def drawn_blocks(profiles: Sequence[Profile]) -> Iterator[Block]:
    """What `kerntax flame` says of the one or two profiles that it drew."""
    yield Warnings([*dict.fromkeys(n for profile in profiles for n in profile.notices)])
    lines = [*dict.fromkeys(note for profile in profiles for note in profile.notes)]
    for profile in profiles:
        cut = truncated_share(profile)
        short = f"; {percent(cut)} in stacks cut short" if cut else ""
        lines.append(f"{profile.mode}: {summary(profile)}{short}")
        lines += _thunk_lines(profile)
    lines += thunk_notes(profiles)
    if len(profiles) > 1:
        lines.append(f"Change: {change(*profiles)}")
    if any(map(truncated_share, profiles)):
        lines.append(_FOR_WHOLE_STACKS)
    yield Verbatim(lines)


def _thunk_lines(profile: Profile) -> Iterator[str]:
    priced = [thunk for thunk in profile.thunks if thunk.share is not None]
    for thunk in priced:
        yield f"  {thunk.name} costs {price(thunk)}, paid by"
        yield from _function_lines(thunk.payers)
    for own in thunk_shares(profile):
        if own.mitigation not in {thunk.name.partition(" ")[0] for thunk in priced}:
            size = f"{percent(own.share)}, {amount(own.weight, profile.unit)}"
            yield f"  {own.mitigation}: {size} in its own code, under"
            yield from _function_lines([(caller.name, caller.share) for caller in own.callers])


def _function_lines(shares: Sequence[tuple[str, float]]) -> Iterator[str]:
    yield from (f"    {percent(share):>6}  {one}" for one, share in shares[:_CALLERS_SHOWN])
    if rest := shares[_CALLERS_SHOWN:]:
        yield f"            {len(rest):,} more"
