"""How the mitigations of KVM guests differ from their host's.

A guest's kernel chooses for itself, from the CPU that QEMU shows it and from its own config.
"""

from collections.abc import Sequence

from kerntax.machine import Machine
from kerntax.machine.mitigations.detect import variants_in_force
from kerntax.model.notices import Notice


def compare_with_host(guests: Sequence[Machine], host: Machine) -> Notice | None:
    """Name what the host has and none of `guests` has, and what all of them have and it has not."""
    at_home, each = _acting(host), [_acting(guest) for guest in guests]
    lacking, extra = at_home.difference(*each), set.intersection(*each) - at_home
    parts = [
        f"{verb} {', '.join(sorted(names))}"
        for verb, names in (("lacked", lacking), ("had", extra))
        if names
    ]
    if not parts:
        return None
    return Notice(
        "guest-differs",
        f"unlike its host, the guest {' and '.join(parts)}. The results hold for the guest: for "
        "the host's own prices, record on the host.",
    )


def _acting(machine: Machine) -> set[str]:
    variants = variants_in_force(machine)
    return {f"{name} ({variant})" if variant else name for name, variant in variants.items()}
