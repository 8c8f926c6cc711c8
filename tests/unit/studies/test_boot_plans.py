"""Planning boots, and what `kerntax run` refuses before the first."""

import json
import os
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from kerntax.cli.main import main
from kerntax.collect import recorder
from kerntax.collect.targets.guest import initramfs, target
from kerntax.collect.targets.guest.kernel import find_kernel
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.session import Session
from kerntax.machine.mitigations.ladder import plan_ladder_from
from kerntax.model.boot_schedule import Boot, schedule
from kerntax.model.errors import InputError
from kerntax.model.modes import parse_mode
from tests.unit.machines import KPTI


def modes(*texts):
    return [parse_mode(text) for text in texts]


def test_kernels_are_crossed_with_modes_and_every_second_pass_runs_backwards():
    names = [boot.name for boot in schedule(["a", "b"], modes("nopti", "pti"), 2)]
    assert names[:4] == ["a nopti", "b nopti", "a pti", "b pti"]
    assert names[4:] == names[3::-1]


def test_a_boots_turn_counts_those_before_it_of_the_same_name():
    assert [boot.turn for boot in schedule([None], modes("nopti", "pti"), 3)] == [0, 0, 1, 1, 2, 2]


def test_modes_that_differ_only_at_run_time_share_a_boot():
    boots = schedule([None], modes("default", "nopti+ssbd", "ibpb", "nopti"), 1)
    shared = [[mode.name for mode in boot.modes] for boot in boots]
    assert shared == [["default", "ibpb"], ["nopti+ssbd", "nopti"]]


def test_folders_sort_in_the_order_of_their_boots():
    folders = [boot.folder for boot in schedule(["z", "a"], modes("pti", "nopti"), 30)]
    assert folders == sorted(set(folders))


def test_a_ladder_drops_run_time_parts_first_and_keeps_the_users_arguments():
    start = parse_mode("mine='isolcpus=1 spectre_v2_user=on'+ssbd")
    machine = replace(KPTI, cmdline="isolcpus=1 spectre_v2_user=on")
    rungs = plan_ladder_from(start, machine)
    assert [rung.name for rung in rungs[:3]] == ["mine+ssbd", "mine", "mine+nopti"]
    assert rungs[0].kernel_arguments == rungs[1].kernel_arguments
    assert rungs[2].kernel_arguments == ("isolcpus=1", "spectre_v2_user=on", "nopti")
    assert rungs[-1].kernel_arguments == ("isolcpus=1", "mitigations=off")


@pytest.fixture
def image(tmp_path, monkeypatch):
    """Only a setup header: enough to be taken for a kernel."""
    header = bytearray(0x400)
    header[0x202:0x206], header[0x20E:0x210], header[0x300:0x305] = b"HdrS", b"\0\1", b"9.9.9"
    (tmp_path / "bzImage").write_bytes(header)
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SUDO_UID", raising=False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-o taken -- true", "taken is not empty"),
        ("-o taken --user root -- true", "taken is not empty"),
        ("-- true", "give -o DIR"),
        ("-o out", "no command"),
        ("-o out -- no-such-program", "was not found"),
        ("-o out --mode pti --mode kpti -- true", "no mode 'kpti' on x86"),
        ("-o out --mode pti --mode pti -- true", "given twice"),
        (f"-o out --mode pti --mode long={'x' * 2040} -- true", "bytes of arguments"),
        ("-o out --runs many -- true", "--runs"),
        ("-o out --passes bare,nothing -- true", "--passes"),
        ("-o out --cpus 2 -- true", "--guest-cpus 3"),
        ("-o out --cpus 1-0 -- true", "a list of CPUs"),
        ("-o out --guest-memory 8 -- true", "at least 256 MB"),
        ("-o out --boots 1000 -- true", "lower --boots"),
        ("-o out --mode pti --mode nopti --baseline off -- true", "Choose from pti, nopti"),
        ("-o out --ladder --mode off -- true", "cannot start from off"),
        ("-o out --ladder --kernel bzImage -- true", "give --kernel once"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_input_is_refused_before_any_boot(image, tmp_path, monkeypatch, capsys, line, message):
    monkeypatch.setattr(target.GuestTarget, "boot", lambda *_: pytest.fail("a guest was booted"))
    assert main(["run", "--kernel", "bzImage", *line.split()]) == InputError.exit_status
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("option", ["--boots 2", "--accel tcg", "--qemu-cpu EPYC"])
def test_guest_options_need_a_kernel(option, tmp_path, capsys):
    assert main(["run", *option.split(), "-o", str(tmp_path), "--", "true"]) == 2
    assert "--kernel IMAGE" in capsys.readouterr().err


def test_the_first_boot_settles_the_accelerator(image, monkeypatch, capsys):
    asked = []

    def start(_, options):
        asked.append(options.accel)
        return {1: "it crawled", 4: "it hung"}.get(len(asked))

    monkeypatch.setattr(target, "KVM_DEVICE", Path(os.devnull))
    monkeypatch.setattr(initramfs, "build", lambda *_: None)
    monkeypatch.setattr(Session, "start", start)
    monkeypatch.setattr(Session, "run", lambda *_: 0)
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    assert main(["run", "--kernel", "bzImage", "--boots", "4", "-o", "out", "--", "true"]) == 1
    assert asked == ["kvm", "tcg", "tcg", "tcg"]
    printed = " ".join(capsys.readouterr().err.split())
    assert "it crawled" in printed
    assert "2 of 4 boots finished" in printed


@pytest.mark.parametrize(("flags", "tried"), [("lm", "tcg"), ("lm vmx", "kvm"), ("lm svm", "kvm")])
def test_a_kvm_without_hardware_support_is_not_chosen(image, monkeypatch, flags, tried):
    asked, exists = [], Path.exists
    monkeypatch.setattr(target, "KVM_DEVICE", Path(os.devnull))
    monkeypatch.setattr(Path, "exists", lambda p: p == Path("/sys/class/misc/null") or exists(p))
    monkeypatch.setattr(target, "read_machine", lambda _: replace(KPTI, flags={*flags.split()}))
    monkeypatch.setattr(initramfs, "build", lambda *_: None)
    monkeypatch.setattr(Session, "start", lambda _, options: asked.append(options.accel))
    guest = target.GuestTarget([find_kernel("bzImage")], GuestOptions())
    with guest.boot(Boot(1, None, (parse_mode("default"),)), Path("out")):
        assert asked == [tried]
    assert ["software backend" in notice.message for notice in guest.notices] == [True] * (
        tried == "tcg"
    )


def test_without_a_kernel_a_ladder_prints_its_boots_and_runs_nothing(image, tmp_path, capsys):
    words = "run --ladder --mode default --mode nopti --mode off --json -o out --runs 7 -- echo"
    assert main([*words.split(), "two words"]) == 0
    plan = json.loads(capsys.readouterr().out)
    arguments = [boot["kernel_arguments"] for boot in plan["boots"]]
    down = [[], ["nopti"], ["mitigations=off"]]
    assert arguments == [*down, *down[::-1]] * 2
    assert shlex.split(plan["boots"][1]["command"]) == [
        *("sudo", str(recorder.executable()), "-o", "out/002-nopti", "--mode", "nopti"),
        *("--runs", "2", "--", "echo", "two words"),
    ]
    assert not (tmp_path / "out").exists()
