"""The calibration loops of an imaginary machine with known prices, and workloads to go with it."""

import pandas as pd

from kerntax.explain.prices.demand import Demand
from kerntax.explain.prices.loops import LIBRARY_BLOCKS
from kerntax.explain.prices.model import Prices

PAGE_NS = 10
SIZES = (16, 256, 1024)
CALL_NS = 1000  # the kernel's time in a call of the `calls` loop, when warm
BLOCK_NS = 5  # a warm pass through a block of library code
SWITCH_NS = 1400  # the kernel's time in one switch of a ping-pong, when warm


def timings(
    entry=0,
    entry_refill=0,
    switch=0,
    switch_refill=0,
    kernel=1.0,
    store_load=2,
    *,
    everyday=False,
    user=1.0,
    cold_kernel=0.0,
    cold_block=0,
    cold_entry=0.0,
):
    """Its TLB and predictors hold 256 pages. `entry_refill` and `switch_refill` are per page.

    With the loops of `everyday` code, a switch adds the share `cold_kernel` to kernel code and
    `cold_block` to a block of user code. An entry adds the share `cold_entry` to both kinds.
    """
    call = 100 + entry
    pipe = 2 * call + 400 * kernel
    times = {
        ("fault", 0): call + 500 * kernel,
        ("pipe", 0): pipe,
        ("thread_ping_pong", 0): 2 * (pipe + 1000 * kernel),
        ("store_load", 0): store_load,
    }
    for pages in 0, *SIZES:
        work = PAGE_NS * pages + entry_refill * min(pages, 256)
        switching = 1000 * kernel + switch + switch_refill * min(pages, 256)
        times["work", pages] = PAGE_NS * pages
        times["syscall", pages] = call + work
        times["process_ping_pong", pages] = 2 * (pipe + switching + cold_kernel * SWITCH_NS + work)
    if everyday:
        times["calls", 0] = 7 * (call + CALL_NS * kernel * (1 + cold_entry))
        times["calls_refill", 0] = 7 * CALL_NS * cold_kernel
        times["library", 0] = LIBRARY_BLOCKS * BLOCK_NS * user
        times["library_refill", 0] = LIBRARY_BLOCKS * cold_block
        times["library_entry_refill", 0] = LIBRARY_BLOCKS * BLOCK_NS * cold_entry or 1e-9
    rows = [(*key, False, each_ns) for key, each_ns in times.items()]
    return pd.DataFrame(rows, columns=["loop", "pages", "traced", "each_ns"]).assign(boot="1")


def loops_of(table):
    return Prices(table).loops


def calibration(**machine):
    return loops_of(timings(**machine))


def demand(cpu_ns, kernel_ns=0, **events):
    kinds = ("syscalls", "faults", "interrupts", "mm_switches", "thread_switches")
    return Demand(dict.fromkeys(kinds, 0) | events, cpu_ns, kernel_ns)
