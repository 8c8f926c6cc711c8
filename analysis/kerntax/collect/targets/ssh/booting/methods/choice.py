"""Which method boots a host. One serves every boot of a campaign, the baseline's too."""

from collections.abc import Callable

from kerntax.collect.targets.ssh.booting.methods import Method
from kerntax.collect.targets.ssh.booting.methods.grub import Grub
from kerntax.collect.targets.ssh.booting.methods.kexec import Kexec
from kerntax.collect.targets.ssh.booting.methods.systemd_boot import SystemdBoot
from kerntax.collect.targets.ssh.booting.survey import Survey
from kerntax.model.errors import InputError

# kexec is the quickest, but only a boot through the firmware resets the CPU.
METHODS: tuple[type[Method], ...] = (SystemdBoot, Grub, Kexec)
NAMES = ("auto", *(method.name for method in METHODS))


def choose_method(
    host: str, survey: Survey, asked: str, obstacle_to_kernels: Callable[[Method], str | None]
) -> Method:
    """The first that works, or the one `asked` for."""
    methods = [kind(survey) for kind in METHODS]
    for method in methods:
        if cancelling := method.pending():
            raise InputError(
                f"somebody has set the next boot of {host} in {method.title}, and a reboot would "
                f"use that up. Make that boot first, or cancel it there: {cancelling}"
            )
    reasons = []
    for method in (method for method in methods if asked in ("auto", method.name)):
        why = method.obstacle() or obstacle_to_kernels(method)
        if not why and asked == "auto" and (doubt := method.doubt()):
            why = f"{doubt}. `--boot-method {method.name}` uses it all the same"
        if not why:
            return method
        reasons.append(f"\n  {method.title}: {why}")
    remedy = "Mend one of these" if asked == "auto" else "Mend that, or leave --boot-method out"
    raise InputError(f"kerntax has no way to boot {host} just once. {remedy}:{''.join(reasons)}")
