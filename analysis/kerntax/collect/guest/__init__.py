"""Run a command under another kernel, or other kernel arguments, in a QEMU guest."""

from kerntax.collect.guest.kernel import Kernel, find_kernel, find_kernels
from kerntax.collect.guest.options import ACCELERATORS, GuestOptions
from kerntax.collect.guest.session import BootResult, boot

__all__ = [
    "ACCELERATORS",
    "BootResult",
    "GuestOptions",
    "Kernel",
    "boot",
    "find_kernel",
    "find_kernels",
]
