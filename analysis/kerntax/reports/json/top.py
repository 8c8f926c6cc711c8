"""The JSON of `top`: a line for each interval."""

from typing import Any, Literal

import pandas as pd
from msgspec import UNSET, UnsetType, defstruct

from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import COSTS, RATES, Rates
from kerntax.explain.top.window import COUNTERS
from kerntax.model.notices import Notice
from kerntax.reports.json.shapes import fields_of, filled, rows_of

_FIGURES: dict[str, Any] = dict.fromkeys(COUNTERS, int) | dict.fromkeys(RATES, float)
_FIGURES |= {"tlb_flushes": int | None, "tlb_flushes_per_s": float | None}  # not on arm64
Figures: Any = defstruct("Figures", [*_FIGURES.items(), *((cost, float | None) for cost in COSTS)])


class TopRow(Figures):
    name: str
    pid: int | UnsetType | None = UNSET  # a cgroup has none


class TopJson(fields_of(Rates, without=["notices"])):
    time: str
    basis: Literal["estimated"]
    mode: str | None
    baseline: str | None
    prices_ns: dict[Literal["entry", "bill", "tax"], dict[str, float]]
    total: Figures | None
    rows: list[TopRow]
    warnings: tuple[Notice, ...]


def top_json(rates: Rates, prices: CounterPrices, time: str, limit: int | None) -> TopJson:
    return filled(
        TopJson,
        rates,
        prices,
        time=time,
        basis="estimated",
        prices_ns={
            "entry": dict(prices.entry_ns),
            "bill": dict(prices.bill_ns),
            "tax": dict(prices.tax_ns),
        },
        total=rows_of(Figures, pd.DataFrame([rates.total]))[0] if rates.total else None,
        rows=rows_of(TopRow, rates.rows[:limit]),
        warnings=(*prices.notices, *rates.notices),
    )
