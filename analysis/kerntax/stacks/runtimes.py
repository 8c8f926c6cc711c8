"""Runtimes that generate code: their functions' names, and the flags that make them give those."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from kerntax.model.notices import Notice
from kerntax.stacks.perf_script import JIT
from kerntax.stacks.profile import Stack

_NOTABLE_SHARE = 0.05
_SHALLOW = 100  # frames: such a stack was not cut short by the limit on depth

_V8_TIER = re.compile(r"(?:JS|LazyCompile|(?:Interpreted)?Function|Script|Eval):(?:o?[~^+*]'?)?")
_WASM_TIER = re.compile(r"-(?:liftoff|turbofan)$")
# What goes, in the names of Java's generated classes and of .NET's methods.
_PASSING = re.compile(
    r"(?<=\$\$Lambda)(?:\$\d+)?(?:/\d+(?=\.))?"
    r"|[/.+]0x[0-9a-f]{8,16}\b"
    r"|(?:(?<=\$Proxy)|(?<=jdk\.proxy)|(?<=MethodAccessor)|(?<=ConstructorAccessor))\d+"
    r"|(?<=CGLIB)\$\$[0-9a-f]+"
    r"|\[(?:MinOptJitted|QuickJitted|Optimized(?:Tier1(?:OSR)?)?|InstrumentedTier\w{0,9})\]$"
)

JAVA_FLAGS = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
JAVA_STACK_FLAG = "-XX:+PreserveFramePointer"
NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")

_JVM = "libjvm.so"
_NODE = re.compile(r"node(?:js)?|libnode\.so.*")
_PYTHON = re.compile(r"(?:lib)?python3\.(\d\d)[a-z]*(?:\.so.*)?")
_FIRST_PYTHON_WITH_TRAMPOLINES = 12
_V8_INTERPRETER = "Builtins_InterpreterEntryTrampoline"

_REMEDIES = {
    re.compile(re.escape(_JVM)): (
        f"Start Java with {' '.join(JAVA_FLAGS)} {JAVA_STACK_FLAG}. If it runs on after the "
        "recording, run `jcmd PID Compiler.perfmap` once it has warmed up."
    ),
    _NODE: f"Start Node with {' '.join(NODE_FLAGS)}.",
    re.compile(r"libcoreclr\.so"): "Start .NET with DOTNET_PerfMapEnabled=1.",
    re.compile(r"beam\.smp"): "Start Erlang with +JPperf true.",
    re.compile(r"ruby[\d.]*|libruby.*"): "Start Ruby with --yjit-perf, which needs 3.3 or later.",
    re.compile(r"opcache\.so|php(?:-fpm)?[\d.]*"): "Start PHP with -d opcache.jit_debug=0x10.",
    re.compile(r"wasmtime"): "Start Wasmtime with --profile=perfmap.",
}


def lasting_name(name: str) -> str:
    """A generated function's name without its tier, or the numbers that change with each run."""
    if tier := _V8_TIER.match(name):
        return "JS:" + _WASM_TIER.sub("", name[tier.end() :])
    # V8's own code is called as in its symbol table, whichever of the two has named it.
    if name.startswith("Builtin:"):
        return f"Builtins_{name.partition(':')[2]}"
    if name.startswith("BytecodeHandler:"):
        return f"Builtins_{name.partition(':')[2].replace('.', '')}Handler"
    return name if name.startswith(("py::", "RegExp:")) else _PASSING.sub("", name)


class _Process(NamedTuple):
    weights: Mapping[Stack, float]
    modules: frozenset[str]

    def has(self, module: re.Pattern[str]) -> bool:
        return any(map(module.fullmatch, self.modules))

    def weight(self, counts: Callable[[Stack], bool]) -> float:
        return math.fsum(weight for stack, weight in self.weights.items() if counts(stack))


def missing_flags(weights: Mapping[Stack, float], name: str) -> Iterator[Notice]:
    """A warning for each flag whose lack hides a notable share of the profile `name`."""
    total = math.fsum(weights.values()) or 1
    hidden: defaultdict[tuple[str, str], float] = defaultdict(float)
    for process in _processes(weights):
        for code, text, weight in _lacks(process):
            hidden[code, text] += weight
    for (code, text), weight in hidden.items():
        if weight / total > _NOTABLE_SHARE:
            yield Notice(code, f"{weight / total:.0%} of {name} is in {text}")


def _processes(weights: Mapping[Stack, float]) -> Iterator[_Process]:
    by_name: defaultdict[Stack, dict[Stack, float]] = defaultdict(dict)
    for stack, weight in weights.items():
        by_name[tuple(frame for frame in stack[:2] if frame.kind == "process")][stack] = weight
    for own in by_name.values():
        yield _Process(own, frozenset(frame.module for stack in own for frame in stack))


def _lacks(process: _Process) -> Iterator[tuple[str, str, float]]:
    if JIT in process.modules:
        remedies = (remedy for module, remedy in _REMEDIES.items() if process.has(module))
        remedy = next(remedies, "Have the runtime write /tmp/perf-PID.map.")
        unnamed = process.weight(lambda stack: stack[-1].name == JIT)
        yield "jit-unnamed", f"generated code that has no name. {remedy}", unnamed
    if _JVM in process.modules:
        text = f"Java methods whose callers are not known. Start Java with {JAVA_STACK_FLAG}."
        yield "runtime-flag", text, process.weight(_lacks_java_callers)
    if process.has(_NODE):
        text = f"interpreted JavaScript that has no name. {_REMEDIES[_NODE]}"
        yield "runtime-flag", text, process.weight(_is_interpreted_javascript)
    if _could_name_python(process):
        text = (
            "Python's interpreter, which did not name its functions. "
            "Start Python with -X perf, or set PYTHONPERFSUPPORT=1."
        )
        yield "runtime-flag", text, process.weight(_is_interpreted_python)


def _lacks_java_callers(stack: Stack) -> bool:
    """Beneath every Java method is the JVM's own code, which started the thread's first one."""
    modules = [frame.module for frame in stack if frame.kind == "user"]
    if JIT not in modules or len(modules) > _SHALLOW or stack[-1].name == JIT:
        return False
    return _JVM not in modules[: modules.index(JIT)]


def _is_interpreted_javascript(stack: Stack) -> bool:
    inner = (f for f in reversed(stack) if f.name.startswith(("JS:", JIT, _V8_INTERPRETER)))
    return next(inner, stack[0]).name.startswith(_V8_INTERPRETER)


def _could_name_python(process: _Process) -> bool:
    versions = (int(found[1]) for found in map(_PYTHON.fullmatch, process.modules) if found)
    return max(versions, default=0) >= _FIRST_PYTHON_WITH_TRAMPOLINES and not any(
        frame.name.startswith("py::") for stack in process.weights for frame in stack
    )


def _is_interpreted_python(stack: Stack) -> bool:
    return any(frame.name.startswith("_PyEval_EvalFrameDefault") for frame in stack)
