"""Names that compilers, linkers and runtimes give to one function."""

import pytest

from kerntax.stacks.function_names import plain_name, unversioned
from kerntax.stacks.profile import Frame


@pytest.mark.parametrize(
    "name",
    [
        *("f", "f.isra.0", "f.constprop.0.isra.0", "f.part.12", "f.cold", "f.cold.1"),
        *("f.part.0.cold", "f.llvm.8034729107", "f.lto_priv.0", "f.localalias", "f.123"),
        *("f.__uniq.1234.llvm.77", "f.specialized.1", "f@@GLIBC_2.34", "f@GLIBC_2.2.5"),
        *("f [clone .isra.0] [clone .cold]", "f (.llvm.12)", "f::h0123456789abcdef"),
    ],
)
def test_a_suffix_is_dropped(name):
    assert plain_name(Frame(name, "app")) == "f"


@pytest.mark.parametrize(
    "name",
    [
        *("memcpy@plt", "main.part", "strings.split", "main.run.func1.2", "main.(*T).cold"),
        *("main.Tree.clone", "main.split.func1", "[app+0x10#ab]", "ns::f(int)", "sha256_block"),
    ],
)
def test_other_names_stay_whole(name):
    assert plain_name(Frame(name, "app")) == name


def test_generated_code_loses_its_folder_and_line():
    assert plain_name(Frame("JS:fib /old/src/a.js:3:13", "[jit]")) == "JS:fib a.js"
    assert plain_name(Frame("py::spin:/new/a.py", "[jit]")) == "py::spin:a.py"


def test_thunks_are_one_whichever_register_they_use():
    names = {plain_name(Frame(f"__x86_indirect_thunk_{r}", "", "kernel")) for r in ("rax", "r11")}
    assert names == {"__x86_indirect_thunk"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("libfoo.so.1.2", "libfoo.so.1.3"),
        ("libc-2.31.so", "libc.so.6"),
        ("python3.11", "python3.12"),
    ],
)
def test_versions_of_a_file_are_alike(old, new):
    assert unversioned(old) == unversioned(new)
