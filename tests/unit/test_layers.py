"""The two checks of `make lint` that hold the layers, each on a copy with a fault planted in it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT


def prepend(path, line):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"{line}\n{path.read_text() if path.exists() else ''}")


def lint_includes(folder):
    command = [sys.executable, ROOT / "scripts/lint_includes.py", folder]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_recorder_keeps_to_its_layers():
    result = lint_includes(ROOT / "tools/recorder")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "header", "message"),
    [
        ("config/options.c", '"session/run.h"', "session is not below config"),
        ("base/files.h", '"../store/store.h"', "store is not below base"),
        ("meters/energy.c", "<probes/probes.h>", "probes is not below meters"),
        ("config/modes.c", '"options.h"', "in a circle"),
        ("extras/new.c", '"base/files.h"', "extras/new.c is in no layer"),
    ],
)
def test_an_include_that_points_up_fails(tmp_path, source, header, message):
    copy = shutil.copytree(ROOT / "tools/recorder", tmp_path / "recorder")
    prepend(copy / source, f"#include {header}")
    result = lint_includes(copy)
    assert result.returncode == 1 and message in result.stderr


def test_an_import_that_points_up_fails(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(ROOT / "analysis/kerntax", tmp_path / "kerntax", ignore=ignore)
    prepend(copy / "model/errors.py", "import kerntax.cli.main")
    program = Path(sys.executable).with_name("lint-imports")
    result = subprocess.run(
        [program, "--no-cache", "--config", ROOT / "pyproject.toml"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "kerntax.model.errors -> kerntax.cli.main" in result.stdout
