"""What can go wrong with a target, by what a study should do next."""

from kerntax.model.errors import MeasurementError


class BootError(MeasurementError):
    """One boot failed: it did not come up, panicked or hung. Other boots can still be made."""


class LostError(BootError):
    """The connection broke or could not be made, so a command's outcome is unknown."""


class RefusedError(LostError):
    """The host answered, and its sshd or sudo refused, as when a key or a ticket has expired."""


class DownError(MeasurementError):
    """No further boot can be made, for instance because the machine cannot be brought back."""
