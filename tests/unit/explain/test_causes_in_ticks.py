"""The causes are of the same ticks as the headline, however many each mode has."""

import pytest

from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from kerntax.timing import TimingOptions
from tests.unit.recordings import World, write_recording

SWITCHES_PER_TICK, RISE_NS = 20, 4000


def world(ticks, **costs):
    work = {"reads": 100 * ticks, "faults": 10 * ticks, "switches": SWITCHES_PER_TICK * ticks}
    return World(user=5e4 * ticks, **work, **costs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "aligned", "skipped", "compared"),
    [
        (100, 100, True, 50, 50),
        (100, 60, False, 0, 100),
        (100, 60, False, 50, 50),
        (100, 60, True, 0, 60),
        (100, 60, True, 50, 10),
        (60, 100, True, 50, 10),
    ],
)
def test_unequal_numbers_of_ticks(tmp_path, before, after, aligned, skipped, compared):
    worlds = {"default": world(before), "ibpb": world(after, switch=World.switch + RISE_NS)}
    write_recording(tmp_path, worlds, rounds=3, ticks={"default": before, "ibpb": after})
    options = TimingOptions(skip_ticks=skipped, aligned=aligned)
    (found,) = compare_modes(load_study([(None, tmp_path)], options)).comparisons
    why, extra_ns = found.attribution, compared * SWITCHES_PER_TICK * RISE_NS
    assert (why.stretch, why.causes[0].name) == ("ticks", "mm")
    for delta_ns in found.effect.delta_ns, why.cpu_delta_ns, why.causes[0].delta_ns:
        assert delta_ns == pytest.approx(extra_ns, rel=1e-3)


@pytest.mark.slow
def test_a_warm_up_is_more_of_a_traced_run_that_lasts_a_fixed_time(tmp_path):
    worlds = {"default": world(1), "ibpb": world(1, switch=World.switch + RISE_NS)}
    ticks = dict.fromkeys(worlds, 1)
    write_recording(tmp_path, worlds, rounds=3, ticks=ticks, lasting_ns=2e7, reporting=False)
    options = TimingOptions(skip_ticks=50, aligned=False)
    (found,) = compare_modes(load_study([(None, tmp_path)], options)).comparisons
    for delta_ns in found.attribution.causes[0].delta_ns, found.attribution.cpu_delta_ns:
        assert delta_ns == pytest.approx(found.effect.delta_ns, rel=1e-3)
