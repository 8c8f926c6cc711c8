"""How the runs of two modes were made to meet the same noise."""

from collections.abc import Iterator

from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.recording.manifest import Pairing


def pairing_of(baseline: RecordedMode, other: RecordedMode) -> Pairing | None:
    """None if no recording holds both. Of several, one that made whole rounds speaks for all."""
    theirs = {part.recording.path for part in other.parts}
    shared = [part.manifest.pairing for part in baseline.parts if part.recording.path in theirs]
    return min(shared, key=lambda pairing: pairing.sliced, default=None)


def mixed_pairing(baseline: RecordedMode, other: RecordedMode) -> Iterator[Notice]:
    """Taking turns costs each side the same, which cancels only if both took turns."""
    shares = [_sliced_share(mode) for mode in (baseline, other)]
    if shares[0] != shares[1]:
        sliced, whole = (baseline, other) if shares[0] > shares[1] else (other, baseline)
        yield Notice(
            "pairing-differs",
            f"runs of {sliced.name} were made in time slices, which adds up to about 1% to them, "
            f"and runs of {whole.name} were whole. Record both with --pairing rounds.",
        )


def _sliced_share(mode: RecordedMode) -> float:
    return sum(part.manifest.pairing.sliced for part in mode.parts) / len(mode.parts)
