"""Git repositories with a planted slowdown, and made-up rounds, for bisections."""

import os
import subprocess

import numpy as np
import pandas as pd

from kerntax.studies.bisect.search import Search, UnusableError

_GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
_GIT += ["-c", "protocol.file.allow=always", "-c", "safe.directory=*"]

# The two functions are alike, so their steps cost the same. Neither moves when a number changes.
PROGRAM = r"""
#include <stdio.h>
#include "steps.h"

#define LOOP(name, factor)                                                       \
	__attribute__((noipa, aligned(64))) unsigned long name(long steps)       \
	{                                                                        \
		unsigned long x = 1;                                             \
		while (steps--)                                                  \
			x = (x ^ x >> 7) * factor;                               \
		return x;                                                        \
	}

LOOP(compute, 6364136223846793005)
LOOP(validate, 2862933555777941757)

int main(void)
{
	printf("%s %lu\n", VERSION, compute(STEPS) + validate(EXTRA_STEPS));
	return 0;
}
"""
BUILD = "cc -O2 -fno-omit-frame-pointer -o program program.c"


def git(folder, *words):
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = [*_GIT, "-C", folder, *words]
    return subprocess.check_output(command, text=True, errors="replace", env=environment).strip()


def new_repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    return folder


def commit(folder, subject, files=None):
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        git(folder, "add", name)
    git(folder, "commit", "-q", "--allow-empty", "-m", subject)
    return git(folder, "rev-parse", "HEAD")


def steps_header(number, steps, extra, broken=False):
    lines = f'VERSION "{number:03}"', f"STEPS {steps}", f"EXTRA_STEPS {extra + 1}"
    return "".join(f"#define {line}\n" for line in lines) + "#error unfinished\n" * broken


class MadeUpRounds:
    """`cost(commit)` is a commit's true time, or None if it does not build.

    All sides of a round meet the same weather, and `noise(rng, shape)` is each one's own.
    """

    least, usual, most = 6, 10, 200

    def __init__(self, cost, spread=0.005, seed=0, noise=None, allowed=10**5):
        self.cost, self.spread, self.allowed = cost, spread, allowed
        self.rng = np.random.default_rng(seed)
        self.noise = noise or (lambda rng, shape: rng.standard_normal(shape))
        self.batches, self.rounds = {}, 0

    def made(self, name, commits):
        return list(self.batches.get(name, ()))

    def make(self, name, commits, size):
        for one in commits:
            if self.cost(one) is None:
                raise UnusableError(one, "does not build")
        if self.rounds + size > self.allowed:
            return None
        self.rounds += size
        weather = 0.1 * self.rng.standard_normal((size, 1))
        own = self.spread * self.noise(self.rng, (size, len(commits)))
        times = pd.DataFrame(np.exp(weather + own) * [*map(self.cost, commits)], columns=commits)
        self.batches.setdefault(name, []).append(times)
        return times


class StraightHistory:
    """Commits "0" to `last`, without git, for simulations."""

    def __init__(self, last):
        self.good, self.bad = "0", str(last)
        self.low, self.high, self.skipped = 0, last, set()

    def candidates(self):
        return [str(number) for number in range(self.high, self.low, -1)]

    def offer(self):
        left = set(range(self.low + 1, self.high)) - self.skipped
        return str(min(left, key=lambda n: abs(2 * n - self.low - self.high))) if left else None

    def mark(self, commit, verdict):
        if verdict == "skip":
            self.skipped.add(int(commit))
        else:
            setattr(self, "low" if verdict == "good" else "high", int(commit))

    def parents(self, commit):
        return [str(int(commit) - 1)]


def simulate(rises, last=64, broken=(), **options):
    """The finding and the rounds, where `rises` says what some commits add."""

    def cost(commit):
        total = 1 + sum(rise for number, rise in rises.items() if number <= int(commit))
        return None if int(commit) in broken else total

    rounds = MadeUpRounds(cost, **options)
    return Search(StraightHistory(last), rounds, 0.01).run(), rounds.rounds
