"""Kernels to boot, and a quick way to run a script under one."""

import pytest

from tests.guest import bare
from tests.guest.kernels import FOLDER, unpacked

KERNELS = unpacked()
NO_KERNEL = "no kernel is unpacked in build/kernels: run `make kernels`"


@pytest.fixture(scope="session")
def kernels():
    """Every unpacked kernel, oldest first."""
    if not KERNELS:
        pytest.skip(NO_KERNEL)
    return KERNELS


@pytest.fixture(scope="session")
def kernel(kernels):
    """The kernel for tests that need only one: the oldest, which has the fewest BPF features."""
    return kernels[0]


@pytest.fixture(scope="session")
def realtime_kernel():
    """Debian's PREEMPT_RT kernel, which is none of `kernels`."""
    found = unpacked(FOLDER / "realtime")
    if not found:
        pytest.skip("no real-time kernel is unpacked in build/kernels: run `make kernels`")
    return found[-1]


@pytest.fixture(scope="session")
def arm64_kernel():
    """Debian's arm64 kernel, which is none of `kernels`."""
    found = unpacked(FOLDER / "arm64")
    if not found:
        pytest.skip("no arm64 kernel is unpacked in build/kernels: run `make kernels`")
    return found[-1]


@pytest.fixture(scope="session", params=KERNELS or [None], ids=lambda k: k.label if k else "none")
def each_kernel(request, kernels):
    """Repeats a test for every kernel."""
    return request.param


@pytest.fixture(scope="session")
def bare_guest(tmp_path_factory):
    """`bare_guest(kernel, script, **options)` is `bare.run` in a folder of its own."""

    def run(kernel, script, **options):
        return bare.run(kernel, script, tmp_path_factory.mktemp("guest"), **options)

    return run
