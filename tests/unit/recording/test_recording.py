"""Opening recordings: their names in a comparison, and those that are damaged."""

import json
import os
import random
import shutil

import pytest

from kerntax import InputError, open_recording
from kerntax.cli.main import main
from kerntax.recording import load_modes
from kerntax.recording.suite_journal import BootEntry, Journal, read_journal
from tests.unit.recordings import World, write_recording

ONE = {"default": World()}
TWO = {"default": World(), "ibpb": World(switch=900)}


def names(*sources):
    modes = load_modes(
        [source if isinstance(source, tuple) else (None, source) for source in sources]
    )
    return [(mode.workload, mode.name, len(mode.parts)) for mode in modes]


def test_two_commands_are_named_after_their_folders(tmp_path):
    old = write_recording(tmp_path / "old", ONE, command=["./v1"])
    new = write_recording(tmp_path / "new", ONE, command=["./v2"])
    assert names(old, new) == [("v1", "old", 1), ("v1", "new", 1)]


def test_one_label_pools_and_so_do_boots_of_one_mode(tmp_path):
    a, b, c = (write_recording(tmp_path / n, ONE, boot=n, pti=True) for n in "abc")
    off = write_recording(tmp_path / "d", ONE, modes_named=False)
    assert names(("x", a), ("y", b), ("x", c)) == [("work", "x", 2), ("work", "y", 1)]
    assert names(off, a, b) == [("work", "nopti", 1), ("work", "default", 2)]
    (pooled,) = load_modes([("x", a), ("x", b)])
    assert pooled.ledger()["thread"].nunique() == len(pooled.runs_of("ledger")) == 20


def test_modes_of_one_name_under_other_mitigations_are_never_pooled(tmp_path):
    on, off = (
        write_recording(tmp_path / "on", TWO, pti=True),
        write_recording(tmp_path / "off", TWO),
    )
    assert [name for _, name, _ in names(on, off)] == [
        "on:default",
        "on:ibpb",
        "off:default",
        "off:ibpb",
    ]


def test_unlike_recordings_below_one_folder_are_kept_apart(tmp_path):
    write_recording(tmp_path / "new", ONE, pti=True)
    write_recording(tmp_path / "old", ONE)
    assert names(tmp_path) == [("work", "new", 1), ("work", "old", 1)]


def test_recordings_on_other_cpus_are_not_pooled(tmp_path):
    a, b = (write_recording(tmp_path / cpus, ONE, cpus=cpus) for cpus in "01")
    with pytest.raises(InputError, match="different --cpus"):
        names(("x", a), ("x", b))


def test_several_commands_in_the_same_modes_are_workloads(tmp_path):
    first, second = (write_recording(tmp_path / n, TWO, command=["sh", n]) for n in "ab")
    assert [one[:2] for one in names(first, second)] == [
        (f"sh ({folder})", mode) for folder in "ab" for mode in TWO
    ]


def edit_json(path, change):
    first, newline, rest = path.read_text().partition("\n")
    path.write_text(json.dumps(json.loads(first) | change) + newline + rest)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("manifest.json", {"version": 3}, "upgrade kerntax"),
        ("manifest.json", {"format": "npm"}, "another program's"),
        (
            "manifest.json",
            {"modes": []},
            r"manifest.json cannot be used.*\$.modes.*record it again",
        ),
        ("manifest.json", {"warnings": {"a": 1}}, "in `warnings`, cannot be used"),
        ("manifest.json", {"ops": 1e-300}, r"\$.ops"),
        ("manifest.json", {"label": "\ud800"}, "manifest.json is not JSON"),
        ("runs.jsonl", {"cpu_ns": "1"}, r"runs.jsonl, line 1, cannot be used.*\$.cpu_ns"),
        ("runs.jsonl", {"cpu_ns": 2**62}, r"\$.cpu_ns"),
        ("runs.jsonl", {"end_ns": 0}, "`end_ns` is not after"),
        ("runs.jsonl", {"rows": {}}, "`rows` has no range"),
        ("runs.jsonl", {"mode": "other"}, "`mode` that the manifest does not list"),
        ("runs.jsonl", {"pass": "other"}, r"\$.pass"),
        ("runs.jsonl", {"pass": "ledger"}, "has a run twice"),
    ],
)
def test_a_damaged_recording_is_refused_by_name(tmp_path, file, change, message):
    edit_json(write_recording(tmp_path, TWO) / file, change)
    with pytest.raises(InputError, match=message):
        open_recording(tmp_path)


def test_a_suite_whose_options_were_not_utf_8_opens(tmp_path):
    options = {"--background": os.fsdecode(b"caf\xe9"), "--tick": "\U0001f480 \\udce9"}
    boot = BootEntry(folder="1", boot_mode="default", turn=0, machine="", options=options, modes=[])
    (tmp_path / "suite.json").write_text(Journal("x", boots=[boot]).text())
    assert read_journal(tmp_path).boots[0].options == options | {"--background": "caf\\xe9"}


def test_a_stream_that_is_cut_short_is_refused_and_a_torn_last_line_is_not(tmp_path):
    with (write_recording(tmp_path, TWO) / "runs.jsonl").open("a") as runs:
        runs.write('{"mode": "defa')
    assert len(open_recording(tmp_path).runs) == 40
    (tmp_path / "ledger.bin").write_bytes((tmp_path / "ledger.bin").read_bytes()[:-1])
    with pytest.raises(InputError, match=r"ledger\.bin is cut short"):
        open_recording(tmp_path)


def test_a_recording_cannot_name_a_file_outside_itself(tmp_path):
    (tmp_path / "secret.log").write_text("secret")
    folder = write_recording(tmp_path / "out", TWO)
    (folder / "output" / "link.log").symlink_to(tmp_path / "secret.log")
    for name in (
        "../secret.log",
        "output/../../secret.log",
        f"{tmp_path}/secret.log",
        "output/link.log",
    ):
        edit_json(folder / "runs.jsonl", {"output": name})
        with pytest.raises(InputError, match="damaged"):
            open_recording(folder).output(0)


@pytest.mark.slow
def test_random_damage_never_gives_a_traceback(tmp_path, capsys):
    whole, rng = write_recording(tmp_path / "whole", TWO, rounds=2), random.Random(1)
    files = sorted(p.name for p in whole.iterdir() if p.is_file() and p.stat().st_size > 16)
    statuses = set()
    for number in range(60):
        path = shutil.copytree(whole, tmp_path / str(number)) / rng.choice(files)
        data = bytearray(path.read_bytes())
        for _ in range(rng.choice((1, 1, 4))):
            data[rng.randrange(len(data))] = rng.choice(b'09-.e"\0\xff')
        path.write_bytes(data)
        statuses.add(
            status := main([rng.choice(("report", "compare")), "--json", str(path.parent)])
        )
        printed = capsys.readouterr()
        assert json.loads(printed.out) if status == 0 else printed.err.startswith("kerntax: ")
    assert statuses == {0, 2}
