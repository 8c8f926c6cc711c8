"""Find the modes of a study that take mitigations away one after another."""

from collections.abc import Sequence
from itertools import pairwise

from kerntax.explain.study import Study
from kerntax.model.errors import InputError
from kerntax.model.modes import DEFAULT, RUNTIME_MODES
from kerntax.recording import RecordedMode

_LEAST_RUNGS = 3  # two modes are an ordinary comparison


def acting_in(mode: RecordedMode) -> frozenset[str]:
    """The mitigations that were in force for the workload, in any of a mode's boots."""
    return frozenset(mode.conditions().in_force)


def find_rungs(study: Study, *, required: bool) -> tuple[RecordedMode, ...]:
    """The modes from most mitigations to fewest, or none if they do not form a chain.

    If a ladder is `required`, modes that form no chain are taken in the order given.
    """
    modes = study.recorded
    if obstacle := _obstacle(study):
        if required:
            raise InputError(obstacle)
        return ()
    kernels = {(m.build_id, m.release) for mode in modes for m in mode.conditions().machines}
    if not required and (len(modes) < _LEAST_RUNGS or len(kernels) > 1):
        return ()
    by_number = sorted(modes, key=lambda mode: (-len(acting_in(mode)), len(_parts(mode))))
    chains = (order for order in (modes, modes[::-1], by_number) if _descends(order))
    return tuple(next(chains, modes if required else ()))


def _obstacle(study: Study) -> str | None:
    if len(study.recorded) != len(study.series):
        return "a ladder needs recordings: timing files do not say which mitigations were in force"
    if len({mode.workload for mode in study.recorded}) > 1:
        return "a ladder is of one workload: choose it with --workload"
    if len({mode.command_label for mode in study.recorded} - {None}) > 1:
        return "a ladder is of one command, and these sides have several"
    return None


def _parts(mode: RecordedMode) -> set[str]:
    return set(mode.parts[0].mode_name.split("+")) - {DEFAULT}


def _descends(modes: Sequence[RecordedMode]) -> bool:
    """Whether each step drops something that stays off, or adds a switch that did nothing."""
    dropped: set[str] = set()
    for upper, lower in pairwise(modes):
        before, after = acting_in(upper), acting_in(lower)
        idle_switch = before == after and (_parts(upper) < _parts(lower) or "off" in _parts(lower))
        # A boot switch may bring a stand-in for what it drops. Two run-time modes are siblings.
        returned = (after - before) & {*dropped, *RUNTIME_MODES}
        if returned or not (before - after or idle_switch):
            return False
        dropped |= before - after
    return bool(dropped)
