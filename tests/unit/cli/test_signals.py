"""What a parent did to signals does not reach kerntax, or the programs that it starts."""

import subprocess
import sys

SCRIPT = """
import contextlib, signal, subprocess
from kerntax.cli.main import main

numbers = signal.SIGINT, signal.SIGTERM, signal.SIGCHLD
for number in numbers:
    signal.signal(number, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
with contextlib.suppress(SystemExit):
    main(["--help"])
print(*(subprocess.call(["sh", "-c", f"kill -{name} $$"]) for name in ("INT", "TERM")))
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ignored_and_blocked_signals_work_again():
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert printed.splitlines()[-2:] == ["-2 -15", "interrupted"]
