"""GRUB's next_entry, with an entry in custom.cfg, which Debian's and Red Hat's grub.cfg both read.

grub.cfg is never written. Nor is a BLS entry, which could sort first and become the default.
"""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from shlex import join, quote

from kerntax.collect.targets.ssh.booting.command_line import unquoted
from kerntax.collect.targets.ssh.booting.methods import ENTRY, UNUSED, Loader, quoted
from kerntax.collect.targets.ssh.booting.survey import BootFiles

_HEADING = "# For one boot by kerntax, which then puts this file back."
# grub-mkconfig loads these before a kernel's own initramfs, where they exist.
_MICROCODE = "intel-uc.img intel-ucode.img amd-uc.img amd-ucode.img early_ucode.cpio microcode.cpio"
_UNWRITABLE = re.compile(r"\b(btrfs|zfs|lvm|diskfilter)\b")
_TITLES = {"lvm": "LVM", "diskfilter": "LVM or RAID", "zfs": "ZFS"}

# The entry exists only after GRUB has read back from the disk that next_entry is gone, so it cannot
# be booted twice. It does not call savedefault. If it fails, GRUB would wait in its menu for ever.
_ENTRY = """
if [ "$kerntax_asked" = {name} ]; then
  set default={own_default}
  load_env next_entry
  if [ -z "$next_entry" ]; then
    set default={name}
    menuentry {name} --id {name} --unrestricted {{
      {video}
      search --no-floppy --fs-uuid --set=root {uuid}
      if linux {linux}; then
        if {initrd}; then boot; fi
      fi
      reboot
    }}
  fi
fi
"""

# On XFS, sync leaves names and sizes in the journal, which GRUB does not read. After a panic it
# would use blocks that the files no longer have. Freezing writes the journal out.
_WRITING_THROUGH = """
for folder in {folders}; do
    [ "$(stat -f -c %T "$folder")" != xfs ] ||
        (trap '' HUP INT PIPE TERM; fsfreeze --freeze "$folder" && fsfreeze --unfreeze "$folder")
done
"""


class Grub(Loader):
    name, title = "grub", "GRUB"
    # Under UEFI, RHEL 8 has its config on the EFI partition, and a link to it in /etc.
    surveying = f"""
configs="/boot/grub2/grub.cfg /boot/grub/grub.cfg"
[ ! -d /sys/firmware/efi ] || configs="/etc/grub2-efi.cfg $configs"
for tool in grub2 grub ''; do ! command -v $tool-editenv >/dev/null || break; done
for config in $configs; do
    [ -n "$tool" ] && [ -f "$config" ] || continue
    config=$(readlink -f "$config")
    block=$(readlink -f "${{config%/*}}/grubenv")
    fact grub "$tool" "${{config%/*}}" "$block"
    grep -E 'set default=|next_entry|custom\\.cfg|function load_video' "$config" |
        while read -r line; do fact grub_line "$line"; done
    [ -f "$block" ] || break
    fact grub_block yes
    grep ^next_entry= "$block" | while read -r line; do fact grub_next "$line"; done
    fact_of_room grub_room /boot
    ! command -v fsfreeze >/dev/null || fact fsfreeze yes
    for name in {_MICROCODE}; do [ ! -f /boot/$name ] || fact grub_microcode /boot/$name; done
    layers=$($tool-probe --target=abstraction "$block") &&
        uuid=$($tool-probe --target=fs_uuid /boot) && inside=$($tool-mkrelpath /boot) &&
        fact grub_disk "$uuid" "${{inside%/}}" "$(echo $layers $(stat -f -c %T "$block"))"
    break
done
"""
    partition = PurePosixPath("/boot")

    def obstacle(self) -> str | None:
        if not self.survey.get("grub"):
            return "there is no grub.cfg, or no grub-editenv"
        lines = "\n".join(self._lines())
        for needed in ("next_entry", "custom.cfg"):
            if needed not in lines:
                return f"its grub.cfg does not read {needed}"
        if not self.survey.get("grub_block"):
            return "it has no environment block, grubenv"
        if not self.survey.get("grub_disk"):
            return "grub-probe cannot tell which disk /boot is on"
        if layer := _UNWRITABLE.search(self.survey.rows("grub_disk")[0][2]):
            place = _TITLES.get(layer[1], layer[1])
            return f"it cannot write to its environment block on {place}, so an entry would stick"
        if "xfs" in self.survey.rows("grub_disk")[0][2].split() and not self.survey.get("fsfreeze"):
            return (
                "it does not read XFS's journal, and util-linux's fsfreeze is not there to empty it"
            )
        if not self.survey.room("grub_room"):
            return "/boot is full or read-only"
        return None

    def doubt(self) -> str | None:
        if "BOOT_IMAGE=" not in self.survey.cmdline:
            return "it did not make the present boot"
        return None

    def pending(self) -> str | None:
        if self.survey.get("grub_next").partition("=")[2]:
            return f"{self._editing()} unset next_entry"
        return None

    def reaches(self, path: PurePosixPath) -> bool:
        return path.parent == self.partition

    def obstacle_to_argument(self, argument: str) -> str | None:
        if "\\" in argument or "'" in argument:
            return "GRUB would put a backslash before each backslash and single quote"
        return None

    def arming(self, files: BootFiles, words: Sequence[str]) -> str:
        early = [PurePosixPath(path) for (path,) in self.survey.rows("grub_microcode")]
        archives = tuple(dict.fromkeys([*early, *files.initramfs]))
        copying, paths = self.staged(BootFiles(files.image, archives))
        custom, aside, draft = self._files()
        return f"""
{copying}
{{
    printf '%s\\n' {quote(_HEADING)} 'set kerntax_asked="$default"'
    [ ! -f {custom} ] || cat {custom}
    printf %s {quote(self.entry(paths, words))}
}} >{draft}
if [ -e {custom} ] || [ -L {custom} ]; then mv {custom} {aside}; fi
mv {draft} {custom}
sync
{self._editing()} set next_entry={ENTRY}
{self._writing_through()}
"""

    def entry(self, paths: Sequence[PurePosixPath], words: Sequence[str]) -> str:
        """In GRUB's language. `paths` are those of the image and its archives in /boot."""
        uuid, inside, _ = self.survey.rows("grub_disk")[0]
        image, *archives = (f"{inside}{path}" for path in paths)
        defaults = re.findall(r"^set default=(.*)$", "\n".join(self._lines()), re.M)
        return _ENTRY.format(
            name=ENTRY,
            own_default=next((one for one in defaults if "next_entry" not in one), "0"),
            video="load_video" if any("load_video" in line for line in self._lines()) else "",
            uuid=uuid,
            linux=_words([image, *map(unquoted, words)]),
            initrd=f"initrd {_words(archives)}" if archives else "[ -n none ]",
        )

    def disarming(self) -> str:
        if not self.survey.get("grub_block"):
            return ""
        custom, aside, draft = self._files()
        block, editing = quote(self.survey.rows("grub")[0][2]), self._editing()
        clearing = f"if grep -qx next_entry= {block}; then {editing} unset next_entry; fi"
        return f"""
[ -f {block} ] || {{ echo {block} is not there >&2; exit 1; }}
if grep -qx next_entry={ENTRY} {block}; then
    echo {UNUSED}
    {editing} set next_entry=
fi
{"" if self.survey.get("grub_next") else clearing}
if grep -qsxF {quote(_HEADING)} {custom}; then rm {custom}; fi
if [ -e {aside} ] || [ -L {aside} ]; then mv {aside} {custom}; fi
rm -rf {draft} {quoted(self.staging)}
{self._writing_through()}
"""

    def _writing_through(self) -> str:
        if not self.survey.get("fsfreeze"):
            return ""
        _, folder, block = self.survey.rows("grub")[0]
        folders = dict.fromkeys(
            (self.partition, PurePosixPath(folder), PurePosixPath(block).parent)
        )
        return _WRITING_THROUGH.format(folders=" ".join(map(quoted, folders)))

    def _lines(self) -> list[str]:
        lines = (" ".join(row) for row in self.survey.rows("grub_line"))
        return [line for line in lines if not line.startswith("#")]

    def _editing(self) -> str:
        tool, _, block = self.survey.rows("grub")[0]
        return join([f"{tool}-editenv", block])

    def _files(self) -> list[str]:
        folder = self.survey.rows("grub")[0][1]
        return [quote(f"{folder}/custom.cfg{end}") for end in ("", ".before-kerntax", ".kerntax")]


def _words(words: Sequence[str]) -> str:
    """Between single quotes, nothing is special to GRUB."""
    return " ".join("'" + word.replace("'", r"'\''") + "'" for word in words)
