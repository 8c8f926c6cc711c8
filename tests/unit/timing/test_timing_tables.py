"""Tables as people save them, and tables that are ambiguous, cut or damaged."""

import argparse
import gzip
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerntax.cli.main import main
from kerntax.cli.timing_options import add_timing_arguments, timing_options
from kerntax.model.errors import InputError
from kerntax.statistics import measure_effect, summarise
from kerntax.timing import TimingOptions
from kerntax.timing.text import text_of
from tests.unit.timing_files import FILES, TIMES_NS, codes_of, read, read_timing_file, times_of

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=400)

TABLES = [name for name in FILES if name != "hyperfine"]
SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "windows-1252": lambda text: f"Résultats\n{text}".encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text.rstrip("\n"),
    "semicolons": lambda text: re.sub("[,\t]", ";", text),
    "decimal commas": lambda text: re.sub(r"(?<=\d)\.", ",", re.sub("[,\t]", ";", text)),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: f"Time per tick, second try\n\n{text}",
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "comments": lambda text: text.replace("\n", "\n# checked\n"),
    "upper case": str.upper,
    "quoted": lambda text: re.sub(r'(?m)(?:^|(?<=[,\t]))([^,\t\n"]+)(?=[,\t\n])', r'"\1"', text),
    "fenced": lambda text: f"```\n{text}```\n",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.mark.slow
@pytest.mark.parametrize("saved", SAVED)
def test_every_format_reads_the_same_however_it_was_saved(folder, saved):
    for name in TABLES:
        series = read(folder, SAVED[saved](FILES[name]))
        assert (times_of(series), codes_of(series)) == (TIMES_NS, []), name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "options", "times"),
    [
        ("Time (µs)\n1,5\n2\n", {}, [1500, 2000]),
        ("run  timeMs\n 0   1.5\n 1   2\n", {}, [1.5e6, 2e6]),
        ("| tick | time_ns |\n|---|---|\n| 0 | 7 |\n", {}, [7]),
        ("tick,time\n-,ms\n0,7\n", {}, [7e6]),
        ("time_ms\n7 ms\n8ms\n", {}, [7e6, 8e6]),
        ("tick;time_us\n0;1.234,5\n1;999\n", {}, [1234500, 999000]),
        ("tick;time_us\n0;1,234\n", {}, [1234]),
        ('tick,time_ns\n0,"1,234,567"\n1,"2,000"\n', {}, [1234567, 2000]),
        ("tick\ttime_ns\n0\t1 234\n1\t1e3\n", {}, [1234, 1000]),
        ("time_us\n1,234\n", {"decimal": ","}, [1234]),
        ("time_us\n1,234\n", {"decimal": "."}, [1234000]),
        ("run;time_us\n0;2\n1;1,044\n", {}, [2000, 1044]),
        ("time_us;load\n999;0,5\n1.044;0,6\n1.050;0,7\n", {}, [999e3, 1044e3, 1050e3]),
        ("time_us;load\n1.999;0.5\n1.044;0.6\n1.050;0.7\n", {}, [1999, 1044, 1050]),
        ("time,unit\n900,us\n1.8,ms\n7,ns/op\n", {"unit": "s"}, [9e5, 1.8e6, 7]),
        ("time,unit\n9,a.service\n", {"unit": "us"}, [9000]),
        ("1 251\n2 249\n", {"unit": "us", "column": "2"}, [251e3, 249e3]),
        ("Results\n1 251\n2 249\n", {"unit": "us", "column": "2"}, [251e3, 249e3]),
        ("0 1 510 0 1700000000 100510\n", {"unit": "us", "column": "3"}, [510e3]),
        ("frame time_us\n1 251\n2 249\n", {}, [251e3, 249e3]),
        ("Frame time (us)\n1 251\n2 249\n", {}, [1251e3, 2249e3]),
        ("wait_us\n1 251\n2 249\n", {}, [1251e3, 2249e3]),
        ("1 251\n998\n1 002\n", {"unit": "us"}, [1251e3, 998e3, 1002e3]),
        ("3\n4\n", {"unit": "us"}, [3000, 4000]),
        ("1,3\n2,4\n", {"unit": "us", "column": "2"}, [3000, 4000]),
        ("id,Wait\nx,3\n", {"unit": "us", "column": "wait"}, [3000]),
        ('note,time_ns\n"a,\nb",3\n"c ""d""",4\n', {}, [3, 4]),
        ('workload,time_ns\n5" disk,3\n#1,4\nsum,5\n', {}, [3, 4, 5]),
        ("tick,time_ns\n1,4\n0,3\nTotal,7\n", {}, [3, 4]),
        ('"old\ntime_ns,note\n1,a\n2,"b\n3,c\n', {}, [1, 2, 3]),
        ('note,time_ns\n"a, b" , "3"\n"c" d,"4"\n', {}, [3, 4]),
        ('note,time_ns\n"a\nb" ,3\n"c",4\n', {}, [3, 4]),
        ('mode time_ns\n"old 3\n"old "4"\n', {}, [3, 4]),
    ],
)
def test_other_spellings(folder, text, options, times):
    assert times_of(read(folder, text, **options)) == times


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tick,time\n0,5\n", "--unit"),
        ("5\n6\n", "--unit"),
        ("tick,wholeUpdate\n0,5.25\n", "--unit"),
        ("tick,cpu,wall\n0,5,6\n", "--column with one of 'tick', 'cpu', 'wall'"),
        ("1 251\n2 249\n", "--column with one of '1', '2'"),
        ("time_ms,time_ns\n5,6\n", "--column"),
        ("time_us\n1,234\n", "line 2: .* --decimal"),
        ("tick;time_us\n0;1.234\n", "line 2: .* --decimal"),
        ("run;time_ms\n0;943\n1;1,044\n", "line 3: '1,044' .* --decimal"),
        ("run;time_ms\n0;961\n1;1.043\n", "line 3: '1.043' .* --decimal"),
        ("run\ttime_ms\n0\t961\n1\t1.043\n", "line 3: '1.043' .* --decimal"),
        ("run,time_ms\n0,961\n1,1.043\n", "line 3: '1.043' .* --decimal"),
        ("time,unit\n5,ms\n6,ops/s\n", "line 3: 'ops/s' .* not a unit of time"),
        ("tick;time_ns\n0;1.234\n", "line 2: .* --decimal"),
        ("A title\n\ntick,time_ns\n0,5\n\n1,x\n2,5\n", "line 6: 'x' .* not a number"),
        ('note,time_ns\n"a\nb",5\nc,-5\n', "line 4: '-5' .* negative"),
        ('time_ns,note\n1,a\n"2,b\n3,c\n', "line 3: '\"2' .* not a number"),
        ('tick,time_ns\n0,5\n1,"11"10\n2,5\n', "line 3: '\"11\"10' .* not a number"),
        ("time_ns\n5\nnan\n", "line 3"),
        ("time_ns\n5\n1_0\n", "line 3"),
        ("time_ns\n5\n#DIV/0!\n", "line 3"),
        ("time_ns\n5\n1e999\n", "line 3"),
        ("time_s\n5\n1e300\n", "line 3: .* over 30 years"),
        ("tick,time_ns\n0,\n1,5\n", "line 2: 'time_ns' is empty"),
        ("tick,time_ms\n0,1,5\n1,2,5\n", "line 2: expected 2 values and found 3"),
        ("tick,time_ms,note\n0,1,\n1,2,5,\n", "line 3: expected 3"),
        ("run,tick,time_ns\n0,0,1\n0,5\n0,2,1\n", "line 3: expected 3 values and found 2"),
        ("run,tick,time_ns\n0,0,1\n0,1,1\n0,0,1\n", "line 4: tick 0 is already on line 2"),
        ("run,time_ns\n0,1\nx,1\n0,1\n", "line 3: 'x'"),
        ("tick,time_ns\n0.5,1\n", "line 2: .* whole number"),
        ("0,5\ntick,time_ns\n1,5\n", "line 1: this looks like data"),
        ("tick,min_ns,sum_ns\n0,1,2\n", "min_ns, sum_ns and runs"),
        ("min_ns,sum_ns,runs\n1,2,0\n", "line 2: .* number of runs"),
        ("min_ns,sum_ns,runs\n3,2,1\n", "line 2: .* below the minimum"),
        ("time_ns\n", "no complete rows"),
        (" \n", "empty"),
        ("Dear reader, this is prose.\n", "not a timing file"),
        (gzip.compress(b"time_ns\n1\n", mtime=0), "compressed"),
        (bytes(range(256)) + bytes(40) + b"x", "not text"),
        ("time_ns\n1\n".encode("utf-16-le"), "without a byte-order mark, save it as UTF-8"),
    ],
)
def test_errors_name_the_line_or_the_option(folder, text, message):
    with pytest.raises(InputError, match=message):
        read(folder, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_utf_8_is_not_taken_for_another_encoding(folder, encoding):
    (series,) = read(folder, "mode,time_ns\n\u03bcs,1\n\u03bcs,2\n".encode(encoding))
    assert series.mode == "\u03bcs"


def test_a_quote_that_does_not_close_is_part_of_its_label(folder):
    series = read(folder, 'time_ns,mode\n3,"old\n5,"new"\n4,"old\n6,"old')
    assert [(one.mode, times_of([one])) for one in series] == [('"old', [3, 4, 6]), ("new", [5])]


@pytest.mark.slow
@pytest.mark.parametrize("delimiter", [b",", b"\t", b"  "])
def test_too_many_cells_are_refused_before_the_rest_is_read(delimiter):
    block = (delimiter.join([b"1"] * 1000) + b"\n") * 500
    blocks = iter([block] * 310)
    with pytest.raises(InputError, match="150,000,000 cells"):
        text_of(blocks, "wide.csv")
    assert len(list(blocks)) == 9


def test_limits(folder):
    beyond = {
        "line 2: the line is over 1 MiB": "time_ns\n" + "1" * 2**21 + "\n",
        "more than 2,000 columns": "time_ns" + ",x" * 3000 + "\n",
        "3,000 series": "mode,time_ns\n" + "".join(f"m{n},1\n" for n in range(3000)),
        "not what hyperfine": '{"a":' + "[" * 200_000,
    }
    for message, text in beyond.items():
        with pytest.raises(InputError, match=message):
            read(folder, text)
    with pytest.raises(InputError, match="not text"):
        read_timing_file("/dev/zero")


@pytest.mark.parametrize(
    ("text", "options", "times", "code"),
    [
        ("tick,time_ns\n0,1200\n1", {}, [1200], "incomplete"),
        ("tick,time_ns\n0,1200\n1,", {}, [1200], "incomplete"),
        ("tick,time_ns\n0,1200\n1,13", {}, [1200], "incomplete"),
        ("tick,time_ns\n0,1200\n1,13\0\0\0", {}, [1200], "incomplete"),
        ("time_ns,mode\n1,off\n2,of", {}, [1], "incomplete"),
        ("tick,time_ns\n0,1200\n1,990", {}, [1200, 990], "unended-line"),
        ("time_ns\n5\n", {"unit": "ms"}, [5], "unit-ignored"),
    ],
)
def test_warnings(folder, text, options, times, code):
    series = read(folder, text, **options)
    assert (times_of(series), codes_of(series)) == (times, [code])


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("time_ns\n1\n2\n3\n", [0, 0, 0]),
        ("time_ns\n1\n2\ntime_ns\n3\n", [0, 0, 1]),
        ("tick,time_ns\n0,1\n1,2\n0,3\n", [0, 0, 1]),
        ("run,time_ns\n7,1\n9,2\n7,3\n", [7, 7, 9]),
        ("run,time_ns\nfirst,1\nsecond,2\n", [0, 1]),
        ("mode,run,time_ns\n\xe9,0,1\ne\u0301,\uff10,2\n", [0, 0]),
        ("mode,run,time_ns\nOff,0,1\nOFF,1,2\n", [0, 1]),
    ],
)
def test_runs(folder, text, runs):
    (series,) = read(folder, text)
    assert series.ticks["run"].tolist() == runs


def sizes(series):
    return {(one.workload, one.mode): times_of([one]) for one in series}


@pytest.mark.parametrize(
    ("column", "values", "names"),
    [
        ("benchmark", "a b c", ["a", "b", "c"]),
        ("Programm", "a b c", ["a", "b", "c"]),
        ("threads", "1 2 3", ["threads=1", "threads=2", "threads=3"]),
        ("n", "1 10 100", ["n=1", "n=10", "n=100"]),
    ],
)
def test_a_column_that_tells_benchmarks_apart_gives_workloads(folder, column, values, names):
    rows = [
        f"{value},{mode},{run},{10**place + (mode == 'on')}\n"
        for mode in ("off", "on")
        for run in range(2)
        for place, value in enumerate(values.split())
    ]
    assert sizes(read(folder, f"{column},mode,run,time_ns\n" + "".join(rows))) == {
        (name, mode): [10**place + (mode == "on")] * 2
        for place, name in enumerate(names)
        for mode in ("off", "on")
    }


@pytest.mark.parametrize(
    "text",
    [
        "frame,run,time_ns\n0,0,1\n1,0,2\n2,0,3\n0,1,4\n1,1,5\n2,1,6\n",
        "status,time_ns\nok,1\nok,2\nok,3\nslow,4\nok,5\nok,6\n",
        "host,run,time_ns\na,0,1\na,1,2\na,2,3\nb,3,4\nb,4,5\nb,5,6\n",
        "name,run,time_ns\na,0,1\nb,1,2\nc,2,3\nd,3,4\ne,4,5\nf,5,6\n",
        "phase,tick,time_ns\na,0,1\na,1,2\na,2,3\nb,3,4\nb,4,5\nb,5,6\n",
        "at,time_ns\n9:01,1\n9:01,2\n9:01,3\n9:02,4\n9:02,5\n9:02,6\n",
    ],
)
def test_a_column_that_only_describes_rows_splits_nothing(folder, text):
    assert list(sizes(read(folder, text)).values()) == [[1, 2, 3, 4, 5, 6]]


def test_benchmarks_with_ticks_are_not_taken_for_runs(folder):
    series = read(folder, "prog,tick,time_ns\na,0,1\na,1,2\nb,0,3\nb,1,4\n")
    assert sizes(series) == {("a", "times"): [1, 2], ("b", "times"): [3, 4]}


def test_a_wide_table_of_several_benchmarks(folder):
    series = read(folder, "test,off_ns,on_ns\na,1,2\nb,3,4\n", column="off_ns,on_ns")
    assert sizes(series) == {
        ("a", "off_ns"): [1], ("b", "off_ns"): [3], ("a", "on_ns"): [2], ("b", "on_ns"): [4]
    }  # fmt: skip


@pytest.mark.slow
def test_an_endless_pipe_is_refused_at_the_line_limit_in_little_memory():
    script = 'ulimit -v 2000000; exec "$0" -m kerntax ticks <(echo time_ns; yes 1000)'
    # Each of OpenBLAS's threads, one for each CPU, reserves address space.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        ["bash", "-c", script, sys.executable], capture_output=True, text=True, env=environment
    )
    assert (done.returncode, "more than 20,000,000 lines" in done.stderr) == (2, True), done.stderr


def test_running_out_of_memory_is_a_message(monkeypatch, capsys):
    monkeypatch.setattr("kerntax.cli.status.execute", lambda args: bytes(1 << 62))
    assert main(["status"]) == 2
    assert "out of memory" in capsys.readouterr().err


def test_rounds_pair_and_boots_group(folder):
    rows = [(mode, n, 100 * (n + 1)) for mode in "ab" for n in range(4)]
    paired = read(folder, "mode,round,time_ns\n" + "".join(f"{m},{n},{t}\n" for m, n, t in rows))
    text = "mode,boot,run,time_ns\n" + "".join(f"{m},{n // 2},{n % 2},{t}\n" for m, n, t in rows)
    booted = measure_effect(*read(folder, text))
    assert measure_effect(*paired).paired
    assert (booted.independent, booted.runs, booted.paired) == ("boot", 4, False)


def test_a_summarised_table(folder):
    (series,) = read(folder, "tick;Min (ms);Sum (ms);Runs\n1;2,5;30;10\n0;1;12,5;10\n")
    summary = summarise(series)
    assert (summary.runs, summary.ticks, summary.sum_ns, summary.min_ns) == (10, 20, 42.5e6, 1e6)


def test_the_command_line_options(folder):
    parser = argparse.ArgumentParser()
    add_timing_arguments(parser)
    words = "--column x --unit us --decimal comma --skip-ticks 1 --tick-work varies --workload B"
    options = timing_options(parser.parse_args(words.split()))
    (series,) = read(folder, "workload;x\na;1\nb;9\nb;1,234\n", **vars(options))
    assert (series.workload, times_of([series]), series.aligned) == ("b", [1234], False)
    assert timing_options(parser.parse_args([])) == TimingOptions()
    with pytest.raises(SystemExit):
        parser.parse_args(["--skip-ticks", "-1"])


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_a_cut_anywhere_gives_no_wrong_number(folder, name):
    text = FILES[name]
    for size in range(len(text)):
        try:
            series = read(folder, text[:size])
        except InputError:
            continue
        times = times_of(series)
        if times != TIMES_NS[: len(times)]:
            # Only a lone row has nothing above it to be judged by.
            assert (len(times), "unended-line" in codes_of(series)) == (1, True), text[:size]


@pytest.mark.slow
@seeded
@given(st.sampled_from(TABLES), st.integers(0, 5), st.data())
def test_a_damaged_row_is_refused_by_line_or_changes_no_time(folder, name, row, data):
    lines = FILES[name].splitlines()
    place = len(lines) - len(TIMES_NS) + row
    at = data.draw(st.integers(1, len(lines[place]) - 1))
    damage = data.draw(st.sampled_from(["x", "?", "\ufffd", "--", "1.2.3.4", "\0", "\x1b[0m"]))
    lines[place] = lines[place][:at] + damage + lines[place][at:]
    try:
        times = times_of(read(folder, "\n".join(lines) + "\n"))
    except InputError as error:
        assert f"line {place + 1}:" in str(error) or "not text" in str(error)
    else:
        assert sorted(times) == sorted(TIMES_NS)


@pytest.mark.slow
@seeded
@given(st.sampled_from(list(FILES)), st.data())
def test_any_corruption_gives_usable_times_or_an_input_error(folder, name, data):
    content = FILES[name].encode()
    pieces = st.binary(max_size=3) | st.text(',;\t"\n|#-. 0et', max_size=4).map(str.encode)
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        content = content[:at] + data.draw(pieces) + content[at + data.draw(st.integers(0, 9)) :]
    try:
        series = read(folder, content, unit=data.draw(st.sampled_from([None, "ms"])))
    except InputError:
        return
    assert series
    assert all(0 <= time <= 1e18 for time in times_of(series))


@pytest.mark.parametrize("text", ["latency (us)\n10\n12\n", "size,Latency [us]\n4,10\n4,12\n"])
def test_a_column_may_be_named_without_its_unit(folder, text):
    assert times_of(read(folder, text, column="latency")) == [10_000, 12_000]
