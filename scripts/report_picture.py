"""Take docs/report.png: the top of the report of a recording, by default the demo's."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent
WIDTH = 1200
MAX_BYTES = 400_000
TEXT_ABOVE = """bottom => [...document.querySelectorAll("main > *")]
    .filter(part => part.getBoundingClientRect().top < bottom)
    .map(part => part.innerText).join("\\n")"""


def take(report: Path, chromium: str) -> tuple[bytes, str]:
    """The picture down to the end of the waterfall, and the text in it."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5, color_scheme="light"
        )
        page.goto(report.as_uri())
        if not page.locator(".causes").count():
            sys.exit("the report has no causes: give a recording of two modes")
        bottom = page.locator(".legend:visible").first.evaluate(
            "legend => legend.getBoundingClientRect().bottom + 6"
        )
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": bottom}
        return page.screenshot(full_page=True, clip=clip), page.evaluate(TEXT_ABOVE, bottom)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?", type=Path, default=ROOT / "out/demo")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "docs/report.png")
    args = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not installed")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.html"
        command = [sys.executable, "-m", "kerntax", "compare", args.recording, "--html", report]
        if status := subprocess.run(command).returncode:
            sys.exit(status)
        picture, text = take(report, chromium)
    if path := re.search(r"(?<!\w)/\w+/\S*", text):
        sys.exit(f"the picture would show the path {path[0]}")
    if len(picture) > MAX_BYTES:
        sys.exit(f"the picture would take {len(picture):,} bytes, over {MAX_BYTES:,}")
    args.output.write_bytes(picture)
    print(f"Wrote {args.output} ({len(picture):,} bytes)")


if __name__ == "__main__":
    main()
