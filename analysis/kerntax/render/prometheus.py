"""The same figures as Prometheus counters, under a bounded number of labels."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import RATES, Rates, events_in
from kerntax.explain.top.window import COUNTERS
from kerntax.model.errors import InputError

REST = "(everything else)"  # longer than any process's name, and not a path
MAX_LABEL_CHARS = 256
_REVIEW_NS = 60 * 10**9
_ADDRESS = re.compile(r"(?:(?:\[([^\]]+)\]|([^:]*)):)?([0-9]{1,5})")

_EVENTS = {
    "syscalls": "System calls",
    "faults": "Page faults",
    "user_faults": "Page faults from user mode",
    "switches": "Switches to a task",
    "mm_switches": "Switches that changed the address space",
    "irqs": "Interrupts",
    "user_irqs": "Interrupts from user mode",
    "tlb_flushes": "TLB flushes",
}
_HELP = {
    **{name: f"{words}, estimated from the counted windows." for name, words in _EVENTS.items()},
    "entry_seconds": "CPU time to enter and leave the kernel: an estimate and a lower bound.",
    "tax_seconds": "CPU time lost against the baseline: an estimate and a lower bound.",
    "saved_seconds": "CPU time won against the baseline: an estimate and a lower bound.",
}


class Metrics(Collector):
    """Running totals by name. Names beyond `max_labels` add up under `REST`.

    The busiest names get the free labels. When none is free, the quietest name gives way to one
    twice as busy, once a minute at most: that bounds the series that a server stores over time.
    """

    def __init__(self, by: str, max_labels: int) -> None:
        self._by, self._max_labels = by, max_labels
        self._lock = threading.Lock()
        self._prices = CounterPrices({}, {})
        self._totals = pd.DataFrame(columns=list(_HELP), dtype=float)
        self._activity = pd.Series(dtype=float)  # of the labelled names, since the last review
        self._reviewed_ns = self._elapsed_ns = self._counted_ns = self._dropped = 0
        self._windows = 0
        self._matched: int | None = None

    def add(self, rates: Rates, prices: CounterPrices) -> None:
        """Take in one interval."""
        names = rates.rows["name"].str[:MAX_LABEL_CHARS]
        activity = events_in(rates.rows).groupby(names).sum().sort_values(ascending=False)
        seconds = rates.interval_ns / 1e9
        events = (rates.rows[RATES] * seconds).set_axis(COUNTERS, axis="columns")
        amounts = events.round(6).assign(  # an exact count stays whole
            entry_seconds=rates.rows["entry_pct"] / 100 * seconds,
            tax_seconds=rates.rows["tax_pct"].clip(lower=0) / 100 * seconds,
            saved_seconds=-rates.rows["tax_pct"].clip(upper=0) / 100 * seconds,
        )
        with self._lock:
            self._prices, self._matched = prices, len(rates.rows)
            self._elapsed_ns += rates.interval_ns
            self._counted_ns += rates.window_ns
            self._dropped += rates.dropped
            self._give_labels(activity)
            labels = names.where(names.isin(self._activity.index), REST)
            self._totals = self._totals.add(amounts.groupby(labels).sum(), fill_value=0)

    def _give_labels(self, activity: "pd.Series[int]") -> None:
        known = self._activity.index
        self._windows += 1
        self._activity = self._activity + activity.reindex(known, fill_value=0)
        waiting = activity[~activity.index.isin(known)]
        review = self._elapsed_ns - self._reviewed_ns >= _REVIEW_NS
        full = len(known) == self._max_labels
        usual = self._activity.min() / self._windows
        if review and full and len(waiting) and waiting.iloc[0] > 2 * usual:
            quietest = self._activity.idxmin()
            self._activity = self._activity.drop(quietest)
            self._totals = self._totals.drop(index=quietest)
        admitted = waiting.head(self._max_labels - len(self._activity))
        self._activity = self._activity.add(admitted, fill_value=0)
        if review:
            self._reviewed_ns, self._activity = self._elapsed_ns, self._activity * 0
            self._windows = 0

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._by_name(), *self._about_counting()]

    def _by_name(self) -> Iterator[Metric]:
        entry, tax = self._prices.entry_ns, self._prices.tax_ns
        priced = {"entry_seconds": entry, "tax_seconds": tax, "saved_seconds": tax}
        for column, text in _HELP.items():
            if priced.get(column, True):
                family = CounterMetricFamily(f"kerntax_{column}", text, labels=[self._by])
                for name, total in self._totals[column].items():
                    family.add_metric([str(name)], total)
                yield family

    def _about_counting(self) -> Iterator[Metric]:
        counters = {
            "elapsed_seconds": ("Time that the totals stand for.", self._elapsed_ns / 1e9),
            "counted_seconds": ("Time in which events were counted.", self._counted_ns / 1e9),
            "dropped_events": ("Events that the probes could not count.", self._dropped),
        }
        for name, (text, value) in counters.items():
            yield CounterMetricFamily(f"kerntax_{name}", text, value)
        if self._matched is not None:
            text = "Processes or cgroups in the last window. 0 means that nothing matched."
            yield GaugeMetricFamily("kerntax_matched", text, self._matched)
        for cost, prices in ("entry", self._prices.entry_ns), ("tax", self._prices.tax_ns):
            text = f"What one event adds to kerntax_{cost}_seconds_total."
            family = GaugeMetricFamily(f"kerntax_{cost}_price_seconds", text, labels=["event"])
            for counter, price_ns in prices.items():
                family.add_metric([counter], price_ns / 1e9)
            if prices:
                yield family


def parse_address(text: str) -> tuple[str, int]:
    """Without a host it is loopback, also for `:PORT`."""
    match = _ADDRESS.fullmatch(text)
    if not match or int(match[3]) > 65535:
        raise InputError(f"--listen takes PORT, HOST:PORT or [IPV6]:PORT, not '{text}'")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


@contextmanager
def serving(metrics: Metrics, address: str) -> Iterator[str]:
    """Serve `metrics` in the background. Gives their URL."""
    host, port = parse_address(address)
    registry = CollectorRegistry()
    registry.register(metrics)
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on {address}: {reason}. Give --listen another") from None
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
    finally:
        server.shutdown()
        server.server_close()
