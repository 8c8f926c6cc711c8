"""Boots that the user makes, on a target that kerntax does not reboot."""

from collections.abc import Iterator, Sequence

from kerntax.machine import Machine
from kerntax.machine.mitigations.detect import kernel_arguments
from kerntax.machine.mitigations.ladder import plan_ladder
from kerntax.model.boot_schedule import Boot, schedule
from kerntax.model.errors import InputError
from kerntax.model.modes import Mode
from kerntax.model.notices import Notice
from kerntax.recording.suite_journal import runtime_of
from kerntax.studies.boot_shares import schedule_for
from kerntax.studies.request import Request
from kerntax.studies.suites.store import Store


def ladder_by_hand(request: Request, booted: Machine | None) -> list[Boot]:
    """The boots to list for the user. None if kerntax can record the request itself."""
    modes = request.modes
    if not booted:
        return []
    if not request.ladder or (len(modes) > 1 and not any(mode.needs_boot for mode in modes)):
        if request.boots:
            raise InputError("kerntax never reboots this machine: --boots needs --kernel IMAGE")
        return []
    if len(modes) == 1:
        raise InputError(
            "a ladder on this machine starts from what is in force: leave --mode out, or give "
            "one for every step"
        )
    rungs = modes or plan_ladder(booted)
    if len(rungs) < 2:
        raise InputError("no mitigation is left to turn off: boot without mitigations=off")
    return schedule_for(request, [None], rungs)


def possible_now(modes: Sequence[Mode], machine: Machine) -> list[Mode]:
    """Those of `modes` that this boot is for, or all if it is for none.

    So one command can name every mode, and be given again after each reboot.
    """
    booted = set(kernel_arguments(machine))
    boots = schedule([None], modes, 1)
    fitting = [boot for boot in boots if booted.issuperset(boot.kernel_arguments)]
    if not fitting:
        return list(modes)
    chosen = max(fitting, key=lambda boot: len(boot.kernel_arguments)).modes
    seen: dict[frozenset[str], Mode] = {}
    for mode in chosen:
        if (twin := seen.setdefault(runtime_of(mode.name), mode)) is not mode:
            raise InputError(f"modes {twin.name} and {mode.name} are the same: give one of them")
    return list(chosen)


def reboots_to_come(store: Store, modes: Sequence[Mode]) -> Iterator[Notice]:
    """A warning for each boot of `modes` that a suite's results do not have yet."""
    had = {boot.boot_mode for boot in store.journal.boots if store.finished(boot)}
    for boot in schedule([None], modes, 1):
        if boot.name not in had and not any(
            set(one.modes) >= {mode.name for mode in boot.modes} for one in store.journal.boots
        ):
            how = "without the other modes' kernel arguments"
            if boot.kernel_arguments:
                how = f"with '{' '.join(boot.kernel_arguments)}'"
            yield Notice(
                "needs-reboot",
                f"mode {boot.name} is not recorded yet. Reboot {how}, and give the same command.",
            )
