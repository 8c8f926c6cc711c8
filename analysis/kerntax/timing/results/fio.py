"""The JSON of `fio --output-format=json`: the IOPS of each job and direction."""

from collections import defaultdict
from itertools import pairwise

import msgspec

from kerntax.timing.results.output import LATENCY, Output, Result, each_ns

_PACING = ("rate", "rate_iops", "thinktime")
_SETTINGS = ("rw", "readwrite", "bs", "blocksize", "iodepth", "ioengine", "direct", "numjobs")


class _Latency(msgspec.Struct):
    mean: float = 0


class _Direction(msgspec.Struct):
    iops: float = 0
    runtime: float = 0  # in ms
    total_ios: float = 0
    lat_ns: _Latency | None = None
    lat: _Latency | None = None  # fio 2's, in us

    @property
    def latency_ns(self) -> float:
        return self.lat_ns.mean if self.lat_ns else self.lat.mean * 1e3 if self.lat else 0


class _Job(msgspec.Struct, rename={"options": "job options"}):
    jobname: str
    groupid: int = 0
    error: int = 0
    total_err: float = 0  # those that continue_on_error passed over
    elapsed: float = 0  # since fio started, in whole seconds rounded up
    options: dict[str, object] = {}
    read: _Direction | None = None
    write: _Direction | None = None
    trim: _Direction | None = None
    mixed: _Direction | None = None  # with unified_rw_reporting

    @property
    def directions(self) -> dict[str, _Direction]:
        apart = {"read": self.read, "write": self.write, "trim": self.trim}
        found = {name: one for name, one in apart.items() if one and one.iops}
        return found or ({"mixed": self.mixed} if self.mixed and self.mixed.iops else {})


class _Report(msgspec.Struct, rename={"options": "global options"}):
    timestamp_ms: float = 0
    options: dict[str, object] = {}
    jobs: list[_Job] = []
    client_stats: list[_Job] = []  # with --client


def read(output: Output) -> None:
    """Each report is a run. A job's copies and clients work side by side, so their I/Os add."""
    if not output.has('"fio version"'):
        return
    reports = [output.shaped(one, _Report, "fio") for one in output.documents()]
    for report, following in pairwise([*reports, _Report()]):
        if _goes_on(report, following):
            continue
        copies = defaultdict(list)
        for job in (*report.jobs, *report.client_stats):
            if job.jobname != "All clients":
                copies[job.jobname, job.groupid].append(job)
        for jobs in copies.values():
            _add(output, jobs, report.options | jobs[0].options)


def _goes_on(report: _Report, following: _Report) -> bool:
    """With --status-interval, each report has the totals so far of the same run."""
    runtimes = (one.runtime for job in following.jobs for one in job.directions.values())
    lasted_ms = max([0, *runtimes, *((job.elapsed - 1) * 1e3 for job in following.jobs)])
    return 0 < following.timestamp_ms - report.timestamp_ms < lasted_ms


def _iops_together(parts: list[_Direction]) -> float:
    """As group_reporting has it: over the time of the copy that ended last."""
    longest = max(one.runtime for one in parts)
    return sum(one.iops * (one.runtime / longest if longest else 1) for one in parts)


def _add(output: Output, jobs: list[_Job], options: dict[str, object]) -> None:
    name = jobs[0].jobname
    directions = defaultdict(list)
    for job in jobs:
        for direction, figures in job.directions.items():
            directions[direction].append(figures)
    if error := max(job.error for job in jobs):
        return output.fail(name, f"the job ended with error {error}")
    if not directions:
        return output.fail(name, "the job did no I/O")
    tried = sum(one.total_ios for parts in directions.values() for one in parts)
    if not output.mostly_worked(name, sum(job.total_err for job in jobs), tried, "I/Os failed"):
        return None
    setting = " ".join(f"{key}={options[key]}" for key in _SETTINGS if key in options)
    paced = any(str(options.get(key, "")).strip("0,") for key in _PACING)
    for direction, parts in directions.items():
        workload, ops = f"{name} {direction}", sum(one.total_ios for one in parts)
        time_ns, measure = each_ns(_iops_together(parts)), "I/O"
        if paced:
            output.paced(workload)
            time_ns = sum(one.latency_ns * one.total_ios for one in parts) / max(ops, 1)
            measure = LATENCY
        output.add(Result(workload, time_ns, measure, ops or None, setting=setting))
    return None
