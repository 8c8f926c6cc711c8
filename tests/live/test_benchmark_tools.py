"""Real benchmark tools are compared per operation, with no pattern."""

import json
import re
import shlex
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import fmean

import pytest

from kerntax import open_recording
from kerntax.timing import read_timing_sources


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        threading.Event().wait(0.1 * (self.path == "/slow"))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@pytest.fixture
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # wrk hangs up when its time is over
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_wrk_is_compared_by_its_own_time_per_request(root, kerntax, address, tmp_path):
    out = tmp_path / "out"
    sides = (f"--command={path}=wrk -t1 -c1 -d1 {address}/{path}" for path in ("fast", "slow"))
    options = "--runs=2", "--warmup=0", "--passes=bare", "--no-calibration"
    result = kerntax("run", "--json", "-o", out, *options, *sides)
    (comparison,) = json.loads(result.stdout)["comparisons"]
    recording = open_recording(out)
    outputs = map(recording.output, recording.runs.index[recording.runs["mode"] == "slow"])
    rates = [float(re.search(rb"Requests/sec: +(\S+)", output)[1]) for output in outputs]
    assert comparison["unit"] == "op"
    assert comparison["mean_ns"] == pytest.approx(fmean(1e9 / rate for rate in rates))
    assert comparison["mean_pct"] > 100


def test_rounds_go_on_while_the_printed_rate_scatters(recorder, tmp_path):
    def recorded(name, rate):
        script = f"echo Requests/sec: {rate}.00; echo Transfer/sec: 1KB"
        sides = (f"--command={side}=bash -c {shlex.quote(script)}" for side in "ab")
        options = "--passes=bare", "--no-calibration", "--budget=1s", "--precision=1"
        recorder("-o", tmp_path / name, *options, *sides)
        return json.loads((tmp_path / name / "manifest.json").read_text())

    steady, scattered = recorded("steady", "100"), recorded("scattered", "$((RANDOM + 1))")
    assert steady["stopping"]["lacking_rounds"] < 10 < 100 < scattered["stopping"]["lacking_rounds"]


def test_this_machines_perf_stat_gives_the_elapsed_time_in_each_form(root, tmp_path):
    for name, form in ("text", []), ("csv", ["-x,"]), ("json", ["-j"]):
        path = tmp_path / name
        events = "-e", "task-clock,duration_time"
        subprocess.run(["perf", "stat", *form, *events, "-o", path, "sleep", ".05"], check=True)
        (series,) = read_timing_sources([(None, path)])
        stated = re.search(r"(\d+)(\.0+)?\W+(unit\W+)?ns\W+(event\W+)?duration_time", _plain(path))
        assert series.ticks["time_ns"].tolist() == pytest.approx([int(stated[1])])


def _plain(path):
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", path.read_text())
