"""How the runs of two modes were made to meet the same noise."""

from collections.abc import Iterator

from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.recording.manifest import Pairing

_OF_GUESTS = {
    "slices": Pairing("slices", "a guest's clocks stand still while it is stopped"),
    "rounds": Pairing("rounds", "the sides were guests that took turns run by run"),
}


def pairing_of(baseline: RecordedMode, other: RecordedMode) -> Pairing | None:
    """None if they were recorded apart. Of several, one that made whole rounds speaks for all."""
    paths = {part.recording.path for part in other.parts}
    shared = [part.manifest.pairing for part in baseline.parts if part.recording.path in paths]
    groups = {part.turn for part in other.parts}
    turns = [part.manifest.turns for part in baseline.parts if part.turn in groups]
    shared = shared or [_OF_GUESTS.get(one.pairing, Pairing()) for one in turns if one]
    return min(shared, key=lambda pairing: pairing.sliced, default=None)


def mixed_pairing(baseline: RecordedMode, other: RecordedMode) -> Iterator[Notice]:
    """Taking turns costs each side the same, which cancels only if both took turns."""
    shares = [_sliced_share(mode) for mode in (baseline, other)]
    if shares[0] != shares[1]:
        sliced, whole = (baseline, other) if shares[0] > shares[1] else (other, baseline)
        yield Notice(
            "pairing-differs",
            f"runs of {sliced.name} were made in time slices, which can make them longer, "
            f"and runs of {whole.name} were whole. Record both with --pairing rounds.",
        )


def _sliced_share(mode: RecordedMode) -> float:
    return sum(part.manifest.pairing.sliced for part in mode.parts) / len(mode.parts)
