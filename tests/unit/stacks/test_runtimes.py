"""Generated functions' names, and the advice on runtimes' flags."""

import pytest

from kerntax.stacks.alignment import lined_up
from kerntax.stacks.profile import Frame, Profile
from kerntax.stacks.runtimes import lasting_name, missing_flags
from kerntax.stacks.unnamed import Unnamed, unnamed_function

GENERATED = Frame("[jit]", "[jit]")


@pytest.mark.parametrize(
    ("name", "lasting"),
    [
        *((f"JS:{tier}f /a.js:1:9", "JS:f /a.js:1:9") for tier in ("", "~", "^", "+", "*", "*'")),
        ("LazyCompile:*f /a.js:1", "JS:f /a.js:1"),
        ("Eval:~ /a.js:1:1", "JS: /a.js:1:1"),
        ("JS:open /a.js:1:1", "JS:open /a.js:1:1"),
        ("Builtin:GetProperty", "Builtins_GetProperty"),
        ("BytecodeHandler:LdaSmi.Wide", "Builtins_LdaSmiWideHandler"),
        ("JS:add-3-liftoff", "JS:add-3"),
        ("void A$$Lambda$14/0x00007f0c44000a08.run()", "void A$$Lambda.run()"),
        ("void A$$Lambda/0x000000001d040210.run()", "void A$$Lambda.run()"),
        ("A$$Lambda$7/1831932724.run", "A$$Lambda.run"),
        ("int LambdaForm$MH/0x0000000800c01000.invoke(int)", "int LambdaForm$MH.invoke(int)"),
        ("void jdk.proxy2.$Proxy12.run()", "void jdk.proxy.$Proxy.run()"),
        ("GeneratedMethodAccessor41.invoke()", "GeneratedMethodAccessor.invoke()"),
        ("A$$EnhancerBySpringCGLIB$$9f3a1c2e.f()", "A$$EnhancerBySpringCGLIB.f()"),
        ("void [app] A::F()[OptimizedTier1]", "void [app] A::F()"),
        ("void A$1.lambda$main$0(int[])", "void A$1.lambda$main$0(int[])"),
        ("py::f:/tmp/0x12345678/a.py", "py::f:/tmp/0x12345678/a.py"),
    ],
)
def test_a_name_loses_only_what_changes_from_run_to_run(name, lasting):
    assert lasting_name(name) == lasting


def advice(*stacks):
    weights = {(Frame(process, "", "process"), *frames): w for process, w, *frames in stacks}
    return " ".join(notice.message for notice in missing_flags(weights, "a"))


@pytest.mark.parametrize(
    ("module", "flag"),
    [
        ("libjvm.so", "DumpPerfMapAtExit"),
        ("libnode.so.108", "--perf-basic-prof"),
        ("libcoreclr.so", "DOTNET_PerfMapEnabled=1"),
        ("beam.smp", "+JPperf true"),
        ("libruby-3.3.so.3.3.8", "--yjit-perf"),
        ("other", "/tmp/perf-PID.map"),
    ],
)
def test_the_flag_is_that_of_the_process_with_the_unnamed_code(module, flag):
    bystander = "bystander", 10, Frame("f", "wasmtime")
    said = advice(bystander, ("app", 10, Frame("f", module)), ("app", 80, GENERATED))
    assert said.startswith("80% of a ")
    assert flag in said


def test_a_little_unnamed_code_is_not_worth_a_warning():
    assert not advice(("app", 96, Frame("f", "libjvm.so")), ("app", 4, GENERATED))


@pytest.mark.parametrize(
    ("module", "told"),
    [
        ("python3.9", False),
        ("python3.11", False),
        ("python3.12", True),
        ("libpython3.13t.so", True),
    ],
)
def test_only_a_python_that_has_the_flag_is_told_of_it(module, told):
    assert ("-X perf" in advice(("app", 1, Frame("_PyEval_EvalFrameDefault", module)))) == told


def test_node_is_told_of_interpreted_functions_only_where_they_do_the_work():
    interpreted, compiled = (
        Frame("Builtins_InterpreterEntryTrampoline", "node"),
        Frame("JS:f", "[jit]"),
    )
    assert "--interpreted-frames-native-stack" in advice(("node", 1, compiled, interpreted))
    assert not advice(("node", 1, interpreted, compiled))


def test_an_unnamed_functions_frame_says_where_it_is():
    assert unnamed_function("[libc++.so+0x1a0#00c0ffee]") == Unnamed("libc++.so", 416, "00c0ffee")
    assert unnamed_function("[libc.so.6]") is None


@pytest.mark.parametrize(
    ("build", "shared"), [("aaaaaaaa", "[new+0x10#aaaaaaaa]"), ("bbbbbbbb", "[new]")]
)
def test_unnamed_functions_line_up_only_within_one_build(build, shared):
    baseline, other = (
        Profile("", file, {(Frame(file, "", "process"), Frame(f"[{file}+0x10#{tag}]", file)): 1})
        for file, tag in (("old", "aaaaaaaa"), ("new", build))
    )
    for profile in lined_up(baseline, other):
        assert [[frame.name for frame in stack] for stack in profile.weights] == [["new", shared]]
