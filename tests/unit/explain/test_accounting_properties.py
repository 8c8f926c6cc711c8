"""What must hold for the accounts of any machine. The examples are the same in every run."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import kerntax
from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.recording import load_modes
from tests.unit.recordings import World, write_recording
from tests.unit.whole_recordings import read_lines, read_rows, write_lines, write_whole_recording

pytestmark = pytest.mark.slow
seeded = settings(
    max_examples=8,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)
COUNTS, COSTS = st.integers(100, 50_000), st.integers(20, 5000)
WORLDS = st.builds(
    World,
    user=st.integers(10**5, 10**8),
    invisible=st.integers(0, 10**6),
    **dict.fromkeys(("reads", "faults", "switches"), COUNTS),
    **dict.fromkeys(("read", "fault", "switch", "syscall_entry", "fault_entry"), COSTS),
    **dict.fromkeys(("probe", "cold_probes"), st.integers(10, 300)),
)
NOISE = st.fixed_dictionaries(
    {"rounds": st.integers(2, 5), "noise": st.sampled_from([0, 0.05]), "seed": st.integers(0, 99)}
)
SHARES = st.integers(1, 99).map(lambda percent: percent / 100)


@pytest.fixture(scope="module")
def new_folder(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("recording")


def explain(*sources):
    (comparison,) = compare_modes(load_study(list(sources))).comparisons
    return comparison


def deltas(comparison):
    return {(cause.kind, cause.name): cause.delta_ns for cause in comparison.attribution.causes}


@seeded
@given(WORLDS, WORLDS, NOISE)
def test_the_causes_and_the_remainder_make_up_the_difference(new_folder, first, second, noise):
    folder = write_recording(new_folder(), {"default": first, "ibpb": second}, **noise)
    comparison = explain((None, folder))
    result = comparison.attribution
    assert sum(deltas(comparison).values()) + result.unexplained_ns == pytest.approx(
        result.cpu_delta_ns, abs=1
    )
    for cause in result.causes:
        if cause.more_events_ns is not None:
            parts = cause.more_events_ns + cause.costlier_events_ns
            assert parts == pytest.approx(cause.delta_ns, abs=1)
    if not noise["noise"]:
        truths = [world.cpu_ns + world.invisible for world in (first, second)]
        assert result.cpu_delta_ns == pytest.approx(truths[1] - truths[0], abs=2)
        assert result.unexplained_ns == pytest.approx(second.invisible - first.invisible, abs=1000)


@seeded
@given(WORLDS, WORLDS, NOISE)
def test_swapping_the_modes_negates_every_cause(new_folder, first, second, noise):
    a = "a", write_recording(new_folder(), {"default": first}, **noise)
    b = "b", write_recording(new_folder(), {"default": second}, **noise)
    forth, back = explain(a, b), explain(b, a)
    assert deltas(forth) == pytest.approx({key: -ns for key, ns in deltas(back).items()}, abs=1)
    assert forth.attribution.unexplained_ns == pytest.approx(
        -back.attribution.unexplained_ns, abs=1
    )
    assert (1 + forth.effect.mean_pct / 100) * (1 + back.effect.mean_pct / 100) == pytest.approx(1)


@seeded
@given(WORLDS, NOISE)
def test_the_same_runs_twice_give_no_cause(new_folder, world, noise):
    a, b = (write_recording(new_folder(), {mode: world}, **noise) for mode in ("default", "ibpb"))
    comparison = explain((None, a), (None, b))
    assert comparison.effect.verdict not in ("slower", "faster")
    assert deltas(comparison) and max(map(abs, deltas(comparison).values())) < 1
    assert not any(cause.mitigations for cause in comparison.attribution.causes)


def split_each_ledger_row(folder, share):
    rows = read_rows(folder, "ledger").repeat(2)
    for column in "time_ns", "count", "probes":
        rows[column][::2] = rows[column][::2] * share
        rows[column][1::2] -= rows[column][::2]
    rows.tofile(folder / "ledger.bin")
    runs = read_lines(folder / "runs.jsonl")
    for run in runs:
        run["rows"]["ledger"] = [2 * end for end in run["rows"]["ledger"]]
    write_lines(folder / "runs.jsonl", runs)


@seeded
@given(WORLDS, WORLDS, NOISE, SHARES)
def test_splitting_ledger_rows_changes_nothing(new_folder, first, second, noise, share):
    worlds = {"default": first, "ibpb": second}
    whole, split = (write_recording(new_folder(), worlds, **noise) for _ in range(2))
    split_each_ledger_row(split, share)
    assert deltas(explain((None, split))) == pytest.approx(deltas(explain((None, whole))), abs=1)


@seeded
@given(WORLDS, NOISE, st.lists(SHARES, min_size=1, max_size=9, unique=True))
def test_the_ticks_ledgers_add_up_to_the_runs(new_folder, world, noise, cuts):
    folder = write_whole_recording(new_folder(), {"default": world}, cuts=sorted(cuts), **noise)
    (mode,) = load_modes([(None, folder)])
    ticks, state = tick_ledger(mode), ["kind", "name"]
    assert len(ticks.ticks) == noise["rounds"] * (len(cuts) + 1)
    sums, expected = (
        rows.astype(dict.fromkeys(state, str)).groupby(state)[["count", "time_ns"]].sum()
        for rows in (ticks.rows, mode.ledger())
    )
    np.testing.assert_allclose(sums.loc[expected.index], expected, rtol=1e-9)
    if not noise["noise"]:
        per_run = ticks.rows["corrected_ns"].sum() / noise["rounds"]
        assert per_run == pytest.approx(kerntax.report(folder)["corrected_ns"].sum(), rel=1e-6)
