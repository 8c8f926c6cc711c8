"""PresentMon's CSV, in its 1.x and 2.x columns, and as CapFrameX saves it."""

from kerntax.timing.header import Header
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile, distinct, groups, one_run, time_column
from kerntax.timing.table import Table

_FRAME_TIMES = ("msbetweenpresents", "frametime", "msbetweenappstart")


def recognises(header: Header) -> bool:
    """Whether this is PresentMon's header."""
    return header.has("application", "swapchainaddress") or header.has("msbetweenpresents")


def read(header: Header, options: TimingOptions) -> TimingFile:
    """One series for each swap chain, the busiest first.

    Process ids and addresses change from run to run, so a chain is named by its application and,
    if that has several, by its rank in frames.
    """
    column = time_column(header, options, *_FRAME_TIMES)
    owners = [header.find(key) for key in ("application", "processid", "swapchainaddress")]
    table = Table(header, options, [column, *owners])
    missing = (table.strings(column).str.upper() == "NA").to_numpy(bool)
    if missing.all():
        raise header.text.error(f"{header.names[column]!r} is always NA. Pass another --column.")
    if missing.any():
        table.text.warn("missing-values", f"{missing.sum():,} frames of time NA are left out.")
        table.keep(~missing)
    stated = None if header.keys[column] == "timeinseconds" else "ms"
    times = table.times(column, table.unit(column, stated))

    labels = list(map(table.labels, owners))
    chains = sorted(groups(header.text, *(codes for codes, _ in labels)), key=len, reverse=True)
    application, applications = labels[0]
    owned_by = [applications[application[rows[0]]] for rows in chains]
    series = tuple(
        one_run(name, times[rows], timed=True)
        for name, rows in zip(distinct(owned_by), chains, strict=True)
    )
    if len(series) > 1 and not options.workloads:
        header.text.warn(
            "several-swap-chains",
            f"each of its {len(series)} swap chains counts as a workload. To keep only the "
            f"busiest, pass --workload {owned_by[0]!r}.",
        )
    return TimingFile("presentmon", series, subject="frames")
