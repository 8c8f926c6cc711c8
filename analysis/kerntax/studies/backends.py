"""One recording on this machine, by the recorder's own probes or by BCC."""

from pathlib import Path

from kerntax.collect import recorder
from kerntax.model.errors import InputError
from kerntax.model.options import USER_OPTIONS, Scope
from kerntax.studies.request import Request

_PROBE_TICKS = ("syscall:", "uprobe:", "usdt:")


def check_backend(request: Request, *, boots: bool = False) -> None:
    """Refuse what the chosen backend cannot do."""
    if request.backend != "bcc":
        return
    options = request.options
    if boots or any(options[one.name] for one in USER_OPTIONS if one.scope is Scope.ATTACHING):
        raise InputError("--backend bcc runs a command on this kernel: it cannot attach or boot")
    if (options["tick"] or "").startswith(_PROBE_TICKS):
        raise InputError("--backend bcc has no tick probes: use --tick marker or --tick log:FORMAT")
    # BCC counts all that the recorder starts, and takes each of its runs for a ledger run.
    if options["background"] or options["counters"] not in (None, "none", "auto"):
        raise InputError("--background and --counters do not work with --backend bcc")
    if options["pairing"] == "slices":
        raise InputError("--backend bcc counts one run at a time: leave out --pairing slices")
    if not set((options["passes"] or "bare").split(",")) <= {"bare", "ledger"}:
        raise InputError("--backend bcc has only the bare and ledger passes: leave out --passes")


def record_here(request: Request, on_progress: recorder.OnProgress) -> None:
    """Make the recording, straight into the folder of --output."""
    options = request.options
    if request.backend != "bcc" or options["passes"] == "bare" or not options["output"]:
        recorder.record(request.arguments(), on_progress)
        return
    from kerntax.collect.bcc import launch  # it needs pandas, which `record` otherwise does without

    # `--counters auto` asks for whatever can be counted, which under BCC is nothing.
    limits = "precision", "budget"
    rest = request.changed(None, output=None, passes=None, counters=None, **dict.fromkeys(limits))
    rest = rest.changed(pairing="rounds")  # its counter cannot tell two live runs apart
    stopping = [f"--{name}={options[name]}" for name in limits if options[name]]
    output = Path(options["output"])
    launch.record(rest.arguments(), stopping, output, on_progress, options["max_threads"])
