"""A campaign's boots of one host, from noting how it was to putting it back.

Before the first change, the survey and a script that undoes everything are on the host's own disk.
"""

from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from shlex import join

from kerntax.collect.targets.faults import BootError, DownError, LostError
from kerntax.collect.targets.ssh.booting import command_line, delivery, survey
from kerntax.collect.targets.ssh.booting.kernels import HostKernel, Wishes, resolve
from kerntax.collect.targets.ssh.booting.methods import THROUGH_FIRMWARE, UNUSED, Method, quoted
from kerntax.collect.targets.ssh.booting.methods.choice import METHODS, choose_method
from kerntax.collect.targets.ssh.booting.methods.kexec import NOT_RESET, Kexec
from kerntax.collect.targets.ssh.booting.options import RebootOptions
from kerntax.collect.targets.ssh.booting.own_machine import refuse_own_machine
from kerntax.collect.targets.ssh.booting.settling import settle
from kerntax.collect.targets.ssh.booting.survey import Survey
from kerntax.collect.targets.ssh.booting.watch import Sighting, Watch
from kerntax.collect.targets.ssh.connection import Connection
from kerntax.collect.targets.ssh.rebooter import Rebooter
from kerntax.collect.targets.ssh.state import read_host
from kerntax.machine import Machine
from kerntax.machine.mitigations.boots import check_took_effect, mitigation_arguments
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, KerntaxError, MeasurementError
from kerntax.model.notices import Notice

_SURVEYING = "\n".join([survey.SCRIPT, *(method.surveying for method in METHODS), "true"])
_NOTING = """set -e; umask 077
mkdir -p "$1"; cd "$1"
printf '%s\\n' "$2" >undo.part; printf '%s\\n' "$3" >survey.part; sync
mv undo.part undo; mv survey.part survey; sync
"""
# The host's name may since have come to mean another machine, or a rival may have taken it over.
_OURS_OR_EXIT = "[ -e {} ] || {{ echo it is not the machine that this command holds >&2; exit 1; }}"
# A file in /etc/sysctl.d may have overruled the command line.
_REBOOT_ON_PANIC = f"""
read -r wait </proc/sys/kernel/panic
[ "$wait" != 0 ] || ! grep -q kerntax.boot= /proc/cmdline ||
    echo {command_line.PANIC_S} >/proc/sys/kernel/panic
"""
_UNDO = """#!/bin/sh
# Takes back what kerntax has changed in this machine's boot. With the argument "reboot", it then
# ends a boot that kerntax made.
set -e
PATH=$PATH:/usr/sbin:/sbin
{disarming}
{functions}
discard_all_but
sync
if [ "${{1-}}" = reboot ] && grep -q 'kerntax\\.boot=' /proc/cmdline; then
{rebooting}
fi
"""


class HostRebooter(Rebooter):
    _survey: Survey
    _method: Method
    _state: PurePosixPath
    _proof: PurePosixPath
    _kernels: dict[str | None, HostKernel]

    def __init__(
        self, connection: Connection, options: RebootOptions, specs: Sequence[str] = ()
    ) -> None:
        """`specs` are the arguments of --kernel. Without any, the host's own kernel is booted."""
        self._connection, self._options = connection, options
        self._host, self._watch = connection.destination, Watch(connection, options)
        self._wishes = Wishes(specs)
        self.kernels = tuple(self._wishes.by_label)
        self._unsettled: Notice | None = None
        self._begun = self._changed = False
        self._delivered: set[str] | None = None

    def use_kernels(self, specs: Sequence[str]) -> None:
        """Boot these from now on. Those that were sent before are removed as room is needed."""
        before, self._wishes = self._wishes, Wishes(specs)
        before.close()
        self.kernels, self._delivered = tuple(self._wishes.by_label), None
        if self._begun:
            self._resolve()
            if why := self._obstacle_to_kernels(self._method):
                raise InputError(f"{self._method.title} cannot boot {self._host} so: {why}")

    def revive(self) -> None:
        self._watch.reach()

    def begin(self, state: PurePosixPath, proof: PurePosixPath) -> None:
        present = self._watch.reach()
        refuse_own_machine(self._connection)
        self._state, self._proof, self._delivered = state, proof, None
        noted = self._connection.run(["cat", state / "survey"]).text
        self._changed = bool(noted)
        if noted and not present.kernel_key:
            self._undo()  # and look afresh, because it may have been upgraded since
        if present.kernel_key and not noted:
            raise InputError(
                f"{self._host} is in a boot that kerntax made, and the note of how it was before "
                "is gone. Reboot it first"
            )
        if not self._changed:
            noted = self._connection.checked("look at its boot loader", _SURVEYING)
        self._survey, self._begun = Survey(noted), True
        self._resolve()
        self._method = choose_method(
            self._host, self._survey, self._options.method, self._obstacle_to_kernels
        )

    def check(self, boot: Boot) -> None:
        for argument in boot.kernel_arguments:
            if why := self._method.obstacle_to_argument(argument):
                raise InputError(f"the argument {argument} cannot reach the kernel as it is: {why}")
        if (size := len(" ".join(self._words(boot)))) > command_line.MAX_BYTES:
            raise InputError(
                f"with the arguments of {self._host} itself, those of {boot.name} come to {size} "
                f"bytes, and the limit is {command_line.MAX_BYTES}: use fewer"
            )

    def fingerprint(self, boot: Boot) -> str:
        named = self._wishes.by_label[boot.kernel] is not None
        return repr((self._method.name, self._words(boot), named))

    def seek(self, fits: Callable[[], bool]) -> str | None:
        """Our first reboot, or an upgrade in the night, may have brought a newer default."""
        if any(self._wishes.by_label.values()) or fits():
            return None
        own = self._kernels
        for release in self._survey.releases():
            self._kernels = {None: resolve(release, self._survey, self._connection)}
            if fits() and not self._obstacle_to_kernels(self._method):
                return release
        self._kernels = own
        return None

    def caveats(self) -> Sequence[Notice]:
        not_reset = NOT_RESET if isinstance(self._method, Kexec) else None
        return [*filter(None, (not_reset, self._own_arguments(), self._unsettled))]

    def enter(self, boot: Boot, folder: Path) -> None:
        kernel, words = self._kernels[boot.kernel], self._words(boot)
        present = self._watch.reach()
        self._note()
        present = self._deliver(present)
        try:
            self._arm(kernel, words)
        except MeasurementError as error:
            # A kernel under test may lack kexec, or the driver for the EFI partition.
            if isinstance(error, LostError) or self._runs_own_kernel(present):
                raise
            present = self._boot_own(present)
            self._arm(kernel, words)
        arrived = self._watch.restart(present, self._if_ours(self._method.restarting))
        self._check_arrival(arrived, kernel, words)
        machine = read_host(self._connection)
        if machine.boot_id != arrived.boot_id:
            raise BootError(f"{self._host} crashed soon after it had come up")
        for notice in check_took_effect(boot.modes[0].boot_name, machine):
            raise BootError(notice.message.removesuffix("."))
        self._unsettled = settle(self._connection, self._options.settle_s)

    def restore(self) -> str | None:
        if not self._changed:
            return None
        try:
            present = self._watch.reach()
            if present.kernel_key or not self._as_found(present):
                present = self._boot_own(present)
            self._undo()
        except KerntaxError as error:
            undoing = join(["sh", str(self._state / "undo"), "reboot"])
            raise type(error)(
                f"{error}\nA power cycle gives its own kernel and mitigations. To remove what is "
                f"left of kerntax's boots by hand, run this there as root: {undoing}"
            ) from None
        if self._as_found(present):
            return f"{self._host} is back as it was, in {present.release} with its own arguments."
        return (
            f"{self._host} is back in its default boot, which is not the one it was found in: "
            f"{present.release} {present.cmdline}"
        )

    def _resolve(self) -> None:
        wishes = self._wishes.by_label.items()
        self._kernels = {label: resolve(w, self._survey, self._connection) for label, w in wishes}

    def _obstacle_to_kernels(self, method: Method) -> str | None:
        return next(filter(None, (one.obstacle(method) for one in self._kernels.values())), None)

    def _words(self, boot: Boot) -> list[str]:
        key = self._kernels[boot.kernel].key
        return command_line.compose(self._survey.cmdline, key, boot.kernel_arguments)

    def _if_ours(self, *scripts: str) -> str:
        return "\n".join([_OURS_OR_EXIT.format(quoted(self._proof)), *scripts])

    def _disarming(self) -> str:
        """For every method, since a campaign that died may have used another."""
        return "\n".join(["set -e", *(kind(self._survey).disarming() for kind in METHODS)])

    def _note(self) -> None:
        if self._changed:
            return
        undo = _UNDO.format(
            disarming=self._disarming(), functions=delivery.FUNCTIONS, rebooting=THROUGH_FIRMWARE
        )
        script = self._if_ours(_NOTING)
        self._connection.checked("note how it is", script, self._state, undo, self._survey.text)
        self._changed = True

    def _undo(self) -> None:
        script = self._if_ours('cd "$1" && sh undo && rm -f survey undo && sync')
        self._connection.checked("take our changes back", script, self._state)
        self._changed, self._delivered = False, None

    def _deliver(self, present: Sighting) -> Sighting:
        """Send every kernel that is not there yet. Gives the boot that the host is in then."""
        ours = {kernel.key: kernel for kernel in self._kernels.values() if kernel.parcel}
        if ours and self._delivered is None:
            self._delivered = delivery.delivered(self._connection)
        for key, kernel in ours.items():
            assert kernel.parcel and self._delivered is not None
            if key in self._delivered:
                continue
            # An initramfs gets the drivers that the running kernel has loaded as modules.
            if kernel.parcel.has_modules and not self._runs_own_kernel(present):
                present = self._boot_own(present)
            keep = [*ours, present.kernel_key or key]
            delivery.deliver(self._connection, kernel, self._survey.get("generator"), keep)
            self._delivered.add(key)
        return present

    def _arm(self, kernel: HostKernel, words: Sequence[str]) -> None:
        preparing, files = delivery.files_of(kernel, self._method)
        script = self._if_ours(self._disarming(), preparing, self._method.arming(files, words))
        self._connection.checked(f"set up a boot by {self._method.title}", script)

    def _disarm(self) -> str:
        """A kernel under test may be unable to. The undo script, under the host's own, is not."""
        return self._connection.shell(
            self._if_ours(_REBOOT_ON_PANIC, self._disarming(), "sync")
        ).text

    def _boot_own(self, present: Sighting) -> Sighting:
        for _ in range(2):  # the first may use up an entry that could not be taken back
            self._disarm()
            present = self._watch.restart(present, self._if_ours(THROUGH_FIRMWARE))
            if not present.kernel_key:
                return present
        raise DownError(f"{self._host} keeps the arguments of kerntax's boot when it reboots")

    def _check_arrival(self, arrived: Sighting, kernel: HostKernel, words: Sequence[str]) -> None:
        title = self._method.title
        unused = UNUSED in self._disarm()
        if not arrived.kernel_key and arrived.after_power_cycle:
            raise BootError(
                f"{self._host} did not come up within {self._options.boot_timeout_s:g} s, and its "
                "power was cycled"
            )
        if not arrived.kernel_key and unused:
            raise MeasurementError(
                f"{self._host} rebooted, and {title} did not use up the entry for that boot. It "
                "does not boot this machine, or cannot write to its disk: change --boot-method"
            )
        if not arrived.kernel_key:
            unsigned = ", or Secure Boot refused it" if self._survey.get("secure_boot") else ""
            raise BootError(
                f"{self._host} fell back to its own boot, so {kernel.release} panicked or could "
                f"not be started{unsigned}. Its console shows which"
            )
        if arrived.release != kernel.release:
            raise BootError(f"{self._host} came up in {arrived.release}, not in {kernel.release}")
        if missing := command_line.missing_from(arrived.cmdline, words):
            raise BootError(f"{title} did not give the kernel {' '.join(missing)}")

    def _runs_own_kernel(self, present: Sighting) -> bool:
        return present.release == self._survey.release or not present.kernel_key

    def _as_found(self, present: Sighting) -> bool:
        now, before = map(command_line.own_words, (present.cmdline, self._survey.cmdline))
        return (present.release, now) == (self._survey.release, before)

    def _own_arguments(self) -> Notice | None:
        if not (own := mitigation_arguments(Machine(cmdline=self._survey.cmdline))):
            return None
        message = f"{self._host} boots with {' '.join(own)} by itself, and so did every mode"
        return Notice("host-arguments", f"{message} that does not set the same parameter.")
