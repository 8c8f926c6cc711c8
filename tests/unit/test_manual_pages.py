"""The manual pages, as `man` shows them."""

import argparse
import os
import shutil
import subprocess
import sys

import pytest

from kerntax.cli.main import COMMANDS, build_parsers
from kerntax.model.modes import BOOT_MODES, KNOWN_MODES
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not shutil.which("man"):
        pytest.skip("man is not installed")
    folder = tmp_path_factory.mktemp("man")
    subprocess.run([sys.executable, "-m", "scripts.manual_pages", folder], cwd=ROOT, check=True)
    return folder


def words(text):
    return " ".join(text.split())


def man(folder, name):
    environment = {"PATH": os.defpath, "LC_ALL": "C.UTF-8", "MANWIDTH": "200"}
    command = ["man", "--warnings", "-M", folder, name]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_page_has_each_option_and_example_as_help_gives_it(folder, name):
    page = man(folder, f"kerntax-{name}")
    parser = build_parsers([name])[1][name]
    assert f"NAME kerntax-{name} - {COMMANDS[name]} SYNOPSIS kerntax {name} " in words(page)
    for action in parser._actions[1:]:
        if action.help == argparse.SUPPRESS:
            assert all(f"\n       {flag} " not in page for flag in action.option_strings)
        else:
            assert all(flag in page for flag in action.option_strings)
            # A line may break after a hyphen.
            assert "".join(((action.help or "") % vars(action)).split()) in "".join(page.split())
    lines = [line.strip() for line in page.splitlines()]
    for example in parser.epilog.splitlines()[1:]:
        assert example.strip().partition("  ")[0] in lines


def test_the_first_page_leads_to_the_others_and_lists_the_modes(folder):
    page = words(man(folder, "kerntax"))
    assert all(f"kerntax-{name}(1) {summary}" in page for name, summary in COMMANDS.items())
    assert all(f" {mode} " in page.partition("MODES")[2] for mode in KNOWN_MODES)
    assert f"nopcid Boot with {BOOT_MODES['nopcid'][0]}" in page
    assert "--passes" not in page


def test_apropos_can_index_every_page(folder):
    listed = subprocess.check_output(["lexgrog", *folder.glob("man1/*")], text=True)
    assert len(listed.splitlines()) == len(COMMANDS) + 1
    assert f'"kerntax-run - {COMMANDS["run"]}"' in listed
