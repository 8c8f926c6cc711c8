"""The Debian package installs in a clean root, runs the demo, compares, and leaves nothing.

The root has only Debian's essential packages and apt. It shares this kernel. To try a package that
is already built, give its path.
"""

import json
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import debian_package
from tests.bench._paired import print_target

REQUESTS = 500
# The mounts end with the command, because they are in a namespace of its own.
ENTER = """for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
exec chroot "$0" env --chdir /tmp HOME=/root PATH=/usr/bin:/usr/sbin LC_ALL=C.UTF-8 sh -ec "$1"
"""
INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends"
# Where no run-time mode takes effect the demo has one side, so its site is also loaded in two ways.
COMPARE = f"""
url=http://$(sed -n 's/.*listen \\(.*\\);/\\1/p' demo-site/nginx.conf)/
kerntax run -o two --runs 5 --json \\
    --server 'exec nginx -e stderr -p /tmp/demo-site/ -c nginx.conf' \\
    --ready "ab -n 1 $url" --command "kept=ab -q -k -n {REQUESTS} $url" \\
    --command "new=ab -q -n {REQUESTS} $url"
"""


def bootstrap(root):
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    own = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {suite}"]
    mirror = subprocess.check_output([*own, "Label: Debian"], text=True).split()[0]
    command = ["mmdebstrap", "--quiet", "--variant=apt", suite, root, f"deb {mirror} {suite} main"]
    subprocess.run(["unshare", "--mount", *command], check=True)
    no_servers = root / "usr/sbin/policy-rc.d"
    no_servers.write_text("#!/bin/sh\nexit 101\n")
    no_servers.chmod(0o755)


def check(root):
    def inside(script):
        print(f"$ {script.strip()}", flush=True)
        command = ["unshare", "--mount", "sh", "-ec", ENTER, root, script]
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)

    inside(f"apt-get -qq update; {INSTALL} ./kerntax.deb")
    # Before any other package brings a library that this one should have asked for.
    inside("kerntax run --runs 2 -o first -- true; test -s first/report.html")
    inside("chmod -R a+rX first; mkdir -m 777 exports")
    for output in "t.parquet", "t.pftrace", "t.csv":
        inside(f"runuser -u nobody -- kerntax export first -o exports/{output}")
    inside("/usr/lib/kerntax/bin/virtme-run --help; kerntax completion bash | bash -n")

    inside(f"{INSTALL} nginx apache2-utils man-db; man kerntax-run | grep -e --passes")
    print(inside("/usr/lib/kerntax/bin/python /usr/share/doc/kerntax/examples/demo.py -o demo"))
    inside("grep -q nginx demo/flame-default.svg; kerntax export demo --format pprof -o profiles")
    (comparison,) = json.loads(inside(COMPARE))["comparisons"]
    modes = json.loads(inside("kerntax report two --json"))["modes"]
    sockets = {
        name: sum(row["count"] for row in mode["ledger"] if row["name"] == "socket")
        for name, mode in modes.items()
    }
    change = comparison["mean_pct"], comparison["mean_pct_ci"]
    print_target("a connection for each request, in percent", *change)
    extra = sockets["new"] - sockets["kept"]
    print_target(f"more calls of socket, for {REQUESTS} requests", extra)

    changed = inside("dpkg --verify kerntax; apt-get -qq purge kerntax >/dev/null")
    left = changed + inside("find /usr /etc -name '*kerntax*'")
    print(left, end="")
    print_target("files changed, or left after a purge", len(left.splitlines()), at_most=0)
    return bool(left) or extra < REQUESTS - 1


def main():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        package = Path(sys.argv[1]) if sys.argv[1:] else debian_package.build(Path(scratch))
        print_target("the package, in MB", package.stat().st_size / 1e6)
        root = Path(scratch, "root")
        bootstrap(root)
        shutil.copyfile(package, root / "tmp/kerntax.deb")
        return check(root)


if __name__ == "__main__":
    sys.exit(main())
