"""Run the recorder alone, and then under the BCC counter."""

import fcntl
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from kerntax.collect import recorder
from kerntax.collect.bcc.merge import add_ledger_runs
from kerntax.collect.bcc.states import Counts, name_states
from kerntax.collect.children import has_input
from kerntax.collect.privileges import drop_to_caller
from kerntax.files.bundled import bundled
from kerntax.model.errors import MeasurementError
from kerntax.model.states import RECORDED_KINDS

_COUNTED_RUNS = 3  # without --runs: counts hardly vary, so they need fewer runs than times do
_MAX_THREADS = 8192
# BCC's module comes with the distribution, so a virtual environment cannot import it.
_PYTHONS = ("/usr/bin/python3", "/usr/libexec/platform-python")


def record(
    arguments: Sequence[str],
    stopping: Sequence[str],
    output: Path,
    on_progress: recorder.OnProgress,
    threads: str | None,
) -> None:
    """Gives up root when it is done.

    `arguments` are the recorder's, without -o and --passes. `stopping` are for the bare runs alone.
    """
    if os.geteuid():
        raise MeasurementError("tracing needs root: run this with sudo")
    bare = ["--passes", "bare", *arguments]
    recorder.record(["--check", "-o", str(output), *stopping, *bare])
    with tempfile.TemporaryDirectory(prefix="kerntax-bcc-") as scratch, _input() as given:
        counted = Path(scratch, "counted")
        second = ["--progress-lines", "-o", str(counted), "--runs", str(_COUNTED_RUNS)]
        result = Path(scratch, "counts.json")
        counter = [*_counter(), str(result), threads or str(_MAX_THREADS), str(given.fileno())]
        command = [*counter, str(recorder.executable()), *second, *bare]
        _run(command, given.fileno(), ["-o", str(output), *stopping, *bare], on_progress)
        counts = Counts.from_json(json.loads(result.read_text()))
        states = name_states(counts)
        owner = counted.stat()
        os.chown(scratch, owner.st_uid, owner.st_gid)
        drop_to_caller([output])
        add_ledger_runs(output, counted, counts, states)


def _input() -> BinaryIO:
    """The workload's input, under another number: the counter's own is how we steer it."""
    with Path(os.devnull).open("rb") as nothing:
        source = 0 if has_input() else nothing.fileno()
        return os.fdopen(fcntl.fcntl(source, fcntl.F_DUPFD_CLOEXEC, 3), "rb")


def _counter() -> list[str]:
    python = os.environ.get("KERNTAX_BCC_PYTHON") or next(filter(os.path.exists, _PYTHONS), None)
    if python is None:
        raise MeasurementError(f"BCC needs {_PYTHONS[0]}: install it, or set KERNTAX_BCC_PYTHON")
    script = bundled("bin/counter.py", "tools/bcc/counter.py")
    return [python, "-I", str(script), ",".join(RECORDED_KINDS)]


def _run(
    command: Sequence[str], input_fd: int, bare: Sequence[str], on_progress: recorder.OnProgress
) -> None:
    """The counter compiles first, so that missing headers are found before anything is recorded."""
    on_progress(0, 1, "compiling the counter with BCC")
    transcript = recorder.Transcript(lambda done, total, _: on_progress(done, total, "counting"))
    with subprocess.Popen(
        command,
        pass_fds=[input_fd],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="surrogateescape",
        start_new_session=True,  # Ctrl-C reaches it as the end of its input
    ) as counter:
        assert counter.stdin and counter.stdout
        try:
            for line in counter.stdout:
                if line == "ready\n":
                    break
                transcript.take(line)
            else:
                transcript.check(counter.wait() or 1)
            recorder.record(bare, on_progress)
            print(file=counter.stdin, flush=True)
            for line in counter.stdout:
                transcript.take(line)
        finally:
            counter.stdin.close()
            counter.wait()
    transcript.check(counter.returncode)
