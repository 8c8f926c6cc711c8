"""The table of options is all that the two command lines are made from."""

import argparse
import re
import subprocess

import pytest

from kerntax.cli.record_options import add_record_arguments, request_of
from kerntax.collect import recorder
from kerntax.model.options import OPTIONS, Value


def run_recorder(*arguments):
    return subprocess.run([recorder.executable(), *arguments], capture_output=True, text=True)


def test_the_recorder_lists_each_option():
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", run_recorder("--help").stdout, re.MULTILINE)
    assert listed == [option.flag for option in OPTIONS]


@pytest.mark.parametrize(
    "option", [o for o in OPTIONS if o.value is Value.WHOLE], ids=lambda o: o.name
)
def test_the_recorder_holds_a_number_to_its_limits(option, tmp_path):
    least, most = option.limits
    rest = ["--check", "--passes", "bare", "-o", tmp_path / "out", "--", "true"]
    numbers = least - 1, least, most, most + 1
    results = [run_recorder(option.flag, str(number), *rest) for number in numbers]
    assert [result.returncode for result in results] == [2, 0, 0, 2]
    assert f"{option.flag} takes a whole number from {least} to {most}" in results[0].stderr


def test_options_reach_the_recorder_in_the_order_of_the_table():
    parser = argparse.ArgumentParser()
    add_record_arguments(parser)
    typed = ["--no-calibration", "--mode", "ssbd", "--label", "", "--mode", "ibpb", "-o", "out"]
    args = parser.parse_args([*typed, "--", "ls", "-a"])
    assert request_of(args).arguments() == [
        *("--output", "out", "--mode", "ssbd", "--mode", "ibpb", "--label", ""),
        *("--no-calibration", "--", "ls", "-a"),
    ]
