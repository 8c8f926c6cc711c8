"""Runs that last a fixed time and report how much they did."""

import json

import pytest

import kerntax
from tests.unit.recordings import World, write_recording

BASE = World()
WORLDS = {"default": BASE, "ibpb": BASE.but(switch=4300, cold_probes=900)}
SLOWDOWN_PCT = 100 * (WORLDS["ibpb"].cpu_ns / BASE.cpu_ns - 1)


def timed(folder, **options):
    return write_recording(folder, WORLDS, lasting_ns=2e9, **options)


def test_the_headline_and_the_causes_are_for_the_same_operations(tmp_path):
    result = kerntax.compare(timed(tmp_path))
    found, cause = result.comparisons.iloc[0], result.causes.iloc[0]
    bare_ops = round(2e9 / BASE.cpu_ns)
    assert (found["unit"], found["verdict"]) == ("op", "slower")
    assert found["mean_pct"] == pytest.approx(SLOWDOWN_PCT)
    assert (cause["kind"], cause["name"], cause["mitigations"]) == ("switch", "mm", ("ibpb",))
    assert cause["count"] == pytest.approx(bare_ops * BASE.switches)
    for delta_ns in found["delta_ns"], found["cpu_delta_ns"], cause["delta_ns"]:
        assert delta_ns == pytest.approx(bare_ops * BASE.switches * 4000, rel=1e-4)


def test_a_run_s_own_operations_come_before_the_manifest_s(tmp_path):
    found = kerntax.compare(timed(tmp_path, ops=5)).comparisons.iloc[0]
    assert found["baseline_mean_ns"] == pytest.approx(BASE.cpu_ns)


@pytest.mark.slow
@pytest.mark.parametrize("ops", [None, 0])
@pytest.mark.parametrize("pass_name", ["bare", "ledger"])
def test_a_run_without_operations_is_left_out(tmp_path, pass_name, ops):
    def silent(run):
        chosen = (run["mode"], run["pass"], run["round"]) == ("ibpb", pass_name, 3)
        return {"ops": ops} if chosen else {}

    result = kerntax.compare(timed(tmp_path, extra=silent))
    assert result.comparisons["mean_pct"][0] == pytest.approx(SLOWDOWN_PCT)
    assert result.causes["share"][0] == pytest.approx(1, abs=1e-3)
    assert "1 of the 20 runs" in {n.code: n.message for n in result.warnings}["no-ops"]


def test_equal_times_without_operations_are_no_verdict(tmp_path):
    result = kerntax.compare(timed(tmp_path, extra=lambda run: {"ops": None}))
    assert result.comparisons["mean_pct"][0] is None
    assert result.causes.empty
    assert {"no-ops", "fixed-duration"} <= {notice.code for notice in result.warnings}


@pytest.mark.parametrize("noise", [0, 0.05])
def test_runs_that_the_clock_ended_unannounced_get_no_verdict(tmp_path, noise):
    result = kerntax.compare(timed(tmp_path, reporting=False, noise=noise))
    found = result.comparisons.iloc[0]
    assert (found["verdict"], found["mean_pct"]) == ("inconclusive", None)
    assert "--ops-pattern" in {n.code: n.message for n in result.warnings}["fixed-duration"]


def test_other_work_in_the_same_time_keeps_its_verdict_where_the_work_ends_the_run(tmp_path):
    batched = BASE.but(reads=5000, user=BASE.user + 5000 * (BASE.read + BASE.syscall_entry))
    folder = write_recording(tmp_path, {"default": BASE, "ibpb": batched}, noise=0.002)
    assert kerntax.compare(folder).comparisons["verdict"][0] == "no-difference"


def test_the_same_work_in_a_far_longer_time_did_not_last_a_fixed_time(tmp_path):
    """A helper thread polls, so its calls scatter, and the probes on it delay nothing."""

    def main_thread(run):
        return {"end_ns": run["start_ns"] + {"default": 2, "ssbd": 3}[run["mode"]] * 10**7}

    polling = [BASE.but(reads=reads) for reads in range(9000, 11_000, 200)]
    write_recording(tmp_path, {"default": polling, "ssbd": polling}, extra=main_thread)
    found = kerntax.compare(tmp_path).comparisons.iloc[0]
    assert (found["verdict"], found["mean_pct"]) == ("slower", pytest.approx(50))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("ops", value) for value in (-1, 1e-300, "7", True, float("inf"), [1])),
        *(("wall_start_ns", value) for value in (-1, 1.5, "now", 2**70)),
        *(
            (key, value)
            for key in ("energy_uj", "counters")
            for value in (
                *(7, [1], {"a": -1}, {"a": "1"}, {"a": {}}, {"a": True}, {"a": float("nan")}),
                *({"a": 10**400}, {"": 1}, {"\ud800": 1}, {"a" * 300: 1}),
                dict.fromkeys(map(str, range(300)), 1),
            )
        ),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_key_of_a_run_is_named(tmp_path, key, value):
    write_recording(tmp_path, {"default": BASE}, rounds=1, extra=lambda run: {key: value})
    # These three are no JSON at all, so there the line is named instead.
    no_json = any(word in json.dumps(value) for word in ("NaN", "Infinity", "ud800"))
    cause = "line 1, is not JSON" if no_json else f"[.`]{key}"
    with pytest.raises(kerntax.InputError, match=f"runs.jsonl.*{cause}"):
        kerntax.open_recording(tmp_path)


@pytest.mark.parametrize(
    ("key", "value"),
    [("background", 1), ("cooldown_ns", -1), ("ops_pattern", []), ("energy_source", {})],
)
def test_a_bad_key_of_the_manifest_is_named(tmp_path, key, value):
    write_recording(tmp_path, {"default": BASE}, rounds=1, **{key: value})
    with pytest.raises(kerntax.InputError, match=rf"manifest.json.*\$\.{key}"):
        kerntax.open_recording(tmp_path)
