"""The document of `kerntax ticks --json`. Add to its keys, and never rename one."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from kerntax.explain.ticks import SlowTick, TickAnalysis
from kerntax.explain.ticks.ranking import furthest
from kerntax.model.notices import Notice
from kerntax.reports.documents import Document, table_rows, warning_list


def ticks_document(
    found: Sequence[TickAnalysis], notices: Iterable[Notice], worst: int
) -> Document:
    """Each list of ticks has at most `worst`, over all the series."""
    lists = {
        key: [_tick(tick) for tick in furthest((getattr(one, key) for one in found), worst)]
        for key in ("worst", "worst_untraced", "heavy", "worst_runs")
    }
    return {"series": [*map(_series, found)], **lists, "warnings": warning_list(notices)}


def _series(found: TickAnalysis) -> Document:
    summary = asdict(found.summary)
    del summary["notices"]
    return {
        **summary,
        "rates": table_rows(found.rates),
        "gap": found.gap and asdict(found.gap),
        "fits": [asdict(fit) for fit in found.fits],
    }


def _tick(tick: SlowTick) -> Document:
    document = {"pass" if key == "pass_name" else key: value for key, value in vars(tick).items()}
    return document | {
        "time_ns": round(tick.time_ns),
        "causes": [asdict(cause) for cause in tick.causes],
        "elsewhere": [asdict(cause) for cause in tick.elsewhere],
        "ledger": [] if tick.ledger is None else table_rows(tick.ledger),
    }
