"""How `kerntax top` scales its counts, and bounds the labels that it exports."""

import json
import subprocess

import pandas as pd
import pytest

from kerntax.collect.top.counter import Counter
from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import rates_of
from kerntax.explain.top.totals import REST
from kerntax.explain.top.window import COUNTERS, PID_IDLE, Window
from kerntax.model.errors import InputError
from kerntax.render.markdown import render_markdown
from kerntax.render.prometheus import Metrics, parse_address
from kerntax.reports.json.top import top_json
from kerntax.reports.top import top_legend, top_table

SECOND = 10**9
PRICES = CounterPrices({"syscalls": 500.0}, {"syscalls": 200.0}, "pti", "nopti")


def second_of(prices=PRICES, **syscalls):
    """A second, a tenth of which was counted."""
    rows = [
        {"pid": pid, "name": name, "cgroup": 1, **dict.fromkeys(COUNTERS, 0), "syscalls": count}
        for pid, (name, count) in enumerate(syscalls.items(), start=1)
    ]
    return rates_of(Window(SECOND, SECOND // 10, 0, pd.DataFrame(rows)), prices, "process", {})


def exported(metrics, name):
    samples = (sample for family in metrics.collect() for sample in family.samples)
    return {s.labels["process"]: s.value for s in samples if s.name == f"kerntax_{name}_total"}


def test_counts_become_rates_and_shares_of_one_cpu():
    first = second_of(quiet=10, busy=20_000).rows.iloc[0]
    assert (first["name"], first["syscalls_per_s"]) == ("busy", 200_000)
    assert (first["entry_pct"], first["tax_pct"]) == pytest.approx((10, 4))


def test_idle_cpus_are_not_part_of_the_root_cgroup():
    rows = [
        {"pid": pid, "name": "", "cgroup": 1, **dict.fromkeys(COUNTERS, 1)}
        for pid in (PID_IDLE, 5, 6)
    ]
    rates = rates_of(Window(SECOND, SECOND, 0, pd.DataFrame(rows)), PRICES, "cgroup", {1: "/"})
    assert rates.rows.set_index("name")["irqs"].to_dict() == {"/": 2, "(CPUs that are idle)": 1}


def test_counters_stand_for_the_whole_interval_and_never_fall():
    metrics, faster = (
        Metrics("process", 5),
        CounterPrices({"syscalls": 500.0}, {"syscalls": -200.0}),
    )
    metrics.add(second_of(faster, busy=20_000), faster)
    assert exported(metrics, "syscalls") == {"busy": 200_000}
    assert exported(metrics, "entry_seconds") == {"busy": pytest.approx(0.1)}
    assert exported(metrics, "tax_seconds") == {"busy": 0}
    assert exported(metrics, "saved_seconds") == {"busy": pytest.approx(0.04)}


@pytest.mark.slow
def test_a_busy_latecomer_gets_a_label_and_churn_gets_few():
    metrics, ever = Metrics("process", 2), set()
    metrics.add(second_of(steady=1000, early=1), PRICES)
    for second in range(130):
        metrics.add(second_of(steady=1000, late=500, **{f"brief{second}": 100}), PRICES)
        ever |= exported(metrics, "syscalls").keys()
    assert exported(metrics, "syscalls").keys() == {"steady", "late", REST}
    assert ever == {"steady", "early", "late", REST}


def test_the_legend_says_which_shares_lack_vm_exits():
    row = {"pid": 1, "name": "qemu", "cgroup": 1, **dict.fromkeys(COUNTERS, 7)}
    with_guest = rates_of(Window(SECOND, SECOND, 0, pd.DataFrame([row])), PRICES, "process", {})
    assert "VM exits" in " ".join(top_legend(with_guest, PRICES))
    assert "VM exits" not in " ".join(top_legend(second_of(busy=7), PRICES))


def test_only_a_named_host_leaves_loopback():
    assert parse_address("9747") == parse_address(":9747") == ("127.0.0.1", 9747)
    assert parse_address("[::1]:80") == ("::1", 80)
    assert parse_address("0.0.0.0:80") == ("0.0.0.0", 80)
    for wrong in "", "host", "::1:80", "65536":
        with pytest.raises(InputError):
            parse_address(wrong)


def test_flushes_that_cannot_be_counted_are_never_zero():
    row = {"pid": 1, "name": "busy", "cgroup": 1, **dict.fromkeys(COUNTERS, 7), "tlb_flushes": None}
    line = json.dumps(
        {"interval_ns": SECOND, "window_ns": SECOND, "dropped": 0, "rows": [row | {"sleeps": 0}]}
    )
    with subprocess.Popen(
        ["printf", r"\n%s\n", line], stdout=subprocess.PIPE, text=True
    ) as counter:
        (window,) = Counter(counter)
    rates, metrics = rates_of(window, PRICES, "process", {}), Metrics("process", 5)
    metrics.add(rates, PRICES)
    assert (exported(metrics, "faults"), exported(metrics, "tlb_flushes")) == ({"busy": 7}, {})
    shown = top_json(rates, PRICES, "now", None)
    for figures in shown.total, *shown.rows:
        assert (figures.faults, figures.tlb_flushes, figures.tlb_flushes_per_s) == (7, None, None)
    titles, row = render_markdown([top_table(rates, PRICES, None, live=False)]).splitlines()
    cells = dict(zip(titles.split(), row.split(), strict=True))
    assert (cells["fault/s"], cells.get("flush/s", "-")) == ("7", "-")
