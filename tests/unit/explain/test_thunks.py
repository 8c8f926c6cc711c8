"""The price of thunks, from samples and calibration lines that are written by hand."""

import json

import numpy as np
import pytest

from kerntax.explain.prices.thunks import MASKED, thunk_costs
from kerntax.model.errors import InputError
from kerntax.recording import load_modes
from kerntax.recording.format import FRAME_KINDS, SAMPLE_FLAGS, STREAMS
from tests.unit.recordings import REPORTS, World, write_recording

WORLD = World(user=6e6, reads=10_000, read=300, faults=0, switches=0)  # 10 ms
SAMPLE_NS = WORLD.cpu_ns / 1000
USER = ("work;main", "", 40)
KERNEL = ("work;read;vfs_read_[k]", "kernel", 40)
RETURNED = ("work;read;vfs_read_[k]", "kernel after_return", 80)
BRANCHED = ("work;read;vfs_read_[k];read_zero_[k]", "kernel after_branch", 5)


def trial(form, body, share, first, inside=0, second=0, *, in_cycles=False):
    counts = {"samples": 1000, "inside": inside, "first": first, "second": second}
    thunk = {"form": form, "body": body, "in_cycles": in_cycles, "share": share} | counts
    known = {"mode": "default", "round": 0, "loop": "thunk", "pages": -1, "traced": False}
    return known | {"group": "t", "each_ns": 7, "iterations": 1, "ledger": {}, "thunk": thunk}


def trials(form, **options):
    """Their factors are 1.5 and 2.5, and 2 together."""
    return [trial(form, "a", 0.3, 200, **options), trial(form, "b", 0.5, 190, 20, 10, **options)]


@pytest.fixture
def mode_with(tmp_path):
    """`samples` maps a stack, its flags and its leaf's offset to a count. Others make up 1000."""

    def make(samples, lines=(), *, reports=(), flags="examined", unit="ns", **manifest):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        write_recording(folder, {"default": WORLD}, rounds=1, **manifest)
        names = [json.loads(line) for line in (folder / "names.jsonl").read_text().splitlines()]
        stacks, rows = [(0, 0, 0, 0)], []
        for (text, own, offset), count in (samples | {USER: 1000 - sum(samples.values())}).items():
            for depth, frame in enumerate(text.split(";")):
                kind = "kernel" if frame.endswith("_[k]") else "user" if depth else "process"
                names.append(frame.removesuffix("_[k]"))
                parent = len(stacks) - 1 if depth else 0
                stacks.append((parent, len(names) - 1, 0, FRAME_KINDS.index(kind)))
            bits = sum(SAMPLE_FLAGS[flag] for flag in f"{own} {flags}".split())
            rows += [(2, 12_000, len(stacks) - 1, 9, offset, 0, 0, 0, bits, 0)] * count
        run = json.loads((folder / "runs.jsonl").read_text().splitlines()[0])
        run |= {"pass": "sample", "weight_unit": unit, "rows": run["rows"] | {"samples": [0, 1000]}}
        for name, more in ("runs", [run]), ("calibration", lines):
            with (folder / f"{name}.jsonl").open("a") as file:
                file.writelines(f"{json.dumps(line)}\n" for line in more)
        (folder / "names.jsonl").write_text("".join(f"{json.dumps(name)}\n" for name in names))
        for name, table in ("samples", rows), ("stacks", stacks):
            (folder / f"{name}.bin").write_bytes(np.array(table, STREAMS[name]).tobytes())
        for file, text in dict(reports).items():
            (folder / REPORTS / file).write_text(text)
        return load_modes([(None, folder)])[0]

    return make


def cost_of(mode, name="retpoline", space="kernel", calibrations=()):
    (cost,) = (
        c for c in thunk_costs(mode, calibrations) if (c.mitigation, c.space) == (name, space)
    )
    return cost


def test_the_cost_is_the_waits_less_their_background_times_the_factor(mode_with):
    further = (BRANCHED[0], "kernel after_branch one_further", 8)
    inside = ("work;write;vfs_write_[k];__x86_indirect_thunk_rax_[k]", "kernel", 0)
    samples = {BRANCHED: 45, further: 10, inside: 5, RETURNED: 30, KERNEL: 300}
    cost = cost_of(mode_with(samples, trials("retpoline")))
    assert (cost.sampled_ns, cost.factor) == pytest.approx((40 * SAMPLE_NS, 2))
    assert cost.cost_ns == pytest.approx(80 * SAMPLE_NS)
    assert cost.cost_ns_ci[0] < 0.75 * cost.cost_ns < 1.25 * cost.cost_ns < cost.cost_ns_ci[1]
    assert dict(cost.payers) == pytest.approx(
        {"vfs_read": 72 * SAMPLE_NS, "vfs_write": 8 * SAMPLE_NS}
    )
    assert cost.by_process == pytest.approx({"work": cost.cost_ns})


def test_a_thunk_in_force_without_samples_costs_nothing_but_might(mode_with):
    cost = cost_of(mode_with({KERNEL: 400}, trials("retpoline")))
    assert (cost.cost_ns, cost.cost_ns_ci[0], cost.payers) == (0, 0, ())
    assert cost.cost_ns_ci[1] == pytest.approx(-np.log(0.025) * 2 * SAMPLE_NS)


def test_masked_code_is_billed_although_no_sample_sees_its_thunks(mode_with):
    locked = ("work;read;_raw_spin_unlock_irqrestore_[k]", "kernel after_return", 9)
    srso = {"spec_rstack_overflow": "Mitigation: Safe RET"}
    mode = mode_with({RETURNED: 20, KERNEL: 180, locked: 100}, trials("safe_ret"), reports=srso)
    cost = cost_of(mode, "rethunk")
    in_locks_ns, in_entries_ns = 0.2 / 2 * 100 * SAMPLE_NS, 3 * 7 * WORLD.reads
    expected = {"vfs_read": 40 * SAMPLE_NS, MASKED: in_locks_ns + in_entries_ns}
    assert dict(cost.payers) == pytest.approx(expected)


def test_costs_stay_within_the_time_that_they_are_part_of(mode_with):
    returned, branched = ("work;f", "after_return", 30), ("work;f", "after_branch", 30)
    lines = trials("retpoline") + trials("safe_ret")
    mode = mode_with({returned: 300, branched: 300, KERNEL: 200}, lines)
    in_user = [cost for cost in thunk_costs(mode) if cost.space == "user"]
    assert [cost.cost_ns for cost in in_user] == pytest.approx([400 * SAMPLE_NS] * 2)
    for cost in in_user:
        assert cost.cost_ns_ci[0] < cost.cost_ns < cost.cost_ns_ci[1] <= 800.001 * SAMPLE_NS
        assert dict(cost.payers) == pytest.approx({"f": cost.cost_ns})


def test_a_thunk_that_is_predicted_is_priced_from_its_own_samples(mode_with):
    inside = ("work;read;vfs_read_[k];retbleed_return_thunk_[k]", "kernel", 0)
    lines = [trial("untrained", "a", 0.06, 100, 20, in_cycles=True)]
    reports = {"retbleed": "Mitigation: untrained return thunk; SMT disabled"}
    mode = mode_with({inside: 10, RETURNED: 50, KERNEL: 300}, lines, reports=reports, unit="cycles")
    assert cost_of(mode, "rethunk").cost_ns == pytest.approx(3 * 10 * SAMPLE_NS)


def test_a_factor_is_borrowed_only_from_the_same_kind_of_sampler(mode_with):
    mode = mode_with({BRANCHED: 40, KERNEL: 300})
    assert "no factor was calibrated" in cost_of(mode).note
    in_cycles = mode_with({}, trials("retpoline", in_cycles=True))
    assert cost_of(mode, calibrations=[in_cycles]).cost_ns is None
    timed = mode_with({}, trials("retpoline"))
    assert cost_of(mode, calibrations=[in_cycles, timed]).cost_ns == pytest.approx(80 * SAMPLE_NS)


@pytest.mark.parametrize(
    ("arguments", "remedy"), [([], "record again"), (["--sampler", "perf"], "without --sampler")]
)
def test_samples_that_were_not_examined_take_no_factor(mode_with, arguments, remedy):
    mode = mode_with({KERNEL: 300}, flags="", arguments=arguments)
    cost = cost_of(mode, calibrations=[mode_with({}, trials("retpoline"))])
    assert (cost.cost_ns, cost.cost_ns_ci) == (None, None) and remedy in cost.note


def test_a_calibration_with_hardly_a_sample_gives_no_factor(mode_with):
    cost = cost_of(mode_with({BRANCHED: 40}, [trial("retpoline", "a", 0.3, 3)]))
    assert cost.cost_ns is None and "too few" in cost.note


def test_a_calibration_that_saw_no_cost_does_not_rule_one_out(mode_with):
    cost = cost_of(mode_with({BRANCHED: 40, KERNEL: 300}, [trial("retpoline", "a", -0.02, 50)]))
    assert cost.cost_ns == 0 and cost.cost_ns_ci[1] > 40 * SAMPLE_NS


def test_a_share_above_the_whole_is_damage(mode_with):
    with pytest.raises(InputError, match=r"calibration\.jsonl"):
        thunk_costs(mode_with({}, [trial("retpoline", "a", 1.5, 200)]))
