"""The state of a machine in one boot: live, from a recording, or from a pasted dump."""

from kerntax.machine.reader import read_machine
from kerntax.machine.state import Machine

__all__ = ["Machine", "read_machine"]
