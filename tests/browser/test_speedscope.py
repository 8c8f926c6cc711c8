"""Profiles for speedscope, as its own page reads them."""

import json
import re

import jsonschema
import pytest

from kerntax.cli.main import main
from kerntax.explain.profiles import load_profiles
from tests.conftest import ROOT
from tests.unit.sampled_recordings import write_sampled

VIEWER = ROOT / "build/speedscope"
STACKS = {
    "default": {"main;parse": 40, "main;memcpy@libc.so.6": 10, "main;read;memcpy@k": 20},
    "ibpb": {"main;parse": 40, "main;memcpy@libc.so.6": 5, "main;read;memcpy@k": 60},
}
SANDWICH, NEXT_PROFILE = "3", "n"


@pytest.fixture(scope="module")
def viewer(browser):
    if not VIEWER.is_dir():
        pytest.skip("speedscope is not here: run `make speedscope`")
    page = browser.new_page(offline=True, viewport={"width": 800, "height": 400})
    page.goto((VIEWER / "index.html").as_uri())
    yield page
    page.close()


def load(viewer, path):
    schema = json.loads((VIEWER / "file-format-schema.json").read_text())
    jsonschema.validate(json.loads(path.read_text()), schema)
    viewer.reload()
    viewer.set_input_files("input[type=file]", path)


def functions(viewer, title):
    """Each row of the profile's table: its weight with its callees, and its own weight."""
    viewer.get_by_text(re.compile(title)).filter(visible=True).first.wait_for()
    viewer.keyboard.press(SANDWICH)
    rows = viewer.locator("tr:visible", has_text="%)")
    rows.first.wait_for()
    cells = (re.split(r"\s*[\t\n]\s*", row.strip()) for row in rows.all_inner_texts())
    return {name: (whole.split()[0], own.split()[0]) for whole, own, name in cells}


def test_speedscope_gives_each_modes_times_per_run(viewer, tmp_path):
    recording = write_sampled(tmp_path / "rec", STACKS, rounds=7)
    assert main(["export", str(recording), "-o", str(tmp_path / "all.speedscope.json")]) == 0
    load(viewer, tmp_path / "all.speedscope.json")
    for mode, profile in load_profiles(recording, "cpu").items():
        shown = functions(viewer, rf"^{mode}: CPU time \(.* per run")
        assert shown["main"] == (f"{profile.total / 1e6:.2f}ms", "0.00ns")
        for stack, weight in profile.weights.items():
            name = stack[-1].name + "_[k]" * (stack[-1].kind == "kernel")
            assert shown[name] == (f"{weight / 1e6:.2f}ms",) * 2
        assert shown["read"][0] == shown["memcpy_[k]"][0] != shown["memcpy"][0]
        viewer.keyboard.press(NEXT_PROFILE)


def test_two_files_open_at_the_second_with_names_as_text_and_no_secret(viewer, tmp_path):
    (tmp_path / "old").write_text("app;main 1\n")
    (tmp_path / "new").write_text('app;main;<b>"größe" 2.5\napp;main;db --password=hunter2 7\n')
    output = tmp_path / "pair.speedscope.json"
    assert main(["flame", f"{tmp_path}/new", "--diff", f"{tmp_path}/old", "-o", str(output)]) == 0
    load(viewer, output)
    shown = functions(viewer, "^new: ")
    assert (shown["main"], shown['<b>"größe"']) == (("9.5", "0"), ("2.5", "2.5"))
    assert len(json.loads(output.read_text())["profiles"]) == 2
    assert "hunter2" not in output.read_text()
