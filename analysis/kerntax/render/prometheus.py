"""Serve the figures of `kerntax top` as Prometheus counters."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import Rates
from kerntax.explain.top.totals import Totals
from kerntax.model.errors import InputError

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
    "vm_exits": "Exits from a virtual machine",
    "vm_user_exits": "Returns from a virtual machine to user space",
}
_HELP = {
    **{name: f"{words}, estimated from the counted windows." for name, words in _EVENTS.items()},
    "entry_seconds": "CPU time to enter and leave the kernel, estimated from counts.",
    "bill_seconds": "CPU time in what mitigations add to entries and switches, without thunks.",
    "tax_seconds": "CPU time that entries and switches lost against the baseline, estimated.",
    "saved_seconds": "CPU time that entries and switches won against the baseline, estimated.",
}


class Metrics(Collector):
    """The server's thread reads these while `add` changes them."""

    def __init__(self, by: str, max_labels: int) -> None:
        self._by, self._totals = by, Totals(max_labels)
        self._prices = CounterPrices({}, {})
        self._lock = threading.Lock()

    def add(self, rates: Rates, prices: CounterPrices) -> None:
        with self._lock:
            self._prices = prices
            self._totals.add(rates)

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._by_name(), *self._about_counting()]

    def _by_name(self) -> Iterator[Metric]:
        entry, tax = self._prices.entry_ns, self._prices.tax_ns
        priced = {"entry_seconds": entry, "tax_seconds": tax, "saved_seconds": tax}
        priced["bill_seconds"] = self._prices.bill_ns
        for column, text in _HELP.items():
            if priced.get(column, True):
                family = CounterMetricFamily(f"kerntax_{column}", text, labels=[self._by])
                for name, total in self._totals.by_name.get(column, {}).items():
                    family.add_metric([str(name)], total)
                yield family

    def _about_counting(self) -> Iterator[Metric]:
        totals = self._totals
        counters = {
            "elapsed_seconds": ("Time that the totals stand for.", totals.elapsed_ns / 1e9),
            "counted_seconds": ("Time in which events were counted.", totals.counted_ns / 1e9),
            "dropped_events": ("Events that the probes could not count.", totals.dropped),
        }
        for name, (text, value) in counters.items():
            yield CounterMetricFamily(f"kerntax_{name}", text, value)
        if totals.matched is not None:
            text = "Processes or cgroups in the last window. 0 means that nothing matched."
            yield GaugeMetricFamily("kerntax_matched", text, totals.matched)
        each = self._prices
        for cost, prices in ("entry", each.entry_ns), ("bill", each.bill_ns), ("tax", each.tax_ns):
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
