"""What the user says about rebooting a host."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RebootOptions:
    method: str = "auto"
    boot_timeout_s: float = 600
    """From the order to reboot until ssh answers. A server's firmware alone takes minutes."""
    settle_s: float = 120
    """The longest wait for a new boot to fall idle."""
    power_command: str | None = None
    """A shell command, run on this machine, that cycles the host's power."""
