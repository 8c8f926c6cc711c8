"""kexec: the running kernel starts the next one. Nothing is written to the disk."""

from collections.abc import Sequence
from shlex import join

from kerntax.collect.targets.ssh.booting.methods import Method
from kerntax.collect.targets.ssh.booting.survey import BootFiles
from kerntax.model.notices import Notice

NOT_RESET = Notice(
    "kexec",
    "the host was booted by kexec, which does not reset the firmware, the devices, the microcode "
    "or the CPU's control registers. A mitigation that is a CPU setting, such as Automatic IBRS, "
    "can stay on in a boot that reports it off. Use the boot loader to price those.",
)


class Kexec(Method):
    name = title = "kexec"
    # The flag ibrs_enhanced stands for AMD's Automatic IBRS too.
    surveying = """
! command -v kexec >/dev/null || fact kexec_tools yes
[ ! -e /sys/kernel/kexec_loaded ] || fact kexec_in_kernel yes
fact_from kexec_loaded /sys/kernel/kexec_loaded
fact_from kexec_disabled /proc/sys/kernel/kexec_load_disabled
[ ! -d /run/systemd/system ] && [ ! -x /etc/init.d/kexec ] || fact kexec_at_shutdown yes
! grep -qw ibrs_enhanced /proc/cpuinfo || fact lasting_ibrs yes
"""
    # `kexec -e` by itself would stop no service and unmount nothing.
    restarting = "if [ -d /run/systemd/system ]; then systemctl --no-block kexec; else reboot; fi"

    def obstacle(self) -> str | None:
        has = self.survey.get
        if not has("kexec_in_kernel"):
            return "the kernel was built without it"
        if has("kexec_disabled") == "1":
            return "the sysctl kernel.kexec_load_disabled forbids it"
        if not has("kexec_tools"):
            return "kexec-tools is not installed"
        if not has("kexec_at_shutdown"):
            return "neither systemd nor /etc/init.d/kexec is there to shut down cleanly first"
        return None

    def doubt(self) -> str | None:
        # Linux's head_64.S keeps the bits that it finds in EFER, and old kernels keep SPEC_CTRL's.
        if self.survey.get("lasting_ibrs"):
            return "this CPU's IBRS can stay on through a kexec, in a boot that reports it off"
        return None

    def pending(self) -> str | None:
        return "kexec --unload" if self.survey.get("kexec_loaded") == "1" else None

    def arming(self, files: BootFiles, words: Sequence[str]) -> str:
        # Under lockdown only kexec_file_load is allowed, and some kernels have only kexec_load.
        load = ["kexec", "--kexec-syscall-auto", "--load", str(files.image)]
        # Archives before the last hold microcode, which stays loaded.
        load += [f"--initrd={path}" for path in files.initramfs[-1:]]
        return join([*load, f"--command-line={' '.join(words)}"])

    def disarming(self) -> str:
        return """
if grep -qsx 1 /sys/kernel/kexec_loaded; then kexec --kexec-syscall-auto --unload; fi
rm -f /no-kexec-reboot
"""
