import pandas as pd
import pytest

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.series import Series, pool, run_table, skip_ticks
from tests.unit.simulated_runs import series_of


def summarised(min_ns, sum_ns, runs, notices=()):
    ticks = {"tick": range(len(min_ns)), "min_ns": min_ns, "sum_ns": sum_ns, "runs": runs}
    return Series("s", "w", "a", pd.DataFrame(ticks), notices=notices)


def test_pooling_renumbers_runs_and_keeps_their_details():
    pooled = pool([series_of([[1, 2], [3, 4]]), series_of([[5, 6]], boot=["b"], ops=[9])])
    table = run_table(pooled)
    assert table["time_ns"].to_dict() == {0: 3, 1: 7, 2: 11}
    assert table["boot"].tolist() == ["", "", "b"]
    assert table["ops"].fillna(0).tolist() == [0, 0, 9]


@pytest.mark.parametrize(
    ("stated", "pooled"), [((True, True), True), ((True, None), None), ((None, False), False)]
)
def test_a_pool_is_only_as_aligned_as_its_parts(stated, pooled):
    assert pool([series_of([1], aligned=one) for one in stated]).aligned is pooled


def test_pooling_with_a_summary_gives_a_summary():
    notice = Notice("code", "message")
    summary = summarised([2, 5], [30, 60], 10, (notice,))
    pooled = pool([summary, series_of([[1, 7], [3, 8]]), summary])
    assert pooled.ticks.to_numpy().tolist() == [[0, 1, 64, 22], [1, 5, 135, 22]]
    assert pooled.notices == (notice,)


def test_skipping_counts_from_each_runs_first_tick():
    series = skip_ticks(skip_ticks(series_of([[9, 9, 1, 2], [9, 9, 3, 4]], ops=[8, 4]), 1), 1)
    assert series.ticks.to_numpy().tolist() == [[0, 2, 1], [0, 3, 2], [1, 2, 3], [1, 3, 4]]
    assert run_table(series)["ops"].tolist() == pytest.approx([4, 2])
    assert skip_ticks(summarised([9, 1], [90, 10], 10), 1).ticks["tick"].tolist() == [1]


def test_skipping_says_when_it_empties_runs():
    assert [n.code for n in skip_ticks(series_of([[1, 2], [3]]), 1).notices] == ["incomplete"]
    with pytest.raises(InputError, match="longest run has 2 ticks"):
        skip_ticks(series_of([[1, 2]]), 2)
    with pytest.raises(InputError, match="single tick"):
        skip_ticks(series_of([1, 2]), 1)
