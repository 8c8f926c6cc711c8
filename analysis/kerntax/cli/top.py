"""`kerntax top`."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from time import strftime

from rich.live import Live
from rich.text import Text

from kerntax.cli.arguments import whole_number
from kerntax.cli.progress import progress_bar
from kerntax.collect.privileges import drop_to_caller
from kerntax.collect.top.calibration import calibrate
from kerntax.collect.top.cgroups import CgroupNames, find_cgroup
from kerntax.collect.top.counter import counting
from kerntax.explain.top.pace import Pace
from kerntax.explain.top.prices import (
    Calibration,
    CounterPrices,
    choose,
    choose_current,
    price_counters,
    read_calibrations,
)
from kerntax.explain.top.rates import Rates, rates_of
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.modes import parse_mode
from kerntax.render.prometheus import Metrics, serving
from kerntax.render.terminal import console, print_json, print_notices
from kerntax.render.top import live_view, plain_lines
from kerntax.reports.json.top import top_json

EXAMPLES = """examples:
  sudo kerntax top
  sudo kerntax top --by cgroup --baseline recording-with-mitigations-off
  sudo kerntax top -p 4242 --mode ibpb --baseline-mode default
  sudo kerntax top --by cgroup --listen 9747"""

_positive = whole_number(1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument_group("what to count").add_argument
    add("-p", "--pid", action="append", default=[], help="only this process and its descendants")
    add("--cgroup", metavar="PATH", help="only this cgroup and those below it")
    add("--by", choices=("process", "cgroup"), default="process", help="a row for each (process)")
    add("--interval", default="1s", metavar="TIME", help="time between updates (1s)")
    add("--duty", default="10", metavar="PERCENT", help="the part of it with probes attached (10)")
    add("-n", "--intervals", type=_positive, metavar="N", help="stop after N updates")
    add("--max-rows", type=_positive, metavar="N", help="pairs of process and CPU (32768)")
    add = parser.add_argument_group("prices").add_argument
    add("--calibration", type=Path, metavar="DIR", help="a recording; else calibrate at the start")
    add("--mode", help="the mode that the processes run in (that of this boot)")
    add("--baseline", type=Path, metavar="DIR", help="a recording to estimate the tax against")
    add("--baseline-mode", metavar="MODE", help="a mode of --baseline, or else of the calibration")
    add("--no-calibration", action="store_true", help="give only rates")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print a line of JSON for each interval")
    add("--limit", type=_positive, metavar="N", help="show only the N costliest rows")
    add("--listen", metavar="[HOST:]PORT", help="serve Prometheus metrics instead (on 127.0.0.1)")
    add("--max-labels", type=_positive, default=100, metavar="N", help="names to export (100)")


def execute(args: argparse.Namespace) -> None:
    _check(args)
    # Both are the usual way to leave, so neither is a failure.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        _watch(args, stack)


def _check(args: argparse.Namespace) -> None:
    about_prices = args.calibration, args.mode, args.baseline, args.baseline_mode
    if args.no_calibration and any(about_prices):
        raise InputError("--no-calibration leaves no prices: drop it, or the options about prices")
    for folder in filter(None, (args.calibration, args.baseline)):
        if not folder.exists():
            raise InputError(f"{folder} does not exist. Name the folder that -o named")


def _watch(args: argparse.Namespace, stack: ExitStack) -> None:
    arguments = _counter_arguments(args)
    metrics = Metrics(args.by, args.max_labels)
    url = stack.enter_context(serving(metrics, args.listen)) if args.listen is not None else None
    fresh: list[Calibration] = []
    if not args.no_calibration and not args.calibration:
        with counting(arguments):  # so that a wrong PID is refused before the wait
            pass
        fresh = _calibrate(args)
    counter = stack.enter_context(counting(arguments))
    drop_to_caller(filter(None, (args.calibration, args.baseline)))
    prices = _prices(args, fresh)
    if url:
        print(f"Serving {url}", file=sys.stderr, flush=True)

    cgroups, matched = CgroupNames(), False

    def intervals() -> Iterator[Rates]:
        nonlocal matched
        for window in map(Pace().judge, counter):
            paths = cgroups.of(window.rows["cgroup"]) if args.by == "cgroup" else {}
            rates = rates_of(window, prices, args.by, paths)
            matched |= rates.total is not None
            if url:
                metrics.add(rates, prices)
            yield rates

    _show(intervals(), prices, args)
    if not matched:
        cause = counter.ending or "nothing that matches ran while the probes were attached"
        raise MeasurementError(f"nothing was counted: {cause}. Check the filter, or raise --duty")
    if counter.ending:
        print(f"Stopped: {counter.ending}.", file=sys.stderr)


def _counter_arguments(args: argparse.Namespace) -> list[str]:
    options = {
        "--cgroup": None if args.cgroup is None else os.fspath(find_cgroup(args.cgroup)),
        "--interval": args.interval,
        "--duty": args.duty,
        "--intervals": args.intervals,
        "--max-rows": args.max_rows,
    }
    pids = [word for given in args.pid for pid in given.split(",") for word in ("-p", pid)]
    return [*pids, *(f"{name}={value}" for name, value in options.items() if value is not None)]


def _calibrate(args: argparse.Namespace) -> list[Calibration]:
    modes = [args.mode] if args.mode else []
    if args.baseline_mode and not args.baseline:
        modes = [args.mode or "default", args.baseline_mode]
    for mode in modes:
        parse_mode(mode)
    if not console(stderr=True).is_terminal:
        return calibrate(modes, lambda *_: None)
    with progress_bar() as on_progress:
        return calibrate(modes, on_progress)


def _prices(args: argparse.Namespace, fresh: list[Calibration]) -> CounterPrices:
    if args.no_calibration:
        return CounterPrices({}, {})
    if fresh:  # in the order that `_calibrate` asked for
        own, current, baseline = fresh, fresh[0], fresh[-1] if args.baseline_mode else None
    else:
        own, baseline = read_calibrations(args.calibration), None
        current = choose_current(own, args.mode)
    if args.baseline or (args.baseline_mode and not fresh):
        others = read_calibrations(args.baseline) if args.baseline else own
        baseline = choose(others, args.baseline_mode, "--baseline-mode")
    return price_counters(current, baseline)


def _show(intervals: Iterator[Rates], prices: CounterPrices, args: argparse.Namespace) -> None:
    out = console()
    if args.json:
        for rates in intervals:
            time = datetime.now().astimezone().isoformat(timespec="milliseconds")
            print_json(top_json(rates, prices, time, args.limit), indent=None)
    elif args.listen is not None or not out.is_terminal or out.is_dumb_terminal:
        print_notices(console(stderr=True), prices.notices)
        for number, rates in enumerate(intervals):
            if args.listen is None:
                lines = plain_lines(rates, prices, strftime("%T"), args.limit, first=not number)
                print(*lines, sep="\n", flush=True)
    else:
        # Not on the alternate screen, so that the last table stays to be read and copied.
        with Live(Text("Counting. Ctrl-C quits."), console=out, auto_refresh=False) as live:
            for rates in intervals:
                live.update(live_view(out, rates, prices, strftime("%T"), args.limit), refresh=True)
