"""The target that boots a new guest each time. The first boot settles the accelerator."""

import hashlib
import os
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.children import OnLine, status_behind_shell
from kerntax.collect.privileges import caller
from kerntax.collect.scratch import Scratch
from kerntax.collect.targets import Target, Turns
from kerntax.collect.targets.guest import qemu, shares
from kerntax.collect.targets.guest.host_comparison import compare_with_host
from kerntax.collect.targets.guest.kernel import Kernel, find_kernels
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.session import Session
from kerntax.collect.targets.guest.turns import Player, memory_obstacle, take_turns
from kerntax.collect.targets.guest.userland import Userland
from kerntax.machine import Machine, read_machine
from kerntax.model.architectures import NATIVE
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.notices import Notice

KVM_DEVICE = Path("/dev/kvm")
# On a working KVM a kernel boots in a few seconds. Some nested ones start and then crawl or hang.
KVM_TRIAL_S = 30


class GuestTarget(Target):
    """Commands run as root, with our working directory and environment.

    The guest sees the host's files at their own paths. What it writes in the boot's folder reaches
    the host; every other write is gone with the guest. Its only network is loopback. QEMU stays
    root under sudo, because /dev/kvm and the images in /boot may be only root's.
    """

    kernels: dict[str | None, Kernel]
    uid = 0
    may_be_emulated = True
    _session: Session
    _userland: Userland | None = None

    def __init__(self, kernels: Sequence[Kernel], options: GuestOptions) -> None:
        self.options = options
        self._take(kernels)
        self.cpus = range(options.cpus)
        self.settings = {"--accel": options.accel, "--guest-memory": options.memory_mb}

    def _take(self, kernels: Sequence[Kernel]) -> None:
        kernels = shares.with_one_transport(kernels)
        self.kernels = {kernel.label if len(kernels) > 1 else None: kernel for kernel in kernels}
        if len({kernel.architecture for kernel in kernels}) > 1:
            listed = ", ".join(f"{k.label} is for {k.architecture.name}" for k in kernels)
            raise InputError(f"{listed}: give kernels of one architecture")
        self.architecture = kernels[0].architecture if kernels else NATIVE
        if foreign := self.architecture is not NATIVE:
            if self.options.accel == "kvm":
                raise InputError(
                    f"KVM cannot run an {self.architecture.name} kernel on this machine: "
                    "leave --accel out"
                )
            recorder.executable(self.architecture)
            self.options = replace(self.options, accel="tcg")
        root = self.options.root and self.options.root.resolve()
        self.own_programs = foreign or bool(root)
        self._userland = Userland(self.architecture, root) if self.own_programs else None

    def use_kernels(self, specs: Sequence[str]) -> None:
        self._take(find_kernels(specs))

    def check(self, boot: Boot) -> None:
        qemu.command_line(["init=/init", *boot.kernel_arguments], "tcg", self.architecture)

    def check_program(self, word: str, search_path: str) -> bool:
        return self._userland is not None and self._userland.check(word, search_path)

    @contextmanager
    def boot(self, boot: Boot, folder: Path) -> Iterator[None]:
        kernel = self.kernels[boot.kernel]
        qemu.executable(self.architecture)
        if self.options.accel == "kvm" and (obstacle := _kvm_obstacle()):
            raise MeasurementError(f"KVM cannot be used: {obstacle}. Use --accel tcg to emulate")
        with (
            Scratch("kerntax-guest-") as scratch,
            Session(kernel, boot, folder, scratch, self._userland) as self._session,
        ):
            if problem := self._start():
                raise self._session.failure(problem)
            yield

    def _start(self) -> str | None:
        """Gives the reason if the guest did not come up."""
        options, session = self.options, self._session
        if options.accel != "auto":
            return session.start(options)
        trial_s = min(options.boot_timeout_s, KVM_TRIAL_S)
        trial = replace(options, accel="kvm", boot_timeout_s=trial_s)
        kvm_problem = _kvm_obstacle() or _software_kvm() or session.start(trial)
        self.options = replace(options, accel="tcg" if kvm_problem else "kvm")
        if not kvm_problem:
            return None
        last_words = [] if qemu.kvm_failure(session.log) else qemu.log_tail(session.log, 1)
        why = ": ".join([kvm_problem, *last_words])
        if not (problem := session.start(self.options)):  # or else the kernel is to blame, not KVM
            message = f"the guests were emulated, as KVM did not work ({why})."
            self.notices = [Notice("no-kvm", f"{message} --accel tcg skips the attempt.")]
        return problem

    def put(self, path: Path) -> Path:
        return self._session.put(path.resolve())

    def run(self, command: Sequence[str], on_line: OnLine, lock: int | None = None) -> int:
        status = self._session.run(command, _environment(), on_line, self.options.hang_timeout_s)
        return _exit_status(command, status)

    def obstacle_to_turns(self, boots: int) -> str | None:
        return memory_obstacle(boots, self.options.memory_mb)

    def run_in_turns(self, boots: Sequence[Boot], folder: Path, turns: Turns) -> None:
        with ExitStack() as alive:
            players = []
            for boot in boots:
                turns.booting(boot)
                alive.enter_context(self.boot(boot, folder))
                players.append(self._player(boot, turns))
                players[-1].play_alone()
            emulated = self.options.accel == "tcg"
            pairing = turns.agree(None if emulated else "since KVM cannot stop all their clocks")
            answer = f"{pairing} {os.urandom(8).hex()}" if pairing else ""
            take_turns(players, answer, sliced=pairing == "slices")

    def _player(self, boot: Boot, turns: Turns) -> Player:
        program, *arguments = turns.command(boot)
        command = [program, f"--turns={self.architecture.guest.port_in_guest}", *arguments]
        session, hang_s = self._session, self.options.hang_timeout_s
        job = session.begin(command, _environment(), partial(turns.hear, boot), hang_s)
        return Player(session, job, lambda status: turns.ended(boot, _exit_status(command, status)))

    def fingerprint(self, boot: Boot) -> str:
        kernel, options = self.kernels[boot.kernel], self.options
        facts = _digest(kernel.image), boot.kernel_arguments, options.qemu_cpu, options.cpus
        transport = [one for one in kernel.transports[:1] if one != "9p"]
        root = [str(options.root.resolve())] if options.root else []
        return repr((*facts, *transport, *root))

    def medium(self, folder: Path) -> str:
        return "guest"

    def caveats(self, machines: Iterable[Machine]) -> Sequence[Notice]:
        guests = list(machines) if self.options.accel == "kvm" else []
        notice = compare_with_host(guests, read_machine(Path("/"))) if guests else None
        return [*filter(None, [notice]), *(self._userland.notices() if self._userland else ())]


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    if os.geteuid():
        # The guest's root then does as under sudo: the workload and the files are the caller's.
        environment["SUDO_UID"], environment["SUDO_GID"] = map(str, caller())
    return environment


def _exit_status(command: Sequence[str], shells: int) -> int:
    status = status_behind_shell(shells)
    if status == -signal.SIGKILL:
        raise MeasurementError(
            f"{Path(command[0]).name} was killed by SIGKILL. Finished runs are kept. "
            "The guest may need more --guest-memory"
        )
    return status


def _kvm_obstacle() -> str | None:
    try:
        os.close(os.open(KVM_DEVICE, os.O_RDWR))
    except OSError as error:
        return f"{KVM_DEVICE}: {error.strerror}"
    return None


def _software_kvm() -> str | None:
    """Backends such as PVM need no VT-x or AMD-V. They run a kernel that was made for them outside
    ring 0, where its mitigations do not cost what they would, and any other hardly at all.
    """
    flags = read_machine(Path("/")).flags
    registered = Path("/sys/class/misc", KVM_DEVICE.name).exists()
    if registered and flags and "lm" in flags and not {"vmx", "svm"}.intersection(flags):
        return f"the CPU has neither vmx nor svm, so {KVM_DEVICE} is a software backend"
    return None


@cache
def _digest(image: Path) -> str:
    with image.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
