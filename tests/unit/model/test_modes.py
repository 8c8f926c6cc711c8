"""Python and the recorder read the same modes, and refuse the others in the same words."""

import subprocess

import pytest

from kerntax.collect import recorder
from kerntax.model.errors import InputError
from kerntax.model.modes import (
    BOOT_MODES,
    MODES_ON,
    check_architecture,
    parse_mode,
    split_arguments,
)

GOOD = [
    ("default", "default", (), (), "default"),
    ("ssbd+ibpb", "ssbd+ibpb", (), ("ssbd", "ibpb"), "default"),
    ("pti+ssbd+nopcid", "pti+ssbd+nopcid", ("pti=on", "nopcid"), ("ssbd",), "pti+nopcid"),
    ("a=nosmt mds=off+ibpb", "a+ibpb", ("nosmt", "mds=off"), ("ibpb",), "a"),
    ("a=x=1+2+b=y", "a+b", ("x=1+2", "y"), (), "a+b"),
    ("a='nosmt quiet'", "a", ("nosmt", "quiet"), (), "a"),
    ("a='x=1+2'", "a", ("x=1+2",), (), "a"),
    ("a=x\ty", "a", ("x", "y"), (), "a"),
    ('a=dyndbg="file x.c +p"', "a", ('dyndbg="file x.c +p"',), (), "a"),
    ('a=x="1 -- 2"', "a", ('x="1 -- 2"',), (), "a"),
]
BAD = [
    ("ktpi", "unknown mode 'ktpi'.*ssbd.*x86.*nopti.*arm64.*nokpti"),
    ("", "unknown mode"),
    ("nopti+", "unknown mode"),
    ("../x=nosmt", "unknown mode"),
    ("-x=nosmt", "unknown mode"),
    ("a=x+ssbd+y", "unknown mode 'y'"),
    ("%s{0}", "unknown mode"),
    ("mitigations=off", "write mine='mitigations=off'"),
    ("pti=on", "write mine='pti=on'"),
    ("off=nosmt", "built-in"),
    ("ssbd=quiet", "kernel parameter"),  # on arm64
    ("ibpb=quiet", "built-in"),
    ("x=", "no kernel arguments"),
    ("x=' '", "no kernel arguments"),
    ("a=x\ny", "one line"),
    ("a=x\N{NO-BREAK SPACE}y", "ASCII"),
    ('a=x="1', "in pairs"),
    ("a=x -- y", "stops reading"),
    ("ssbd+ssbd", "twice"),
    ("a=x+a=y", "twice"),
    ("pti+nopti", "both on and off"),
    ("nokpti+kpti", "keep one of kpti and nokpti"),
    ("ssbd-force-on+ssbd-force-off", "both on and off"),
    ("kpti=1", "write mine='kpti=1'"),
    pytest.param("a" * 201 + "=x", "limited to 200", id="long name"),
    pytest.param("a=" + "x" * 3000, "limited to 2048", id="long text"),
]


def check_with_recorder(text, folder):
    options = ["--check", "--passes", "bare", "--mode", text, "-o", folder / "out"]
    command = [recorder.executable(), *options, "--", "true"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_the_boot_modes():
    assert " ".join(BOOT_MODES) == (
        "off pti nopti nopcid noinvpcid noretpoline norethunk noibrs nobhi noverw "
        "kpti nokpti nospectre_bhb ssbd-force-on ssbd-force-off nospectre_v2"
    )


@pytest.mark.parametrize(("text", "name", "arguments", "runtime", "boot_name"), GOOD)
def test_modes(text, name, arguments, runtime, boot_name):
    mode = parse_mode(text)
    assert (mode.name, mode.kernel_arguments, mode.runtime) == (name, arguments, runtime)
    assert (mode.text, mode.boot_name, mode.needs_boot) == (text, boot_name, bool(arguments))


@pytest.mark.parametrize(
    "text", [*(case[0] for case in GOOD), *(m for m in MODES_ON["x86"] if m in BOOT_MODES)]
)
def test_the_recorder_reads_a_mode_alike(text, tmp_path):
    # No kernel was booted with this part, so the recorder says what it has read.
    mode = parse_mode(f"{text}+last=kerntax.never")
    result = check_with_recorder(mode.text, tmp_path)
    start, _, rest = result.stderr.partition(" needs a boot with '")
    assert (result.returncode, start) == (1, f"kerntax-record: mode {mode.name}")
    assert split_arguments(rest.partition("', and this kernel")[0]) == mode.kernel_arguments


@pytest.mark.parametrize(("text", "message"), BAD)
def test_both_refuse_a_bad_mode(text, message, tmp_path):
    with pytest.raises(InputError, match=message) as refusal:
        parse_mode(text)
    result = check_with_recorder(text, tmp_path)
    assert (result.returncode, result.stderr) == (2, f"kerntax-record: {refusal.value}\n")


def test_both_refuse_another_architectures_mode(tmp_path):
    with pytest.raises(InputError, match=r"no mode 'nokpti' on x86.* nopti,") as refusal:
        check_architecture([parse_mode("ssbd+nokpti")], "x86")
    result = check_with_recorder("ssbd+nokpti", tmp_path)
    assert (result.returncode, result.stderr) == (2, f"kerntax-record: {refusal.value}\n")
    check_architecture([parse_mode("ssbd+off+nokpti+mine=nopti")], "arm64")
    with pytest.raises(InputError, match="no mode 'ibpb' on arm64"):
        check_architecture([parse_mode("ibpb")], "arm64")
