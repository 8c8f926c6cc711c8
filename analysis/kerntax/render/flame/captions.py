"""The words around a flame graph: its legend and its notes."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerntax.model.units import printable
from kerntax.render.flame import paint
from kerntax.render.flame.wording import amount, name, percent
from kerntax.stacks.profile import NS_PER_RUN, TRANSITIONS, Profile
from kerntax.stacks.shares import kind_shares, leaf_shares, thunk_shares, truncated_share

_LABELS_SHOWN = 5
_KINDS = {
    "user": ("user1", "user"),
    "kernel": ("kernel1", "kernel"),
    "transition": ("transition", "entry, exit and switch"),
    "process": ("process", "no frames"),
}


@dataclass(frozen=True)
class Key:
    """One entry of a legend."""

    colour: str
    text: str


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


def kind_legend(profile: Profile) -> list[Key]:
    """Each kind of code and each mitigation, with its share."""
    shares = {part.name: part.share for part in kind_shares(profile)}
    if shares.keys() == {"transition"} and not _has_masked_code(profile):
        return _labelled_legend(profile)
    return [
        Key(colour, f"{label} {percent(shares[kind])}")
        for kind, (colour, label) in _KINDS.items()
        if kind in shares
    ] + [
        Key(paint.mitigation_class(part.mitigation), f"{part.mitigation} ≥ {percent(part.share)}")
        for part in thunk_shares(profile)
    ]


def _labelled_legend(profile: Profile) -> list[Key]:
    """Where every stack ends in a label, such as `[syscall: read]`, the largest labels' shares."""
    shares = [f"{name(part.name)} {percent(part.share)}" for part in leaf_shares(profile)]
    used = {frame.kind for stack in profile.weights for frame in stack}
    return [
        *(Key(*_KINDS[kind]) for kind in ("user", "kernel") if kind in used),
        *(Key("transition", text) for text in shares[:_LABELS_SHOWN]),
    ]


def change_legend(steps: Sequence[float], unit: str) -> list[Key]:
    """The least change that each colour stands for."""
    if not steps:
        return [Key("same", "no change")]
    ranks = list(enumerate(steps, 1))
    shown = unit if unit == NS_PER_RUN else ""  # the line above the legend names any other unit
    return [
        *(Key(f"less{n}", amount(-step, shown, signed=True)) for n, step in reversed(ranks)),
        Key("same", "about 0"),
        *(Key(f"more{n}", amount(step, shown, signed=True)) for n, step in ranks),
        Key("same only", "in one only"),
    ]


def mitigation_summary(profile: Profile) -> str:
    """The mitigations' shares in a line, for a picture whose colours say something else."""
    return ", ".join(f"{p.mitigation} ≥ {percent(p.share)}" for p in thunk_shares(profile))


def notes(profiles: Sequence[Profile]) -> list[str]:
    """What a reader must know before trusting the picture."""
    lines = [printable(note) for note in dict.fromkeys(n for p in profiles for n in p.notes)]
    if len(profiles) > 1:
        lines.append(
            "Colour is the change of a frame with all that it calls. "
            "It has no interval: a change of a few samples is noise."
        )
    if any(map(thunk_shares, profiles)):
        lines.append(
            "A mitigation's share is a lower bound: it counts only samples in its own symbols, "
            "not inlined code or the mispredictions that follow."
        )
    if any(map(_has_masked_code, profiles)):
        lines.append(
            "A timer cannot sample entry, exit or switch code. Frames such as [syscall exit] hold "
            "the samples that piled up where interrupts reopened."
        )
    cut = [(p.mode, share) for p in profiles if (share := truncated_share(p)) is not None]
    if cut:
        parts = [f"{percent(s)} in {name(m)}" if len(profiles) > 1 else percent(s) for m, s in cut]
        remedy = (
            " For whole ones, build with -fno-omit-frame-pointer, or record with --sampler perf "
            "(perf record --call-graph dwarf)."
        )
        lines.append(f"Stacks cut short: {', '.join(parts)}.{remedy * any(s for _, s in cut)}")
    return lines


def _has_masked_code(profile: Profile) -> bool:
    return any(stack and stack[-1].name in TRANSITIONS for stack in profile.weights)


def warnings(profiles: Sequence[Profile]) -> list[str]:
    """Each notice once."""
    messages = [notice.message for profile in profiles for notice in profile.notices]
    if len({profile.per_run for profile in profiles}) > 1:
        messages.append("One profile is per run and the other a whole file, which may hold more.")
    return [f"Warning: {printable(message)}" for message in dict.fromkeys(messages)]
