"""systemd-boot's one-shot entry, an EFI variable that the loader deletes as it reads it."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from shlex import join, quote

from kerntax.collect.targets.ssh.booting.methods import ENTRY, UNUSED, Loader, quoted
from kerntax.collect.targets.ssh.booting.survey import EFI_VARIABLES, BootFiles

# A variable's file holds four bytes of attributes, and then UTF-16. It cannot be sought in.
_READING = f"""
loader_variable() {{
    set -- {EFI_VARIABLES}/$1-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f
    [ ! -e "$1" ] || cat "$1" | tail -c +5 | tr -d '\\000'
}}
"""


class SystemdBoot(Loader):
    name = title = "systemd-boot"
    surveying = f"""{_READING}
case $(loader_variable LoaderInfo) in systemd-boot*)
    for variable in Selected Default OneShot; do
        fact "loader_$variable" "$(loader_variable LoaderEntry$variable)"
    done
    partition=$(bootctl --print-boot-path) && [ -d "$partition/loader" ] &&
        fact loader_partition "$partition" && fact_of_room systemd-boot_room "$partition"
    [ ! -d "$partition/loader/entries" ] || fact loader_entries yes
    [ ! -w {EFI_VARIABLES} ] || fact loader_writable yes
esac
"""

    @property
    def partition(self) -> PurePosixPath:
        return PurePosixPath(self.survey.get("loader_partition"))

    def obstacle(self) -> str | None:
        has = self.survey.get
        if not has("loader_Selected"):
            return "it did not make the present boot"
        if not has("loader_partition"):
            return "bootctl does not find its partition mounted"
        if not has("loader_writable"):
            return "the EFI variables are read-only"
        if not self.survey.room("systemd-boot_room"):
            return f"{self.partition} is full or read-only"
        return None

    def pending(self) -> str | None:
        return "bootctl set-oneshot ''" if self.survey.get("loader_OneShot") else None

    def reaches(self, path: PurePosixPath) -> bool:
        mounts = (self.partition, PurePosixPath("/boot/efi"))  # which may be mounted inside it
        return next((above for above in path.parents if above in mounts), None) == self.partition

    def arming(self, files: BootFiles, words: Sequence[str]) -> str:
        copying, (image, *archives) = self.staged(files)
        lines = [f"title {ENTRY}", f"linux {image}", *(f"initrd {path}" for path in archives)]
        lines.append(f"options {' '.join(words)}")
        return f"""
{copying}
{join(["bootctl", "set-default", pinned]) if (pinned := self._pinned()) else ""}
mkdir -p {quoted(self._entry().parent)}
printf '%s\\n' {join(lines)} >{quoted(self._entry())}
sync
bootctl set-oneshot {self._entry().name}
"""

    def disarming(self) -> str:
        if not self.survey.get("loader_partition"):
            return ""
        entries, loader = self._entry().parent, quoted(self.partition / "loader")
        script = f"""{_READING}
[ -d {loader} ] || {{ echo {loader} is not there >&2; exit 1; }}
if [ "$(loader_variable LoaderEntryOneShot)" = {self._entry().name} ]; then
    echo {UNUSED}
    bootctl set-oneshot ''
fi
rm -rf {quoted(self._entry())} {quoted(self.staging)}
"""
        if not self.survey.get("loader_entries"):
            script += f"rmdir {quoted(entries)} 2>/dev/null || true\n"
        if pinned := self._pinned():
            script += f"""
if [ "$(loader_variable LoaderEntryDefault)" = {quote(pinned)} ]; then
    sync
    bootctl set-default ''
fi
"""
        return script

    def _entry(self) -> PurePosixPath:
        return self.partition / f"loader/entries/{ENTRY}.conf"

    def _pinned(self) -> str:
        """The default for as long as our entry exists, which could sort first and become it."""
        return "" if self.survey.get("loader_Default") else self.survey.get("loader_Selected")
