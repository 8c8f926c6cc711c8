"""A recorded benchmark tool is compared by what it printed, with no option."""

import pytest

from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from tests.unit.recordings import World, write_recording


def wrk(requests, errors=""):
    return f"  {requests} requests in 2.00s, 1KB read\n{errors}Requests/sec: {requests / 2:.2f}\n"


def go(iterations, **times_ns):
    return "".join(f"Benchmark{name} {iterations} {ns}.00 ns/op\n" for name, ns in times_ns.items())


@pytest.fixture
def compared(tmp_path):
    """Two modes whose runs take as long. `prints` gets whether it is the second, and the round."""

    def run(prints, slices=0, **manifest):
        logs = {}

        def extra(run):
            name = f"output/{len(logs):04}.log"
            logs[name] = prints(run["mode"] == "ibpb", run["round"])
            return {"output": name, "slices": slices}

        worlds = {"default": World(), "ibpb": World()}
        write_recording(tmp_path, worlds, rounds=4, extra=extra, **manifest)
        for name, text in logs.items():
            (tmp_path / name).write_text(text)
        return compare_modes(load_study([(None, tmp_path)]))

    return run


def codes(result):
    return {notice.code for notice in result.notices}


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


@pytest.mark.parametrize("iterations", [lambda slow, n: 100 + n, lambda slow, n: 100 + slow])
def test_benchmarks_that_choose_their_iterations_are_compared_one_by_one(compared, iterations):
    result = compared(lambda slow, n: go(iterations(slow, n), A=10 + 5 * slow, B=900) * 2)
    effects = {one.effect.workload: one.effect for one in result.comparisons}
    assert {name: one.mean_pct for name, one in effects.items()} == {
        "BenchmarkA": 50,
        "BenchmarkB": 0,
    }
    assert {one.runs for one in effects.values()} == {4}
    assert "by-benchmark" in codes(result)


def test_with_fixed_iterations_the_causes_are_kept(compared):
    result = compared(lambda slow, n: go(100, A=10 + 5 * slow))
    assert result.comparisons[0].effect.mean_pct == 50
    assert result.comparisons[0].attribution.cpu_delta_ns is not None
    assert "partly-timed" in codes(result)


def test_a_frozen_tools_own_clock_is_not_believed(compared):
    (one,) = compared(lambda slow, n: go(100, A=10 + 5 * slow), slices=9).comparisons
    assert (one.effect.unit, one.effect.mean_pct) == ("op", 0)


def test_quiet_redis_has_its_count_in_its_command(compared):
    def prints(slow, _):
        return f"GET: rps=1\rGET: {100 // (1 + slow)}.00 requests per second, p50=1 msec\n"

    (one,) = compared(prints, command=["redis-benchmark", "-q", "-n", "500"]).comparisons
    assert (one.effect.mean_pct, one.baseline_ops) == (100, 500)
