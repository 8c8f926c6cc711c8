"""How many boots there are, what each gets, and when they take turns."""

import shutil

import pytest

from kerntax.collect.targets.guest import turns as guests
from kerntax.collect.targets.local import LocalTarget
from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from kerntax.model.errors import InputError
from kerntax.model.modes import parse_mode
from kerntax.model.options import USER_OPTIONS
from kerntax.studies import boot_shares, command
from kerntax.studies.boot_shares import Budget, schedule_for, share_of
from kerntax.studies.request import Request
from tests.unit.recordings import World, write_recording


def request_with(boots=None, **options):
    return Request(dict.fromkeys(o.name for o in USER_OPTIONS) | options, ["true"], boots=boots)


@pytest.mark.parametrize(
    ("modes", "given", "option", "shares"),
    [
        ("nopti pti", {}, "runs", "3 3 3 3"),
        ("nopti pti", {"runs": "10"}, "runs", "3 3 2 2"),
        ("nopti pti", {"runs": "2"}, "runs", "1 1"),
        ("nopti pti", {"runs": "10", "boots": 3}, "runs", "10 10 10"),
        ("nopti pti", {"boots": 1}, "runs", "None"),
        ("nopti pti", {"budget": "1m"}, "runs", "None None None None"),
        ("nopti pti", {"precision": "1", "boots": 8}, "precision", "2 2 2 2 2 2 2 2"),
        ("default ssbd", {"runs": "10"}, "runs", "10"),
    ],
)
def test_the_boots_of_a_side_share_its_runs(modes, given, option, shares):
    request = request_with(**given)
    boots = schedule_for(request, [None], [*map(parse_mode, modes.split())])
    for name in {boot.name for boot in boots}:
        own = (share_of(request, boot, boots) for boot in boots if boot.name == name)
        assert " ".join(str(one.options[option]) for one in own) == shares


def test_one_budget_pays_for_every_boot_and_its_booting(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(boot_shares.time, "monotonic", lambda: clock[0])
    budget, shares = Budget("2m", began=0), []
    for left, overrun in zip((4, 3, 2, 1), (6, 0, 0, 0), strict=True):
        clock[0] += 10
        shares.append(float(budget.share(10, left, left - 1).removesuffix("s")))
        clock[0] += shares[-1] + overrun
    assert (shares, clock) == ([20, 18, 18, 18], [120])


class Rehearsal(LocalTarget):
    """Boots nothing, and notes how its boots would have been paired."""

    def __init__(self, writes=None, obstacle=None):
        self.booted, self.writes, self.obstacle, self.made = None, writes, obstacle, []

    def fingerprint(self, boot):
        return boot.name

    def obstacle_to_turns(self, boots):
        return self.obstacle

    def run_in_turns(self, boots, folder, turns):
        if self.writes:
            (folder / self.writes).touch()
        self.made.append(turns.agree(None))


@pytest.mark.parametrize(
    ("target", "given", "made", "said"),
    [
        ({}, {}, ["slices"] * 2, "take turns in slices"),
        ({}, {"pairing": "rounds"}, ["rounds"] * 2, "run by run, as asked"),
        ({"writes": "log"}, {"pairing": "slices"}, [None, "alone", "alone"], "the workload writes"),
        ({"obstacle": "it is full"}, {}, ["alone"] * 4, "one after another, as it is full"),
        ({}, {"cooldown": "1s"}, ["alone"] * 4, "cools down"),
        ({}, {"warmup": "0"}, ["alone"] * 4, "no warm-up"),
    ],
)
def test_boots_take_turns_only_where_that_is_safe(tmp_path, monkeypatch, target, given, made, said):
    target, lines = Rehearsal(**target), []
    monkeypatch.setattr(command, "check_request", lambda *_: None)
    monkeypatch.setattr(command.CommandSeries, "record", lambda *_: target.made.append("alone"))
    request = request_with(2, output=str(tmp_path), mode=["nopti", "pti"], **given)
    command.CommandSeries(target, request).make(lambda *step: lines.append(step[2]))
    assert target.made == made
    (line,) = lines
    assert said in line


def test_guests_that_do_not_fit_in_memory_do_not_take_turns():
    assert guests.memory_obstacle(0, 256) is None
    assert "--guest-memory" in guests.memory_obstacle(2, 2**30)


class Scripted:
    """A player whose steps each take `slices` turns."""

    def __init__(self, name, slices, log):
        self.name, self.slices, self.log = name, slices, log
        self.status, self.left, self.steps = None, 0, 3

    busy = property(lambda self: self.left > 0)
    play_alone = guests.Player.play_alone

    def begin_slices(self):
        pass

    def release(self, answer):
        self.left = self.slices

    def play(self):
        self.log.append(self.name)
        self.left -= 1
        self.steps -= not self.left
        self.status = None if self.steps else 0


@pytest.mark.parametrize(
    ("sliced", "order"), [(True, "ababbbababbabab"), (False, "aabbbbbbaabbbaa")]
)
def test_no_guest_begins_a_step_before_all_have_ended_the_last(sliced, order):
    log = []
    guests.take_turns([Scripted("a", 2, log), Scripted("b", 3, log)], "", sliced=sliced)
    assert "".join(log) == order


def boots_in_weather(folder, pairing):
    """`pti` costs 2% more, on a host whose speed is another in each turn."""
    for turn, weather in enumerate((1.0, 1.3, 0.9, 1.15)):
        for pti, name in enumerate(("nopti", "pti")):
            write_recording(
                folder / f"{turn}-{name}",
                {name: World()},
                rounds=3,
                slowness=weather * (1 + 0.02 * pti),
                noise=0.001,
                seed=2 * turn + pti,
                boot=f"{turn}{pti}",
                pti=pti,
                turns=pairing and {"pairing": pairing, "group": str(turn)},
                extra=lambda run: {"wall_start_ns": 10**18},
            )
    return load_study([(None, folder)])


@pytest.mark.slow
def test_boots_that_took_turns_are_paired(tmp_path):
    (apart,) = compare_modes(boots_in_weather(tmp_path / "apart", None)).comparisons
    study = boots_in_weather(tmp_path / "sliced", "slices")
    (paired,) = compare_modes(study).comparisons
    assert (apart.effect.verdict, apart.effect.paired) == ("inconclusive", False)
    assert (paired.effect.independent, paired.effect.paired) == ("boot", True)
    assert 1.5 < paired.effect.mean_pct_ci[0] < 2 < paired.effect.mean_pct_ci[1] < 2.5
    assert paired.attribution.cpu_delta_ns_ci[0] > 0 > apart.attribution.cpu_delta_ns_ci[0]
    # A stopped guest's clock is not the watt meter's.
    assert all(mode.runs["wall_start_ns"].isna().all() for mode in study.recorded)

    shutil.copytree(tmp_path / "sliced/0-pti", tmp_path / "sliced/copy")
    with pytest.raises(InputError, match="took turns"):
        load_study([(None, tmp_path / "sliced")])
