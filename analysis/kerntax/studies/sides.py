"""The commands of `--command`, and what their sides will be called."""

from collections.abc import Sequence

from kerntax.collect import recorder
from kerntax.model.errors import InputError
from kerntax.studies.request import Request


def with_labels(request: Request) -> Request:
    """Each of several commands as LABEL=CMD.

    A default label depends on which files exist, so it is chosen once for all boots.
    """
    given = request.options["command"] or []
    if len(given) < 2:
        return request
    if request.ladder:
        raise InputError("a ladder prices the mitigations of one command: give --command once")
    return request.changed(command=[f"{name}={text}" for name, text in recorder.labels(given)])


def side_names(request: Request, modes: Sequence[str]) -> list[str]:
    """For the result of `with_labels`, in the `modes` that have these names."""
    labels = [text.partition("=")[0] for text in request.options["command"] or ()]
    if len(labels) < 2:
        return list(modes)
    return [f"{label}:{mode}" for label in labels for mode in modes] if len(modes) > 1 else labels
