"""Fail if a file of the recorder includes one from a layer above or beside it, or in a circle.

usage: lint_includes.py FOLDER
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom. Folders that share a layer do not include each other.
LAYERS = (
    ("base",),
    ("config",),
    ("arch",),
    ("store",),
    ("symbols",),
    ("probes", "meters", "workload"),
    ("session",),
    ("cli",),
)
HEIGHTS = {folder: height for height, layer in enumerate(LAYERS) for folder in layer}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


def included_by(source: Path, root: Path) -> Iterator[Path]:
    """The recorder's own files that it includes, found where the compiler looks for them."""
    for name in INCLUDE.findall((root / source).read_text()):
        places = ((folder / name).resolve() for folder in (root / source.parent, root))
        found = next(filter(Path.is_file, places), None)
        if found and found.is_relative_to(root):
            yield found.relative_to(root)


def faults(root: Path) -> Iterator[str]:
    uses: dict[Path, set[Path]] = {}  # by module, which is a .c file together with its header
    for source in sorted(path.relative_to(root) for path in root.rglob("*.[ch]")):
        folder, module = source.parts[0], source.with_suffix("")
        if folder not in HEIGHTS:
            yield f"{source} is in no layer: move it to one of {', '.join(HEIGHTS)}"
            continue
        for header in included_by(source, root):
            other = header.parts[0]
            if other != folder and HEIGHTS.get(other, 0) >= HEIGHTS[folder]:
                yield f"{source} includes {header}, and {other} is not below {folder}"
            elif header.with_suffix("") != module:
                uses.setdefault(module, set()).add(header.with_suffix(""))
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield f"these include each other in a circle: {', '.join(map(str, error.args[1][1:]))}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]).resolve(strict=True))) or None)
