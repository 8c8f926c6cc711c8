"""`kerntax estimate`."""

import argparse

from kerntax.cli.arguments import add_json_argument
from kerntax.collect.privileges import drop_to_caller
from kerntax.explain.estimate.change import CALIBRATE
from kerntax.explain.estimate.inputs import load_calibrations, load_workloads
from kerntax.explain.estimate.prediction import estimate
from kerntax.explain.study import parse_source
from kerntax.model.errors import InputError
from kerntax.render.terminal import console, print_blocks, print_json
from kerntax.reports.estimate import estimate_blocks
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
    add_json_argument(parser)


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
    workloads = load_workloads(recordings, args.baseline)
    result = estimate(workloads, load_calibrations(calibrations), args.mode)
    if args.json:
        print_json(EstimateJson(result.estimates, result.notices))
    else:
        print_blocks(console(), estimate_blocks(result))
