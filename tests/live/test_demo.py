"""`make demo`: nginx under ab, from start to report."""

import html
import re
import subprocess
import sys
from pathlib import Path

import kerntax
from scripts import demo
from tests.conftest import ROOT


def test_the_demo_explains_nginx_and_leaves_its_pictures(root, tmp_path):
    script = ROOT / "scripts" / "demo.py"
    command = [sys.executable, script, "-o", tmp_path / "out", "--runs", "8"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    modes = demo.choose_modes(tmp_path / "unused")
    if len(modes) > 1:
        assert re.search(r"95% interval [-+]\d", printed)
        assert re.search(r"^unexplained ", printed, re.MULTILINE)
    if "ibpb" in modes:
        # Several causes are about as large, so noise decides which of them are printed.
        causes = kerntax.compare(tmp_path / "out").causes
        (switch,) = causes.query("kind == 'switch' and name == 'mm'").to_dict("records")
        assert switch["count"] > 1000 and switch["delta_ns"] > 0
    assert (tmp_path / "out" / "report.html").stat().st_size < 10e6
    for mode in modes:
        assert "nginx" in (tmp_path / "out" / f"flame-{mode}.svg").read_text()

    names = kerntax.open_recording(tmp_path / "out").stacks()["name"]
    assert not names.str.startswith("__pi_").any()
    assert "lower bound" not in printed

    repeat = html.unescape(
        (tmp_path / "out" / "report.html").read_text().partition('id="to-repeat"')[2]
    )
    (site,) = set(re.findall(r" -p[\s\\]+(/\S+)", repeat))
    assert (Path(site) / "nginx.conf").exists()


def test_the_demo_takes_a_mode_that_does_something(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(demo, "takes_effect", lambda mode, _: mode == "ssbd")
    assert demo.choose_modes(tmp_path) == ["default", "ssbd"]
    assert "ibpb does nothing" in capsys.readouterr().out
    monkeypatch.setattr(demo, "takes_effect", lambda *_: False)
    assert demo.choose_modes(tmp_path) == ["default"]
