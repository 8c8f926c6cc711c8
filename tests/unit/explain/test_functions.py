"""The table of functions, on recordings whose every function's time is known."""

import json
import re

import pandas as pd
import pytest

import kerntax
from kerntax.cli.main import main
from kerntax.explain.comparison import compare_modes
from kerntax.explain.functions.results import leading_function
from kerntax.explain.study import load_study
from kerntax.reports.functions import function_sentence
from tests.unit.recordings import World
from tests.unit.sampled_recordings import MS, write_sampled

READ = "main;load;read@libc.so.6;entry_SYSCALL_64@k;do_syscall_64@k;ksys_read@k"
TIMER = "asm_sysvec_apic_timer_interrupt@k;update_curr@k"
SIZES = {"parse": 50, "hash": 30, "sort": 25, "emit": 20, "scan": 15, "pack": 12, "trim": 10}
USUAL = {f"main;{name}": size for name, size in SIZES.items()} | {f"{READ};copy_out@k": 20}


@pytest.fixture
def compared(tmp_path):
    def compare(old, new, **options):
        folder = write_sampled(tmp_path / "out", {"old": old, "new": new}, **options)
        return between((None, folder))

    return compare


@pytest.fixture
def rebuilt(tmp_path):
    """Two recordings, which may be of different builds."""

    def compare(old, new, **options):
        options = {"wander": 0.01} | options
        before = write_sampled(tmp_path / "old", {"default": old}, wander=options["wander"])
        after = write_sampled(tmp_path / "new", {"default": new}, seed=1, **options)
        return between(("old", before), ("new", after))

    return compare


def between(*sources):
    (comparison,) = compare_modes(load_study(sources)).comparisons
    return comparison


def names(rows):
    return [row.name for row in rows]


def holds(interval, truth_ms):
    return interval[0] < truth_ms * MS < interval[1]


def in_file(profile, file):
    frames = (stack.split(";") for stack in profile)
    stacks = (";".join(f if "@" in f else f"{f}@{file}" for f in stack) for stack in frames)
    return dict(zip(stacks, profile.values(), strict=True))


def test_three_percent_in_one_function_is_the_only_row(compared):
    found = compared(USUAL, USUAL | {"main;sort": 30.5})
    (row,) = found.functions
    assert (row.name, row.binary, row.space, row.only_in) == ("sort", "app", "user", None)
    assert row.delta_ns_ci[0] > 0 and holds(row.delta_ns_ci, 5.5)
    assert row.baseline_ns == pytest.approx(25 * MS, rel=0.15)
    assert row.total_delta_ns == pytest.approx(row.delta_ns)
    assert (found.callers, found.inlining) == ((), ())


def test_an_empty_table_says_what_it_could_have_seen(compared, tmp_path, capsys):
    found = compared(USUAL, USUAL)
    assert found.functions == ()
    assert 0.015 < found.function_search.detectable_ns / found.function_search.cpu_ns < 0.04
    assert main(["compare", str(tmp_path / "out")]) == 0
    assert "No function's own time clearly changed. The samples would" in capsys.readouterr().out


def test_a_slowdown_of_everything_is_in_every_function_although_no_share_changed(compared):
    found = compared(USUAL, {stack: 1.5 * size for stack, size in USUAL.items()})
    rows = {row.name: row for row in found.functions}
    assert rows.keys() == {*SIZES, "read", "copy_out"}
    assert sum(holds(rows[name].delta_ns_ci, size / 2) for name, size in SIZES.items()) >= 6
    assert found.functions[0].name == "parse"


def test_a_faster_mode_has_its_largest_saving_first(compared):
    found = compared(USUAL, USUAL | {"main;parse": 20, "main;emit": 8, "main;trim": 20})
    assert names(found.functions) == ["parse", "emit", "trim"]


def test_what_the_sampler_costs_one_side_is_no_change(compared):
    assert compared(USUAL, USUAL, overhead={"new": 1.3}).functions == ()


@pytest.mark.parametrize("ticks", [{}, {"set_up": "main;trim"}])
def test_samples_that_one_side_lost_are_no_change(compared, ticks):
    assert compared(USUAL, USUAL, lost={"new": 0.3}, **ticks).functions == ()


def test_what_the_probes_on_locks_cost_one_side_is_no_change(compared):
    probe = f"{READ};bpf_trace_run2@k;bpf_prog_0123456789abcdef_on_lock_taken@k"
    assert compared(USUAL, USUAL | {probe: 40}).functions == ()


def test_a_syscall_that_is_slower_throughout_leads_a_smaller_change_in_user_code(compared):
    def reading(each):
        return USUAL | {f"{READ};step{number}@k": each for number in range(10)}

    found = compared(reading(1), reading(5) | {"main;sort": 37})
    assert "sort" in names(found.functions)
    assert leading_function(found.functions, 1).name == "read"


def test_a_user_function_has_its_syscalls_but_not_its_interrupts(compared):
    old = USUAL | {f"main;hash;{TIMER}": 2}
    found = compared(old, old | {f"{READ};copy_out@k": 50, f"main;hash;{TIMER}": 20})
    rows = {row.name: row for row in found.functions}
    assert rows.keys() == {"read", "copy_out", "update_curr"}
    assert rows["read"].delta_ns == rows["read"].kernel_delta_ns == rows["copy_out"].delta_ns
    assert (rows["copy_out"].space, rows["copy_out"].kernel_delta_ns) == ("kernel", None)
    assert leading_function(found.functions, 1).name == "copy_out"


def test_recursion_counts_once_in_a_total(compared):
    def walking(own):
        return USUAL | {"main;walk;walk;walk": own, "main;walk;walk;visit;walk;leaf": 10}

    (row,) = compared(walking(10), walking(30), wander=0).functions
    assert row.baseline_total_ns == pytest.approx(20 * MS, rel=0.1)
    assert holds(row.total_delta_ns_ci, 20)


def test_cut_stacks_give_no_totals(compared):
    (row,) = compared(USUAL, USUAL | {"main;sort": 50}, cut_short=True).functions
    assert (row.baseline_total_ns, row.total_delta_ns, row.total_delta_ns_ci) == (None,) * 3


def test_a_change_in_many_small_callees_is_their_innermost_callers(compared):
    def drawing(each):
        return USUAL | {f"main;frame;draw;shape{number}": each for number in range(200)}

    found = compared(drawing(0.1), drawing(0.16))
    assert (names(found.functions), names(found.callers)) == ([], ["draw"])
    assert holds(found.callers[0].total_delta_ns_ci, 12)


def test_a_python_function_has_the_native_code_that_it_runs(compared):
    def running(parse):
        outer = "main;py::main:/a.py@[jit];eval"
        inner = f"{outer};py::parse:/a.py@[jit];eval"
        return {outer: 60, inner: parse, f"{inner};compare": parse}

    rows = {row.name: row for row in compared(running(10), running(20)).functions}
    assert list(rows)[:1] == ["py::parse:a.py"] and "py::main:a.py" not in rows
    assert holds(rows["py::parse:a.py"].delta_ns_ci, 20)


def test_copies_and_pieces_of_a_function_add_up(rebuilt):
    new = {stack: size for stack, size in USUAL.items() if "parse" not in stack}
    new |= {"main;parse.isra.0": 40, "main;parse.isra.0;parse.part.3": 30, "main;parse.cold": 10}
    (row,) = rebuilt(USUAL, new).functions
    assert row.frames == ("parse", "parse.cold", "parse.isra.0", "parse.part.3")
    assert holds(row.delta_ns_ci, 30)


@pytest.mark.parametrize(("old", "new"), [("app-old", "tool"), ("libz.so.1.2", "libz.so.1.3")])
def test_a_file_with_another_name_is_the_same_file(rebuilt, old, new):
    twin = {"main;helper@libother.so;sort@libother.so": 20}
    slower = USUAL | {"main;sort": 50}
    (row,) = rebuilt(in_file(USUAL, old) | twin, in_file(slower, new) | twin).functions
    assert (row.name, row.binary, row.only_in) == ("sort", new, None)


def test_a_function_that_moved_to_another_file_is_the_same_function(rebuilt):
    old, new = USUAL | {"main;crc@libz.so.1": 30}, USUAL | {"main;crc": 30}
    assert rebuilt(old, new).functions == ()


def unnamed(build, sizes, file="app"):
    stacks = (f"main;[{file}+0x{start:x}#{build}]" for start in range(len(sizes)))
    return in_file(USUAL | dict(zip(stacks, sizes, strict=True)), file)


@pytest.mark.slow
def test_unnamed_functions_match_only_within_a_build(rebuilt):
    assert rebuilt(unnamed("aa", [30, 5]), unnamed("bb", [5, 30])).functions == ()
    assert names(rebuilt(unnamed("aa", [30, 5]), unnamed("bb", [5, 60])).functions) == ["[app]"]
    copied = rebuilt(unnamed("aa", [30, 5]), unnamed("aa", [30, 35], "copy"))
    assert names(copied.functions) == ["[copy+0x1#aa]"]


def test_a_stripped_build_is_compared_as_a_whole(rebuilt):
    stripped = {"[app];[app]": sum(SIZES.values()), f"{READ};copy_out@k": 20}
    assert rebuilt(USUAL, stripped).functions == ()


def test_inlining_is_said_and_not_listed(rebuilt):
    called = USUAL | {"main;hash;mix": 20, "main;hash;mix;rotate": 8, "main;hash;mix;log": 9}
    inlined = USUAL | {"main;hash": 58, "main;hash;log": 9}
    for old, new, side in (called, inlined, "mode"), (inlined, called, "baseline"):
        found = rebuilt(old, new)
        (moved,) = found.inlining
        assert (found.functions, moved.name, moved.inlined_in) == ((), "hash", side)
        assert (set(moved.callees), moved.sure) == ({"mix", "rotate"}, True)
        assert moved.moved_ns == pytest.approx(28 * MS, rel=0.15)


def test_a_callee_may_be_inlined_in_one_caller_which_also_became_slower(rebuilt):
    old = USUAL | {"main;hash;mix": 20, "main;scan;mix": 20}
    (row,) = rebuilt(old, USUAL | {"main;hash": 75, "main;scan;mix": 20}).functions
    assert (row.name, row.inlined) == ("hash", ("mix",))
    assert holds(row.delta_ns_ci, 25)


def test_a_renamed_callee_is_no_change(rebuilt):
    found = rebuilt(USUAL | {"main;hash;mix": 20}, USUAL | {"main;hash;stir": 20})
    (moved,) = found.inlining
    assert (found.functions, {moved.callees, moved.instead}) == ((), {("mix",), ("stir",)})


def test_a_new_callee_that_nothing_makes_up_for_is_listed_itself(rebuilt):
    found = rebuilt(USUAL, USUAL | {"main;hash;check": 12})
    (row,) = found.functions
    assert (row.name, row.only_in, row.baseline_ns, found.inlining) == ("check", "mode", 0, ())


def test_a_slower_minute_is_no_change_but_does_not_hide_a_large_one(rebuilt):
    found = rebuilt(USUAL, USUAL | {"main;trim": 30}, slowness=1.25)
    (row,) = found.functions
    assert row.name == "trim"
    assert found.function_search.drift_pct == pytest.approx(25, abs=8)


def test_boots_are_the_unit_where_there_are_several(tmp_path):
    """`hash` is slow in one boot of four, which its many rounds would take for a sure change."""
    sources = []
    for boot in range(8):
        new = boot >= 4
        profile = USUAL | {"main;trim": 40 if new else 10, "main;hash": 70 if boot == 7 else 30}
        options = {"boot": str(boot), "seed": boot, "rounds": 8, "wander": 0.02}
        folder = write_sampled(tmp_path / str(boot), {"default": profile}, **options)
        sources.append(("new" if new else "old", folder))
    found = between(*sources)
    assert (found.effect.independent, names(found.functions)) == ("boot", ["trim"])


def test_times_are_for_the_baselines_operations(compared):
    (row,) = compared(USUAL, USUAL | {"main;sort": 50}, amounts={"old": 2, "new": 1}).functions
    assert row.name == "sort" and holds(row.delta_ns_ci, 50)


def test_set_up_is_outside_the_ticks(compared):
    old, new = USUAL | {"main;start": 20}, USUAL | {"main;start": 90, "main;sort": 50}
    found = compared(old, new, set_up="main;start")
    assert (names(found.functions), found.function_search.stretch) == (["sort"], "ticks")
    assert function_sentence(found).endswith(" in a run's ticks.")


def test_one_round_gives_no_table_and_says_why(compared):
    found = compared(USUAL, USUAL | {"main;sort": 500}, rounds=1)
    assert found.functions == () and "two runs" in found.function_search.withheld


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    worlds = {"old": World(), "new": World(user=25e6, read=3400)}
    profiles = {"old": USUAL, "new": USUAL | {"main;=sort": 20, f"{READ};copy_out@k": 50}}
    return str(write_sampled(tmp_path_factory.mktemp("explained"), profiles, worlds=worlds))


def test_each_cause_has_the_functions_that_lead_it(explained, capsys):
    assert main(["compare", "--json", explained]) == 0
    (found,) = json.loads(capsys.readouterr().out)["comparisons"]
    led = {c["name"]: [one["name"] for one in c["functions"]] for c in found["causes"]}
    assert (led.pop("read"), led.pop("user")) == (["copy_out"], ["=sort"])
    assert not any(led.values())
    (part,) = next(c["functions"] for c in found["causes"] if c["name"] == "read")
    (whole,) = (one for one in found["functions"] if one["name"] == "copy_out")
    assert part["delta_ns_ci"] == pytest.approx(whole["delta_ns_ci"])


def test_the_text_leads_with_the_kernels_function_and_says_what_overlaps(explained, capsys):
    assert main(["compare", "--markdown", explained]) == 0
    text = " ".join(capsys.readouterr().out.replace("\\", "").split())
    assert "The function that changed most is copy_out in the kernel" in text
    assert text.index("kernel function") < text.index("user function") < text.index("counted in")


@pytest.mark.slow
def test_a_secret_in_a_generated_name_reaches_no_table_and_no_link(tmp_path, capsys):
    script = "main;JS:f https://h.example/a.js?token=hunter2secret@[jit]"
    profiles = {"old": {"main;parse": 20, script: 20}, "new": {"main;parse": 20, script: 50}}
    both = write_sampled(tmp_path / "both", profiles, rounds=6)
    one = write_sampled(tmp_path / "one", {"default": profiles["new"]}, rounds=3)
    assert main(["compare", "--mail", "--html", str(tmp_path / "page.html"), str(both)]) == 0
    assert main(["report", "--mail", str(one)]) == 0
    text, page = capsys.readouterr().out, (tmp_path / "page.html").read_text()
    assert "token=MASKED" in text and "hunter2" not in text + page
    assert len(set(re.findall(r"token(?:=|%3D)(MASKED\d+)", page))) == 1


def test_the_api_and_the_export_have_the_same_rows(explained, tmp_path):
    table = kerntax.compare(explained).functions
    assert main(["export", explained, "--table=functions", "-o", str(tmp_path / "f.csv")]) == 0
    exported = pd.read_csv(tmp_path / "f.csv")
    assert list(table["name"])[-1] == "=sort" and list(exported["name"])[-1] == "'=sort"
    assert list(exported["delta_low_ns"]) == pytest.approx([low for low, _ in table["delta_ns_ci"]])


@pytest.mark.slow
def test_report_lists_the_busiest_functions(explained, capsys):
    assert main(["report", "--json", explained]) == 0
    rows = json.loads(capsys.readouterr().out)["modes"]["old"]["functions"]
    assert [row["name"] for row in rows[:2]] == ["parse", "hash"]
    assert rows[0]["share"] == pytest.approx(50 / 182, rel=0.1)
    assert kerntax.report(explained).attrs["functions"][0]["time_ns"] == rows[0]["time_ns"]
