"""How often a workload enters the kernel."""

from kerntax.explain.ledger.totals import totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.model.states import Kind
from kerntax.recording import RecordedMode
from kerntax.statistics.matching import Unit
from kerntax.timing import TimingOptions


def entries_per_second(mode: RecordedMode, unit: Unit, options: TimingOptions) -> float | None:
    """Syscalls, faults and interrupts from user mode, for each CPU that the workload keeps busy.

    The count is the ledger's and the time the bare pass's, so the probes do not thin it out.
    """
    totals, bare = totals_of(mode), mode.runs_of("bare")
    if totals is None or bare.empty:
        return None
    work = MatchedModes(mode, mode, unit, options)
    entries = totals.count[:, (totals.states["kind"] == Kind.ENTRY).to_numpy()].sum(axis=1)
    busy_ns = bare[["time_ns", "cpu_ns"]].max(axis="columns").to_numpy(float)
    count = float((entries * work.scales(mode, "ledger")).mean())
    seconds = float((busy_ns * work.scales(mode, "bare")).mean()) / 1e9
    return count / seconds if count > 0 and seconds > 0 else None
