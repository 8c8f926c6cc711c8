"""VM exits in the causes and the bill, on imaginary hosts whose every cost is known."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from kerntax.cli.main import main
from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.explain.top.prices import read_calibrations
from kerntax.model.states import RECORDED_KINDS
from kerntax.recording import load_modes
from kerntax.recording.format import STREAMS
from kerntax.stacks.profile import Frame
from kerntax.stacks.stack_states import sleep_of, state_of
from tests.unit.explain.test_bill import CLEARING, I7_4790, Replicated, record
from tests.unit.machines import NEOVERSE_N1

pytestmark = pytest.mark.slow

WITH_VMX = f"{I7_4790} vmx"
VMSCAPE = {"vmscape": "Mitigation: IBPB before exit to userspace"}
FLUSHING = {"l1tf": "Mitigation: PTE Inversion; VMX: cache flushes, SMT disabled"}
CPUIDS, WRITES = 2003, 1009


@dataclass(frozen=True)
class Host(Replicated):
    """One thread that does nothing but run a guest. The costs are for one event."""

    user: float = 0
    reads: int = WRITES
    faults: int = 0
    switches: int = 0
    in_guest: float = 1500
    cpuid: float = 500
    write: float = 2000
    handler: float = 3000

    def states(self):
        return [
            ("syscall", "ioctl", WRITES, WRITES * self.read, WRITES),
            ("guest", "guest", CPUIDS + WRITES, (CPUIDS + WRITES) * self.in_guest, CPUIDS + WRITES),
            ("vmexit", "cpuid", CPUIDS, CPUIDS * self.cpuid, CPUIDS),
            ("vmexit", "io", WRITES, WRITES * self.write, WRITES),
            ("vmexit", "io", 0, WRITES * (self.handler + self.syscall_entry), WRITES),
        ]

    @property
    def cpu_ns(self):
        return sum(row[3] for row in self.states())

    def ledger(self):
        return [(*row[:3], row[3] + row[4] * self.probe, row[4]) for row in self.states()]


def host(folder, world, reports, cpu=WITH_VMX, guests=True, **options):
    record(folder, {"default": world}, reports, cpu, guests=guests, **options)
    names = [json.loads(line) for line in (folder / "names.jsonl").read_text().splitlines()]
    rows = np.fromfile(folder / "ledger.bin", STREAMS["ledger"])
    writes = (rows["kind"] == RECORDED_KINDS.index("vmexit")) & (rows["name"] == names.index("io"))
    rows["other"][writes] = len(names) + (rows["count"][writes] == 0)
    rows.tofile(folder / "ledger.bin")
    with (folder / "names.jsonl").open("a") as file:
        file.write('"to user"\n"handler"\n')
    return folder


@pytest.fixture
def ask(capsys):
    def run(*words):
        assert main([*map(str, words), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run


def lines_of(document):
    return {line["mitigation"]: line for line in document["bills"][0]["lines"]}


def test_a_handlers_syscall_entries_come_out_of_the_handler(tmp_path):
    (mode,) = load_modes([(None, host(tmp_path, Host(), {}, ticks={"default": 1}))])
    found = break_down(mode).states.set_index(["kind", "name"])["corrected_ns"]
    ticks = tick_ledger(mode)
    in_ticks = ticks.rows.groupby(["kind", "name"], observed=True)["corrected_ns"].sum()
    for times in found, in_ticks / len(ticks.ticks):
        assert times["vmexit", "io"] == pytest.approx(WRITES * 5000, rel=1e-3)
        assert times.get(("user", "user"), 0) == pytest.approx(0, abs=100)
    assert found["entry", "syscall"] == pytest.approx(WRITES * 100)


@pytest.mark.parametrize(
    ("reports", "costlier", "cause", "mitigation", "words"),
    [
        (FLUSHING, {"in_guest": 4000}, "guest guest", "l1tf", "L1D flush before entering"),
        (VMSCAPE, {"handler": 6000}, "vmexit io", "vmscape", "predictor barrier between"),
        (
            {"spec_rstack_overflow": "Mitigation: IBPB on VMEXIT only"},
            {"in_guest": 4000},
            "guest guest",
            "entry-ibpb",
            "IBPB on every VM exit",
        ),
        (
            {"spec_rstack_overflow": "Mitigation: Safe RET"},
            {"cpuid": 2000},
            "vmexit cpuid",
            "rethunk",
            "a thunk on every kernel return",
        ),
    ],
)
def test_two_boots_that_differ_on_exits(tmp_path, ask, reports, costlier, cause, mitigation, words):
    boots = []
    for n in range(6):
        side, world, own = ("on", Host(**costlier), reports) if n % 2 else ("off", Host(), {})
        folder = host(tmp_path / str(n), world, own, boot=str(n), seed=n, noise=0.003)
        boots.append(f"{side}={folder}")
    (comparison,) = ask("compare", *boots)["comparisons"]
    first, (price,) = comparison["causes"][0], comparison["by_mitigation"]
    assert (f"{first['kind']} {first['name']}", first["mitigations"]) == (cause, [mitigation])
    planted_ns = Host(**costlier).cpu_ns - Host().cpu_ns
    assert first["delta_ns"] == pytest.approx(planted_ns, rel=0.03)
    by_class = {one["name"]: one["delta_ns"] for one in comparison["by_class"]}
    assert by_class["vm"] == pytest.approx(planted_ns, rel=0.03)
    assert price["mitigation"] == mitigation
    assert words in json.dumps(comparison)


def test_the_bill_counts_entries_to_the_guest(tmp_path, ask):
    v2 = {"spectre_v2": "Mitigation: Retpolines; RSB filling; BHI: Vulnerable, KVM: SW loop"}
    lines = lines_of(ask("bill", host(tmp_path, Host(), CLEARING | FLUSHING | VMSCAPE | v2)))
    entries = CPUIDS + WRITES
    names = "verw", "rsb-fill", "bhi", "l1tf", "vmscape"
    assert [lines[name]["count"] for name in names] == [entries + WRITES, *[entries] * 3, WRITES]
    assert lines["verw"]["cost_ns"] == pytest.approx((entries + WRITES) * 150)
    assert lines["bhi"]["cost_ns"] == pytest.approx(entries * 40)
    assert lines["vmscape"]["parts"][0]["basis"] == "published"
    # Most of their cost is refill, which one boot cannot price.
    assert lines["l1tf"]["cost_ns"] is lines["vmscape"]["cost_ns"] is None
    assert [lines[name]["turn_off"] for name in names[3:]] == ["l1tf=off", "vmscape=off"]
    (calibration,) = read_calibrations(tmp_path)
    assert calibration.bill_ns["vm_exits"] == pytest.approx(150 + 30 + 40)


def test_arm64_clears_the_branch_history_on_each_exit_too(tmp_path, ask):
    world, cpu = Host(replicas=(("bhb_loop_24", 40),)), "CPU implementer: 0x41\nCPU part: 0xd0c"
    host(tmp_path, world, NEOVERSE_N1.vulnerabilities, cpu, unobserved=["tlb_flushes"])
    line, times = lines_of(ask("bill", tmp_path))["bhb"], CPUIDS + 2 * WRITES
    assert (line["count"], line["cost_ns"]) == (times, pytest.approx(times * 40))


def test_without_a_guest_nothing_is_billed_for_one(tmp_path, ask):
    record(tmp_path, {"default": Replicated()}, FLUSHING | VMSCAPE, WITH_VMX)
    assert not {"l1tf", "vmscape"} & lines_of(ask("bill", tmp_path)).keys()


def test_a_software_backend_is_not_billed_for_vt_x(tmp_path, ask):
    lines = lines_of(ask("bill", host(tmp_path, Host(), CLEARING | VMSCAPE, I7_4790)))
    assert lines["verw"]["count"] == WRITES
    assert "vmscape" not in lines


def test_stacks_within_kvm_run_are_exits():
    def stack(callees):
        names = f"do_syscall_64 __x64_sys_ioctl kvm_vcpu_ioctl {callees}"
        return tuple(Frame(name, "", "kernel") for name in names.split())

    running = "kvm_arch_vcpu_ioctl_run vcpu_run"
    assert state_of(stack(f"{running} kvm_emulate_cpuid"), "ioctl") == ("vmexit", "any")
    assert state_of(stack("kvm_arch_vcpu_ioctl_get_regs"), "ioctl") == ("syscall", "ioctl")
    assert sleep_of(stack(f"{running} kvm_vcpu_block schedule"), "ioctl") == ("blocked", "vmexit")
