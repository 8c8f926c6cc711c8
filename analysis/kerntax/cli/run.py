"""`kerntax run`."""

import argparse
from pathlib import Path

from kerntax import recorder
from kerntax.cli.outputs import add_output_arguments, finish_run
from kerntax.cli.record_options import add_record_arguments, recorder_arguments
from kerntax.cli.timing_options import add_tick_arguments, tick_options
from kerntax.findings import describe_or_compare
from kerntax.privileges import drop_to_caller
from kerntax.render.progress import progress_bar
from kerntax.study import load_study

EXAMPLES = """examples:
  sudo kerntax run --mode default --mode ibpb --cpus 1 -o out -- ./benchmark
  sudo kerntax run --mode default --mode ssbd -o out \\
      --server 'memcached -l 127.0.0.1' --ready 'nc -z 127.0.0.1 11211' -- ./load"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add_output_arguments(parser)
    add_record_arguments(parser)
    add_tick_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    with progress_bar() as on_progress:
        recorder.record(recorder_arguments(args), on_progress)
    folder = Path(args.output)
    drop_to_caller([folder])
    finish_run(describe_or_compare(load_study([(None, folder)], tick_options(args))), folder, args)
