"""Two recordings that did not take turns, on an imaginary machine whose speed is known."""

import pytest

import kerntax
from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from kerntax.timing import TimingOptions
from tests.unit.recordings import World, write_recording

BASE = World()


def compare(folder, world=BASE, mode="default", **options):
    first = write_recording(folder / "a", {"default": BASE}, noise=0.02)
    second = write_recording(folder / "b", {mode: world}, noise=0.02, seed=1, **options)
    return kerntax.compare(f"a={first}", f"b={second}")


def longer(factor, **figures):
    return lambda run: {"end_ns": run["start_ns"] + round(run["cpu_ns"] * factor), **figures}


QUEUED = BASE.but(rivals=(("hog", 3, 0.35 * BASE.cpu_ns),))


def queued(run):
    """The ledger has the wait, and a bare run only its length."""
    if run["pass"] == "bare":
        return longer(1.3)(run)
    return {"cpu_ns": round(run["cpu_ns"] - QUEUED.rivals[0][2])}


WEATHER = {
    "a slow machine": {"slowness": 1.3},
    "a fast machine": {"slowness": 0.7},
    "other tasks": {"world": QUEUED, "extra": queued},
    "the hypervisor": {"extra": longer(1.3, stolen_ns=round(0.3 * BASE.cpu_ns))},
}


@pytest.mark.slow
@pytest.mark.parametrize("weather", WEATHER)
def test_the_machine_s_drift_is_no_verdict(tmp_path, weather):
    result = compare(tmp_path, **WEATHER[weather])
    found = result.comparisons.iloc[0]
    low, high = found["mean_pct_ci"]
    assert abs(found["mean_pct"]) > 20
    assert found["verdict"] == "inconclusive"
    assert low < min(found["mean_pct"], 0) and high > max(found["mean_pct"], 0)
    assert "unpaired" in {notice.code for notice in result.warnings}


def test_a_slow_machine_is_no_cause(tmp_path):
    assert not compare(tmp_path, slowness=1.3).causes["clear"].any()


def test_a_change_beyond_the_drift_is_found(tmp_path):
    result = compare(tmp_path, BASE.but(user=BASE.user + 0.3 * BASE.cpu_ns), slowness=1.1)
    low, high = result.comparisons["mean_pct_ci"][0]
    assert result.comparisons["verdict"][0] == "slower"
    assert 20 < low < 30 < high
    assert result.causes.query("clear")["name"].tolist() == ["user"]


def test_loops_that_a_mitigation_slows_are_no_drift(tmp_path):
    result = compare(tmp_path, mode="ssbd", slowness=1.3)
    assert result.comparisons["mean_pct_ci"][0][0] > 25


def test_noisy_runs_on_a_surely_slow_machine_are_no_cause(tmp_path):
    """Within its own noise the user code is no slower than the calibration loops are."""
    noisy = [BASE.but(user=BASE.user * factor) for factor in (0.9, 1.16)]
    first = write_recording(tmp_path / "a", {"default": BASE}, noise=0.002)
    second = write_recording(tmp_path / "b", {"default": noisy}, noise=0.002, slowness=1.3)
    (found,) = compare_modes(load_study([("a", first), ("b", second)])).comparisons
    (user,) = (cause for cause in found.attribution.causes if cause.name == "user")
    assert user.delta_ns_ci[0] < 0
    assert not any(cause.clear for cause in found.attribution.causes)


@pytest.mark.slow
def test_a_slow_machine_does_not_change_the_time_outside_the_ticks(tmp_path):
    first, second = (
        write_recording(tmp_path / name, {"default": BASE}, ticks={"default": 4}, slowness=slowness)
        for name, slowness in (("a", 1), ("b", 1.3))
    )
    study = load_study([("a", first), ("b", second)], TimingOptions(skip_ticks=2))
    low, high = compare_modes(study).comparisons[0].attribution.outside_ticks.delta_ns_ci
    assert low < 100 < high


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "advised", "blind"),
    [({}, True, False), ({"boot": "2"}, False, False), ({"mode": "ssbd"}, True, True)],
)
def test_the_warning_says_only_what_holds(tmp_path, options, advised, blind):
    warnings = compare(tmp_path, **options).warnings
    (message,) = (notice.message for notice in warnings if notice.code == "unpaired")
    assert ("one command" in message, "speed" in message) == (advised, blind)
