"""Put a kernel of ours on the host, beside the host's own files and never in their place.

Its folder is /lib/modules/RELEASE while it is in use, with a file that marks it as ours. Kernels of
one release take turns there, and wait as /lib/modules/.kerntax-KEY.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from shlex import join

from kerntax.collect.targets.ssh.booting.kernels import HostKernel
from kerntax.collect.targets.ssh.booting.methods import Method
from kerntax.collect.targets.ssh.booting.survey import BootFiles
from kerntax.collect.targets.ssh.connection import Connection

# Debian's mkinitramfs needs /boot/config-RELEASE, and the recorder keeps a copy of it.
FUNCTIONS = """
park() {
    read -r parked_key <"$1/.kerntax"
    rm -f "/boot/config-${1##*/}"
    mv "$1" "/lib/modules/.kerntax-$parked_key"
}
bring_out() {
    folder=/lib/modules/$2
    [ ! -e "$folder" ] || park "$folder"
    mv "/lib/modules/.kerntax-$1" "$folder"
    [ ! -f "$folder/config" ] || cp "$folder/config" "/boot/config-$2"
}
discard_all_but() {
    for mark in /lib/modules/*/.kerntax; do
        [ -f "$mark" ] || continue
        read -r key <"$mark"
        case " $* " in *" $key "*) ;; *) park "${mark%/*}" ;; esac
    done
    for folder in /lib/modules/.kerntax-*; do
        case " $* " in *" ${folder##*-} "*) ;; *) rm -rf "$folder" ;; esac
    done
}
"""

_READY = """
for mark in /lib/modules/*/.kerntax /lib/modules/.kerntax-*/.kerntax; do
    [ ! -f "${mark%/*}/.ready" ] || cat "$mark"
done
"""
_GENERATORS = {
    "mkinitramfs": 'mkinitramfs -o "$archive" "$2"',
    "dracut": 'dracut --force --quiet "$archive" "$2"',
    "mkinitcpio": 'mkinitcpio --kernel "$2" --generate "$archive"',
}
# The archive is private, because it may hold the keys of encrypted disks.
_GENERATING = """
depmod "$2"
[ -f "/boot/config-$2" ] || echo CONFIG_RD_GZIP=y >"/boot/config-$2"
archive=$folder/initramfs
umask 077
{generator} >&2
[ -f "$folder/config" ] || rm "/boot/config-$2"
"""


def delivered(connection: Connection) -> set[str]:
    """The keys of the kernels that are there whole."""
    return set(connection.checked("list our kernels", _READY).split())


def deliver(
    connection: Connection, kernel: HostKernel, generator: str, keep: Iterable[str]
) -> None:
    """Send it, and have the host's `generator` make its initramfs. Others but for `keep` go."""
    assert kernel.parcel
    script = f"""set -e; umask 022
{FUNCTIONS}
{join(["discard_all_but", *(key for key in keep if key != kernel.key)])}
mkdir -p "/lib/modules/.kerntax-$1"
tar -x -m -f - -C "/lib/modules/.kerntax-$1"
echo "$1" >"/lib/modules/.kerntax-$1/.kerntax"
sync
bring_out "$1" "$2"
{_GENERATING.format(generator=_GENERATORS[generator]) if kernel.parcel.has_modules else ""}
sync
: >"$folder/.ready"
"""
    # Its status says why the pipe broke.
    with connection.call(script, kernel.key, kernel.release) as call, suppress(BrokenPipeError):
        kernel.parcel.write_archive(call.stdin)
    connection.check(f"install the kernel {kernel.release}", call.status, call.stderr)


def files_of(kernel: HostKernel, method: Method) -> tuple[str, BootFiles]:
    """A script that makes a kernel ready to boot, and where its files are then."""
    if not kernel.parcel:
        return "", kernel.installed_for(method)
    folder = PurePosixPath("/lib/modules", kernel.release)
    archives: tuple[PurePosixPath, ...] = (folder / "initramfs",)
    if not kernel.parcel.has_modules:
        # The host's own initramfs knows how to find its root, and its modules are not needed.
        own = method.survey.copies_of(method.survey.release)
        archives = HostKernel("", "", own).installed_for(method).initramfs if own else ()
    script = FUNCTIONS + join(["bring_out", kernel.key, kernel.release])
    return script, BootFiles(folder / "vmlinuz", archives)
