"""Worktrees and builds: what they hold, what they keep, and what they leave alone."""

import os
import select
import subprocess
import sys

import pytest

from kerntax.model.errors import InputError, MeasurementError
from kerntax.studies import results_folder
from kerntax.studies.bisect.builds import KernelBuilds, ProgramBuilds
from kerntax.studies.bisect.journal import Journal
from kerntax.studies.bisect.repository import Repository
from kerntax.studies.bisect.search import UnusableError
from kerntax.studies.bisect.worktrees import Worktrees
from tests.histories import commit, git, new_repository
from tests.unit.collect.test_guest import RELEASE, config, write_image


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := new_repository(tmp_path / "my checkout"))
    (folder / "work").mkdir()
    return folder


def worktrees(checkout):
    return Worktrees(Repository.here(), checkout / "work")


def programs(trees, command):
    return ProgramBuilds(trees, command, trees.parent / "logs", print)


def test_each_program_is_built_once_from_nothing_in_paths_of_one_length(checkout):
    commits = [commit(checkout, "c", {"source": str(number)}) for number in range(4)]
    with worktrees(checkout) as trees:
        builds = programs(trees, f"cat source >>built; echo >>'{checkout}/count'")
        builds.have(commits[:3])
        places = builds.have([*commits[:2], commits[3]])
    assert [(place / "built").read_text() for place in places.values()] == ["0", "1", "3"]
    assert len({len(str(place)) for place in places.values()}) == 1
    assert (checkout / "count").read_text() == "\n" * 4


def test_the_users_checkout_is_safe_from_hooks_variables_and_a_build_that_unlinks_ours(
    checkout, monkeypatch
):
    first, second = (commit(checkout, "c", {"source": text}) for text in "12")
    (checkout / "source").write_text("unsaved")
    (hook := checkout / ".git/hooks/post-checkout").write_text(f"#!/bin/sh\n>'{checkout}/hooked'")
    hook.chmod(0o755)
    index = (checkout / ".git/index").read_bytes()
    monkeypatch.setenv("GIT_INDEX_FILE", str(checkout / ".git/index"))
    with worktrees(checkout) as trees:
        builds = programs(trees, "rm -f .git")
        for one in first, second, first:
            (place,) = builds.have([one]).values()
    assert ((place / "source").read_text(), (checkout / "source").read_text()) == ("1", "unsaved")
    assert (checkout / ".git/index").read_bytes() == index
    assert not (checkout / "hooked").exists() and not (checkout / ".git/worktrees").exists()


def test_submodules_follow_their_commit_without_the_network_or_the_users_config(checkout, tmp_path):
    library = new_repository(tmp_path / "library")
    old, new = (commit(library, "c", {"version": text}) for text in ("old", "new"))
    git(checkout, "submodule", "-q", "add", library, "deps/a lib")
    commits = []
    for one in old, new, "1" * 40:
        git(checkout, "update-index", "--cacheinfo", f"160000,{one},deps/a lib")
        commits.append(commit(checkout, "c"))
    library.rename(tmp_path / "unreachable")
    settings = (checkout / ".git/config").read_text()
    with worktrees(checkout) as trees:
        places = programs(trees, None).have(commits[:2]).values()
        assert [(one / "deps/a lib/version").read_text() for one in places] == ["old", "new"]
        with pytest.raises(UnusableError, match="needs commit 111111111111 of the submodule deps"):
            programs(trees, None).have(commits[2:])
    assert (checkout / ".git/config").read_text() == settings


def test_only_a_failure_of_its_own_makes_a_commit_unusable(checkout):
    commits = [commit(checkout, "c")]
    with worktrees(checkout) as trees:
        with pytest.raises(UnusableError, match=r"does not build \(status 2: no rule\)"):
            programs(trees, "echo first; echo no rule >&2; exit 2").have(commits)
        with pytest.raises(MeasurementError, match="killed by SIGKILL") as error:
            programs(trees, "kill -KILL $$").have(commits)
    assert not isinstance(error.value, UnusableError)


def test_a_build_does_not_outlive_us(tmp_path):
    program = (
        "import pathlib; from kerntax.studies.bisect.processes import run_logged;"
        "run_logged(['sh', '-c', 'sleep 60 & echo $! >pid; wait'], '.', pathlib.Path('log'))"
    )
    os.mkfifo(tmp_path / "pid")
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as parent:
        grandchild = os.pidfd_open(int((tmp_path / "pid").read_text()))
        parent.kill()
    assert select.select([grandchild], [], [], 20)[0]
    os.close(grandchild)


MAKEFILE = """\
arch/x86/boot/bzImage: one.o two.o
\tmkdir -p $(@D) && cat header $^ >$@
%.o: %.c
\tcp $< $@ && echo $< >>compiled
olddefconfig:
\techo '# olddefconfig' >>.config; touch modules.order
modules_install:
\tset -- "$(INSTALL_MOD_PATH)/lib/modules/6.6.6-test"; mkdir -p "$$1"; cp two.o "$$1/two.ko"
"""


def test_kernels_build_on_each_other_with_the_users_config_even_after_a_pause(checkout):
    write_image(checkout / "header")
    git(checkout, "add", "header")
    first = commit(checkout, "c", {"Makefile": MAKEFILE, "one.c": "a", "two.c": "b"})
    second = commit(checkout, "c", {"two.c": "c"})
    no_image = commit(checkout, "c", {"Makefile": "all olddefconfig:\n"})
    (checkout / ".config").write_text(config("y"))
    for one, ending in (first, b"ab"), (second, b"ac"):
        with worktrees(checkout) as trees:
            builds = KernelBuilds(trees, None, checkout / "logs", print, ".")
            (package,) = builds.have([one]).values()
        assert (package / f"boot/vmlinuz-{RELEASE}").read_bytes().endswith(ending)
        assert (package / f"lib/modules/{RELEASE}/two.ko").read_bytes() == ending[1:]
        assert (package / f"boot/config-{RELEASE}").read_text() == f"{config('y')}# olddefconfig\n"
    assert sorted((checkout / "work/linux/compiled").read_text().split()) == [
        "one.c",
        *["two.c"] * 2,
    ]
    with worktrees(checkout) as trees, pytest.raises(UnusableError, match="gives no kernel"):
        KernelBuilds(trees, None, checkout / "logs", print, ".").have([no_image])


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("nothing", "HEAD", "--good 'nothing' is no commit"),
        ("HEAD~", "--all", "--bad '--all' is no commit"),
        ("HEAD~..HEAD", "HEAD", "is no commit"),
        (":/second", "main", "are both"),
        ("HEAD", "HEAD~", "--bad is an ancestor of --good"),
    ],
)
def test_unusable_ends_are_explained(checkout, good, bad, message):
    for subject in "first", "second":
        commit(checkout, subject)
    with pytest.raises(InputError, match=message):
        Repository.here().ends(good, bad)


def test_a_folder_serves_one_bisection(tmp_path, monkeypatch):
    monkeypatch.setattr(results_folder, "_LOCK_WAIT_S", 0)
    with Journal(tmp_path, "a", "b", "same"), pytest.raises(InputError, match="another bisection"):
        Journal(tmp_path, "a", "b", "same")
    for given, message in (("a", "c", "same"), "from a to b"), (("a", "b", "x"), "other options"):
        with pytest.raises(InputError, match=message):
            Journal(tmp_path, *given)
    with pytest.raises(InputError, match="holds other files"):
        Journal(tmp_path.parent, "a", "b", "same")


def test_a_kernel_outside_the_checkout_counts_only_if_this_build_wrote_it(checkout, tmp_path):
    write_image(checkout / "header")
    git(checkout, "add", "header")
    first = commit(checkout, "c", {"make": 'cat header make >"$1"'})
    broken = commit(checkout, "c", {"make": "exit 2"})
    (outside := tmp_path / "outside").mkdir()
    (outside / f"config-{RELEASE}").write_text(config("y"))
    image = outside / f"vmlinuz-{RELEASE}"
    write_image(image)
    with worktrees(checkout) as trees:
        command = f"sh make '{image}' | cat"
        builds = KernelBuilds(trees, command, checkout / "logs", print, str(image))
        assert builds.have([first])[first].is_dir()
        with pytest.raises(UnusableError, match="as it was, so that may be another commit's"):
            builds.have([broken])
