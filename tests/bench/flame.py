"""Draw 100,000 distinct stacks with `kerntax flame` and with flamegraph.pl, as whole commands."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
STACKS = 100_000
ROUNDS = 3


def branching(rng):
    """A program's shape: stacks share their callers, and few callees take most of the time."""
    function = 0
    for _ in range(rng.randint(8, 32)):
        function = (function * 31 + min(int(rng.expovariate(1.2)), 9) + 1) % 5003
        yield f"module::function_{function}"


def shallow(rng):
    """The least work for each stack, where starting Python counts most."""
    return (f"f{rng.randrange(20)}" for _ in range(5))


def write_stacks(path, shape):
    rng = random.Random(1)
    stacks = {}
    while len(stacks) < STACKS:
        stacks[";".join(("app", *shape(rng)))] = int(rng.paretovariate(1.5))
    path.write_text("".join(f"{stack} {weight}\n" for stack, weight in stacks.items()))


def measure(command):
    start = time.perf_counter()
    picture = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - start, len(picture)


def main():
    if not FLAMEGRAPH.exists():
        return "flamegraph.pl is not installed (Debian: libdevel-nytprof-perl)"
    print(f"{STACKS:,} distinct stacks, kerntax / flamegraph.pl, median of {ROUNDS} paired rounds")
    slower = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "stacks.folded"
        ours = [Path(sys.executable).with_name("kerntax"), "flame", source, "-o", "-"]
        for shape in (branching, shallow):
            write_stacks(source, shape)
            rounds = [(measure(ours), measure(["perl", FLAMEGRAPH, source])) for _ in range(ROUNDS)]
            ratio = statistics.median(a[0] / b[0] for a, b in rounds)
            (_, size), (_, their_size) = rounds[0]
            print(
                f"{shape.__name__:>10}: time {ratio:.2f}x (target: at most 1), "
                f"size {size / their_size:.2f}x ({size / 1e6:.2f} MB)"
            )
            if ratio > 1:
                slower.append(shape.__name__)
    return f"slower than flamegraph.pl: {', '.join(slower)}" if slower else 0


if __name__ == "__main__":
    sys.exit(main())
