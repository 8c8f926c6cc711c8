"""Failures that the user can act on. Each message names the cause and the remedy."""


class KerntaxError(Exception):
    """A failure that the command line prints without a traceback."""

    exit_status = 1


class MeasurementError(KerntaxError):
    """The measurement could not be made."""


class InputError(KerntaxError):
    """An option or a file is not usable."""

    exit_status = 2
