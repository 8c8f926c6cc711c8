"""Prepare a workload as a suite's server, and do its work when `ask_worker` says so.

Usage: python -m kerntax.suites.shipped.ml MODULE.WORKLOAD REPEATS [SIZE...]

A server's start is no part of a run, which keeps imports, data generation and compilation out of
both the time and its causes. tools/workloads/worker.h defines the protocol.
"""

import importlib
import socket
import sys
from pathlib import Path
from typing import Any

from kerntax.suites.shipped.ml.job import Job

SOCKET = Path("worker.socket")
DONE = "done"
WRONG = "the workload's result is wrong. If you changed its sizes, they may be too small."


def perform(job: Job[Any], repeats: int) -> str:
    """The reply to the client."""
    for _ in range(repeats):
        result = job.work()
    return DONE if job.check(result) else WRONG


def serve(job: Job[Any], repeats: int) -> None:
    SOCKET.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(SOCKET))
        listener.listen()
        while True:
            with listener.accept()[0] as client:
                if client.recv(1):
                    client.sendall(perform(job, repeats).encode())


def main(name: str, *numbers: str) -> None:
    for number in numbers:
        if not number.isdecimal() or not int(number):
            sys.exit(f"{name}: sizes and repeats are whole numbers above 0, which {number} is not")
    repeats, *sizes = map(int, numbers)
    module, workload = name.split(".")
    job = getattr(importlib.import_module(f"{__package__}.{module}"), workload)(*sizes)
    # The first time compiles, starts thread pools and finishes lazy imports.
    if (reply := perform(job, 1)) != DONE:
        sys.exit(reply)
    serve(job, repeats)


if __name__ == "__main__":
    main(*sys.argv[1:])
