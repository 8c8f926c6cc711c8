"""`kerntax estimate`."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kerntax.collect.privileges import drop_to_caller
from kerntax.explain.estimate import estimate
from kerntax.explain.estimate.prediction import CALIBRATE
from kerntax.explain.study import Source, parse_source
from kerntax.model.errors import InputError
from kerntax.recording import RecordedMode, load_modes
from kerntax.render.estimate import print_estimates
from kerntax.render.terminal import console, print_json
from kerntax.reports.json.estimate import EstimateJson

EXAMPLES = """examples:
  sudo kerntax record --mode ibpb -o calibration -- true       once for each machine and mode
  sudo kerntax record -o out -- ./benchmark
  kerntax estimate out --calibration calibration
  kerntax estimate db web build --calibration calibration      which is hit hardest"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("recordings", nargs="+", metavar="[NAME=]DIR", help="a recording of a workload")
    add(
        "--calibration",
        action="append",
        metavar="DIR",
        help="any recording of the other mode, from the same machine (repeats)",
    )
    add("--mode", help="the mode to estimate (every one in the calibration that differs)")
    add("--baseline", metavar="NAME", help="the recorded mode to start from (the first)")
    add("--json", action="store_true", help="print one JSON document instead")


def execute(args: argparse.Namespace) -> None:
    if not args.calibration:
        raise InputError(
            "an estimate needs --calibration DIR: any recording of the other mode on the same "
            f"machine. This makes one: {CALIBRATE}"
        )
    recordings, calibrations = (
        [parse_source(word) for word in words] for words in (args.recordings, args.calibration)
    )
    drop_to_caller(path for _, path in (*recordings, *calibrations))
    result = estimate(_workloads(recordings, args.baseline), _calibrations(calibrations), args.mode)
    if args.json:
        print_json(EstimateJson(result.estimates, result.notices))
    else:
        print_estimates(console(), result)


def _workloads(sources: Sequence[Source], baseline: str | None) -> list[RecordedMode]:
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


def _calibrations(sources: Sequence[Source]) -> list[RecordedMode]:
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
