"""When the recorder reuses a group of calibration lines. Its own code runs, on made-up times."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.conftest import ROOT

USED = "session/calibration/groups", "session/calibration/cache", "session/calibration/lines"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    program, built = tmp_path_factory.mktemp("driver") / "driver", ROOT / "build/recorder"
    folders = ROOT / "tools/recorder", ROOT / "bpf", built
    objects = [built / f"plain/{name}.o" for name in (*USED, "base/files", "base/messages")]
    source = Path(__file__).with_name("calibration_driver.c")
    command = ["cc", "-D_GNU_SOURCE", *(f"-iquote{folder}" for folder in folders), source]
    subprocess.run([*command, *objects, "-o", program, "-ljansson", "-lz", "-lm"], check=True)
    return program


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def calibrate(driver, cache):
    """Gives the group's lines."""

    def run(null=100, others=1000, rounds=11, hz=1999, anew=0, modes=("default", "ibpb"), **env):
        command = [driver, *map(str, (null, others, rounds, hz, anew)), *modes]
        env = {"KERNTAX_CALIBRATION_CACHE": str(cache), **env}
        printed = subprocess.run(command, env=env, capture_output=True, check=True).stdout
        lines = list(map(json.loads, printed.splitlines()))
        prices = [line for line in lines if "group" not in line]
        assert len(prices) == 4 * rounds * len(modes)
        assert not any("reused" in line for line in prices)
        return [line for line in lines if "group" in line]

    return run


def reused(lines):
    (answer,) = {line.get("reused", False) for line in lines}
    return answer


def test_the_lines_are_copied_whole_and_marked(calibrate, cache):
    first = calibrate()
    assert [line["round"] for line in first] == [0, 0, 1, 1, 2, 2]
    assert not reused(first)
    assert calibrate(null=108, others=1080) == [line | {"reused": True} for line in first]
    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize(
    "change",
    [
        {"null": 115, "others": 1150},
        {"null": 87, "others": 870},
        {"null": 180, "others": 820},  # alike only on average
        {"hz": 199},
        {"modes": ("default",)},
        {"modes": ("default", "ssbd")},
        {"anew": 1},
        {"OTHER_TRACER": "ftrace"},
    ],
    ids=str,
)
def test_after_a_change_they_are_measured_and_kept_anew(calibrate, change):
    calibrate()
    second = calibrate(**change)
    assert not reused(second)
    assert calibrate(**change | {"anew": 0}) == [line | {"reused": True} for line in second]


def test_a_recording_that_ends_early_leaves_nothing(calibrate):
    assert len(calibrate(rounds=6)) == 4
    assert not reused(calibrate())


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-20],
        lambda text: "[]",
        lambda text: text.replace(Path("/proc/sys/kernel/random/boot_id").read_text()[:36], "0"),
    ],
    ids=["cut", "other", "another-boot"],
)
def test_a_file_that_does_not_fit_is_replaced(calibrate, cache, damage):
    calibrate()
    (file,) = cache.iterdir()
    file.write_text(damage(file.read_text()))
    assert [reused(calibrate()) for _ in range(2)] == [False, True]


def test_what_is_a_day_old_is_not_used_and_goes(calibrate, cache):
    calibrate()
    (file,) = cache.iterdir()
    draft, foreign = file.with_name(f"{file.name}.1"), cache / "notes"
    for path in file, draft, foreign:
        path.touch()
        os.utime(path, (0, path.stat().st_mtime - 25 * 3600))
    assert not reused(calibrate())
    assert set(cache.iterdir()) == {file, foreign}


def test_a_folder_that_others_can_open_or_a_link_is_left_alone(calibrate, cache):
    calibrate()
    (file,) = cache.iterdir()
    before = file.read_text()
    link = cache.with_name("link")
    link.symlink_to(cache)
    assert not reused(calibrate(KERNTAX_CALIBRATION_CACHE=str(link)))
    cache.chmod(0o770)
    assert not reused(calibrate())
    assert file.read_text() == before


def test_an_empty_name_turns_it_off(calibrate):
    assert not any(reused(calibrate(KERNTAX_CALIBRATION_CACHE="")) for _ in range(2))


def test_recorders_at_the_same_time_never_mix_their_lines(calibrate, cache):
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda number: calibrate(anew=number % 2), range(24)))
    assert all(len(lines) == 6 and len({one["each_ns"] for one in lines}) == 1 for lines in found)
    assert len(list(cache.iterdir())) == 1
