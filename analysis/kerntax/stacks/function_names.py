"""What stays the same in the name of a function, or of its file, from one build to the next."""

import re
from functools import lru_cache

from kerntax.stacks.kernel_names import BPF_PROGRAM
from kerntax.stacks.profile import Frame

# What GCC and LLVM append to a copy or a piece of a function, or to make a local name unique.
_COPY = (
    r"\.(?:isra|constprop|part|cold|hot|llvm|lto_priv|localalias|__uniq|__part|specialized|argprom"
    r"|argelim|simdclone|clone|cfi|cfi_jt|warm|split)(?:\.\w+)*"
)
_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"@@?(?!plt$)[A-Za-z]\w*_[\w.]+$", ""),  # a symbol's version
        (r"(?: \[clone \.[\w.]+\]| \(\.[\w.]+\))+$", ""),  # as demanglers write a suffix
        (rf"^([\w$]+)(?:\.\d+)*{_COPY}$", r"\1"),
        (r"^([\w$]+)(?:\.\d+)+$", r"\1"),
        (r"\.(?:llvm|__uniq)\.\d+$", ""),
        (r"::h[0-9a-f]{16}$", ""),  # Rust's hash
        (rf"^{BPF_PROGRAM}_", "bpf_prog_"),
        # Which register a branch goes through is the compiler's choice.
        (r"^(__x86_indirect_\w*thunk|__llvm_retpoline)_r\w+$", r"\1"),
    )
)
# Go puts a package before each name, so that `main.part` and `cache.cold` are whole functions.
_SURE_COPY = re.compile(r"\.(?:cold|localalias|cfi|cfi_jt|\d+)$")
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
    if re.fullmatch(r"\w+\.\w+", name) and not _SURE_COPY.search(name):
        return name
    for pattern, replacement in _REWRITES:
        name = pattern.sub(replacement, name)
    return name


def unversioned(file: str) -> str:
    """`libfoo.so` for `libfoo.so.1.2` and for `libfoo-1.3.so`."""
    return _VERSION.sub("", file)
