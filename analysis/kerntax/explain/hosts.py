"""The same study on several machines. Each is compared only with itself."""

from dataclasses import dataclass

from kerntax.explain.comparison import ComparedStudy


@dataclass(frozen=True, eq=False)
class HostResult:
    """A host can have both: what it finished, and the `error` that kept it from the rest."""

    label: str
    compared: ComparedStudy | None
    error: str | None = None
