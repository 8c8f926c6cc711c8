"""`--mode ibpb` where the kernel's report of Spectre v2 says nothing of IBPB."""

import subprocess

import pytest

from tests.live.conftest import RECORDER
from tests.live.run_lines import with_mounts

EBPF = "Vulnerable: eIBRS with unprivileged eBPF"


@pytest.mark.parametrize(
    ("report", "cmdline", "status"),
    [
        (EBPF, "quiet", 0),
        ("Vulnerable: eIBRS+LFENCE with unprivileged eBPF and SMT", "quiet", 0),
        (EBPF, "quiet spectre_v2_user=prctl,ibpb", 1),
        ("Mitigation: Retpolines; IBPB: always-on; STIBP: conditional", "quiet", 1),
    ],
)
def test_ibpb_is_a_mode_unless_it_is_always_on(need_mode, tmp_path, report, cmdline, status):
    need_mode("ibpb")
    (tmp_path / "report").write_text(f"{report}\n")
    (tmp_path / "cmdline").write_text(f"{cmdline}\n")
    mounts = {
        "/sys/devices/system/cpu/vulnerabilities/spectre_v2": tmp_path / "report",
        "/proc/cmdline": tmp_path / "cmdline",
    }
    command = RECORDER, "--check", "--passes=bare", "--mode=ibpb", "-o", tmp_path / "out", "true"
    result = subprocess.run(with_mounts(mounts, *command), capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    assert ("did not take effect" in result.stderr) == bool(status)
