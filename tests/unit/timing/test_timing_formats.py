"""Each format's quirks, and how several files become workloads and modes."""

import pytest

from kerntax.model.errors import InputError
from kerntax.statistics import compare_series
from kerntax.timing import TimingOptions, parse_log, read_timing_sources
from tests.unit.timing_files import (
    FILES,
    TIMES_MS,
    TIMES_NS,
    codes_of,
    factorio_run,
    hyperfine,
    lines,
    read,
    times_of,
)

FRAMES = "Application,ProcessID,SwapChainAddress,FrameTime\n"


def factorio_log(save, runs):
    return (
        f"   0.812 Loading map /saves/{save}.zip: 12345 bytes.\n"
        + "  Performed 6 updates in 87.000 ms\n  avg: 14.5 ms, min: 11 ms, max: 19 ms\n" * runs
        + "".join(f"run {run + 1}:\n{factorio_run()}" for run in range(runs))
        + "   9.000 Goodbye\n"
    )


@pytest.fixture
def sources(tmp_path):
    def read_all(*files, **options):
        """Each file is ("[LABEL=]PATH", content)."""
        given = []
        for word, content in files:
            label, _, name = word.rpartition("=")
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content)
            given.append((label or None, tmp_path / name))
        return read_timing_sources(given, TimingOptions(**options))

    return read_all


def shape(series):
    return [(one.workload, one.mode, one.ticks["run"].nunique()) for one in series]


def test_a_factorio_log_has_a_series_for_each_map(tmp_path):
    log = "   0.1 Loading mod\n" * 500 + factorio_log("belts", 2) + factorio_log("bots", 3)
    series = read(tmp_path, log)
    assert shape(series) == [("belts", "times", 2), ("bots", "times", 3)]
    assert (times_of(series), codes_of(series)) == (TIMES_NS * 5, [])
    assert times_of(read(tmp_path, log, column="gameupdate"))[:2] == [12000, 15000]


def test_a_factorio_log_with_ticks_missing(tmp_path):
    assert codes_of(read(tmp_path, factorio_run() + factorio_run([12, 15]))) == ["incomplete"]
    with pytest.raises(InputError, match=r"line 4: 't3' .* does not follow"):
        read(tmp_path, factorio_run().replace("t2,20000060,11000000,11000,\n", ""))


def test_a_factorio_log_without_the_table_gives_whole_runs(tmp_path):
    (series,) = read(tmp_path, "  Performed 100 updates in 812.5 ms\n" * 2)
    assert (times_of([series]), series.runs["ops"].tolist()) == ([812.5e6] * 2, [100] * 2)


def test_a_programs_output_gives_each_run_with_its_timestamps():
    (series,) = parse_log(b"\xff\0 noise\n" + factorio_log("belts", 2).encode(), "factorio").series
    assert (series.workload, series.aligned, series.ticks["run"].nunique()) == ("belts", True, 2)
    second = series.ticks.query("run == 1")[["tick", "time_ns", "timestamp_ns"]]
    assert second.to_numpy().tolist()[:2] == [[0, 12e6, 60], [1, 15e6, 10000060]]
    log = parse_log(FILES["one-column"].encode())
    assert (log.format, "timestamp_ns" in log.series[0].ticks) == ("table", False)


@pytest.mark.parametrize(
    ("name", "message"),
    [("factorio", "--benchmark-verbose"), ("fio", "is table, not fio"), ("x", "Choose from")],
)
def test_output_in_another_format_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        parse_log(FILES["plain"].encode(), name)


def test_the_unit_of_a_fio_log(tmp_path):
    four_columns = lines("", "{n}00, {ms}00, 1, 4096")
    outlasting_the_job = read(tmp_path, lines("", "{n}00, {ns}, 1, 4096"))
    assert (times_of(outlasting_the_job), codes_of(outlasting_the_job)) == (TIMES_NS, [])
    assert times_of(read(tmp_path, four_columns, "j_lat.log", unit="us"))[0] == 1.2e6
    for doubtful in four_columns, four_columns * 2, lines("", "{n}, {ms}, 1, 4096"):
        with pytest.raises(InputError, match="--unit us"):
            read(tmp_path, doubtful, "j_lat.log")


def test_the_unit_given_for_an_old_fio_log_leaves_a_new_one_alone(sources):
    old = lines("", "{n}00, {ms}000, 0, 4096")
    series = sources(("old_lat.log", old), ("new_lat.1.log", FILES["fio"]), unit="us")
    assert (times_of(series), codes_of(series)) == (TIMES_NS * 2, ["unit-ignored"])


def test_a_renamed_fio_log_that_could_hold_rates_needs_its_column_named(tmp_path):
    windows = lines("", "{n}000, {ns}, 0, 0, 0")
    bandwidths = "".join(f"1, {4096 * 10**6 // ns}, 0, 4096, 0\n" for ns in (913, 20_411, 88_003))
    for text in windows, bandwidths:
        with pytest.raises(InputError, match="--column latency"):
            read(tmp_path, text, "before.log")
    assert times_of(read(tmp_path, windows, "before.log", column="latency")) == TIMES_NS
    assert times_of(read(tmp_path, windows, "Old latency.txt")) == TIMES_NS
    assert parse_log(windows.encode(), "fio").series[0].ticks["time_ns"].tolist() == TIMES_NS


@pytest.mark.parametrize(
    "name", ["j_iops.1.log", "j_iops.1.log.node1", "j_bw.log.10.0.0.1", "lat_bw.2.log", "iops.txt"]
)
def test_fios_logs_of_rates_are_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"this is fio's (iops|bw) log"):
        read(tmp_path, lines("", "{n}000, 200{ms}, 0, 0, 0"), name)


def test_only_the_kind_in_a_fio_logs_name_counts(tmp_path):
    assert times_of(read(tmp_path, FILES["fio"], "max_iops_clat.1.log.node-bw")) == TIMES_NS
    with pytest.raises(InputError, match="iops log"):
        read(tmp_path, lines("", "{n}, 1, 0, 4096, 0"), "renamed.log")


def test_google_benchmark_rows_are_runs_in_their_own_unit(sources):
    header = "name,iterations,real_time,cpu_time,time_unit,label\n"
    before = header + '"BM_copy",9,900,899,us,\n' * 3 + '"BM_copy_stddev",3,1,1,us,\n'
    after = header + '"BM_copy",5,1.8,1.7,ms,\n' * 3
    for unit, codes in (None, []), ("us", ["unit-ignored"]):
        series = sources(("a.csv", before), ("b.csv", after), column="real_time", unit=unit)
        assert (times_of(series), codes_of(series)) == ([9e5] * 3 + [1.8e6] * 3, codes)
        assert [runs for _, _, runs in shape(series)] == [3, 3]


def test_another_file_shows_that_a_mark_may_separate_thousands(sources):
    after = ("after.csv", "run;time_ms\n0;1,044\n1;1,048\n")
    with pytest.raises(InputError, match=r"after.csv, line 2: '1,044' .* --decimal"):
        sources(("before.csv", "run;time_ms\n0;943\n1;957\n"), after)
    series = sources(("before.csv", "run;time_ms\n0;0,943\n"), after)
    assert times_of(series) == [943e3, 1044e3, 1048e3]


def test_mangohud_frame_times_in_microseconds(tmp_path):
    assert times_of(read(tmp_path, lines("fps,frametime", "{fps:.1f},{ms}000"))) == TIMES_NS


def test_ab_requests_are_put_back_in_the_order_they_started(tmp_path):
    header, *rows = FILES["ab"].splitlines(keepends=True)
    by_latency = [row for _, row in sorted(zip(TIMES_MS, rows, strict=True))]
    (series,) = read(tmp_path, header + "".join(by_latency))
    assert (times_of([series]), series.aligned) == (TIMES_NS, False)


def test_presentmon_leaves_out_frames_without_a_time(tmp_path):
    series = read(tmp_path, FRAMES + "game,1,0x1,NA\ngame,1,0x1,5\n")
    assert (times_of(series), codes_of(series)) == ([5e6], ["missing-values"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"jobs": []}', "Nor is it from"),
        ('{"results": [{"command": "a", "times": []}]}', r"length >= 1 .*results\[0\].times"),
        ('{"results": [{"command": "a", "times": [1, NaN]}]}', "line 1: .* damaged.*byte 43"),
        ('{"results": [{"command": "a", "times": [true]}]}', r"got `bool` .*times\[0\]"),
        ('{"results": [\n{"command"', "line 2: the JSON is cut"),
    ],
)
def test_bad_json(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_files_are_modes(sources):
    series = sources(("before.tsv", FILES["ab"]), ("after.tsv", FILES["ab"]))
    assert shape(series) == [("requests", "before", 1), ("requests", "after", 1)]
    assert compare_series(series, "results/after.tsv").baseline == "after"
    in_folders = sources(("old/t.csv", FILES["plain"]), ("new/t.csv", FILES["plain"]))
    assert shape(in_folders) == [("map", "old", 1), ("map", "new", 1)]


def test_one_label_pools(sources):
    text = FILES["one-column"]
    series = sources(("a=1.csv", text), ("b=2.csv", text), ("a=3.csv", text))
    assert shape(series) == [("workload", "a", 2), ("workload", "b", 1)]
    with pytest.raises(InputError, match="given twice"):
        sources(("a=1.csv", text), ("a=1.csv", text))


def test_tables_keep_their_own_modes(sources):
    text = "mode,time_ns\noff,1\non,2\n"
    assert [(m, runs) for _, m, runs in shape(sources(("1.csv", text), ("2.csv", text)))] == [
        ("off", 2),
        ("on", 2),
    ]
    labelled = sources(("old=1.csv", text), ("new=2.csv", text))
    assert [one.mode for one in labelled] == ["old/off", "old/on", "new/off", "new/on"]


def test_commands_are_modes_unless_the_files_are(sources):
    both = hyperfine(ls=[1, 2], du=[3, 4])
    assert shape(sources(("h.json", both))) == [("command", "ls", 2), ("command", "du", 2)]
    assert [(w, m) for w, m, _ in shape(sources(("off.json", both), ("on.json", both)))] == [
        (command, mode) for mode in ("off", "on") for command in ("ls", "du")
    ]
    renamed = sources(("a.json", hyperfine(old=[1])), ("b.json", hyperfine(new=[2])))
    assert (compare_series(renamed).index[0].mean_pct, codes_of(renamed)) == (
        100,
        ["workload-differs"],
    )


def test_the_columns_of_a_wide_table_are_modes(tmp_path):
    text = "tick_number,a.zip.wholeUpdate,b.zip.wholeUpdate\n0,1.5,2.5\n"
    assert [one.mode for one in read(tmp_path, text, unit="ms")] == ["a.zip", "b.zip"]
    chosen = read(tmp_path, "off_ms,on_us\n1,2\n", column="off_ms,on_us")
    assert times_of(chosen) == [1e6, 2e3]


def test_swap_chains_meet_although_their_addresses_differ(sources):
    before = FRAMES + "game,1,0xA,50\n" + "game,1,0xB,10\n" * 3 + "dwm,2,0xC,16\n"
    after = FRAMES + "dwm,8,0xD,16\n" + "game,9,0xE,12\n" * 2 + "game,9,0xF,50\n"
    result = compare_series(sources(("a.csv", before), ("b.csv", after)))
    changes = {effect.workload: round(effect.mean_pct) for effect in result.effects}
    assert changes == {"game": 20, "game #2": 0, "dwm": 0}


def test_fio_reads_are_not_compared_with_writes(sources):
    writes = FILES["fio"].replace(", 0, 4096", ", 1, 4096")
    with pytest.raises(InputError, match="no workload is in both"):
        compare_series(sources(("a.log", FILES["fio"]), ("b.log", writes)))


def test_the_jobs_of_one_fio_run_are_not_passed_off_as_runs(sources):
    jobs = sources(("a=x_lat.1.log", FILES["fio"]), ("a=x_lat.2.log", FILES["fio"]))
    assert (shape(jobs), codes_of(jobs)) == ([("read", "a", 1)], ["shared-run"])
    assert times_of(jobs) == [time for time in TIMES_NS for _ in range(2)]
    runs = sources(("a=1/x_lat.1.log", FILES["fio"]), ("a=2/x_lat.1.log", FILES["fio"]))
    assert (shape(runs), codes_of(runs)) == ([("read", "a", 2)], [])
