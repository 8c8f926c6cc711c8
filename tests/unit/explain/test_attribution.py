"""Attribution on recordings of an imaginary machine, where the right answer is known exactly."""

import pytest

import kerntax
from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from kerntax.reports.causes import cause_each
from tests.unit.recordings import World, write_recording

BASE = World()


def explain(*folders):
    (comparison,) = compare_modes(load_study([(None, folder) for folder in folders])).comparisons
    return comparison.attribution


def sizes(attribution):
    """The causes of more than a rounding error."""
    return {
        (c.kind, c.name): round(c.delta_ns, -2) for c in attribution.causes if abs(c.delta_ns) > 99
    }


def test_probes_that_cost_more_in_one_mode_are_no_cause(tmp_path):
    worlds = {"default": BASE, "ibpb": BASE.but(switch=4300, probe=200, cold_probes=1300)}
    result = explain(write_recording(tmp_path, worlds))
    assert sizes(result) == {("switch", "mm"): 2000 * 4000}
    first = result.causes[0]
    assert (first.mitigations, first.basis) == (("ibpb",), "measured")
    assert (first.each_ns, first.share) == pytest.approx((4000, 1), rel=1e-3)
    assert result.unexplained_ns == pytest.approx(0, abs=100)


def test_entry_costs_move_out_of_user_and_name_kpti(tmp_path):
    isolated = BASE.but(syscall_entry=600, fault_entry=1250, user=6e6, probe=300)
    off = write_recording(tmp_path / "off", {"nopti": BASE})
    on = write_recording(tmp_path / "on", {"default": isolated}, boot="2", pti=True)
    result = explain(off, on)
    assert sizes(result) == {
        ("entry", "syscall"): 5e6,
        ("entry", "fault"): 1e6,
        ("user", "user"): 1e6,
    }
    causes = {(cause.kind, cause.name): cause for cause in result.causes}
    assert causes["entry", "syscall"].mitigations == ("pti",)
    assert causes["entry", "syscall"].basis == "calibrated"
    user = causes["user", "user"]
    assert (user.basis, user.mitigations) == ("residual", ())
    assert "pti" in user.likely[0]


def test_more_events_never_name_a_mitigation(tmp_path):
    result = explain(write_recording(tmp_path, {"default": BASE, "ibpb": BASE.but(switches=6000)}))
    first = result.causes[0]
    assert (first.name, first.baseline_count, first.count, first.mitigations) == (
        "mm",
        2000,
        6000,
        (),
    )
    assert (first.more_events_ns, first.costlier_events_ns) == pytest.approx(
        (4000 * 300, 0), abs=10
    )


def test_a_slowdown_that_no_differing_mitigation_acts_on_is_given_to_none(tmp_path):
    result = explain(write_recording(tmp_path, {"default": BASE, "ibpb": BASE.but(read=900)}))
    assert sizes(result) == {("syscall", "read"): 5e6}
    assert not any(cause.mitigations for cause in result.causes)


def test_what_the_ledger_cannot_see_stays_unexplained(tmp_path):
    worlds = {"default": BASE, "ssbd": BASE.but(user=8e6, invisible=1e6)}
    result = explain(write_recording(tmp_path, worlds))
    assert sizes(result) == {("user", "user"): 3e6}
    assert result.causes[0].mitigations == ("ssbd",)
    assert (result.unexplained_ns, result.unexplained_share) == pytest.approx((1e6, 0.25), rel=1e-3)


@pytest.mark.slow
def test_a_cost_that_a_third_of_the_runs_pay_is_in_the_causes_as_in_the_headline(tmp_path):
    costly = [BASE.but(reads=90_000), BASE.but(user=2e7)]
    for name, world in zip(("read", "user"), costly, strict=True):
        worlds = {"default": BASE, "ibpb": [BASE, world, BASE]}
        folder = write_recording(tmp_path / name, worlds, rounds=45)
        extra_ns = (world.cpu_ns - BASE.cpu_ns) / 3
        result = explain(folder)
        assert kerntax.compare(folder).comparisons["delta_ns"][0] == pytest.approx(extra_ns)
        assert result.cpu_delta_ns == pytest.approx(extra_ns)
        assert result.unexplained_ns == pytest.approx(0, abs=100)
        assert (result.causes[0].name, result.causes[0].clear) == (name, True)


def test_events_that_one_run_in_ten_has_count_in_full(tmp_path):
    worlds = {"default": BASE, "ibpb": [BASE.but(reads=110_000), *[BASE] * 9]}
    assert sizes(explain(write_recording(tmp_path, worlds)))["syscall", "read"] == 10_000 * 400


def test_a_stall_in_one_run_is_no_cause(tmp_path):
    slower = BASE.but(switch=4300)
    worlds = {"default": BASE, "ibpb": [slower.but(fault=90_000), *[slower] * 9]}
    assert sizes(explain(write_recording(tmp_path, worlds))) == {("switch", "mm"): 8e6}


@pytest.mark.slow
def test_a_row_names_every_mitigation_that_could_be_its_reason(tmp_path):
    def named(folder, world):
        worlds = {"default": world, "ssbd+ibpb": world.but(read=900, syscall_entry=150)}
        return {c.name: c.mitigations for c in explain(write_recording(folder, worlds)).causes}

    switching = named(tmp_path / "switching", BASE)
    assert (switching["read"], switching["syscall"]) == (("ssbd", "ibpb"), ("ssbd",))
    assert named(tmp_path / "alone", BASE.but(switches=1))["read"] == ("ssbd",)


def test_a_mitigation_that_was_turned_on_is_not_thanked_for_a_saving(tmp_path):
    result = explain(write_recording(tmp_path, {"default": BASE, "ssbd": BASE.but(read=100)}))
    assert sizes(result) == {("syscall", "read"): -3e6}
    assert not any(cause.mitigations for cause in result.causes)


def test_more_and_fewer_follow_the_count(tmp_path):
    worlds = {"default": BASE.but(reads=0), "ibpb": BASE.but(read=-20)}
    (read,) = (c for c in explain(write_recording(tmp_path, worlds)).causes if c.name == "read")
    assert cause_each(read) == "more"


@pytest.mark.slow
def test_interrupts_that_the_kernel_keeps_out_of_cpu_time_are_put_back(tmp_path):
    worlds = {"default": BASE.but(interrupts=1e6), "ibpb": BASE.but(interrupts=4e6)}

    def without_interrupts(run):
        return {"cpu_ns": run["cpu_ns"] - round(worlds[run["mode"]].interrupts)}

    for name, extra in ("in", lambda run: {}), ("out", without_interrupts):
        result = explain(write_recording(tmp_path / name, worlds, extra=extra))
        assert (result.cpu_delta_ns, result.unexplained_ns) == pytest.approx((3e6, 0), abs=100)


def test_a_faster_mode_lists_its_largest_saving_first(tmp_path):
    worlds = {"ibpb": BASE.but(switch=4300), "default": BASE.but(read=450)}
    assert explain(write_recording(tmp_path, worlds)).causes[0].name == "mm"


def test_noise_withholds_the_shares_and_says_how_many_runs_would_help(tmp_path):
    worlds = {"default": BASE, "ibpb": BASE.but(switch=1800)}
    result = explain(write_recording(tmp_path, worlds, noise=0.05))
    assert result.unexplained_share is None
    assert {cause.share for cause in result.causes} == {None}
    assert result.runs_needed > 10


def test_one_run_has_no_intervals_and_names_nothing(tmp_path):
    result = explain(
        write_recording(tmp_path, {"default": BASE, "ibpb": BASE.but(switch=900)}, rounds=1)
    )
    assert result.unexplained_ns_ci is None
    assert {(cause.delta_ns_ci, cause.mitigations) for cause in result.causes} == {(None, ())}


@pytest.mark.slow
def test_the_intervals_cover_the_truth(tmp_path):
    worlds = {"default": BASE, "ibpb": BASE.but(switch=4300, cold_probes=900)}
    covered = []
    for seed in range(20):
        result = explain(write_recording(tmp_path / str(seed), worlds, noise=0.1, seed=seed))
        truths = [(c.delta_ns_ci, 8e6 * (c.name == "mm")) for c in result.causes]
        covered += [
            low <= truth <= high for (low, high), truth in [*truths, (result.unexplained_ns_ci, 0)]
        ]
    assert 0.9 <= sum(covered) / len(covered) < 1


@pytest.mark.slow
def test_boots_are_the_unit_when_there_are_several(tmp_path):
    for boot, user in enumerate((4e6, 6e6, 5e6)):
        write_recording(tmp_path / f"a{boot}", {"nopti": BASE.but(user=user)}, boot=f"a{boot}")
        worlds = {"default": BASE.but(user=user + 1e5, syscall_entry=600)}
        write_recording(tmp_path / f"b{boot}", worlds, boot=f"b{boot}", pti=True)
    causes = {(cause.kind, cause.name): cause for cause in explain(tmp_path).causes}
    assert causes["entry", "syscall"].delta_ns_ci == pytest.approx((5e6, 5e6))
    low, high = causes["user", "user"].delta_ns_ci
    assert low < -1e6 and high > 1e6, "the runs agree perfectly, but the boots do not"


def test_runs_of_different_sizes_compare_per_operation(tmp_path):
    double = BASE.but(user=1e7, reads=20_000, faults=2000, switches=4000, read=500)
    small = write_recording(tmp_path / "small", {"default": BASE}, ops=100)
    large = write_recording(tmp_path / "large", {"default": double}, ops=200)
    assert sizes(explain(small, large)) == {("syscall", "read"): 1e6}


@pytest.mark.slow
def test_the_api_gives_the_same_as_tables(tmp_path):
    write_recording(tmp_path, {"default": BASE, "ibpb": BASE.but(switch=4300)})
    states = kerntax.report(tmp_path).query("mode == 'default'").set_index(["kind", "name"])
    assert states["corrected_ns"].sum() == pytest.approx(BASE.cpu_ns)
    assert states.loc[("user", "user"), "corrected_ns"] == pytest.approx(BASE.user)
    assert states.loc[("syscall", "read"), "count"] == BASE.reads
    tables = kerntax.compare(tmp_path, baseline="default")
    assert tables.comparisons["mean_pct"].item() == pytest.approx(100 * 8e6 / BASE.cpu_ns)
    assert tables.causes.iloc[0][["mode", "kind", "name"]].tolist() == ["ibpb", "switch", "mm"]


def test_no_mitigation_is_named_where_the_background_differs_too(tmp_path):
    quiet = write_recording(tmp_path / "quiet", {"default": BASE})
    busy = write_recording(tmp_path / "busy", {"ssbd": BASE.but(read=900)}, background="hog")
    result = explain(quiet, busy)
    assert sizes(result) == {("syscall", "read"): 5e6}
    assert not any(cause.mitigations for cause in result.causes)


def test_interrupts_are_put_back_in_both_modes_or_in_neither(tmp_path):
    def without_interrupts(run):
        return {"cpu_ns": run["cpu_ns"] - 10**6}

    def bare_only(run):
        return without_interrupts(run) | ({"pass": "sample"} if run["pass"] == "ledger" else {})

    world = BASE.but(interrupts=1e6)
    traced = write_recording(tmp_path / "traced", {"default": world}, extra=without_interrupts)
    bare = write_recording(tmp_path / "bare", {"ibpb": world}, extra=bare_only)
    assert explain(traced, bare).cpu_delta_ns == pytest.approx(0, abs=100)
