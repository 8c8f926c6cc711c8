"""--backend: record with the recorder's own probes, or with BCC."""

import argparse
from pathlib import Path

from kerntax.cli.record_options import recorder_arguments
from kerntax.collect import recorder
from kerntax.model.errors import InputError

_NEEDS_BTF = ("pid", "cgroup", "all_cpus", "duration", "alternate", "kernel")
_PROBE_TICKS = ("syscall:", "uprobe:", "usdt:")


def add_backend_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend",
        choices=("libbpf", "bcc"),
        default="libbpf",
        help="bcc works without BTF, and counts events without timing them (libbpf)",
    )


def check_backend(args: argparse.Namespace) -> None:
    """Refuse what the chosen backend cannot do."""
    if args.backend != "bcc":
        return
    if any(getattr(args, option, None) for option in _NEEDS_BTF):
        raise InputError("--backend bcc runs a command on this kernel: it cannot attach or boot")
    if (args.tick or "").startswith(_PROBE_TICKS):
        raise InputError("--backend bcc has no tick probes: use --tick marker or --tick log:FORMAT")
    # BCC counts all that the recorder starts, and takes each of its runs for a ledger run.
    if args.background or args.counters not in (None, "none", "auto"):
        raise InputError("--background and --counters do not work with --backend bcc")
    if not set((args.passes or "bare").split(",")) <= {"bare", "ledger"}:
        raise InputError("--backend bcc has only the bare and ledger passes: leave out --passes")


def record_with_backend(args: argparse.Namespace, on_progress: recorder.OnProgress) -> None:
    """Make the recording that `args` describe."""
    check_backend(args)
    if args.backend != "bcc" or args.passes == "bare" or not args.output:
        recorder.record(recorder_arguments(args), on_progress)
        return
    from kerntax.collect import (
        bcc as bcc_backend,  # it needs pandas, which `record` otherwise does without
    )

    # `--counters auto` asks for whatever can be counted, which under BCC is nothing.
    arguments = recorder_arguments(args, without=("--output", "--passes", "--counters"))
    bcc_backend.record(arguments, Path(args.output), on_progress, max_threads=args.max_threads)
