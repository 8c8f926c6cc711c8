#!/usr/bin/python3
"""Count the kernel transitions in the runs of a kerntax-record command, with BCC.

usage: counter.py KIND,KIND... RESULT.json MAX_THREADS INPUT_FD kerntax-record ARGUMENT...

`kerntax record --backend bcc` runs this under the distribution's Python, which may be as old as
3.6. It compiles the probes and prints "ready". After a line on standard input it attaches them,
runs the command and writes the counts. It stops the command when standard input closes.
"""

import ctypes
import json
import os
import random
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

MAX_ROWS = 1 << 19
GETPID = 39
TRACEPOINTS = (
    *("task_newtask", "sched_process_exit", "sched_process_free", "sched_switch", "sys_enter"),
    *("page_fault_user", "irq_handler_entry", "softirq_entry", "tlb_flush"),
)
VECTORS = (
    *("local_timer", "reschedule", "call_function", "call_function_single", "irq_work"),
    *("x86_platform_ipi", "spurious_apic", "error_apic", "thermal_apic", "threshold_apic"),
    "deferred_error_apic",
)


def load(magic, max_threads, kinds):
    try:
        from bcc import BPF
    except ImportError:
        sys.exit(
            f"BCC is not installed for {sys.executable}. Install python3-bpfcc (Debian, Ubuntu) or "
            "python3-bcc (Fedora, RHEL), and not PyPI's bcc, which is something else"
        )
    source = Path(__file__).with_name("counter.c").read_text()
    settings = [f"-DMAGIC={magic}ULL", f"-DMAX_THREADS={max_threads}", f"-DMAX_ROWS={MAX_ROWS}"]
    settings += [f"-DKIND_{kind.upper()}={number}" for number, kind in enumerate(kinds)]
    try:
        bpf = BPF(text=source, cflags=["-w", *settings])
        for name in (*TRACEPOINTS, "vector"):
            bpf.load_func(f"on_{name}", BPF.RAW_TRACEPOINT)
    except Exception as error:  # BCC raises nothing more specific
        sys.exit(
            f"BCC could not load the counter ({error}). It needs Linux 4.17 or later, and kernel "
            f"headers: install linux-headers-{os.uname().release}, or set BCC_KERNEL_SOURCE"
        )
    return bpf


def attach(bpf):
    from bcc import PerfSWConfig, PerfType

    for name in TRACEPOINTS:
        bpf.attach_raw_tracepoint(tp=name, fn_name=f"on_{name}")
    # Which vectors exist depends on the kernel's configuration, and BCC complains of the others.
    errors = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    for name in VECTORS:
        with suppress(Exception):
            bpf.attach_raw_tracepoint(tp=f"{name}_entry", fn_name="on_vector")
    os.dup2(errors, 2)
    faults = {"minor": PerfSWConfig.PAGE_FAULTS_MIN, "major": PerfSWConfig.PAGE_FAULTS_MAJ}
    for name, event in faults.items():
        bpf.attach_perf_event(PerfType.SOFTWARE, event, f"on_{name}_fault", sample_period=1)


def run(command, input_fd, magic):
    ctypes.CDLL(None).syscall(GETPID, ctypes.c_uint64(magic))
    process = subprocess.Popen(command, stdin=input_fd, stdout=subprocess.DEVNULL)

    def stop_when_abandoned():
        while os.read(0, 1):
            pass
        process.terminate()

    threading.Thread(target=stop_when_abandoned, daemon=True).start()
    return process.wait()


def results(bpf):
    rows = [
        [k.job_ns, k.thread, k.serving, k.kind, k.flags, k.number, row.count, row.pages]
        for k, row in bpf["rows"].items()
    ]
    threads = [
        [key.value, *divmod(t.pid_tid, 1 << 32), t.name.decode(errors="backslashreplace")]
        for key, t in bpf["threads"].items()
    ]
    lost = {"counts": bpf["lost"][0].value, "threads": bpf["lost"][1].value}
    return {"rows": rows, "threads": threads, "lost": lost}


def main():
    if len(sys.argv) < 6:
        sys.exit(__doc__)
    kinds, result, max_threads, input_fd, *command = sys.argv[1:]
    magic = random.getrandbits(63)
    bpf = load(magic, int(max_threads), kinds.split(","))
    print("ready", flush=True)
    if not os.read(0, 1):
        return 1
    try:
        attach(bpf)
    except Exception as error:
        sys.exit(f"BCC could not attach the counter: {error}")
    status = run(command, int(input_fd), magic)
    if not status:
        Path(result).write_text(json.dumps(results(bpf)))
    return abs(status)


if __name__ == "__main__":
    sys.exit(main())
