"""The state of a machine in one boot: live, from a recording, or from a pasted dump."""

from kerntax.machine.model import Machine
from kerntax.machine.reader import read_machine

__all__ = ["Machine", "read_machine"]
