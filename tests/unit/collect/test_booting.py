"""How a host is booted, without any host: the connection here runs nothing."""

import argparse
import io
import os
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path, PurePosixPath

import pytest

from kerntax.cli.reboot_options import check_reboot_arguments
from kerntax.collect import children
from kerntax.collect.targets.faults import DownError, LostError, RefusedError
from kerntax.collect.targets.ssh.booting import command_line, own_machine, watch
from kerntax.collect.targets.ssh.booting.kernels import Wishes, resolve
from kerntax.collect.targets.ssh.booting.methods.choice import choose_method
from kerntax.collect.targets.ssh.booting.options import RebootOptions
from kerntax.collect.targets.ssh.booting.rebooter import HostRebooter
from kerntax.collect.targets.ssh.booting.survey import Survey
from kerntax.collect.targets.ssh.connection import Connection, Result
from kerntax.collect.targets.ssh.target import first_threads_last
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.modes import parse_mode

DEBIAN = {
    "system": ["6.1.0\tx86_64"],
    "cmdline": ["BOOT_IMAGE=/vmlinuz-6.1.0 root=/dev/sda2 ro"],
    "lockdown": ["[none] integrity confidentiality"],
    "generator": ["mkinitramfs"],
    "release": ["6.1.0"],
    "kernel": ["6.1.0\t/boot/vmlinuz-6.1.0\t/boot/initrd.img-6.1.0"],
    "file": ["/boot/vmlinuz-6.1.0\t8000000\t1", "/boot/initrd.img-6.1.0\t40000000\t1"],
    "grub": ["grub\t/boot/grub\t/boot/grub/grubenv"],
    "grub_line": ['set default="${next_entry}"', 'set default="2"', "source $prefix/custom.cfg"],
    "grub_block": ["yes"],
    "grub_room": ["100000\t4096"],
    "grub_disk": ["abcd\t/boot\text2/ext3"],
    "kexec_tools": ["yes"],
    "kexec_in_kernel": ["yes"],
    "kexec_at_shutdown": ["yes"],
}
SYSTEMD_BOOT = {
    "loader_Selected": ["own.conf"],
    "loader_partition": ["/efi"],
    "loader_writable": ["yes"],
    "systemd-boot_room": ["100000\t4096"],
}
ON_LVM = {"grub_disk": ["abcd\t\tlvm xfs"]}


def survey(**changes):
    facts = DEBIAN | changes
    return Survey("\n".join(f"{name}\t{value}" for name in facts for value in facts[name]))


class StandIn(Connection):
    """Gives its answers in turn, and then the last for ever. None is a connection that fails."""

    def __init__(self, *answers):
        super().__init__("lab")
        self.answers = list(answers)

    def shell(self, script, *arguments, **_):
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        answer = answer() if callable(answer) else answer
        if answer is None:
            raise LostError("no route")
        return answer if isinstance(answer, Result) else Result(0, answer.encode(), "")

    def call(self, *_, **__):
        raise AssertionError("nothing may be run")


def chosen(asked="auto", specs=(), **changes):
    found = survey(**changes)
    wishes = Wishes(specs)
    kernel = resolve(wishes.by_label[None], found, StandIn("0"))
    return choose_method("lab", found, asked, kernel.obstacle)


def package(folder, release="7.0.0-mine", *, module=None, signed=False):
    header = bytearray(0x1000)
    header[0x202:0x206], header[0x20E:0x210] = b"HdrS", b"\0\4"
    header[0x600 : 0x600 + len(release)] = release.encode()
    header[0x3C], header[0x40:0x44], header[0x40 + 172] = 0x40, b"PE\0\0", signed
    (folder / "boot").mkdir(parents=True)
    (folder / f"boot/vmlinuz-{release}").write_bytes(header)
    (folder / f"boot/config-{release}").write_text(f"CONFIG_EXT4_FS={'m' if module else 'y'}\n")
    if module:
        modules = folder / "lib/modules" / release
        (modules / "kernel").mkdir(parents=True)
        (modules / "kernel/ext4.ko").write_text(module)
        (modules / "build").symlink_to(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({}, "grub"),
        (SYSTEMD_BOOT, "systemd-boot"),
        (ON_LVM, "kexec"),
        ({"grub_disk": ["abcd\t\tdiskfilter mdraid1x ext2/ext3"]}, "kexec"),
        ({"grub_disk": ["abcd\t/@/boot\tbtrfs"]}, "kexec"),
        ({"grub_line": ["# next_entry", "source custom.cfg"]}, "kexec"),
        ({"grub_room": []}, "kexec"),
        ({"cmdline": ["root=/dev/nfs"]}, "kexec"),
        ({"kexec_tools": []}, "grub"),
    ],
)
def test_the_method_is_the_loader_where_its_entry_lasts_for_one_boot(changes, name):
    assert chosen(**changes).name == name


def test_a_refusal_gives_each_methods_obstacle():
    with pytest.raises(InputError, match=r"(?s)GRUB: .* on LVM.*kexec: kexec-tools is not"):
        chosen(**ON_LVM, kexec_tools=[])
    with pytest.raises(InputError, match="would stick"):
        chosen("grub", **ON_LVM)
    with pytest.raises(InputError, match="shut down cleanly"):
        chosen("kexec", kexec_at_shutdown=[])


def test_kexec_is_not_chosen_unasked_where_ibrs_would_outlast_it():
    with pytest.raises(InputError, match="IBRS can stay on"):
        chosen(**ON_LVM, lasting_ibrs=["yes"])
    assert chosen("kexec", **ON_LVM, lasting_ibrs=["yes"]).name == "kexec"


@pytest.mark.parametrize(
    "changes",
    [
        {"grub_next": ["next_entry=rescue"]},
        SYSTEMD_BOOT | {"loader_OneShot": ["x.conf"]},
        {"kexec_loaded": ["1"]},
    ],
)
def test_somebody_elses_next_boot_is_not_used_up(changes):
    with pytest.raises(InputError, match="somebody has set the next boot"):
        chosen("kexec", **changes)
    assert chosen(grub_next=["next_entry="]).name == "grub"


def begun(specs=(), **changes):
    answers = "id\n6.1.0\nro", identity("other", "Linux 6.1.0"), "", survey(**changes).text
    rebooter = HostRebooter(StandIn(*answers), RebootOptions(), specs)
    rebooter.begin(PurePosixPath("/state"), PurePosixPath("/proof"))
    return rebooter


def test_the_hosts_own_mitigation_arguments_are_a_caveat_of_every_recording():
    rebooter = begun(cmdline=["root=/dev/sda2 mitigations=off"])
    assert [notice.code for notice in rebooter.caveats()] == ["kexec", "host-arguments"]


@pytest.mark.parametrize(
    ("before", "now", "found"),
    [((), (), "6.1.0"), ((), ["6.2.0"], None), (["6.1.0"], (), None)],
)
def test_a_campaign_keeps_its_kernel_when_the_host_gets_a_newer_default(before, now, found):
    upgraded = {
        "system": ["6.2.0\tx86_64"],
        "cmdline": ["BOOT_IMAGE=/vmlinuz-6.2.0 root=/dev/sda2 ro"],
        "kernel": [*DEBIAN["kernel"], "6.2.0\t/boot/vmlinuz-6.2.0"],
        "file": [*DEBIAN["file"], "/boot/vmlinuz-6.2.0\t9000000\t2"],
    }
    boot = Boot(1, None, (parse_mode("off"),))
    earlier, rebooter = begun(before).fingerprint(boot), begun(now, **upgraded)
    newer = rebooter.fingerprint(boot)
    assert newer != earlier
    assert rebooter.seek(lambda: rebooter.fingerprint(boot) == earlier) == found
    assert rebooter.fingerprint(boot) == (earlier if found else newer)


def test_grub_on_xfs_has_each_change_written_out_of_the_journal():
    on_xfs = {"grub_disk": ["abcd\t\txfs"]}
    with pytest.raises(InputError, match="fsfreeze is not there"):
        chosen("grub", **on_xfs)
    grub = chosen(**on_xfs, fsfreeze=["yes"])
    for script in grub.arming(grub.survey.copies_of("6.1.0")[0], ["ro"]), grub.disarming():
        assert "fsfreeze --unfreeze" in script.strip().splitlines()[-2]


@pytest.mark.parametrize(("cores", "last"), [("0,2 1,3 0,2 1,3", 1), ("0-1 2-3", 2), ("", 3)])
def test_the_cpu_for_a_single_workload_is_one_that_nosmt_leaves(cores, last):
    cpus = first_threads_last("0-3", cores)
    assert (sorted(cpus), cpus[-1]) == ([0, 1, 2, 3], last)


def test_a_full_boot_partition_matters_only_for_a_kernel_that_is_sent(tmp_path):
    small, specs = {"grub_room": ["1000\t4096"]}, [package(tmp_path)]
    assert chosen(**small).name == "grub"
    assert chosen("auto", specs, **small).name == "kexec"
    with pytest.raises(InputError, match="/boot has 3 MiB free, and a kernel needs 39"):
        chosen("grub", specs, **small)


def test_an_unsigned_kernel_is_refused_where_it_cannot_start(tmp_path):
    plain, signed = [package(tmp_path / "a")], [package(tmp_path / "b", signed=True)]
    locked = {"lockdown": ["none [integrity] confidentiality"]}
    assert chosen("auto", plain, **locked).name == "grub"
    with pytest.raises(InputError, match="locked down"):
        chosen("kexec", plain, **locked)
    with pytest.raises(InputError, match="Secure Boot is on"):
        chosen("auto", plain, **locked, secure_boot=["yes"])
    assert chosen("auto", signed, **locked, secure_boot=["yes"]).name == "grub"


def test_grubs_entry_falls_back_to_the_hosts_default_and_quotes_every_word():
    paths = [PurePosixPath("/vmlinuz"), PurePosixPath("/initrd")]
    entry = chosen().entry(paths, ['"a=b c"', 'd="e f"', r"g=it\'s", "h=$x;reboot"])
    assert r"linux '/boot/vmlinuz' 'a=b c' 'd=e f' 'g=it'\''s' 'h=$x;reboot'; then" in entry
    assert entry.index('set default="2"') < entry.index("load_env") < entry.index("menuentry")


def test_the_command_line_is_the_hosts_then_ours_then_the_modes():
    own = r"BOOT_IMAGE=/v initrd=\i console=tty0 spectre-v2=on mds=full panic=0 -- single"
    words = command_line.compose(own, "key", ["spectre_v2=retpoline", "console=ttyS0"])
    assert words[:4] == ["console=tty0", "mds=full", "panic=0", "panic=3"]
    assert words[-4:] == ["spectre_v2=retpoline", "console=ttyS0", "--", "single"]
    assert command_line.kernel_key_in(" ".join(words)) == "key"
    assert command_line.kernel_key_in(own) is None
    assert command_line.missing_from('x "a=b c"', ['a="b c"', "nopti", "x"]) == ["nopti"]


def test_kernels_are_installed_releases_or_ours(tmp_path):
    wishes = Wishes(["6.1.0", f"new={package(tmp_path / 'a', module='1')}"])
    installed, ours = (resolve(wish, survey(), StandIn("")) for wish in wishes.by_label.values())
    assert list(wishes.by_label) == ["6.1.0", "new"]
    assert str(installed.copies[0].image) == "/boot/vmlinuz-6.1.0"
    ours.parcel.write_archive(stream := io.BytesIO())
    with tarfile.open(fileobj=io.BytesIO(stream.getvalue())) as archive:
        assert archive.getnames() == ["vmlinuz", "config", "kernel/ext4.ko"]
    twin = Wishes([package(tmp_path / "b", module="2")]).by_label[None]
    assert twin.image_digest == ours.parcel.image_digest
    assert resolve(twin, survey(), StandIn("")).key != ours.key
    with pytest.raises(InputError, match=r"no image of the kernel 5\.0.*\(6\.1\.0\)"):
        resolve("5.0", survey(), StandIn(""))
    with pytest.raises(InputError, match="cannot make an initramfs"):
        resolve(twin, survey(generator=[]), StandIn(""))


@pytest.mark.parametrize(("end", "status"), [("", 0), ("os.killpg(0, 9)", -signal.SIGKILL)])
def test_no_copy_of_a_kernel_outlives_us(tmp_path, end, status):
    (scratch := tmp_path / "tmp").mkdir()
    program = (
        f"import os, sys; from {Wishes.__module__} import Wishes; wishes = Wishes(sys.argv[1:]); "
        f"assert os.listdir(os.environ['TMPDIR']); {end}"
    )
    command = [sys.executable, "-c", program, package(tmp_path)]
    environment = os.environ | {"TMPDIR": str(scratch)}
    assert subprocess.run(command, env=environment, start_new_session=True).returncode == status
    deadline = time.monotonic() + 30 * bool(status)
    while any(scratch.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not any(scratch.iterdir())


def test_the_files_of_an_installed_release_are_never_replaced(tmp_path):
    parcel = Wishes([package(tmp_path, "6.1.0")]).by_label[None]
    with pytest.raises(InputError, match="CONFIG_LOCALVERSION"):
        resolve(parcel, survey(), StandIn("0123  -"))
    assert resolve(parcel, survey(), StandIn(f"{parcel.image_digest}  -")).parcel is None


def identity(boot_id="ours", version="Linux 6.1", count=100, namespace="pid:[4026531836]"):
    return f"{boot_id}\n{version}\nctxt {count}000\nprocesses {count}\nnamespace {namespace}\n"


@pytest.mark.parametrize(
    ("there", "why"),
    [
        (identity(count=5), "is the machine that kerntax runs on"),
        (identity("made up by LXC", count=101), "is the machine that kerntax runs on"),
        (identity("other", count=5) + "hypervisor\n", "runs the virtual machine"),
        (identity("other", count=5, namespace="pid:[4026532201]"), "is a container"),
        (identity("a twin", count=103), None),
        (identity("other", "Linux 6.12", count=101), None),
    ],
)
def test_the_machine_under_us_is_refused(monkeypatch, there, why):
    readings = iter([identity(count=100), identity(count=102)])
    monkeypatch.setattr(own_machine, "_read_here", lambda: next(readings))
    if why is None:
        own_machine.refuse_own_machine(StandIn(there))
        return
    with pytest.raises(InputError, match=why):
        own_machine.refuse_own_machine(StandIn(there))


def test_this_machine_is_known_by_its_real_counters_alone():
    def as_a_container_sees_it():
        files = "".join(Path(name).read_text() for name in ("/proc/version", "/proc/stat"))
        return f"another boot id\n{files}namespace pid:[4026531836]\n"

    with pytest.raises(InputError, match="is the machine that kerntax runs on"):
        own_machine.refuse_own_machine(StandIn(as_a_container_sees_it))


@pytest.fixture
def _no_pauses(monkeypatch):
    monkeypatch.setattr(watch, "_PAUSE_S", 0.001)


@pytest.mark.usefixtures("_no_pauses")
def test_the_power_is_cycled_only_for_a_host_that_stays_silent(tmp_path):
    log = tmp_path / "cycles"
    options = RebootOptions(boot_timeout_s=0.2, power_command=f'echo "$KERNTAX_HOST" >>{log}')
    slow = watch.Watch(StandIn(None, "", None, "id\n6.1.0\nro"), options).reach()
    assert (slow.boot_id, slow.after_power_cycle, log.exists()) == ("id", False, False)
    hung = StandIn(lambda: "id\n6.1.0\nro" if log.exists() else None)
    assert watch.Watch(hung, options).reach().after_power_cycle

    dead = watch.Watch(StandIn(None), options)
    for message in "nor after a power cycle", "Cycle its power":
        with pytest.raises(DownError, match=message):
            dead.reach()
    assert log.read_text() == "lab\n" * 2


@pytest.mark.usefixtures("_no_pauses")
def test_a_host_that_refuses_the_login_keeps_its_power(tmp_path):
    def denied():
        raise Connection("lab")._failure(255, False, "me@lab: Permission denied (publickey).")

    with pytest.raises(RefusedError):
        denied()
    options = RebootOptions(boot_timeout_s=0.1, power_command=f"touch {tmp_path}/cycled")
    with pytest.raises(DownError, match=r"(?s)publickey.*refuses the login"):
        watch.Watch(StandIn(denied, None), options).reach()
    assert not (tmp_path / "cycled").exists()
    assert watch.Watch(StandIn(denied, "id\n6.1.0\nro"), options).reach().boot_id == "id"


def test_ctrl_c_lets_a_power_cycle_finish(tmp_path, monkeypatch):
    monkeypatch.setattr(children, "_stopped_at", [float("-inf")])
    cycle = f"kill -INT {os.getpid()}; sleep 0.4; touch {tmp_path}/on"
    waiting = watch.Watch(StandIn(None), RebootOptions(boot_timeout_s=30, power_command=cycle))
    monkeypatch.setattr(waiting, "_poll", lambda *_: StandIn(None).shell(""))
    with pytest.raises(KeyboardInterrupt):
        waiting.reach()
    assert (tmp_path / "on").exists()


def test_one_power_command_for_several_hosts_must_tell_them_apart():
    def check(command, *hosts):
        given = {"reboot": True, "boot_method": None, "settle": None}
        check_reboot_arguments(argparse.Namespace(host=hosts, power_command=command, **given))

    check("cycle outlet-3", "a")
    check('cycle "$KERNTAX_HOST"', "a", "b")
    with pytest.raises(InputError, match="would cycle the same machine"):
        check("cycle outlet-3", "a", "b")


@pytest.mark.usefixtures("_no_pauses")
def test_what_stops_a_reboot_is_named():
    failing = RebootOptions(boot_timeout_s=0.1, power_command="echo no such outlet; exit 3")
    with pytest.raises(DownError, match="status 3: no such outlet"):
        watch.Watch(StandIn(None), failing).reach()
    with pytest.raises(DownError, match="which --power-command can do"):
        watch.Watch(StandIn(None), RebootOptions(boot_timeout_s=0)).reach()
    inhibited = watch.Watch(StandIn(Result(1, b"", "Operation inhibited")), failing)
    with pytest.raises(MeasurementError, match="cannot begin a reboot on lab: Operation inhibited"):
        inhibited.restart(watch.Sighting("id", "6.1.0", "ro", False), "")
