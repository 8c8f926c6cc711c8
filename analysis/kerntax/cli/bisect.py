"""`kerntax bisect`."""

import argparse
import hashlib
import os
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

from kerntax.cli.outputs import (
    add_html_argument,
    add_output_arguments,
    check_html,
    print_text,
    tell,
    wants_text,
)
from kerntax.cli.progress import NOTE, PLAN, progress_bar
from kerntax.cli.record_options import add_record_arguments, request_of
from kerntax.cli.study_options import add_boot_arguments, study_of
from kerntax.cli.timing_options import add_tick_arguments, tick_options
from kerntax.cli.writing import say, say_written, write_text
from kerntax.collect import recorder
from kerntax.collect.children import stopping_signals
from kerntax.collect.privileges import drop_to_caller
from kerntax.collect.recorder import OnProgress
from kerntax.collect.targets import Target
from kerntax.explain.bisection import Bisection
from kerntax.model.errors import InputError
from kerntax.model.masking import Masker, masked
from kerntax.model.options import USER_OPTIONS, Scope
from kerntax.render.terminal import console, print_blocks, print_json, print_notices
from kerntax.reports.bisect import bisect_summary, bisection_page, brief_bisection, step_line
from kerntax.reports.json.bisect import bisect_json
from kerntax.studies.bisect.bisection import Bisector, Listener, Wishes
from kerntax.studies.bisect.processes import home
from kerntax.studies.bisect.repository import Repository
from kerntax.studies.bisect.sides import check_workload
from kerntax.studies.bisect.worktrees import remove
from kerntax.studies.request import Request

EXAMPLES = """examples:
  sudo kerntax bisect --good v1.4 --bad HEAD --build make -o out -- ./benchmark
  kerntax bisect --good v6.11 --bad v6.12 --kernel . -o ../out -- ~/benchmark

A program's command runs in each commit's own worktree, so name the program by a relative path.
With --kernel, each commit is a kernel, and IMAGE is where its build leaves one."""

CANNOT_TELL = 4  # as with --fail-above

_TICKS_AT_RELATIVE_PATH = re.compile(r"(?:uprobe|usdt):[^/:]+/|log:[^:]+:[^/]")
# A resumed bisection may differ in these, and the ends are compared as commits.
_FREE = (
    *("good", "bad", "output", "budget", "timeout", "boot_timeout", "hang_timeout", "take_over"),
    *("power_command", "ssh_config", "json", "markdown", "mail", "html", "all", "execute"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("--good", required=True, metavar="REV", help="a commit at which the workload is fast")
    add("--bad", required=True, metavar="REV", help="a later commit, at which it is slower")
    add("--build", metavar="CMD", help="a shell command that builds a commit, in its worktree")
    add(
        "--incremental",
        action="store_true",
        help="build a program on top of an earlier commit's build, as a kernel always is",
    )
    add_html_argument(parser)
    add_output_arguments(parser)
    add_record_arguments(parser)
    add_boot_arguments(parser)
    add_tick_arguments(parser, energy=False)
    parser.set_defaults(baseline=None)


def execute(args: argparse.Namespace) -> int:
    for number in stopping_signals():
        signal.signal(number, signal.default_int_handler)  # so that it tidies up
    request, repository = _request(args), Repository.here()
    check_html(args, [])
    good, bad = repository.ends(args.good, args.bad)
    fixed = sorted((name, value) for name, value in vars(args).items() if name not in _FREE)
    settings = _digest([(name, value) for name, value in fixed if value], Path.cwd())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or home() / ".cache", "kerntax")
    folder = Path(args.output or cache / f"bisect-{_digest(good, bad, settings)}")
    target = _target(args, folder)
    kernel = args.kernel[0] if args.kernel else None
    wishes = Wishes(
        *(repository, good, bad, args.build, args.incremental, kernel),
        *(request, tick_options(args), settings, target),
    )
    try:
        with progress_bar() as on_progress:
            listener = Listener(
                lambda line: say(masked(line)),
                lambda step: say(masked(step_line(step))),
                _notes_only(on_progress),
            )
            with Bisector(wishes, folder, listener) as bisector:
                finding = bisector.search()
    except BaseException:
        if not args.output and folder.exists():
            say(f"The bisection is kept in {folder}, and the same command resumes it.")
        raise
    finally:
        print_notices(console(stderr=True), target.notices)
    drop_to_caller([folder])
    bisection = bisector.result(finding)
    _show(bisection, args, folder)
    if not args.output:
        if finding.outcome in ("out-of-time", "skipped"):
            say(f"The bisection and its logs are kept in {folder}")
        else:
            remove(folder)
    return 0 if bisection.finding.first_bad else CANNOT_TELL


def _target(args: argparse.Namespace, folder: Path) -> Target:
    """With no kernel yet."""
    if args.kernel and args.host and not args.reboot:
        raise InputError("each commit's kernel has to be booted on the host: add --reboot")
    without = argparse.Namespace(**vars(args) | {"kernel": None, "output": str(folder)})
    return study_of(without, guests=bool(args.kernel))[0]


def _notes_only(on_progress: OnProgress) -> OnProgress:
    """In a log, the lines for each step are progress enough."""

    def hear(done: int, total: int, text: str) -> None:
        if text.startswith(NOTE) or (sys.stderr.isatty() and not text.startswith(PLAN)):
            on_progress(done, total, text)

    return hear


def _request(args: argparse.Namespace) -> Request:
    """What is wrong with it is refused now, and not after the first builds."""
    for option in USER_OPTIONS:
        if option.scope is Scope.ATTACHING and getattr(args, option.name):
            raise InputError(f"a bisection starts the workload itself: leave out {option.flag}")
    for flag, given in ("--ladder", args.ladder), ("--label", args.label):
        if given:
            raise InputError(f"a bisection's sides are its commits: leave out {flag}")
    if args.backend == "bcc":
        raise InputError("without BTF, a bisection can only time the runs: give --passes bare")
    for name in "mode", "command", "kernel", "host":
        if len(getattr(args, name) or ()) > 1:
            raise InputError(f"a bisection's sides are its commits: give --{name} only once")
    if args.kernel and re.match(r"[^/]*=", args.kernel[0]):
        raise InputError("a bisection names each kernel by its commit: give --kernel no label")
    if args.passes and "bare" not in args.passes.split(","):
        raise InputError("a bisection compares bare runs: add bare to --passes")
    if not args.kernel and _TICKS_AT_RELATIVE_PATH.match(args.tick or ""):
        raise InputError(
            "--tick names a file by a relative path, but each commit has a folder of its own. Use "
            "marker, syscall:NAME, a log on standard output, or an absolute path"
        )
    request = replace(request_of(args, boots=bool(args.kernel)), boots=args.boots)
    check_workload(request)
    if not args.command:
        return request
    ((_, text),) = recorder.labels(args.command)  # its own label would name every side
    return replace(request, command=("sh", "-c", text)).changed(
        None, command=None, workload=args.workload or Path(text.split()[0]).name
    )


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _show(bisection: Bisection, args: argparse.Namespace, folder: Path) -> None:
    masker = Masker()
    shared = masker.whole(bisection), masker.words(("kerntax", *sys.argv[1:]))
    report = folder / "report.html" if args.output else None
    try:
        if args.json:
            print_json(bisect_json(bisection))
        elif wants_text(args):
            print_text(brief_bisection(*shared, mail=args.mail), args)
        else:
            print_blocks(console(), bisect_summary(bisection), everything=args.all)
        sys.stdout.flush()
    finally:  # even if nobody reads standard output any more
        if paths := list(filter(None, (report, args.html))):
            from kerntax.render.html.page import render_page  # matplotlib is slow to load

            page = render_page(bisection_page(*shared))
            for path in paths:
                write_text(path, page)
    tell(args, *([f"Report: {report}"] if report else []))
    say_written(args.html)
