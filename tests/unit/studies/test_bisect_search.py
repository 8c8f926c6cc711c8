"""The search, on made-up rounds: what it blames, and when it blames nothing."""

from functools import cache

import pytest

from kerntax.studies.bisect.repository import GitHistory, Repository
from kerntax.studies.bisect.search import Search, UnusableError
from kerntax.studies.bisect.worktrees import Worktrees
from tests.histories import MadeUpRounds, StraightHistory, commit, git, new_repository, simulate


@pytest.mark.parametrize("planted", [1, 23, 64])
def test_one_slow_commit_is_found_and_explains_all(planted):
    finding, _ = simulate({planted: 0.03}, broken={32, 16, 48})
    assert (finding.first_bad, finding.candidates) == (str(planted), (str(planted),))
    assert (finding.steps[0].commit, finding.steps[0].verdict) == ("32", "skip")
    low, high = finding.confirmation.explained_pct_ci
    assert 50 < low < 100 < high


def test_a_commit_that_adds_most_is_blamed_for_its_part_alone():
    finding, _ = simulate({10: 0.015, 40: 0.085}, spread=0.001)
    low, high = finding.confirmation.explained_pct_ci
    assert finding.first_bad == "40" and 70 < low < 85 < high < 100


@pytest.mark.parametrize(
    ("rises", "broken", "outcome", "candidates"),
    [
        ({}, (), "ends-alike", ()),
        ({9: -0.05}, (), "ends-alike", ()),
        ({9: 0.03}, (8,), "skipped", (9, 8)),
        ({9: 0.03}, (9, 10), "skipped", (11, 10, 9)),
        ({20: 0.02, 40: 0.02}, (), "shared", range(64, 0, -1)),
        ({20: 0.05, 30: 0.05, 31: 0.05, 50: 0.05}, (32,), "shared", range(64, 0, -1)),
        ({1: 0.01, 64: 0.01}, range(2, 62), "shared", range(64, 0, -1)),
    ],
)
def test_where_it_cannot_tell_it_blames_none(rises, broken, outcome, candidates):
    finding, _ = simulate(rises, broken=broken)
    assert (finding.outcome, finding.first_bad) == (outcome, None)
    assert set(map(int, finding.candidates)) <= set(candidates)
    assert not candidates or set(rises) & set(map(int, finding.candidates))


def test_the_middle_one_of_three_equal_commits_is_not_confirmed():
    finding, _ = simulate({20: 0.1, 32: 0.1, 50: 0.1}, spread=0.001)
    assert (finding.outcome, len(finding.candidates)) == ("unconfirmed", 64)
    assert finding.confirmation.explained_pct == pytest.approx(33, abs=3)


def test_a_wrong_step_costs_the_answer_and_blames_nobody():
    rounds = MadeUpRounds(lambda one: 1.03 if int(one) >= 50 else 1)
    truth = Search(StraightHistory(64), rounds, 0.01).run()
    wrong = type(truth.steps[0])("32", "bad")
    finding = Search(StraightHistory(64), rounds, 0.01, [wrong]).run()
    assert (truth.first_bad, finding.outcome) == ("50", "unconfirmed")
    assert "50" in finding.candidates


def test_it_goes_on_where_time_ran_out_and_measures_nothing_twice():
    rounds, steps = MadeUpRounds(lambda one: 1.1 if int(one) >= 50 else 1, allowed=25), []
    first = Search(StraightHistory(64), rounds, 0.01, on_step=steps.append).run()
    assert (first.outcome, first.candidates[0], first.candidates[-1]) == ("out-of-time", "64", "49")
    rounds.allowed, finished = 1000, steps[1:-1]
    assert Search(StraightHistory(64), rounds, 0.01, finished).run().first_bad == "50"
    assert rounds.rounds == simulate({50: 0.1})[1]


def test_an_end_that_does_not_build_is_an_error():
    with pytest.raises(UnusableError, match="commit 0 does not build"):
        simulate({9: 0.03}, broken={0})


@pytest.fixture(scope="module")
def branches(tmp_path_factory):
    """root - base - left1 - left2 - merge - tip, with right1 - right2 and other on `base`."""
    folder = new_repository(tmp_path_factory.mktemp("branches"))
    names = {name: commit(folder, name) for name in ("root", "base")}
    for branch, subjects in ("right", ("right1", "right2")), ("other", ("other",)):
        git(folder, "checkout", "-q", "-b", branch, "main")
        names |= {name: commit(folder, name) for name in subjects}
    git(folder, "checkout", "-q", "main")
    names |= {name: commit(folder, name) for name in ("left1", "left2")}
    git(folder, "merge", "-q", "-m", "merge", "right")
    names |= {"merge": git(folder, "rev-parse", "HEAD"), "tip": commit(folder, "tip")}
    return folder, names


@pytest.mark.parametrize(
    ("good", "is_slow", "outcome", "blamed"),
    [
        ("root", lambda has: "right2" in has, "found", "right2"),
        ("root", lambda has: {"left1", "right1"} <= has, "found", "merge"),
        ("other", lambda has: "left1" in has, "found", "left1"),
        ("other", lambda has: "other" not in has, "slow-ancestor", None),
    ],
    ids=["on-a-branch", "only-together", "good-is-no-ancestor", "fixed-on-the-good-branch"],
)
def test_git_leads_it_through_merges(
    branches, tmp_path, monkeypatch, good, is_slow, outcome, blamed
):
    folder, names = branches
    monkeypatch.chdir(folder)

    @cache
    def cost(one):
        return 1.05 if is_slow(set(git(folder, "log", "--format=%s", one).split())) else 1

    with Worktrees(Repository.here(), tmp_path) as worktrees:
        ours = worktrees.git_dir(tmp_path / "search", names["tip"])
        history = GitHistory(ours, tmp_path / "search", names[good], names["tip"])
        finding = Search(history, MadeUpRounds(cost), 0.01).run()
    assert (finding.outcome, finding.first_bad) == (outcome, names.get(blamed))
