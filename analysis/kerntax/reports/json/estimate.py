"""The JSON of `estimate`."""

from msgspec import Struct

from kerntax.explain.estimate.prediction import Estimate
from kerntax.model.notices import Notice


class EstimateJson(Struct):
    estimates: tuple[Estimate, ...]
    warnings: tuple[Notice, ...]
