"""Compare what a suite's folder holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kerntax.explain.comparison import ComparedStudy, compare_modes, describe
from kerntax.explain.study import Study, load_study
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.notices import Notice
from kerntax.recording import load_modes
from kerntax.recording.suite_journal import read_journal
from kerntax.recording.tick_times import series_of
from kerntax.studies.request import Request
from kerntax.timing import TimingOptions


def compare_suite(
    folder: Path, request: Request, options: TimingOptions, notices: Sequence[Notice]
) -> tuple[ComparedStudy, list[str]]:
    """Also gives the workloads whose times cannot be read, which are left out."""
    study, unreadable = _load(folder, options)
    names, journal = study.mode_names, read_journal(folder)
    # A single --mode is being added to the others, and is not what they are to be compared with.
    first = request.modes[0].name if len(request.modes) > 1 else None
    wishes = request.baseline, first, *(journal.mode_names() if journal else ())
    baseline = next((name for name in wishes if name and name in names), names[0])
    compared = _compare(study, baseline, ladder=request.ladder)
    notices = (*notices, *unreadable.values(), *compared.notices)
    return replace(compared, notices=tuple(dict.fromkeys(notices))), list(unreadable)


def _load(folder: Path, options: TimingOptions) -> tuple[Study, dict[str, Notice]]:
    """One workload whose log has no ticks must not cost the results of all others."""
    with suppress(InputError):
        return load_study([(None, folder)], options), {}
    modes, unreadable = load_modes([(None, folder)]), {}
    for mode in modes:
        try:
            series_of(mode, options)
        except InputError as error:
            reason = str(error).replace("--skip-ticks", "skip_ticks").rstrip(".")
            message = (
                f"{mode.workload} is left out: {reason}. To record it anew, remove "
                f"{mode.first.path}."
            )
            unreadable[mode.workload] = Notice("workload-failed", message)
    readable = tuple(dict.fromkeys(m.workload for m in modes if m.workload not in unreadable))
    if not readable:
        raise MeasurementError("\n".join(notice.message for notice in unreadable.values()))
    return load_study([(None, folder)], replace(options, workloads=readable)), unreadable


def _compare(study: Study, baseline: str, *, ladder: bool) -> ComparedStudy:
    """Modes that share no workload still have their times to show."""
    ours = {one.workload for one in study.series if one.mode == baseline}
    if any(one.mode != baseline and one.workload in ours for one in study.series):
        alone = len({one.workload for one in study.series}) == 1
        return compare_modes(study, baseline, ladder=ladder and alone)
    compared = describe(study)
    if len(study.mode_names) == 1:
        return compared
    message = f"no workload is in both {baseline} and another mode, so nothing is compared."
    return replace(compared, notices=(Notice("missing-workload", message), *compared.notices))
