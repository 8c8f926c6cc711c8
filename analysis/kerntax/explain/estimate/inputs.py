"""Choose and name the recorded modes that an estimate starts from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kerntax.explain.study import Source
from kerntax.model.errors import InputError
from kerntax.recording import RecordedMode, load_modes


def load_workloads(sources: Sequence[Source], baseline: str | None) -> list[RecordedMode]:
    """One mode of each workload. Those of one name are told apart by their folders."""
    found = []
    for label, path in sources:
        modes = load_modes([(None, path)])
        if baseline and baseline not in (names := dict.fromkeys(mode.name for mode in modes)):
            raise InputError(
                f"--baseline {baseline} is not in {path}, which has {', '.join(names)}"
            )
        chosen = [mode for mode in modes if mode.name == (baseline or modes[0].name)]
        for mode in chosen:
            name = f"{label}:{mode.workload}" if label and len(chosen) > 1 else label
            found.append((replace(mode, workload=name or mode.workload), path))
    uses = Counter(mode.workload for mode, _ in found)
    return [
        replace(mode, workload=f"{mode.workload} ({path})") if uses[mode.workload] > 1 else mode
        for mode, path in found
    ]


def load_calibrations(sources: Sequence[Source]) -> list[RecordedMode]:
    """Each folder's modes. A calibration is the same whatever command it was recorded with."""
    found = []
    for label, path in sources:
        pooled: dict[str, RecordedMode] = {}
        for mode in load_modes([(label, path)]):
            earlier = pooled[mode.name].parts if mode.name in pooled else ()
            pooled[mode.name] = replace(mode, parts=(*earlier, *mode.parts))
        found += [(mode, path) for mode in pooled.values()]
    uses = Counter(mode.name for mode, _ in found)
    return [
        replace(mode, name=f"{path}:{mode.name}") if uses[mode.name] > 1 else mode
        for mode, path in found
    ]
