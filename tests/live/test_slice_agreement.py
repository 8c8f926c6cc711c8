"""How often the recorder's check gives up slices, on seeded times."""

import ctypes
import subprocess

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.live.conftest import BUILD

TRIES = 4000
NOISES = {
    "normal": lambda random, shape: random.lognormal(0, 0.07, shape),
    "quiet": lambda random, shape: random.lognormal(0, 0.002, shape),
    "bimodal": lambda random, shape: (
        random.choice([1, 1.3], shape) * random.normal(1, 0.003, shape)
    ),
    "spiky": lambda random, shape: random.normal(1, 0.01, shape) + (random.random(shape) < 0.1),
}


@pytest.fixture(scope="module")
def share_given_up(tmp_path_factory):
    library, recorder = tmp_path_factory.mktemp("agreement") / "check.so", ROOT / "tools/recorder"
    includes = (f"-iquote{folder}" for folder in (recorder, ROOT / "bpf", BUILD / "recorder"))
    sources = recorder / "session/slices/agreement.c", ROOT / "tests/live/agreement_driver.c"
    flags = "-shared", "-fPIC", "-D_GNU_SOURCE", *includes
    subprocess.run(["cc", *flags, "-o", library, *sources, "-lm"], check=True)
    gives_up = ctypes.CDLL(library).gives_up

    def share(noise, in_slices, in_whole_rounds):
        """Both sides of a sliced round meet the same noise, and a little of their own."""
        random, draw = np.random.default_rng(1), NOISES[noise]
        sliced = draw(random, (TRIES, 5, 1)) * random.normal(1, 0.005, (TRIES, 5, 2)) * in_slices
        whole = draw(random, (TRIES, 10, 2)) * in_whole_rounds
        return np.mean([gives_up(a.ctypes, b.ctypes) for a, b in zip(sliced, whole, strict=True)])

    return share


@pytest.mark.parametrize("noise", NOISES)
def test_slices_that_are_right_are_kept(share_given_up, noise):
    assert share_given_up(noise, [1, 1.05], [1, 1.05]) < 0.005


def test_a_stretch_that_cannot_matter_to_a_small_effect_is_allowed(share_given_up):
    assert share_given_up("quiet", [1.25, 1.26], [1, 1.01]) < 0.005


@pytest.mark.parametrize(
    ("noise", "in_slices", "in_whole_rounds"),
    [
        ("quiet", [1, 1.02], [1, 1.05]),
        ("normal", [1, 1.0], [1, 1.3]),
        ("normal", [0.5, 0.5], [1, 1]),
        ("normal", [1.3, 1.44], [1, 1.14]),  # as xz under SSBD, whose two copies share a cache
    ],
)
def test_slices_that_are_wrong_are_given_up(share_given_up, noise, in_slices, in_whole_rounds):
    assert share_given_up(noise, in_slices, in_whole_rounds) > 0.9
