"""The size of the demo's report, and the time that --html adds to `kerntax compare`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "out/demo"
MAX_BYTES = 10_000_000


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True, cwd=ROOT)
    return time.perf_counter() - start


def main():
    recording = Path(sys.argv[1]).resolve() if sys.argv[1:] else DEMO
    if recording == DEMO and not DEMO.is_dir():
        seconds("scripts/demo.py")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)  # under sudo, kerntax writes as the user who called it
        report = Path(folder) / "report.html"
        plain = seconds("-m", "kerntax", "compare", recording)
        whole = seconds("-m", "kerntax", "compare", recording, "--html", report)
        size = report.stat().st_size
    print(f"report: {size / 1e6:.2f} MB (target: under {MAX_BYTES / 1e6:.0f})")
    print(f"compare --html: {whole:.1f} s, {whole / plain:.1f}x the time without")
    return "the report is too large" if size >= MAX_BYTES else 0


if __name__ == "__main__":
    sys.exit(main())
