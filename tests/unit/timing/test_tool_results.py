"""Each benchmark tool's output gives the tool's own figure, and a doubtful one gives none."""

import json
from pathlib import Path

import pytest

from kerntax.cli.main import main
from kerntax.model.errors import InputError
from kerntax.statistics import compare_series
from kerntax.timing import TimingOptions, parse_log, read_timing_sources
from kerntax.timing.logs import parse_results
from tests.unit.timing_files import FILES, codes_of, read

FOLDER = Path(__file__).with_name("tool_output")
LRANGE = "LRANGE_100 (first 100 elements)"


def printed(name):
    return (FOLDER / name).read_bytes().decode()


def figures(series):
    """The number of runs and their mean time, for each workload."""
    return {one.workload: (len(one.ticks), one.ticks["time_ns"].mean()) for one in series}


def about(runs, time_ns, rel=1e-4):
    return runs, pytest.approx(time_ns, rel=rel)


@pytest.fixture
def sources(tmp_path):
    """Read files that are given as NAME=content. Those whose names start alike share a label."""

    def run(**contents):
        for name, content in contents.items():
            (tmp_path / name).write_text(content)
        return read_timing_sources([(name[0], tmp_path / name) for name in contents])

    return run


def effect_of(series):
    (effect,) = compare_series(series).effects
    return effect


# Each figure is one that the tool printed: a mean of its own, or a rate.
OWN_FIGURES = {
    "benchmark-1.5.csv": {"BM_copy/64": about(3, 108.678), "BM_copy/4096": about(3, 171.892)},
    "benchmark-1.7.txt": {"BM_copy/64": about(3, 7.70, 1e-3)},
    "benchmark-1.7-aggregates.csv": {"BM_getppid_mean/threads:2": about(1, 57.7573)},
    "pyperf-1.7.json": {"timeit": about(3, 13.4e3, 5e-3)},
    "pyperf-2.11.json": {"timeit": about(3, 881, 1e-3)},
    "go.txt": {"BenchmarkPid-2": about(2, 92.49), "BenchmarkNoisy-2": about(2, 154.05)},
    "go.json": {"BenchmarkPid-2": about(2, 117.68)},
    "wrk.txt": {"http://127.0.0.1:18471/": about(1, 1e9 / 286.45)},
    "pgbench-13.txt": {"TPC-B (sort of)": about(1, 1e9 / 1323.605305)},
    "pgbench-18.txt": {"TPC-B (sort of)": about(1, 1e9 / 1639.120339)},
    "redis-6.txt": {"SET": about(1, 1e9 / 23809.52)},
    "redis-6.csv": {"SET": about(1, 1e9 / 27397.26)},
    "redis-7.txt": {"SET": about(1, 1e9 / 9389.67), LRANGE: about(1, 1e9 / 5681.82)},
    "redis-7-quiet.txt": {"SET": about(1, 1e9 / 47619.05), LRANGE: about(1, 1e9 / 30303.03)},
    "valkey-9.csv": {"SET": about(1, 1e9 / 28169.01), LRANGE: about(1, 1e9 / 14388.49)},
    "sysbench-cpu.txt": {"cpu": about(1, 1e9 / 779.96)},
    "sysbench-oltp.txt": {"oltp": about(1, 1e9 / 186.35)},
    "sysbench-threads.txt": {"sysbench": about(1, 0.0420e9 / 50)},
    "perf-bench.txt": {
        "sched/pipe": about(1, 11951.5),
        "sched/messaging": about(1, 0.135e9),
        "syscall/basic": about(1, 276.19),
        "futex/hash": about(1, 1e9 / 1954816),
        "epoll/ctl": about(1, 1e9 / 163456),
        "futex/wake": about(10, 0.0778e6),
        "mem/memcpy default": about(1, 1e9 / 936.329588),
        "mem/memcpy x86-64-movsb": about(1, 1e9 / 12.849507 / 1024),
    },
    "perf-stat-de.txt": {"sleep 1.1": about(1, 1.100272124e9)},
    "perf-stat-de-table.txt": {"sleep .01": about(3, 0.014999e9)},
    "perf-stat-de-mean.txt": {"sleep .01": about(1, 0.01608e9)},
    "perf-stat-de-duration.csv": {"perf stat": about(1, 16440419)},
    "perf-stat-de.json": {"perf stat": about(1, 1193450 / 0.148102)},
    "perf-stat-5.10.csv": {"perf stat": about(1, 26179820 / 0.327)},
    "perf-stat-intervals.txt": {"perf stat": about(1, 0.255734e9)},
}
SAVED = {
    "as it is": str.encode,
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "among other lines": lambda text: f"$ ./bench.sh\n\n{text}\ndone\n".encode(),
}


@pytest.mark.parametrize("name", OWN_FIGURES)
def test_the_time_is_the_tools_own_figure(tmp_path, name):
    for how, save in SAVED.items():
        found = figures(read(tmp_path, save(printed(name))))
        assert {key: found.get(key) for key in OWN_FIGURES[name]} == OWN_FIGURES[name], how


@pytest.mark.parametrize("name", [name for name in OWN_FIGURES if name.endswith(".txt")])
def test_a_report_may_be_quoted_in_a_message_and_joined_to_another(tmp_path, name):
    quoted = "".join(f"> {line}\n" for line in printed(name).splitlines())
    once, twice = (figures(read(tmp_path, text)) for text in (printed(name), quoted * 2))
    assert twice == {key: about(2 * runs, time_ns) for key, (runs, time_ns) in once.items()}


@pytest.mark.parametrize("name", ["wrk.txt", "sysbench-cpu.txt", "pgbench-18.txt", "go.json"])
def test_a_cut_file_never_gives_another_figure(tmp_path, name):
    text = printed(name)
    whole = {time for one in read(tmp_path, text) for time in one.ticks["time_ns"]}
    for end in range(len(text) // 2, len(text), 1 + len(text) // 150):
        try:
            series = read(tmp_path, text[:end])
        except InputError:
            continue
        assert {time for one in series for time in one.ticks["time_ns"]} <= whole


def test_google_benchmarks_summaries_are_its_means_and_never_runs(tmp_path):
    text = printed("benchmark-1.7.json")
    for column in "real_time", "cpu_time":
        means = {
            row["run_name"]: about(3, row[column] * {"ns": 1, "us": 1e3}[row["time_unit"]])
            for row in json.loads(text)["benchmarks"]
            if row.get("aggregate_name") == "mean"
        }
        series = read(tmp_path, text, column=column)
        assert (figures(series), codes_of(series)) == (means, ["failed-runs"])
    for name in "benchmark-1.5.csv", "benchmark-1.7.txt", "benchmark-1.9.csv":
        runs = {key: runs for key, (runs, _) in figures(read(tmp_path, printed(name))).items()}
        assert runs == dict.fromkeys(means, 3)


def test_a_name_like_a_summarys_is_a_benchmark_and_a_programs_own_statistic_is_not(tmp_path):
    rows = "BM_mean,90,5", "BM_a,70,1", "BM_a,70,3", "BM_a_mean,2,2", "BM_a_max,2,3", "BM_a_b,80,9"
    series = read(tmp_path, "\n".join(("name,iterations,real_time", *rows, "")))
    assert figures(series) == {"BM_mean": (1, 5), "BM_a": (2, 2), "BM_a_b": (1, 9)}


@pytest.mark.parametrize("name", ["benchmark-1.7-aggregates.csv", "perf-stat-de-mean.txt"])
def test_a_mean_alone_gives_no_verdict(sources, name):
    series = sources(a=printed(name), b=printed(name))
    assert "summarised" in codes_of(series)
    assert {(e.verdict, e.mean_pct_ci) for e in compare_series(series).effects} == {
        ("inconclusive", None)
    }


def test_a_lower_rate_is_slower(sources):
    def at(*rates):
        return "".join(printed("wrk.txt").replace("286.45", f"{rate}.00") for rate in rates)

    effect = effect_of(sources(a=at(1000, 1010, 990), b=at(500, 505, 495)))
    assert (effect.verdict, effect.unit, effect.runs) == ("slower", "op", 3)
    assert (effect.mean_pct, effect.baseline_mean_ns) == pytest.approx((100, 1e6), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (printed("wrk-404.txt"), "requests failed"),
        (printed("pgbench-15-failed.txt"), "transactions failed"),
        (printed("pgbench-13-aborted.txt"), "aborted"),
        (printed("redis-6-errors.txt"), "answered with errors"),
        ("GET: inf requests per second, p50=0.135 msec\n", "too little"),
        (printed("fio-3.33-paced.json").replace('"error": 0', '"error": 5'), "error 5"),
        (printed("pyperf-2.11.json").replace('"second"', '"byte"'), "no time"),
        (printed("sysbench-oltp.txt").replace("0      (0.00", "9 (9.00", 1), "transactions failed"),
        (printed("benchmark-1.7.json")[:-90], "cut or damaged"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_a_failed_run_gives_no_figure(tmp_path, text, reason):
    with pytest.raises(InputError, match=reason):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("errors", "runs"),
    [
        ("Non-2xx or 3xx responses: 2", 2),
        ("Non-2xx or 3xx responses: 3", 1),
        ("Socket errors: connect 0, read 0, write 900, timeout 0", 1),
        ("Socket errors: connect 0, read 0, write 0, timeout 90", 2),
    ],
)
def test_a_run_counts_with_a_few_failed_requests_but_not_with_many(tmp_path, errors, runs):
    good = printed("wrk.txt")
    series = read(tmp_path, good + good.replace("Requests/sec", f"  {errors}\nRequests/sec"))
    assert (len(series[0].ticks), codes_of(series)) == (runs, ["failed-runs"])


def test_fios_copies_of_a_job_add_up_over_the_time_of_the_last(tmp_path):
    text = printed("fio-3.25.json")
    first, second, writer = json.loads(text)["jobs"]
    assert (first["read"]["runtime"], second["read"]["runtime"]) == (19, 21)
    assert figures(read(tmp_path, text)) == {
        "a read": about(1, 21e6 / (first["read"]["total_ios"] + second["read"]["total_ios"])),
        "a write": about(1, 21e6 / (first["write"]["total_ios"] + second["write"]["total_ios"])),
        "b write": about(1, 1e9 / writer["write"]["iops"]),
    }


def test_at_a_set_rate_the_time_is_the_latency(tmp_path):
    reports = printed("fio-3.33-paced.json")  # with --status-interval, so only the last one counts
    fio_ns = json.loads(reports.splitlines()[-1])["jobs"][0]["read"]["lat_ns"]["mean"]
    wrk2 = printed("wrk.txt").replace(
        "  Thread Stats", "  Thread calibration: mean\n  Thread Stats"
    )
    sysbench = printed("sysbench-cpu.txt").replace("Prime", "Target transaction rate: 9/sec\nPrime")
    for text, latency_ns in (
        (reports, fio_ns),
        (printed("pgbench-18-paced.txt").replace("skipped: 2", "skipped: 0"), 1.087e6),
        (wrk2, 3.65e6),
        (sysbench, 245.17e6 / 200),
    ):
        series = read(tmp_path, text)
        assert [*figures(series).values()] == [about(1, latency_ns)]
        assert codes_of(series) == ["fixed-rate"]


def test_times_of_different_things_are_neither_compared_nor_pooled(sources):
    effect = effect_of(sources(a=printed("wrk.txt"), b=printed("perf-stat-de.txt")))
    assert (effect.mean_pct, [one.code for one in effect.notices]) == (None, ["measure-differs"])
    paced = printed("wrk.txt").replace("  Thread Stats", "  Thread calibration:\n")
    with pytest.raises(InputError, match="cannot be pooled"):
        sources(a1=printed("wrk.txt"), a2=paced)


def test_other_settings_are_another_workload_in_one_file_and_a_warning_in_two(tmp_path, sources):
    one = printed("wrk.txt")
    other = one.replace("1 connections", "64 connections")
    assert [len(series.ticks) for series in read(tmp_path, one + other + one)] == [2, 1]
    assert codes_of(sources(a=one, b=other)) == ["workload-differs"]


def test_benchmarks_with_other_names_are_not_compared(sources):
    series = sources(a="GET: 9.00 requests per second\n", b="SET: 8.00 requests per second\n")
    assert [one.workload for one in series] == ["GET", "SET"]


def test_column_still_reads_a_tools_csv_as_a_table(tmp_path):
    series = read(tmp_path, printed("valkey-9.csv"), column="avg_latency_ms")
    assert sum(one.ticks["time_ns"].sum() for one in series) == pytest.approx(211e3)
    with pytest.raises(InputError, match="Leave out --column"):
        read(tmp_path, printed("wrk.txt"), column="Latency")


def test_a_tick_log_is_not_taken_for_the_results_beside_it():
    log = parse_log(("GET: 9.00 requests per second\n" + FILES["plain"]).encode(), "table")
    assert len(log.series[0].ticks) == 6


def phoronix(*results):
    def result(scale, proportion, entries, profile="pts/test-1.0"):
        data = "".join(
            f"<Entry><Identifier>{mode}</Identifier><Value>{raw.split(':')[0]}</Value>"
            f"<RawString>{raw}</RawString></Entry>"
            for mode, raw in entries.items()
        )
        return (
            f"<Result><Identifier>{profile}</Identifier><Title>T</Title><Scale>{scale}</Scale>"
            f"<Proportion>{proportion}</Proportion><Data>{data}</Data></Result>\n"
        )

    body = "".join(result(*one) for one in results)
    return f'<?xml version="1.0"?>\n<PhoronixTestSuite>\n{body}</PhoronixTestSuite>\n'


@pytest.mark.parametrize(
    ("scale", "proportion", "time_ns", "codes"),
    [
        ("Seconds", "LIB", 4e9, []),
        ("Microseconds - Average Latency", "LIB", 4e3, []),
        ("ns/op", "LIB", 4, []),
        ("days/ns", "LIB", 4 * 86400e9, []),
        ("ns/day", "HIB", 86400e9 / 4, []),
        ("Requests Per Second", "HIB", 1e9 / 4, []),
        ("Iterations Per Minute", "HIB", 60e9 / 4, []),
        ("Mflops", "HIB", 1e9 / 4, []),
        ("Score", "HIB", 1e9 / 4, ["not-a-time"]),
        ("Clocks", "LIB", 4, ["not-a-time"]),
    ],
)
def test_phoronix_scales_become_times(tmp_path, scale, proportion, time_ns, codes):
    series = read(tmp_path, phoronix((scale, proportion, {"off": "4:4:4"})))
    assert (figures(series), codes_of(series)) == ({f"T ({scale})": about(3, time_ns)}, codes)


def test_phoronix_systems_are_modes_and_only_speeds_are_compared(tmp_path):
    both = {"off": "200.1:199.9:200.0", "on": "100.1:99.9:100.0"}
    others = ("Watts", "LIB", both), ("Bytes", "LIB", both), ("MB/s Per Watt", "HIB", both)
    mean, failed = ("Geometric Mean", "HIB", both, ""), ("Seconds", "LIB", {"on": ""})
    series = read(tmp_path, phoronix(("MB/s", "HIB", both), *others, mean, failed))
    effect = effect_of(series)
    assert (effect.mode, effect.verdict, round(effect.mean_pct)) == ("on", "slower", 100)
    assert codes_of(series) == ["not-a-time", "failed-runs"]


def test_a_step_of_the_last_digit_is_no_sure_change(tmp_path):
    runs = {"off": "0.46:0.46:0.46", "on": "0.47:0.47:0.47"}
    effect = effect_of(read(tmp_path, phoronix(("GB/s", "HIB", runs))))
    assert effect.verdict == "inconclusive"
    assert effect.mean_pct_ci == pytest.approx((-4.2, 0), abs=0.1)


def test_xml_with_entities_or_without_its_end_is_refused(tmp_path):
    text = phoronix(("Seconds", "LIB", {"off": "4"}))
    with pytest.raises(InputError, match="DOCTYPE"):
        read(tmp_path, text.replace("?>", '?><!DOCTYPE x [<!ENTITY a "b">]>'))
    with pytest.raises(InputError, match="line 3: the XML is cut"):
        read(tmp_path, text[:-40])


PERF_TEXT = " Performance counter stats for 'system wide':\n\n{}\n\n {} seconds time elapsed\n"
PERF_JSON = '{{"counter-value" : "{}", "unit" : "{}", "event" : "{}", "pcnt-running" : 100,00}}\n'


@pytest.mark.parametrize(
    "text",
    [
        *(
            PERF_TEXT.format(f" {joules} Joules power/energy-pkg/", seconds)
            for joules, seconds in (
                ("1,234.50", "2.500000000"),
                ("1.234,50", "2,500000000"),
                ("1\u202f234,50", "2,500000000"),
                ("1\u2019234.50", "2.500000000"),
            )
        ),
        PERF_TEXT.format(
            "S0 1 600.25 Joules power/energy-pkg/\nS1 1 600.25 Joules power/energy-pkg/\n"
            "S0 1 34.00 Joules power/energy-ram/\nS0 1 500.00 Joules power/energy-cores/\n"
            "S0 1 2,000.00 Joules power/energy-psys/",
            "2.500000000",
        ),
        "1234.50,Joules,power/energy-pkg/,5000,100.00,,\n2500000000,ns,duration_time,9,100.00,,\n",
        "1234,50,Joules,power/energy-pkg/,5000,100,00,,\n2500000000,ns,duration_time,9,100,00,,\n",
        "1234,50;Joules;power/energy-pkg/;5000;100,00;;\n2500000000;ns;duration_time;9;100,00;;\n",
        " 1.000000000,1000.00,Joules,power/energy-pkg/,5000,100.00,,\n"
        " 2.500000000,234.50,Joules,power/energy-pkg/,5000,100.00,,\n",
        " 1,000000000,1000,00,Joules,power/energy-pkg/,5000,100,00,,\n"
        " 2,500000000,234,50,Joules,power/energy-pkg/,5000,100,00,,\n",
        PERF_JSON.format("1234,500000", "Joules", "power/energy-pkg/")
        + PERF_JSON.format("2500000000,000000", "ns", "duration_time"),
    ],
    ids=range(11),
)
def test_perf_stats_energy_in_each_form_and_locale(tmp_path, text):
    (series,) = read(tmp_path, text * 2)
    assert series.ticks["time_ns"].tolist() == [2.5e9] * 2
    assert [(one.joules, one.time_ns) for one in series.energy] == [(1234.5, 2.5e9)] * 2


def test_compare_shows_perf_stats_energy(tmp_path, capsys):
    files = [tmp_path / "off", tmp_path / "on"]
    for path, joules in zip(files, (100, 150), strict=True):
        rows = (f"{joules + step}.00 Joules power/energy-pkg/" for step in (-1, 0, 1))
        path.write_text("".join(PERF_TEXT.format(row, "2.000000000") for row in rows))
    assert main(["compare", "--json", *map(str, files)]) == 0
    energy = json.loads(capsys.readouterr().out)["comparisons"][0]["energy"]
    assert (energy["verdict"], energy["mean_pct"], energy["watts"]) == ("more", 50, 75)
    page = tmp_path / "report.html"
    for options in ["--markdown"], ["--html", str(page)]:
        assert main(["compare", *options, *map(str, files)]) == 0
        assert "150 J" in capsys.readouterr().out
    assert "150 J" in page.read_text()


def test_without_an_elapsed_time_all_of_perfs_files_give_their_counters_time(sources):
    series = sources(a=printed("perf-stat-de.csv"), b=printed("perf-stat-5.10.csv"))
    assert [one.ticks["time_ns"][0] for one in series] == [1450938, 26179820]
    assert codes_of(series) == ["counter-time"]


def test_perf_stat_around_a_tool_gives_the_tools_time_and_energy_for_each_request(sources):
    stat = PERF_TEXT.format("29.20 Joules power/energy-pkg/", "1.100000000")
    (series,) = sources(a=printed("wrk.txt") + stat)
    assert (series.ticks["time_ns"][0], series.energy[0].joules) == pytest.approx(
        (1e9 / 286.45, 0.1)
    )
    alone = stat.replace("system wide", "wrk -d1 http://localhost/")
    assert effect_of(sources(a=alone, b=alone)).mean_pct is None


def transactions(*latencies_us, start=0):
    rows = enumerate(latencies_us)
    return "".join(f"0 {n} {us} 0 1700000000 {start + 10 * n}\n" for n, us in rows)


def test_the_logs_of_pgbenchs_threads_are_one_run(tmp_path):
    def joined(first, second):
        paths = tmp_path / "pgbench_log.7", tmp_path / "pgbench_log.7.1"
        for path, text in zip(paths, (first, second), strict=True):
            path.write_text(text)
        (series,) = read_timing_sources([("a", path) for path in paths], TimingOptions())
        assert set(series.ticks["run"]) == {0}
        return series.ticks["time_ns"].tolist()

    assert joined(transactions(1, 3), transactions(2, 4, start=5)) == [1e3, 2e3, 3e3, 4e3]
    assert joined("1700000000 1 10 100 10 10\n", "1700000000 3 90 2700 30 30\n") == [25e3]


def test_pgbenchs_failed_transactions_have_no_time(tmp_path):
    series = read(tmp_path, transactions("failed", *[5] * 99))
    assert (figures(series), codes_of(series)) == ({"transactions": (99, 5e3)}, ["failed-runs"])
    with pytest.raises(InputError, match="2 of 100 transactions failed or were skipped"):
        read(tmp_path, transactions("skipped", "failed", *[5] * 98))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("benchmark-1.5.csv", "252404"),
        ("perf-stat-de-duration.csv", "16440419"),
        ("valkey-9.csv", "28169.01"),
    ],
)
def test_a_damaged_cell_is_an_error_and_no_reason_to_use_the_other_rows(tmp_path, name, cell):
    with pytest.raises(InputError, match=r"line \d+: "):
        read(tmp_path, printed(name).replace(cell, "#N/A", 1))


@pytest.mark.parametrize("name", [name for name in OWN_FIGURES if name.endswith((".csv", ".json"))])
def test_joined_files_keep_the_runs_of_each(tmp_path, name):
    once, twice = (figures(read(tmp_path, printed(name) * copies)) for copies in (1, 2))
    assert twice == {key: about(2 * runs, time_ns) for key, (runs, time_ns) in once.items()}


def test_a_table_whose_rows_look_like_perfs_is_still_a_table(tmp_path):
    rows = "".join(f"12.5,ns,cycles,1,{tick}\n" for tick in range(150))
    series = read(tmp_path, "time,unit,workload,run,tick\n" + rows)
    assert figures(series) == {"cycles": (150, 12.5)}


def test_pyperformances_closing_list_is_neither_one_benchmark_nor_more_runs(tmp_path):
    lines = {"chaos": "Mean +- std dev: 248 ms +- 3 ms", "nbody": "Mean +- std dev: 9 ms +- 1 ms"}
    running, listed, underlined = (
        "".join(form.format(*one) for one in lines.items())
        for form in ("....\n{}: {}\n", "### {} ###\n{}\n\n", "{}\n-----\n\nMinimum: 1 ms\n{}\n")
    )
    for text, runs in (listed, 1), (underlined, 1), ((running + listed) * 2, 2):
        assert figures(read(tmp_path, text)) == {"chaos": (runs, 248e6), "nbody": (runs, 9e6)}
    with pytest.raises(InputError):
        read(tmp_path, listed.replace(" ms\n", " ms -> 7 ms +- 1 ms: 1.29x faster\n"))


def test_sysbenchs_unnamed_tests_are_not_runs_of_one_another(tmp_path):
    oltp, threads = printed("sysbench-oltp.txt"), printed("sysbench-threads.txt")
    read_only, mutex = oltp.replace(" 120\n", " 0\n"), threads.replace("  50\n", "  1\n")
    # A script that mixes its transactions, as TPC-C does, has other counts in each run.
    another_mix = oltp.replace(" 120\n", " 150\n")
    series = read(tmp_path, oltp + read_only + threads + mutex + another_mix)
    assert [len(one.ticks) for one in series] == [2, 1, 1, 1]


def test_perf_bench_gives_a_threads_time_and_all_threads_operations():
    text = printed("perf-bench.txt").replace("1 threads, each", "4 threads, each")
    results, _ = parse_results(text.encode(), "output")
    (found,) = (one for one in results if one.workload == "futex/hash")
    assert (found.time_ns, found.ops) == (pytest.approx(1e9 / 1954816), 4 * 1954816)


@pytest.mark.parametrize(
    "line",
    ["# served: 812.50", "GET /index.html: 812.50", "GET: 12,345"],
)
def test_a_table_below_somebodys_own_rate_is_still_a_table(tmp_path, line):
    series = read(tmp_path, f"{line} requests per second\ntime_ns\n5\n7\n")
    assert [*figures(series).values()] == [(2, 6)]


def test_an_old_redis_benchmarks_own_command_is_known_by_its_progress(tmp_path):
    series = read(tmp_path, "eval x 0: 90.00\reval x 0: 100.00 requests per second\n")
    assert figures(series) == {"eval x 0": (1, 1e7)}


def test_redis_tests_without_names_are_not_pooled(tmp_path):
    with pytest.raises(InputError, match="'test' is empty"):
        read(tmp_path, printed("valkey-9.csv").replace('"SET"', '""'))


@pytest.mark.parametrize(
    ("command", "compared"),
    [
        ("sysbench cpu run", False),
        ("stress-ng --switch 1 -t 10", False),
        ("iperf3 -c localhost", False),
        ("perf bench futex hash", False),
        ("pgbench -T10", False),
        ("sysbench cpu --events=900 run", True),
        ("make -C /src/netperf/build", True),
    ],
)
def test_perfs_elapsed_time_of_a_tool_that_goes_by_the_clock_is_no_speed(
    sources, command, compared
):
    stat = PERF_TEXT.format("", "10.000000000").replace("system wide", command)
    assert (effect_of(sources(a=stat, b=stat)).mean_pct is not None) == compared
