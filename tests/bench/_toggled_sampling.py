"""A workload that turns its own sampler off and on every few milliseconds, and times both.

Whole runs are too noisy to show 3%. This one borrows the perf events of its nearest ancestor that
has any, and prints the seconds that each piece of work took with them and without.

usage: _toggled_sampling.py WORK PAIRS
"""

import ast
import ctypes
import fcntl
import inspect
import json
import os
import random
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PIDFD_GETFD, ENABLE, DISABLE = 438, 0x2400, 0x2401


def sampler_events():
    pid, events = os.getpid(), []
    while not events:
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        process = os.pidfd_open(pid)
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if link.readlink().name == "anon_inode:[perf_event]":
                    events.append(
                        ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(link.name), 0)
                    )
    return events


@contextmanager
def python():
    source = inspect.getsource(json.decoder)
    yield lambda: json.loads(json.dumps(ast.unparse(ast.parse(source)).split()))


@contextmanager
def sqlite():
    rows = "with recursive c(x) as (select 1 union all select x + 1 from c limit 20000)"
    database = sqlite3.connect(":memory:")
    yield lambda: database.execute(f"{rows} select sum(x * x % 7) from c").fetchall()


@contextmanager
def redis():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as line:
        command = "redis-server", "--port", "0", "--unixsocket", f"{folder}/socket", "--save", ""
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            while line.connect_ex(f"{folder}/socket"):
                time.sleep(0.01)
            yield lambda: [(line.send(b"INCR n\r\n"), line.recv(64)) for _ in range(400)]
            server.kill()


WORK = {one.__name__: one for one in (python, sqlite, redis)}


def main(name, pairs):
    events, seconds = sampler_events(), {ENABLE: [], DISABLE: []}
    with WORK[name]() as work:
        work()
        time.sleep(0.5)  # the recorder reads the files' tables once
        for _ in range(int(pairs)):
            for request in random.sample(list(seconds), 2):
                for event in events:
                    fcntl.ioctl(event, request)
                began = time.perf_counter()
                work()
                seconds[request].append(time.perf_counter() - began)
    json.dump(list(seconds.values()), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
