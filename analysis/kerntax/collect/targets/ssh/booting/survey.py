"""How a host boots by itself, and which kernels it has. Looking changes nothing."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

EFI_VARIABLES = "/sys/firmware/efi/efivars"

# `fact NAME VALUE...` prints one line, with tabs between. Each method adds its own facts to these.
SCRIPT = f"""
fact() {{ printf %s "$1"; shift; printf '\\t%s' "$@"; echo; }}
fact_from() {{ [ -r "$2" ] && IFS= read -r value <"$2" && fact "$1" "$value"; }}
fact_of_room() {{ [ -w "$2" ] && fact "$1" $(stat -f -c '%f %S' "$2"); }}
fact_of_kernel() {{
    release=$1 image=$2
    shift 2
    [ -f "$image" ] || return
    fact kernel "$release" "$image" "$@"
    stat -L -c 'file\t%n\t%s\t%Y' "$image" "$@" 2>/dev/null
}}

fact system $(uname -rm)
fact_from cmdline /proc/cmdline
fact_from lockdown /sys/kernel/security/lockdown
secure=$(cat {EFI_VARIABLES}/SecureBoot-8be4df61-* 2>/dev/null | od -An -tu1)
[ "${{secure##* }}" != 1 ] || fact secure_boot yes
for program in mkinitramfs dracut mkinitcpio; do
    ! command -v $program >/dev/null || fact generator $program
done

for folder in /lib/modules/*/; do
    folder=${{folder%/}} release=${{folder##*/}}
    [ -d "$folder" ] && [ ! -e "$folder/.kerntax" ] || continue
    fact release "$release"
    name=$release
    [ ! -f "$folder/pkgbase" ] || read -r name <"$folder/pkgbase"  # Arch's files have this name
    image=/boot/vmlinuz-$name
    [ -f "$image" ] || image=$folder/vmlinuz
    for initramfs in "/boot/initrd.img-$name" "/boot/initramfs-$name.img" "/boot/initrd-$name"; do
        [ ! -f "$initramfs" ] || break
    done
    fact_of_kernel "$release" "$image" "$initramfs"
done
for config in /boot/config-*; do
    release=${{config#/boot/config-}}
    [ ! -e "$config" ] || [ -e "/lib/modules/$release/.kerntax" ] || fact release "$release"
done
for partition in /boot /efi /boot/efi; do
    for entry in "$partition"/loader/entries/*.conf; do
        [ -f "$entry" ] || continue
        release= image= archives=
        while read -r key value || [ -n "$key" ]; do
            case $key in
            version) release=$value ;;
            linux) image=$partition/${{value#/}} ;;
            initrd) for file in $value; do archives="$archives $partition/${{file#/}}"; done ;;
            esac
            key=
        done <"$entry"
        fact_of_kernel "$release" "$image" $archives
    done
done
"""


@dataclass(frozen=True)
class BootFiles:
    """Paths on the host."""

    image: PurePosixPath
    initramfs: tuple[PurePosixPath, ...]

    @property
    def all(self) -> tuple[PurePosixPath, ...]:
        return self.image, *self.initramfs


class Survey:
    """What `SCRIPT` printed. Its `text` is kept on the host, for a campaign that resumes."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._facts: defaultdict[str, list[str]] = defaultdict(list)
        for line in text.split("\n"):
            name, _, value = line.partition("\t")
            self._facts[name].append(value)
        self.release, self.arch = self.rows("system")[0]
        self.cmdline = self.get("cmdline")
        self._files = {PurePosixPath(path): rest for path, *rest in self.rows("file")}

    def get(self, name: str) -> str:
        """The first fact of that name, or an empty text."""
        return next(iter(self._facts[name]), "")

    def rows(self, name: str) -> list[list[str]]:
        return [value.split("\t") for value in self._facts[name]]

    @property
    def locked_down(self) -> bool:
        return bool(self.get("lockdown")) and "[none]" not in self.get("lockdown")

    def has_files_of(self, release: str) -> bool:
        return [release] in self.rows("release") or release in self.releases()

    def releases(self) -> list[str]:
        """Those of the installed kernels."""
        return sorted({row[0] for row in self.rows("kernel") if row[0]})

    def copies_of(self, release: str) -> list[BootFiles]:
        """An installed kernel may be both in /boot and on the EFI partition."""
        copies = []
        for its_release, *names in self.rows("kernel"):
            image, *archives = map(PurePosixPath, names)
            if its_release == release and image in self._files:
                copies.append(BootFiles(image, tuple(p for p in archives if p in self._files)))
        return sorted(copies, key=lambda files: not files.initramfs)

    def size_of(self, path: PurePosixPath) -> int:
        return int(self._files[path][0])

    def stamp_of(self, path: PurePosixPath) -> str:
        """What changes when the file is installed anew."""
        return " ".join(self._files[path])

    def room(self, name: str) -> int:
        """The free bytes that `fact_of_room` found. There are none if the folder is read-only."""
        return next((int(blocks) * int(size) for blocks, size in self.rows(name)), 0)
