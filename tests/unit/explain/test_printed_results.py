"""A recorded benchmark tool is compared by what it printed, with no option."""

import json
import shlex

import pytest

from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from kerntax.statistics.effect import measure_effect
from tests.unit.recordings import World, write_recording

GO = "go test -bench ."
RUN_NS = World().cpu_ns


def pipe(share):
    """perf's report of 1,000 operations that took that share of a run."""
    title = "# Running 'sched/pipe' benchmark:\n# Executed 1000 pipe operations\n"
    return f"{title}{share * RUN_NS / 1e6:f} usecs/op\n"


def wrk(requests, errors=""):
    return f"  {requests} requests in 2.00s, 1KB read\n{errors}Requests/sec: {requests / 2:.2f}\n"


def go(iterations, **times_ns):
    return "".join(f"Benchmark{name} {iterations} {ns}.00 ns/op\n" for name, ns in times_ns.items())


@pytest.fixture
def compared(tmp_path):
    """Two modes whose runs take as long. `prints` gets whether it is the second, and the round."""

    def run(prints, slices=0, command="wrk http://localhost/", dated=True, **manifest):
        logs, folder = {}, tmp_path / str(len(list(tmp_path.iterdir())))

        def extra(run):
            name = f"output/{len(logs):04}.log"
            logs[name] = prints(run["mode"] == "ibpb", run["round"]) + f"{name}\n" * dated
            return {"output": name, "slices": slices * (run["pass"] == "bare")}

        worlds = {"default": World(), "ibpb": World()}
        words = shlex.split(command)
        write_recording(folder, worlds, rounds=4, extra=extra, command=words, **manifest)
        for name, text in logs.items():
            (folder / name).write_text(text)
        return compare_modes(load_study([(None, folder)]))

    return run


def codes(result):
    return {notice.code for notice in result.notices}


def message(result, code):
    return next(notice.message for notice in result.notices if notice.code == code)


def test_the_time_per_request_is_the_tools_own(compared):
    (one,) = compared(lambda slow, n: wrk((2000 + 2 * n) // (1 + slow))).comparisons
    assert (one.effect.unit, one.effect.verdict, one.effect.paired) == ("op", "slower", True)
    assert (one.effect.mean_pct, one.effect.mean_ns) == pytest.approx((100, 2e6), rel=2e-3)
    assert one.baseline_ops == 2003
    assert one.attribution.cpu_delta_ns == pytest.approx(World().cpu_ns, rel=0.01)


def test_an_option_that_counts_the_work_wins(compared):
    (one,) = compared(lambda slow, n: wrk(2000 // (1 + slow)), ops=1).comparisons
    assert one.effect.mean_pct == 0


def test_a_run_of_failed_requests_is_left_out(compared):
    refused = wrk(9000, "  Non-2xx or 3xx responses: 9000\n")
    result = compared(lambda slow, n: refused if slow and n == 0 else wrk(2000))
    assert (result.comparisons[0].effect.runs, result.comparisons[0].effect.mean_pct) == (3, 0)
    assert {"failed-runs", "no-ops"} <= codes(result)


def test_a_side_whose_requests_all_failed_is_not_faster(compared):
    refused = wrk(9000, "  Non-2xx or 3xx responses: 9000\n")
    result = compared(lambda slow, n: refused if slow else wrk(2000))
    assert result.comparisons[0].effect.mean_pct is None
    assert "failed-runs" in codes(result)
    (reason,) = result.comparisons[0].effect.notices
    assert reason.message.startswith("The runs of ibpb did an unknown amount of work")


@pytest.mark.parametrize("iterations", [lambda slow, n: 100 + n, lambda slow, n: 100 + slow])
def test_benchmarks_that_choose_their_iterations_are_compared_one_by_one(compared, iterations):
    result = compared(
        lambda slow, n: go(iterations(slow, n), A=10 + 5 * slow, B=900) * 2, command=GO
    )
    effects = {one.effect.workload: one.effect for one in result.comparisons}
    assert {name: one.mean_pct for name, one in effects.items()} == {
        "BenchmarkA": 50,
        "BenchmarkB": 0,
    }
    assert {one.runs for one in effects.values()} == {4}
    assert "by-benchmark" in codes(result)


def test_with_fixed_iterations_the_causes_are_kept(compared):
    result = compared(lambda slow, n: go(100, A=10 + 5 * slow), command=GO)
    assert result.comparisons[0].effect.mean_pct == 50
    assert result.comparisons[0].attribution.cpu_delta_ns is not None
    assert "partly-timed" in codes(result)


def test_a_frozen_tools_own_clock_is_not_believed(compared):
    result = compared(lambda slow, n: go(100, A=10 + 5 * slow), slices=9, command=GO)
    assert (result.comparisons[0].effect.unit, result.comparisons[0].effect.mean_pct) == ("op", 0)
    assert "those of whole runs" in message(result, "partly-timed")


def test_quiet_redis_has_its_count_in_its_command(compared):
    def prints(slow, _):
        return f"GET: rps=1\rGET: {100 // (1 + slow)}.00 requests per second, p50=1 msec\n"

    (one,) = compared(prints, command="redis-benchmark -q -n 500").comparisons
    assert (one.effect.mean_pct, one.baseline_ops) == (100, 500)


MESSAGING = "# Running 'sched/messaging' benchmark:\nTotal time: 0.005 [sec]\n"
AS_WHOLE_RUNS = {
    "a log that quotes results": (lambda slow, n: pipe(0.9), "git log --grep fio", False),
    "old results, and then work": (lambda slow, n: wrk(2000), "./build.sh", True),
    "old results of Go's": (lambda slow, n: go(100, A=10, B=20), "./build.sh", True),
    "one step of many": (lambda slow, n: pipe(0.1 + slow / 10 + n / 1e3), "make check", True),
    "most of it in one mode": (lambda slow, n: pipe(0.4 + slow / 5 + n / 1e3), "./run.sh", True),
    "one of two commands": (lambda slow, n: pipe(0.1 + n / 1e3), "sh -c 'perf bench; make'", True),
    "some are uncounted": (lambda slow, n: pipe(0.6) + MESSAGING, "perf bench sched all", True),
}


@pytest.mark.parametrize("case", AS_WHOLE_RUNS)
def test_results_that_are_not_those_of_the_run_leave_it_as_any_other(compared, case):
    prints, command, dated = AS_WHOLE_RUNS[case]
    (one,) = compared(prints, command=command, dated=dated).comparisons
    assert (one.effect.unit, one.effect.mean_ns) == ("run", RUN_NS)
    assert one.attribution.cpu_delta_ns == 0


@pytest.mark.parametrize(("command", "share"), [("perf bench sched pipe", 0.1), ("./run.sh", 0.6)])
def test_a_tool_is_believed_alone_or_where_it_is_most_of_a_script(compared, command, share):
    (one,) = compared(lambda slow, n: pipe(share * (1 + slow / 2)), command=command).comparisons
    assert (one.effect.unit, one.effect.mean_pct) == ("op", pytest.approx(50))


def test_a_tuned_benchmark_that_is_little_of_a_run_says_so(compared):
    result = compared(lambda slow, n: go(100 + n, A=1200), command="make check")
    assert "cover 1% of a run" in message(result, "partly-timed")


def test_several_jobs_at_a_set_rate_are_compared_by_latency(compared):
    def prints(slow, _):
        part = {"iops": 100, "total_ios": 100, "lat_ns": {"mean": 5000 * (1 + slow)}}
        job = {"jobname": "a", "job options": {"rate_iops": "100"}, "read": part, "write": part}
        return json.dumps({"fio version": "3", "jobs": [job]})

    result = compared(prints, command="fio job")
    assert [one.effect.mean_pct for one in result.comparisons] == [100, 100]


def test_the_time_to_build_does_not_hide_several_benchmarks(compared):
    result = compared(lambda slow, n: go(100, A=10 + 5 * slow, B=900), command=GO)
    assert [one.effect.mean_pct for one in result.comparisons] == [50, 0]


def test_a_step_of_the_last_printed_digit_is_no_sure_change(compared):
    result = compared(lambda slow, n: f"BenchmarkA 100 {20 + slow} ns/op\n", command=GO)
    low, high = result.comparisons[0].effect.mean_pct_ci
    assert low < 1 < 9 < high


@pytest.mark.parametrize("other", [{"ops": 1}, {"slices": 9}])
def test_a_tools_own_time_is_not_compared_with_that_of_whole_runs(compared, other):
    own, whole = (
        compared(lambda slow, n: pipe(0.3), command="perf bench sched pipe", **how).study.series[0]
        for how in ({}, other)
    )
    effect = measure_effect(own, whole)
    assert (effect.mean_pct, [one.code for one in effect.notices]) == (None, ["measure-differs"])
