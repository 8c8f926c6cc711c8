"""Work a thing out once for each recorded mode. A suite goes over hundreds of them many times."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from kerntax.recording import RecordedMode

_Function = TypeVar("_Function", bound=Callable[..., Any])


def once_per_mode(function: _Function) -> _Function:
    """Cache a function whose first argument is a mode, for as long as that mode lives."""
    known: WeakKeyDictionary[RecordedMode, dict[object, object]] = WeakKeyDictionary()

    @wraps(function)
    def cached(mode: RecordedMode, *arguments: object) -> object:
        results = known.setdefault(mode, {})
        if arguments not in results:
            results[arguments] = function(mode, *arguments)
        return results[arguments]

    return cast(_Function, cached)
