"""Restart a host and see it come back, if need be by cycling its power."""

import os
import subprocess
import time
from dataclasses import dataclass

from kerntax.collect.children import when_stopped
from kerntax.collect.targets.faults import DownError, LostError, RefusedError
from kerntax.collect.targets.ssh.booting.command_line import kernel_key_in
from kerntax.collect.targets.ssh.booting.options import RebootOptions
from kerntax.collect.targets.ssh.connection import BOOT_ID, Connection

# It is gone with the boot. While it is there, the host is on its way down.
_LEAVING = "/run/kerntax-restarting"
_LOOKING = f"""
read -r boot_id <{BOOT_ID}; read -r release </proc/sys/kernel/osrelease; read -r line </proc/cmdline
[ -e {_LEAVING} ] || printf '%s\\n' "$boot_id" "$release" "$line"
"""
# Only the boot that was armed is ended, and only once, so a connection that breaks does no harm.
_RESTARTING = f"""
read -r boot_id <{BOOT_ID}
if [ "$boot_id" = "$1" ] && mkdir {_LEAVING} 2>/dev/null; then
    sync
    (eval "$2") >&2 </dev/null
    status=$?
    [ $status = 0 ] || [ $status -gt 128 ] || {{ rmdir {_LEAVING}; exit $status; }}
fi
{_LOOKING}
"""
_ATTEMPT_S = 60
_PAUSE_S = 1


@dataclass(frozen=True)
class Sighting:
    """The boot that a host answered from."""

    boot_id: str
    release: str
    cmdline: str
    after_power_cycle: bool

    @property
    def kernel_key(self) -> str | None:
        """None in a boot of the host's own."""
        return kernel_key_in(self.cmdline)


class Watch:
    """Both `reach` and `restart` raise DownError if the host stays silent."""

    def __init__(self, connection: Connection, options: RebootOptions) -> None:
        self._connection, self._options = connection, options
        self._given_up = False

    def reach(self) -> Sighting:
        """The present boot, or the next if the host is silent or on its way down."""
        return self._await(_LOOKING)

    def restart(self, present: Sighting, restarting: str) -> Sighting:
        """End the `present` boot with the script `restarting`. Gives the next."""
        return self._await(_RESTARTING, present.boot_id, restarting)

    def _await(self, script: str, *arguments: str) -> Sighting:
        host, limit_s = self._connection.destination, self._options.boot_timeout_s
        # A host that we have just given up on gets one more look, and not the whole wait again.
        patience_s = 0 if self._given_up else limit_s
        try:
            return Sighting(*self._poll(script, arguments, patience_s), after_power_cycle=False)
        except RefusedError as error:
            self._given_up = True
            raise DownError(
                f"{error}\nIt refuses the login, which a power cycle does not mend. Check your ssh "
                "agent, ticket or sudo rule"
            ) from None
        except LostError as error:
            silent = f"{host} has not come back within {limit_s:g} s ({error})"
        hopeless, self._given_up = self._given_up, True
        if hopeless or not self._options.power_command:
            advice = "" if self._options.power_command else ", which --power-command can do for you"
            raise DownError(f"{silent}. Cycle its power{advice}")
        stopped: list[bool] = []
        with when_stopped(lambda: stopped.append(True)):  # halfway, it would leave the power off
            self._cycle_power(self._options.power_command)
        if stopped:
            self._given_up = False
            raise KeyboardInterrupt
        try:
            return Sighting(*self._poll(script, arguments, limit_s), after_power_cycle=True)
        except LostError:
            raise DownError(f"{silent}, nor after a power cycle. Look at its console") from None

    def _poll(
        self, script: str, arguments: tuple[str, ...], patience_s: float
    ) -> tuple[str, str, str]:
        deadline = time.monotonic() + patience_s
        refusal = None  # kept, because sshd soon drops the connections of a client that it refuses
        while True:
            try:
                result = self._connection.shell(script, *arguments, timeout_s=_ATTEMPT_S)
                if result.status < 128:  # or else the shutdown has killed the script
                    self._connection.check("begin a reboot", result.status, result.stderr)
                if len(lines := result.text.split("\n")) == 3:
                    self._given_up = False
                    return lines[0], lines[1], lines[2]
                why, refusal = "it is still shutting down", None
            except LostError as error:
                why = str(error).partition("\n")[0]
                refusal = error if isinstance(error, RefusedError) else refusal
            if time.monotonic() >= deadline:
                raise refusal or LostError(why)
            time.sleep(_PAUSE_S)

    def _cycle_power(self, command: str) -> None:
        failed = f"{self._connection.destination} does not answer, and --power-command"
        try:
            result = subprocess.run(
                command,
                shell=True,
                start_new_session=True,
                env=os.environ | {"KERNTAX_HOST": self._connection.destination},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=self._options.boot_timeout_s,
            )
        except subprocess.TimeoutExpired:
            raise DownError(f"{failed} did not end in time. Cycle its power by hand") from None
        if result.returncode:
            said = result.stdout.strip()[-500:]
            raise DownError(f"{failed} failed with status {result.returncode}: {said}")
