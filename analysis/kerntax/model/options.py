"""The recorder's options. argparse reads this table, and the recorder's parser is made from it."""

from dataclasses import dataclass
from enum import Enum, auto


class Value(Enum):
    """What an option takes. The recorder keeps it in `struct options`, under the option's name."""

    NOTHING = auto()
    TEXT = auto()
    WHOLE = auto()  # within `limits`
    POSITIVE = auto()
    TIME = auto()  # the member's name ends in _ns
    SIZE = auto()  # the member's name ends in _bytes
    CPUS = auto()
    OWN = auto()  # it has no member: take_NAME() in config/options.c reads it


class Scope(Enum):
    """What an option is about, which decides where it may be given."""

    RECORDING = auto()
    WORKLOAD = auto()  # a suite's file sets it for each workload
    CONDITIONS = auto()  # it changes what is measured, so all parts of a suite must agree on it
    ATTACHING = auto()  # it is for something that is already running
    INTERNAL = auto()  # kerntax gives it to the recorder, and does not offer it to users


@dataclass(frozen=True)
class Option:
    """One option. Without a `metavar` it takes no value."""

    flag: str
    metavar: str
    value: Value
    help: str
    scope: Scope = Scope.RECORDING
    short: str = ""
    repeats: bool = False
    limits: tuple[int, int] = (0, 0)
    default: int = 0  # before cli/option_rules.c fills in those that depend on other options

    @property
    def name(self) -> str:
        """Its name in argparse's namespace and in C."""
        return self.flag.removeprefix("--").replace("-", "_")


# fmt: off
OPTIONS = (
    Option("--output", "DIR", Value.TEXT, "the recording; a new or empty folder", short="-o"),
    Option("--mode", "MODE", Value.OWN, "default, ssbd, ibpb, or the boot mode in force; join "
           "with +. Repeat it; the first is the baseline", repeats=True),
    Option("--command", "[LABEL=]CMD", Value.OWN, "a shell command, in place of -- COMMAND. Repeat "
           "it to compare commands; the first is the baseline", Scope.WORKLOAD, repeats=True),
    Option("--precision", "PCT", Value.POSITIVE, "stop once the 95% interval reaches this many "
           "points each way (0.5, or a tenth of the change; 5 for one mode's mean)"),
    Option("--budget", "TIME", Value.OWN, "stop after this long in any case (60s, or 10 rounds if "
           "they take longer)"),
    Option("--runs", "N", Value.WHOLE, "exactly N rounds of every pass, in place of those two",
           limits=(1, 100_000)),
    Option("--warmup", "N", Value.WHOLE, "unrecorded runs in each mode (1)",
           limits=(0, 100_000), default=1),
    Option("--pairing", "auto|slices|rounds", Value.OWN, "let the sides take turns every few ms, "
           "or make whole runs (auto: slices where that is safe and fair)"),
    Option("--passes", "LIST", Value.OWN, "of bare,ledger,sample (these three), counters (where "
           "there is a PMU), tax and offcpu"),
    Option("--cpus", "LIST", Value.CPUS, "run the workload on these CPUs, such as 1 or 0-3,8",
           Scope.CONDITIONS),
    Option("--user", "USER", Value.OWN, "run the workload as USER (the caller of sudo)"),
    Option("--prepare", "CMD", Value.TEXT, "a shell command to run, untimed, before each run",
           Scope.WORKLOAD),
    Option("--server", "CMD", Value.TEXT, "a shell command to start before each run and stop after",
           Scope.WORKLOAD),
    Option("--ready", "CMD", Value.TEXT, "a shell command that succeeds once the server is ready",
           Scope.WORKLOAD),
    Option("--server-cpus", "LIST", Value.CPUS, "the server's CPUs (those of --cpus)",
           Scope.CONDITIONS),
    Option("--background", "CMD", Value.TEXT, "a shell command to keep running, untraced, during "
           "each run", Scope.CONDITIONS),
    Option("--background-cpus", "LIST", Value.CPUS, "its CPUs (those of --cpus)", Scope.CONDITIONS),
    Option("--cooldown", "TIME", Value.TIME, "rest for this long between runs", Scope.CONDITIONS),
    Option("--timeout", "TIME", Value.TIME, "give up on a run that takes longer, such as 90s"),
    Option("--tick", "SOURCE", Value.OWN, "marker, syscall:NAME, uprobe:BINARY:SYMBOL, "
           "usdt:BINARY:PROVIDER:NAME or log:FORMAT[:FILE]", Scope.WORKLOAD),
    Option("--ops", "N", Value.POSITIVE, "operations in a run, to compare time per operation",
           Scope.WORKLOAD),
    Option("--ops-pattern", "REGEX", Value.TEXT, "read them from each run's output: the first "
           "group of the last match, as in '([0-9]+) requests'", Scope.WORKLOAD),
    Option("--counters", "LIST", Value.TEXT, "perf events to count in a pass of their own, or none "
           "(auto: cycles, instructions, TLB and branch misses)"),
    Option("--powercap", "DIR", Value.TEXT, "where to read RAPL's energy (/sys/class/powercap)"),
    Option("--label", "NAME", Value.TEXT, "what to call this recording in comparisons"),
    Option("--workload", "NAME", Value.TEXT, "what to call the workload (the command's name)",
           Scope.WORKLOAD),
    Option("--pid", "PID", Value.OWN, "attach to this process and its descendants; PID,PID too",
           Scope.ATTACHING, short="-p", repeats=True),
    Option("--cgroup", "PATH", Value.OWN, "attach to this cgroup (v2) and those below it",
           Scope.ATTACHING),
    Option("--all-cpus", "", Value.OWN, "attach to everything, the idle CPUs included",
           Scope.ATTACHING, short="-a"),
    Option("--duration", "TIME", Value.OWN, "how long to stay attached (until Ctrl-C)",
           Scope.ATTACHING),
    Option("--alternate", "", Value.NOTHING, "when attached, give each pass windows of its own",
           Scope.ATTACHING),
    Option("--resolution", "TIME", Value.TIME, "the ledger's time slice (100ms; 1ms for ticks from "
           "a log); 0 keeps every span", default=-1),
    Option("--sampler", "bpf|perf", Value.OWN, "perf has `perf record` take the CPU samples, as a "
           "cross-check"),
    Option("--frequency", "HZ", Value.WHOLE, "stack samples a second on each CPU (1999; 199 when "
           "emulated, or attached without --alternate)", limits=(1, 50_000)),
    Option("--buffer", "SIZE", Value.SIZE, "each CPU's ring buffer (8M, or 4M without stacks; 4M "
           "or 1M above 8 CPUs; 32M with --resolution 0; a big machine's CPUs share 128M)"),
    Option("--max-threads", "N", Value.WHOLE, "traced threads alive at once (8192)",
           limits=(4, 1_000_000), default=8192),
    Option("--no-calibration", "", Value.NOTHING, "skip it; the ledger cannot then be corrected"),
    Option("--recalibrate", "", Value.NOTHING, "reuse none of this boot's earlier calibrations"),
    Option("--check", "", Value.NOTHING, "check the options and the modes, and record nothing",
           Scope.INTERNAL),
    Option("--labels", "", Value.NOTHING, "print each --command's label and text, ended by NULs",
           Scope.INTERNAL),
    Option("--turns", "DEVICE", Value.TEXT, "take turns with other guests, as the host at this "
           "serial port says", Scope.INTERNAL),
    Option("--features", "", Value.NOTHING, "print which tracing features work here, as JSON",
           Scope.INTERNAL),
    Option("--progress-lines", "", Value.NOTHING, "print progress as lines, for another program",
           Scope.INTERNAL),
)
# fmt: on

USER_OPTIONS = tuple(option for option in OPTIONS if option.scope is not Scope.INTERNAL)
