"""Record on several hosts at once. Each has a process of its own, so none can harm another."""

import argparse
import multiprocessing
import os
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait

from kerntax.cli.boots import Plan
from kerntax.cli.progress import NOTE, PLAN, progress_bar
from kerntax.collect import children
from kerntax.collect.recorder import OnProgress
from kerntax.model.errors import InputError, KerntaxError, MeasurementError
from kerntax.model.notices import Notice


@dataclass
class Outcome:
    """What one host's process found. It is filled in on the way, so an error loses none of it."""

    plan: Plan | None = None
    notices: list[Notice] = field(default_factory=list)
    error: KerntaxError | None = None
    interrupted: bool = False


def notes_to(on_progress: OnProgress) -> Callable[[str], None]:
    """For the lines that a host's process wants kept."""

    def note(text: str) -> None:
        for line in text.split("\n"):
            on_progress(0, 100, f"{NOTE}{line}")

    return note


Record = Callable[[argparse.Namespace, Outcome, OnProgress], None]
"""Makes the recordings of the one host that the arguments name."""


def record_on_each(hosts: Mapping[str, argparse.Namespace], record: Record) -> dict[str, Outcome]:
    """Ctrl-C is passed on to all, and each puts its host back before this returns."""
    context, pipes, processes = multiprocessing.get_context("fork"), {}, []
    for label, args in hosts.items():
        ours, theirs = context.Pipe(duplex=False)
        pipes[ours] = label
        tie = children.ending_with_us(signal.SIGTERM)
        processes.append(context.Process(target=_serve, args=(args, record, theirs, [*pipes], tie)))
        processes[-1].start()
        theirs.close()

    def stop() -> None:
        for process in processes:
            process.terminate()

    died = MeasurementError("its process was killed. The same command goes on from there")
    outcomes = {label: Outcome(error=died) for label in hosts}
    shares = dict.fromkeys(hosts, 0.0)
    with children.when_stopped(stop), progress_bar() as on_progress:
        while pipes:
            for pipe in [one for one in wait(list(pipes)) if isinstance(one, Connection)]:
                label = pipes[pipe]
                try:
                    message = pipe.recv()
                except EOFError:
                    shares[label] = 1
                    del pipes[pipe]
                    continue
                if isinstance(message, Outcome):
                    outcomes[label] = message
                    continue
                done, total, text = message
                if text.startswith((PLAN, NOTE)):
                    on_progress(0, 100, f"{NOTE}{label}: {text.removeprefix(NOTE)}")
                else:
                    shares[label] = done / max(total, 1)
                    whole = sum(shares.values()) / len(shares)
                    on_progress(int(100 * whole), 100, f"{label}: {text}")
        for process in processes:
            process.join()
    return outcomes


def _serve(
    args: argparse.Namespace,
    record: Record,
    pipe: Connection,
    others: list[Connection],
    tie: Callable[[], None],
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tie()
    os.setpgid(0, 0)  # Ctrl-C comes from the parent alone
    for other in others:
        other.close()

    def tell(message: object) -> None:
        with suppress(BrokenPipeError):  # the host is put back even if nobody hears of it
            pipe.send(message)

    outcome = Outcome()
    try:
        record(args, outcome, lambda *step: tell(step))
    except KerntaxError as error:
        outcome.error = error
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        outcome.error = InputError(f"{place}{error.strerror or error}")
    except KeyboardInterrupt:
        outcome.interrupted = True
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    tell(outcome)
