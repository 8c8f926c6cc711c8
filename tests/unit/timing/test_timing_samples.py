"""Files that real tools wrote: published ones, and fresh ones from fio, hyperfine and ab."""

import json
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kerntax.model.errors import InputError
from kerntax.statistics import compare_series, summarise
from kerntax.timing import TimingOptions, parse_log
from tests.unit.timing_files import NEEDS_UNIT, SAMPLE_FOLDERS, codes_of, read_timing_file


@pytest.fixture(scope="module")
def expected(samples):
    return json.loads((samples / "expected.json").read_text())


def tool(name, *args, cwd):
    if shutil.which(name) is None:
        pytest.skip(f"{name} is not installed")
    done = subprocess.run([name, *args], cwd=cwd, capture_output=True, text=True, check=True)
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("folder", SAMPLE_FOLDERS)
def test_published_files_give_their_expected_values(samples, expected, folder):
    paths = sorted((samples / folder).iterdir())
    assert paths
    for path in paths:
        name = f"{folder}/{path.name}"
        want, options = expected[name], TimingOptions()
        if want.get("column", "") is None:
            with pytest.raises(InputError, match=r"old MangoHud log.*no frametime"):
                read_timing_file(path)
            continue
        if name in NEEDS_UNIT:
            with pytest.raises(InputError, match="--unit"):
                read_timing_file(path)
            options = TimingOptions(unit=want["unit"])
        parts = next((value for key, value in want.items() if key.startswith("by_")), [want])
        parts = list(parts.values()) if isinstance(parts, dict) else parts
        found = map(summarise, read_timing_file(path, options))
        assert sorted((s.ticks, s.sum_ns, s.min_ns, s.runs) for s in found) == sorted(
            (p["ticks"], p["sum_ns"], p["min_ns"], p.get("runs", 1)) for p in parts
        ), name


def test_published_factorio_logs_give_each_run(samples, expected):
    name = "factorio-verbose/v1.1-flame10k.log"
    (series,), want = parse_log((samples / name).read_bytes(), "factorio").series, expected[name]
    runs = series.ticks.groupby("run")
    assert runs["timestamp_ns"].first().tolist() == want["first_timestamp_per_run"]
    assert runs["time_ns"].sum().tolist() == [run["sum_ns"] for run in want["per_run"]]


def test_the_published_study(samples, expected):
    name = "factorio-study/test-000039.csv"
    result, want = compare_series(read_timing_file(samples / name), "off"), expected[name]
    assert result.index[0].mean_pct == pytest.approx(want["index_mean_pct"], abs=1e-4)
    assert result.index[0].min_pct == pytest.approx(want["index_min_pct"], abs=1e-4)
    changes = {effect.workload: effect.mean_pct for effect in result.effects}
    assert changes == pytest.approx(want["mean_pct"], abs=1e-3)
    assert result.effects[0].workload.startswith("stevetrov")
    (message,) = [n.message for n in result.notices if n.code == "impossible-sum"]
    assert re.search(r"In 626 of .* 'off'.* is 99, .* index 0\.40%", message)


@pytest.mark.slow
@pytest.mark.parametrize("offsets", [0, 1])
def test_a_log_from_fio_agrees_with_fios_own_report(tmp_path, offsets):
    job = "--name=job --size=1m --bs=4k --rw=randrw --write_lat_log=io --write_bw_log=io"
    output = tool(
        "fio", *job.split(), f"--log_offset={offsets}", "--output-format=json", cwd=tmp_path
    )
    report = json.loads(output)["jobs"][0]
    series = read_timing_file(tmp_path / "io_lat.1.log")
    assert ([one.workload for one in series], codes_of(series)) == (["read", "write"], [])
    for summary in map(summarise, series):
        own = report[summary.workload]["lat_ns"]
        assert (summary.ticks, summary.min_ns) == (own["N"], own["min"])
        assert summary.mean_ns == pytest.approx(own["mean"], rel=1e-6)
    with pytest.raises(InputError, match="bw log"):
        read_timing_file(tmp_path / "io_bw.1.log")
    with pytest.raises(InputError, match="--column latency"):
        read_timing_file((tmp_path / "io_bw.1.log").rename(tmp_path / "before.log"))


def test_json_from_hyperfine_agrees_with_its_own_means(tmp_path):
    words = ["-N", "-i", "--runs=4", "--export-json=h.json", "true", "false", "true"]
    tool("hyperfine", *words, cwd=tmp_path)
    means = [r["mean"] * 1e9 for r in json.loads((tmp_path / "h.json").read_text())["results"]]
    series = read_timing_file(tmp_path / "h.json")
    assert [one.mode for one in series] == ["true", "false", "true #2"]
    assert [summarise(one).run_mean_ns for one in series] == pytest.approx(means)
    assert codes_of(series) == ["failed-runs"]


def test_a_file_from_ab_agrees_with_its_own_report(tmp_path):
    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            threading.Event().wait(0.012)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/"
            report = tool("ab", "-n", "23", "-g", "ab.tsv", url, cwd=tmp_path)
        finally:
            server.shutdown()
    least, most = re.search(r"Total:\s+(\d+).*\s(\d+)\n", report).groups()
    (summary,) = map(summarise, read_timing_file(tmp_path / "ab.tsv"))
    assert (summary.ticks, summary.min_ns, summary.max_ns) == (
        23,
        int(least) * 1e6,
        int(most) * 1e6,
    )
    assert (summary.aligned, summary.best_ns) == (False, None)
