"""KVM inside an emulated guest: QEMU emulates AMD's SVM, so Debian's kvm_amd loads."""

from tests.conftest import ROOT
from tests.guest import bare

CPU = "EPYC"
PROGRAMS = [ROOT / "build/kerntax-record", ROOT / "build/programs/tiny_vm"]
LOAD = "for module in /kvm/*; do insmod $module; done"


def modules(kernel):
    """The `files` that `LOAD` loads."""
    needed = enumerate(bare.modules_for(kernel, "kvm_amd"))
    return {f"kvm/{number}-{module.name}": module for number, module in needed}
