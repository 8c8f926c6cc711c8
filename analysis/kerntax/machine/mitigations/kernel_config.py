"""Compare the configs of two kernels, whose options may have been renamed or added between them."""

from dataclasses import dataclass

from kerntax.machine import Machine

ABSENT = "absent"
"""The value of an option that a config does not mention, as when its version has no such option."""

# Linux 6.9 gave the mitigations' options one prefix. Stable series took only some of the names.
_GIVEN_THE_PREFIX = ("CALL_DEPTH_TRACKING", "PAGE_TABLE_ISOLATION", "RETHUNK", "RETPOLINE", "SLS")
_NEW_NAMES = {
    **{f"CONFIG_{name}": f"CONFIG_MITIGATION_{name}" for name in _GIVEN_THE_PREFIX},
    "CONFIG_CPU_IBPB_ENTRY": "CONFIG_MITIGATION_IBPB_ENTRY",
    "CONFIG_CPU_IBRS_ENTRY": "CONFIG_MITIGATION_IBRS_ENTRY",
    "CONFIG_CPU_SRSO": "CONFIG_MITIGATION_SRSO",
    "CONFIG_CPU_UNRET_ENTRY": "CONFIG_MITIGATION_UNRET_ENTRY",
    "CONFIG_GDS_FORCE_MITIGATION": "CONFIG_MITIGATION_GDS_FORCE",
    "CONFIG_SPECTRE_BHI_ON": "CONFIG_MITIGATION_SPECTRE_BHI",
    "CONFIG_SPECULATION_MITIGATIONS": "CONFIG_CPU_MITIGATIONS",
}
# Linux 6.12 added these options for mitigations that had always been built in and on.
_ONCE_ALWAYS_ON = frozenset(
    f"CONFIG_MITIGATION_{bug}"
    for bug in (
        *("GDS", "L1TF", "MDS", "MMIO_STALE_DATA", "RETBLEED"),
        *("SPECTRE_V1", "SPECTRE_V2", "SRBDS", "SSB", "TAA"),
    )
)


@dataclass(frozen=True)
class ConfigChange:
    """A kernel option that differs. A value is None where it is not set, or may be `ABSENT`."""

    option: str
    baseline: str | None
    other: str | None


def config_changes(baseline: Machine, other: Machine) -> tuple[ConfigChange, ...]:
    """The options that differ, if both configs are known.

    Those that both configs have come first, and within each group those about mitigations.
    """
    if not baseline.config or not other.config:
        return ()
    before, after = _options(baseline), _options(other)
    # Within one release, an option is missing only because something that it needs is off.
    missing = None if baseline.release == other.release else ABSENT
    changes = [
        ConfigChange(option, before.get(option, missing), after.get(option, missing))
        for option in sorted(before.keys() | after.keys())
        if before.get(option) != after.get(option)
    ]
    changes.sort(key=lambda c: (ABSENT in (c.baseline, c.other), "MITIGATION" not in c.option))
    return tuple(changes)


def _options(machine: Machine) -> dict[str, str | None]:
    """Every option that a kernel is known to have, under its newest name."""
    stated = {**dict.fromkeys(machine.config_unset), **machine.config}
    options = {_NEW_NAMES.get(option, option): value for option, value in stated.items()}
    mitigates = options.get("CONFIG_CPU_MITIGATIONS", "y")
    if "CONFIG_X86" in options and mitigates and not options.keys() & _ONCE_ALWAYS_ON:
        options |= dict.fromkeys(_ONCE_ALWAYS_ON, "y")
    return options
