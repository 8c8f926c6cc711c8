"""A bisection of kernels, on a target that only pretends to boot them. The recordings are real."""

import json
import uuid
from contextlib import contextmanager

from kerntax.cli import bisect
from kerntax.cli.main import main
from kerntax.collect.children import with_variables
from kerntax.collect.targets.faults import BootError, DownError
from kerntax.collect.targets.guest.kernel import find_kernels
from kerntax.collect.targets.local import LocalTarget
from tests.histories import commit, git, new_repository
from tests.unit.collect.test_guest import config, write_image

BUILD = "mkdir -p arch/x86/boot && cat header behaviour >arch/x86/boot/bzImage"


class PretendingTarget(LocalTarget):
    """An image ends in how long a run takes under it, or in `panic` or `hang`."""

    local = False

    def __init__(self):
        super().__init__()
        self.booted, self.boots = None, []

    def use_kernels(self, specs):
        found = find_kernels(specs)
        self.kernels = {kernel.label if len(found) > 1 else None: kernel for kernel in found}

    @contextmanager
    def boot(self, boot, folder):
        self.boots.append(
            self.kernels[boot.kernel].image.read_bytes().rpartition(b"\0")[2].decode()
        )
        if failure := {"panic": BootError, "hang": DownError}.get(self.boots[-1]):
            raise failure(self.boots[-1])
        yield

    def run(self, command, on_line, lock=None):
        return super().run(with_variables(command, {"PAUSE": self.boots[-1]}), on_line, lock)

    def fetch(self, path):
        (file,) = path.glob("machine/**/boot_id")
        file.write_text(f"{uuid.uuid4()}\n")

    def fingerprint(self, boot):
        return ""


def test_kernels_that_panic_or_hang_the_machine_are_skipped(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(checkout := new_repository(tmp_path / "linux"))
    write_image(checkout / "header")
    git(checkout, "add", "header")
    (checkout / ".config").write_text(config("y"))
    behaviours = "0", "0", "panic", "hang", "0", "0.25"
    commits = [commit(checkout, "c", {"behaviour": text}) for text in behaviours]
    target = PretendingTarget()
    monkeypatch.setattr(bisect, "study_of", lambda *_, **__: (target, None))
    words = ["bisect", "--good", commits[0], "--bad", "HEAD", "--kernel", ".", "--build", BUILD]
    words += "--json", "--passes", "bare", "--warmup", "0", "--runs", "1", "--boots", "2"
    words += "-o", "out", "--command", "sleep $PAUSE"

    assert [main(words) for _ in range(3)] == [1, 1, 0]
    result = json.loads(capsys.readouterr().out)
    verdicts = {commits.index(step["commit"]): step["verdict"] for step in result["steps"]}
    assert result["first_bad"] == commits[5]
    assert (verdicts[2], verdicts[3], verdicts[4]) == ("skip", "skip", "good")
    assert (target.boots.count("panic"), target.boots.count("hang")) == (2, 2)
    assert result["comparison"]["independent"] == "boot"
