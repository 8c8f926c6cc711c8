"""The elapsed time and the energy of each run of `perf stat`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from kerntax.model.series import EnergyReading
from kerntax.timing.results.output import Output, Result, number, rounding
from kerntax.timing.results.perf_counts import Count, csv_counts, figure, json_counts, text_count

COLUMNS = ("taskclock", "cpuclock")
COUNTER_TIME = "counter time"

_UNNAMED = "perf stat"
_SECONDS = r"\d{1,9}[.,\u066b]\d{1,12}"
_TITLE = re.compile(r"Performance counter stats for (?:'(.*)'|(.*?))(?: \((\d+) runs\))?:$")
_ELAPSED = re.compile(rf"({_SECONDS}) (\+- {_SECONDS} )?seconds time elapsed( \( ?\+-)?")
_TABLE_ROW = re.compile(rf"({_SECONDS}) \([-+]{_SECONDS}\) #")
_BY_THE_CLOCK = re.compile(
    r"(?:^|[ /])(?:(?:wrk2?|timeout|netperf|iperf3?(?!.* -[nk])|sysbench(?!.* --events))(?: |$)"
    r"|pgbench .*(?:-T|--time\b)|fio .*--(?:time_based|runtime)"
    r"|stress(?:-ng)? (?:.* )?(?:-t|--timeout)|perf bench (?:futex (?:hash|lock-pi)|epoll))"
)
_MOST_ROUNDING = 0.005  # of "CPUs utilized", for the elapsed time to be worked out from it
# The cores and the graphics are inside the package, and psys covers what the board's maker chose.
_DOMAINS = (("pkg", "ram"), ("psys",), ("cores", "gpu", "ram"), ("core",))


@dataclass
class _Run:
    """`elapsed` is as the text has it: one figure, or that of each run with `--table`."""

    command: str = _UNNAMED
    counts: list[Count] = field(default_factory=list)
    elapsed: list[str] = field(default_factory=list)
    is_mean: bool = False

    def total(self, *events: str) -> list[Count]:
        """The counts of the first of these events that is here, with or without a modifier."""
        for event in events:
            if found := [one for one in self.counts if re.split(":|/$", one.event)[0] == event]:
                return found
        return []


def read(output: Output) -> None:
    """The elapsed time, unless a run does not show it or `column` asks for a clock's count."""
    runs = _runs(output)
    times = [_elapsed(run) for run in runs]
    by_counters = output.column is not None or not all(times)
    for run, elapsed in zip(runs, times, strict=True):
        own = [(_counter_time(run), 0.0)] if by_counters else elapsed
        if by_counters and output.column is None:
            output.remark(
                "counter-time",
                run.command,
                "there is no elapsed time, so the time is that for which the counters ran: a "
                "task's CPU time, or with -a the sum over CPUs or packages. Add -e duration_time.",
            )
        if len(own) == 1 and (run.is_mean or any(one.is_mean for one in run.counts)):
            remedy = "Give `perf stat -r` --table, or repeat `perf stat` with --append"
            output.only_mean(run.command, remedy)
        mean_ns = sum(time_ns for time_ns, _ in elapsed) / len(elapsed) if elapsed else None
        energy = _energy(run, mean_ns)
        for time_ns, error in own:
            output.add(
                Result(
                    run.command,
                    time_ns,
                    COUNTER_TIME if by_counters else "",
                    rounding=error,
                    energy=energy,
                    fixed_duration=not by_counters and bool(_BY_THE_CLOCK.search(run.command)),
                )
            )
            energy = None  # a table has each run's time, but only one count


def add_energy(output: Output) -> None:
    """Where perf ran each of another tool's runs, give them its energy for one operation."""
    runs = _runs(Output(output.text)) if output.has("Joules") else []
    energies = [_energy(run, next(iter(_elapsed(run)), [None])[0]) for run in runs]
    results = output.results
    if not any(energies) or not results:
        return
    if len(runs) != len(results) or any(one.tuned or not one.ops for one in results):
        words = "perf's energy is left out, because it is not that of a known number of operations."
        output.remark("no-energy", results[0].workload, words)
        return
    for place, (result, energy) in enumerate(zip(results, energies, strict=True)):
        if energy and result.ops:
            time_ns = energy.time_ns and energy.time_ns / result.ops
            each = EnergyReading(energy.domains, energy.joules / result.ops, time_ns)
            results[place] = replace(result, energy=each)


def _runs(output: Output) -> list[_Run]:
    if output.has('"counter-value"'):
        return list(_split(json_counts(output)))
    is_text = output.has("Performance") or (output.has("elapsed") and output.has("seconds"))
    if is_text and (runs := list(_text_runs(output))):
        return runs
    if re.search(r"#\s+time\s.*\bcounts\s+unit", output.text.content[: 1 << 16]):
        counts = filter(None, map(text_count, output.lines))
        return list(_split(count for count in counts if count.at is not None))
    return list(_split(csv_counts(output)))


def _text_runs(output: Output) -> Iterator[_Run]:
    run, titled = _Run(), False
    for line in output.lines:
        if title := _TITLE.match(line):
            if titled:
                output.cut(run.command)
            run, titled = _Run(title[1] or title[2].replace("'", ""), is_mean=bool(title[3])), True
        elif row := _TABLE_ROW.match(line):
            run.elapsed.append(row[1])
        elif end := _ELAPSED.match(line):
            is_mean = run.is_mean or bool(end[2] or end[3])
            yield replace(run, elapsed=run.elapsed or [end[1]], is_mean=is_mean)
            run, titled = _Run(), False
        elif (count := text_count(line)) and count.at is None:
            run.counts.append(count)
    if titled:
        output.cut(run.command)


def _split(counts: Iterable[Count]) -> Iterator[_Run]:
    """A run starts where the first count comes again, unless that is for a later interval."""
    run = _Run()
    for count in counts:
        if run.counts:
            first, last = run.counts[0], run.counts[-1]
            if first.at is not None and count.at is None:
                continue  # the summary of the intervals
            again = (count.event, count.place) == (first.event, first.place)
            if again and (count.at or 0) <= (last.at or 0):
                yield run
                run = _Run()
        run.counts.append(count)
    if run.counts:
        yield run


def _elapsed(run: _Run) -> list[tuple[float, float]]:
    """Each time in ns, with its rounding."""
    if run.elapsed:
        return [(figure(one, fraction=True) * 1e9, rounding(one)) for one in run.elapsed]
    if at := run.counts[-1].at:
        return [(at * 1e9, 0.0)]
    if durations := run.total("duration_time"):
        return [(max(one.value for one in durations), 0.0)]
    for clock in run.total("task-clock", "cpu-clock")[:1]:
        if clock.cpus and rounding(clock.cpus) <= _MOST_ROUNDING:
            return [(_clock_ns(clock) / number(clock.cpus), rounding(clock.cpus))]
    return []


def _clock_ns(clock: Count) -> float:
    """Its value has two decimals of a ms. The time that it ran has more, but is never a mean."""
    if clock.enabled_ns and not (clock.is_mean and clock.unit == "msec"):
        return clock.enabled_ns
    return clock.value * (1e6 if clock.unit == "msec" else 1)


def _counter_time(run: _Run) -> float:
    if clocks := run.total("task-clock", "cpu-clock"):
        return sum(map(_clock_ns, clocks))
    return sum(one.enabled_ns for one in run.counts if one.event == run.counts[0].event)


def _energy(run: _Run, time_ns: float | None) -> EnergyReading | None:
    joules: dict[str, float] = {}
    for count in run.counts:
        if count.unit == "Joules" and (domain := re.search(r"energy-([a-z]+)", count.event)):
            joules[domain[1]] = joules.get(domain[1], 0) + count.value
    for domains in (*_DOMAINS, *((name,) for name in joules)):
        if joules.get(domains[0]):
            present = [name for name in domains if joules.get(name)]
            names = tuple(f"energy-{name}" for name in present)
            return EnergyReading(names, sum(joules[name] for name in present), time_ns)
    return None
