"""What stays the same in the name of a function, or of its file, from one build to the next."""

import re
from functools import lru_cache

from kerntax.stacks.kernel_names import BPF_PROGRAM
from kerntax.stacks.profile import Frame

# What GCC and LLVM append to a copy or a piece of a function, or to make a local name unique.
# Go puts a package before each name, so a suffix without a number must be an unlikely word.
_COPY = (
    r"\.(?:(?:isra|constprop|part|llvm|lto_priv|__uniq|__part|specialized|clone)"
    r"\.\d+|cold|localalias|argprom|argelim|cfi|cfi_jt|\d+)"
)
_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"@@?(?!plt$)[A-Za-z]\w*_[\w.]+$", ""),  # a symbol's version
        (r"(?: \[clone \.[\w.]+\]| \(\.[\w.]+\))+$", ""),  # as demanglers write a suffix
        (rf"^([\w$]+)(?:{_COPY})+$", r"\1"),
        (r"\.(?:llvm|__uniq)\.\d+$", ""),
        (r"\.abi0$", ""),  # which a stripped Go program's own table leaves out
        (r"::h[0-9a-f]{16}$", ""),  # Rust's hash
        (rf"^{BPF_PROGRAM}_", "bpf_prog_"),
        # Which register a branch goes through is the compiler's choice.
        (r"^(__x86_indirect_\w*thunk|__llvm_retpoline)_r\w+$", r"\1"),
    )
)
_SOURCE = re.compile(r"(?<=[ :])(?:file://)?/(?:[^/]*/)*([^/]*?)(?::\d+)*$")
_VERSION = re.compile(r"(?<=\.so)(?:\.\w+)+$|[-_.]?\d+(?:\.\d+)+|-[0-9a-f]{8,}(?=\.so|$)")


@lru_cache(maxsize=1 << 16)
def plain_name(frame: Frame) -> str:
    """The name of the function in the source, of which the frame may be a copy or a piece."""
    name = frame.name
    if frame.kind not in ("user", "kernel") or name.startswith("["):
        return name
    if frame.module == "[jit]":
        return _SOURCE.sub(r"\1", name)  # another checkout has other folders and line numbers
    for pattern, replacement in _REWRITES:
        name = pattern.sub(replacement, name)
    return name


def unversioned(file: str) -> str:
    """`libfoo.so` for `libfoo.so.1.2` and for `libfoo-1.3.so`."""
    return _VERSION.sub("", file)
