"""What the analysis makes of recordings in time slices."""

import json

import pytest

import kerntax
from kerntax.cli.main import main
from tests.unit.recordings import World, write_recording

WORLDS = {"default": World(user=4e9), "ssbd": World(user=5e9)}
SLICES = {"method": "slices", "reason": "it was safe", "void_runs": 0}


def compared(capsys, *sources):
    assert main(["compare", "--json", *map(str, sources)]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.slow
def test_the_headline_is_from_the_slices_and_the_energy_from_the_whole_runs(tmp_path, capsys):
    def in_slices(run):
        if run["round"] < 3:
            return {"slices": 40}
        if run["pass"] == "ledger":
            return {}
        joules = 100 if run["mode"] == "default" else 110
        return {
            "pass": "whole",
            "end_ns": run["start_ns"] + 10**9,
            "energy_uj": {"a": joules * 1e6},
        }

    options = {"rounds": 6, "ledger_rounds": 3, "version": 2, "energy_source": "powercap"}
    found = compared(
        capsys, write_recording(tmp_path, WORLDS, extra=in_slices, pairing=SLICES, **options)
    )
    (one,) = found["comparisons"]
    assert (one["pairing"], one["pairing_reason"], one["runs"]) == ("slices", "it was safe", 3)
    ratio = WORLDS["ssbd"].cpu_ns / WORLDS["default"].cpu_ns
    assert one["mean_pct"] == pytest.approx(100 * (ratio - 1))
    assert (one["energy"]["mean_pct"], one["energy"]["watts"]) == pytest.approx((10, 110))
    assert "energy-incomplete" not in {warning["code"] for warning in found["warnings"]}


def test_runs_from_before_slices_were_given_up_do_not_count(tmp_path):
    given_up = {"method": "rounds", "reason": "they disagreed", "void_runs": 8}
    write_recording(tmp_path, WORLDS, rounds=5, version=2, pairing=given_up)
    assert set(kerntax.open_recording(tmp_path).runs["round"]) == {2, 3, 4}


@pytest.mark.slow
def test_a_recording_of_the_first_format_was_paired_by_rounds(tmp_path, capsys):
    (one,) = compared(capsys, write_recording(tmp_path, WORLDS, rounds=3))["comparisons"]
    assert (one["pairing"], one["pairing_reason"]) == ("rounds", None)


@pytest.mark.slow
def test_a_sliced_side_is_not_set_against_a_whole_one_unremarked(tmp_path, capsys):
    first, second = ({name: world} for name, world in WORLDS.items())
    sliced = write_recording(tmp_path / "a", first, rounds=3, version=2, pairing=SLICES)
    found = compared(capsys, sliced, write_recording(tmp_path / "b", second, rounds=3))
    assert found["comparisons"][0]["pairing"] is None
    assert "pairing-differs" in {warning["code"] for warning in found["warnings"]}
