"""`kerntax top --listen`, scraped on loopback."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families

from kerntax.explain.top.totals import REST
from tests.conftest import ROOT
from tests.live.watched import CALLS, CALLS_AROUND, KERNTAX, cue, eventually, started, waiting

pytestmark = pytest.mark.usefixtures("root")
EACH_CUE = CALLS + CALLS_AROUND


def get(url):
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=30) as reply:
            return reply.read().decode()
    except (URLError, ConnectionError):
        return ""


def values(url, name):
    samples = (s for family in text_string_to_metric_families(get(url)) for s in family.samples)
    return {s.labels.get("process"): s.value for s in samples if s.name == name}


@contextmanager
def exporting(processes, *options):
    pids = ",".join(str(process.pid) for process in processes)
    command = KERNTAX, "top", "--listen", 0, "--interval", "200ms", "--duty", 100, "-p", pids
    with started(*command, *options, stderr=subprocess.PIPE, text=True) as top:
        line = top.stderr.readline()
        assert re.fullmatch(r"Serving http://127\.0\.0\.1:\d+/metrics\n", line), line
        yield line.split()[1]


def test_prometheus_scrapes_it_and_promtool_accepts_it(tmp_path):
    with waiting(b'a"b\\c\n} 1\xff') as chosen, exporting([chosen]) as url:
        assert eventually(lambda: values(url, "kerntax_matched")) == {None: 0}
        assert not values(url, "kerntax_entry_seconds_total")
        cue(chosen)
        label = 'a"b\\c\\n} 1\\xff'
        eventually(lambda: values(url, "kerntax_syscalls_total") == {label: EACH_CUE})
        assert values(url, "kerntax_entry_seconds_total")[label] > 0
        subprocess.run(["promtool", "check", "metrics"], input=get(url), text=True, check=True)

        job = {"job_name": "kerntax", "static_configs": [{"targets": [url.split("/")[2]]}]}
        config = tmp_path / "prometheus.yml"
        config.write_text(
            json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        options = {"config.file": config, "storage.tsdb.path": tmp_path / "data"}
        options["web.listen-address"] = address
        with started("prometheus", *(f"--{name}={value}" for name, value in options.items())):
            query = f"http://{address}/api/v1/query?query=kerntax_syscalls_total"
            (series,) = eventually(lambda: (r := get(query)) and json.loads(r)["data"]["result"])
    assert (series["metric"]["process"], float(series["value"][1])) == (label, EACH_CUE)


def test_names_beyond_the_bound_add_up_under_one_label():
    with (
        waiting("one") as one,
        waiting("two") as two,
        waiting("three") as three,
        exporting([one, two, three], "--no-calibration", "--max-labels", 1) as url,
    ):
        cue(one)
        eventually(lambda: values(url, "kerntax_syscalls_total") == {"one": EACH_CUE})
        cue(two)
        cue(three)
        expected = {"one": EACH_CUE, REST: 2 * EACH_CUE}
        eventually(lambda: values(url, "kerntax_syscalls_total") == expected)
        assert "entry_seconds" not in get(url)


def test_an_address_that_cannot_be_used_is_refused(kerntax):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, words in (taken.getsockname()[1], "cannot listen"), ("70000", "takes PORT"):
            assert words in kerntax("top", "-p", os.getpid(), "--listen", address, status=2).stderr


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "kerntax-top.service"
    text = (ROOT / "tools/systemd" / unit.name).read_text()
    unit.write_text(text.replace("ExecStart=kerntax", f"ExecStart={KERNTAX}"))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert unit.name not in result.stderr
