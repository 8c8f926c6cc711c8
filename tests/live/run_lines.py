"""Run the recorder and read its JSON as written, for tests of the format's keys."""

import json
from dataclasses import dataclass

from tests.live.conftest import BUILD

SANITIZED = BUILD / "kerntax-record-sanitized"


@dataclass
class Written:
    manifest: dict
    runs: list

    @property
    def warnings(self):
        return self.manifest["warnings"]

    def values(self, key):
        return [run[key] for run in self.runs if key in run]


def written(folder):
    lines = (folder / "runs.jsonl").read_text().splitlines()
    manifest = json.loads((folder / "manifest.json").read_text())
    return Written(manifest, [json.loads(line) for line in lines])


def with_mounts(mounts, *command):
    """A command line that runs `command` where each path of `mounts` shows another in its place."""
    script = "".join(f"mount --bind {ours} {path}; " for path, ours in mounts.items())
    return ["unshare", "--mount", "sh", "-ec", f'{script}exec "$@"', "sh", *map(str, command)]


def once(folder, passes="bare"):
    """The options for one run of each pass. Later options replace these."""
    return ["-o", folder, "--passes", passes, "--runs", "1", "--warmup", "0", "--no-calibration"]
