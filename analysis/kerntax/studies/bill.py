"""What to record for a bill, where the user has not said."""

from dataclasses import replace

from kerntax.collect.targets import Target
from kerntax.model.errors import InputError
from kerntax.model.modes import DEFAULT, Mode, parse_mode
from kerntax.studies.request import Request

# For each mode. With the analysis, that bills a run of one second within half a minute.
_BUDGET_S = 18
_PRECISION = "15"  # of the mean time, which says less than the lines' ranges do
_DURATION = "12s"
# Thunks are priced from a few percent of the samples.
_FREQUENCY = "4999"
_GUEST_FREQUENCY = "997"  # an emulator takes far longer over each


def for_a_bill(request: Request, target: Target) -> Request:
    """With the modes that measure each run-time mitigation, and enough samples in a short time."""
    options = dict(request.options)
    if options["no_calibration"] or "ledger" not in (options["passes"] or "ledger").split(","):
        raise InputError(
            "a bill is the ledger's counts times the calibration's prices: keep ledger among the "
            "--passes, and leave out --no-calibration"
        )
    modes = _with_counterparts(request.modes) if not request.ladder else request.modes
    usual: dict[str, object] = {
        "frequency": _GUEST_FREQUENCY if target.may_be_emulated else _FREQUENCY
    }
    if request.backend == "bcc":  # it takes no samples
        usual = {}
    if options["pid"] or options["cgroup"] or options["all_cpus"]:
        # Windows of their own keep the probes out of the samples and of the CPU time.
        usual |= {"duration": _DURATION, "alternate": not options["ops"]}
    else:
        options["mode"] = [mode.text for mode in modes] or None
        if not options["runs"] and not options["precision"] and target.booted:
            usual["precision"] = _PRECISION if len(modes) < 2 and not options["command"] else None
            usual["budget"] = f"{_BUDGET_S * max(len(modes), 1)}s"
    options |= {name: value for name, value in usual.items() if not options[name]}
    # Boots are repeated for the sake of comparing them.
    alone = len({mode.boot_name for mode in modes}) < 2 and not request.ladder
    boots = request.boots or (1 if alone and not target.booted else None)
    return replace(request, options=options, boots=boots)


def _with_counterparts(modes: list[Mode]) -> list[Mode]:
    """Each mode comes after the ones that lack one of its run-time parts."""
    found: dict[tuple[str, frozenset[str]], Mode] = {}
    for mode in modes:
        for left_out in mode.runtime:
            rest = [part for part in mode.text.split("+") if part != left_out]
            lesser = parse_mode("+".join(rest) or DEFAULT)
            found.setdefault((lesser.boot_name, frozenset(lesser.runtime)), lesser)
        found[mode.boot_name, frozenset(mode.runtime)] = mode
    return list(found.values())
