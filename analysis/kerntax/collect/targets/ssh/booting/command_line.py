"""The kernel command line of a one-shot boot: the host's own, then ours, then the mode's."""

import re
from collections.abc import Sequence

from kerntax.model.modes import PARAMETERS, split_arguments

PANIC_S = 3
"""How long a kernel that has panicked waits before it reboots."""
MAX_BYTES = 1900
"""x86 and arm64 take 2047, and the boot loader adds the paths of its files."""

# The kernel passes over a parameter with a dot that no module claims.
_MARK = "kerntax.boot"
_FROM_LOADER = ("BOOT_IMAGE", "initrd")
# Debian's initramfs obeys panic= too. Dracut's needs its own words, or it waits at a prompt.
_GIVE_UP = (f"panic={PANIC_S}", "oops=panic", "rd.shell=0", "rd.emergency=reboot")


def own_words(line: str) -> list[str]:
    """A command line, without what the boot loader added to it."""
    return [word for word in split_arguments(line) if _key(word) not in _FROM_LOADER]


def compose(own_line: str, kernel_key: str, arguments: Sequence[str]) -> list[str]:
    """A mitigation's parameter among the mode's `arguments` replaces the host's own."""
    own = own_words(own_line)
    end = own.index("--") if "--" in own else len(own)  # the rest is for init
    replaced = PARAMETERS & {_key(argument) for argument in arguments}
    kept = [word for word in own[:end] if _key(word) not in replaced]
    return [*kept, *_GIVE_UP, f"{_MARK}={kernel_key}", *arguments, *own[end:]]


def kernel_key_in(line: str) -> str | None:
    """None unless the boot is one of ours."""
    marks = (word for word in split_arguments(line) if _key(word) == _MARK)
    return next((word.partition("=")[2] for word in marks), None)


def missing_from(line: str, words: Sequence[str]) -> list[str]:
    """Those of `words` that a kernel with this command line was not given."""
    given = {unquoted(word) for word in split_arguments(line)}
    return [word for word in words if unquoted(word) not in given]


def unquoted(word: str) -> str:
    """GRUB quotes a word with a space whole, and puts a backslash before quotes and backslashes."""
    return re.sub(r"""\\(["'\\])|\"""", lambda found: found[1] or "", word)


def _key(word: str) -> str:
    return unquoted(word).partition("=")[0].replace("-", "_")
