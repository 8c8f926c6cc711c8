"""Turn perf's samples into the profile of one event."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.stacks import limits
from kerntax.stacks.kernel_names import with_right_names
from kerntax.stacks.perf_script import JIT, PerfSample
from kerntax.stacks.profile import NS_PER_RUN, UNKNOWN, Profile, Stack, summed
from kerntax.stacks.truncation import is_whole

_TIMERS = ("cpu-clock", "task-clock")
_MODIFIERS = re.compile(r":[ukhIGHpPSDWebR]+$")
_PMU_EVENT = re.compile(r"([\w-]+)/([^/]*)/\w*")
_CORE_PMU = re.compile(r"^cpu_(?:core|atom|lowpower)/")
_SETTING = re.compile(r"(?:period|freq|call-graph|stack-size|max-stack|time)=.*|")

_Spot = tuple[Stack, int | None, int | None]


class _Tally:
    """The samples of one event, by stack and instruction."""

    def __init__(self) -> None:
        self.samples: Counter[_Spot] = Counter()
        self.periods: Counter[_Spot] = Counter()
        self.all_have_periods = True


def event_name(event: str) -> str:
    """What an event counts: `cycles` for `cycles:P`, `cpu_core/cycles/` and `cpu-cycles`."""
    name = _MODIFIERS.sub("", event)
    if found := _PMU_EVENT.fullmatch(name):
        before, first = found[1], _MODIFIERS.sub("", found[2].partition(",")[0])
        if _SETTING.fullmatch(first):
            name = before
        elif "=" not in first:  # a raw event has no name but its terms
            name = first
    return "cycles" if name == "cpu-cycles" else name


def is_timer(event: str) -> bool:
    """Whether an event's periods are nanoseconds, and its samples blind to masked code."""
    return event_name(event) in _TIMERS


def profile_of_samples(
    samples: Iterable[PerfSample], name: str, notices: list[Notice], event: str | None = None
) -> Profile:
    """The profile of `event`, or else of the event with most samples, weighted by period."""
    tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
    spots = 0
    for sample in samples:
        tally = tallies[sample.event if sample.event == event else _on_any_core(sample.event)]
        spot = (sample.frames, sample.offset, sample.user_offset)
        spots += spot not in tally.samples
        limits.check_stacks(spots, name)
        tally.samples[spot] += 1
        tally.periods[spot] += sample.period or 0
        tally.all_have_periods &= sample.period is not None
    chosen = _choose(tallies, event, name, notices)
    tally = tallies[chosen]

    stacks, offsets, user_offsets = map(list, zip(*tally.samples, strict=True))
    if is_timer(chosen):
        # Loading pandas and SciPy takes longer than drawing most other files.
        from kerntax.stacks.transitions import with_transitions

        stacks = with_transitions(stacks, offsets, user_offsets, list(tally.samples.values()))
    by_period = tally.all_have_periods and tally.periods.total() > 0
    counted = tally.periods if by_period else tally.samples
    weights = summed(zip(stacks, counted.values(), strict=True))

    unit = NS_PER_RUN if is_timer(chosen) else event_name(chosen) or "events"
    return Profile(
        title=f"Flame graph of {chosen}" if chosen else "Flame graph",
        mode=name,
        weights=with_right_names(weights),
        unit=unit if by_period else "samples",
        samples=tally.samples.total(),
        truncated=math.fsum(weight for stack, weight in weights.items() if not is_whole(stack)),
        notices=(*notices, *_advice(weights, name)),
        per_run=False,
    )


@cache
def _on_any_core(event: str) -> str:
    """On a hybrid CPU, perf splits one event by the kind of core. Each part has only some CPUs."""
    return _CORE_PMU.sub("cpu/", event)


def _choose(
    tallies: dict[str, _Tally], wanted: str | None, name: str, notices: list[Notice]
) -> str:
    if not tallies:
        raise InputError(f"{name} holds no whole sample. Record for longer, with `perf record -g`.")
    events = sorted(tallies, key=lambda event: -tallies[event].samples.total())
    listing = ", ".join(
        f"{event or 'unnamed'} ({tallies[event].samples.total():,} samples)" for event in events[:8]
    )
    if wanted is not None:
        events = [wanted] if wanted in tallies else [e for e in events if event_name(e) == wanted]
        if not events:
            raise InputError(f"{name} has no event {wanted}. Give --event one of: {listing}.")
    if len(events) > 1:
        message = (
            f"{name} holds several events: {listing}. "
            f"Only {events[0]} is drawn; choose another with --event."
        )
        notices.append(Notice("several-events", message))
    return events[0]


def _advice(stacks: Iterable[Stack], name: str) -> Iterator[Notice]:
    frames = {frame for stack in stacks for frame in stack}
    if all(sum(frame.kind != "transition" for frame in stack) <= 2 for stack in stacks):
        yield Notice("no-call-chains", f"{name} has no call chains. Record with `perf record -g`.")
    if any(frame.name == JIT == frame.module for frame in frames):
        yield Notice(
            "jit-unnamed",
            f"Some generated code in {name} has no name. Have the runtime write /tmp/perf-PID.map, "
            "and keep that file until perf.data has been read.",
        )
    kernel = {frame.name for frame in frames if frame.kind == "kernel"}
    if kernel and kernel <= {UNKNOWN, "[kernel]"}:
        yield Notice(
            "kernel-unnamed",
            f"The kernel frames of {name} have no names, so no mitigation can be found in them. "
            "Run `perf script` as root on the machine that recorded it.",
        )
