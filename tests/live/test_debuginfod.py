"""Names from debuginfod: elfutils' own server and client, and servers that misbehave."""

import http.server
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from kerntax.explain.profiles import load_profiles
from tests.live.runtimes import by_process
from tests.live.test_sampler import share
from tests.live.test_stripped_names import build, build_id


def url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, recorder):
    """The recorder is told of a server too, and must not call it."""
    folder = tmp_path_factory.mktemp("debuginfod")
    build(folder, "served")
    build(folder, "second")
    options = "--passes=sample", "--runs=1", "--warmup=0", "--no-calibration"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        environment = os.environ | {"DEBUGINFOD_URLS": url_of(listener)}
        command = "sh", "-ec", "./served; ./second"
        recorder("-o", "out", *options, "--", *command, cwd=folder, env=environment)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    return tmp_path / "cache"


def analysed(folder):
    (profile,) = load_profiles(folder / "out", "cpu").values()
    said = [notice.message for notice in profile.notices if notice.code == "debuginfod"]
    return share(by_process(profile)["served"], "main;(light|heavy)$"), said


@pytest.fixture
def beside_server(folder, tmp_path):
    """How to run a command beside it. It listens on every address, so it gets its own network."""
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "served.debug").hardlink_to(folder / "hidden" / "served.debug")
    script = "ip link set lo up; echo apart; exec debuginfod -F -p 8002 -d :memory: files >&2"
    command = "unshare", "--net", "sh", "-ec", script
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "apart\n"
            yield "nsenter", "--net", f"--target={server.pid}"
        finally:
            server.kill()


def test_names_come_from_a_real_server(folder, beside_server, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_URLS", "http://127.0.0.1:8002")
    for attempt in range(300):  # until it has scanned its folder; the client remembers a miss
        probe = *beside_server, "debuginfod-find", "debuginfo", build_id("served")
        environment = os.environ | {"DEBUGINFOD_CACHE_PATH": str(tmp_path / f"probe-{attempt}")}
        if not subprocess.run(probe, env=environment, capture_output=True).returncode:
            break
        time.sleep(0.1)
    command = Path(sys.executable).with_name("kerntax"), "flame", folder / "out", "--folded", "-o-"
    result = subprocess.run([*beside_server, *command], capture_output=True, text=True, check=True)
    assert ";main;heavy " in result.stdout
    assert "[served+0x" not in result.stdout
    assert "[second+0x" in result.stdout
    assert "debuginfod" not in result.stderr.replace(str(folder), "")
    assert (cache / build_id("served") / "debuginfo").stat().st_size


def test_the_client_is_not_even_started_without_the_variable(folder, tmp_path, monkeypatch):
    client = tmp_path / "debuginfod-find"
    client.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls; exit 1\n')
    client.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert analysed(folder) == (0, [])
    monkeypatch.setenv("DEBUGINFOD_URLS", " ")
    assert analysed(folder) == (0, [])
    assert not (tmp_path / "calls").exists()
    monkeypatch.setenv("DEBUGINFOD_URLS", (tmp_path / "server").as_uri())
    analysed(folder)
    assert (tmp_path / "calls").exists()


def test_a_missing_client_is_named(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DEBUGINFOD_URLS", tmp_path.as_uri())
    named, (said,) = analysed(folder)
    assert not named
    assert "needs debuginfod-find" in said


def test_a_file_of_another_build_gives_no_names(folder, cache, monkeypatch):
    body = (folder / "hidden" / "second.debug").read_bytes()

    class OneFile(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), OneFile) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", url_of(server.socket))
        try:
            named, said = analysed(folder)
        finally:
            server.shutdown()
    assert not named
    assert any(f"another build. Remove {cache / build_id('served')}" in one for one in said)
    assert not any(build_id("second") in one for one in said)


def test_a_silent_server_is_waited_for_once(folder, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("DEBUGINFOD_URLS", url_of(listener))
        named, (said,) = analysed(folder)
        listener.setblocking(False)
        listener.accept()[0].close()
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert not named
    assert "DEBUGINFOD_TIMEOUT" in said
