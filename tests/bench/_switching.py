"""Workloads whose processes take turns on one CPU. Each gives the end of a `record` line."""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.demo import CONFIG, TEMPORARY, nginx_under_ab
from tests.conftest import ROOT
from tests.live.conftest import ONE_CPU, WORKLOADS
from tests.live.processes import free_port

PINNED = ["--cpus", ONE_CPU, "--"]
APACHE = """
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
Listen 127.0.0.1:{port}
ServerName 127.0.0.1
User nobody
Group nogroup
DefaultRuntimeDir {folder}
PidFile {folder}/apache.pid
ErrorLog {folder}/errors
DocumentRoot {folder}
"""
NODE = """
require("http").createServer((request, reply) => {
    reply.setHeader("Content-Type", "application/json");
    reply.end(JSON.stringify({ path: request.url, agent: request.headers["user-agent"] }));
}).listen(%d, "127.0.0.1");
"""
# Asks a program one thing at a time, and reads up to the line that ends each answer.
DRIVER = r"""
use IPC::Open2;
my ($file, $last, @program) = @ARGV;
my $child = open2(my $answers, my $questions, @program);
open my $list, "<", $file or die "$file: $!";
while (<$list>) {
    print $questions tr/;/\n/r;
    1 until (<$answers> // die "no answer") =~ /$last/o;
}
close $questions;
waitpid $child, 0;
"""


def program(name):
    """Debian keeps some of these off the PATH."""
    folders = (
        os.environ["PATH"],
        "/usr/sbin",
        "/usr/games",
        *Path("/usr/lib").glob("postgresql/*/bin"),
    )
    return shutil.which(name, path=":".join(map(str, folders))) or name


def killed_at_once(*command):
    """Left to themselves, some servers take a second to stop after each run."""
    return f"trap 'kill -KILL $!' TERM; {shlex.join(map(str, command))} & wait"


def under_ab(server, port, *options):
    url = f"http://127.0.0.1:{port}/index.html"
    return ["--server", server, "--ready", f"ab -n 1 {url}", *PINNED, "ab", "-q", *options, url]


def driven(folder, questions, last_line, *command):
    (folder / "questions").write_text("".join(f"{question}\n" for question in questions))
    return [*PINNED, "perl", "-e", DRIVER, folder / "questions", last_line, *command]


def ping_pong(folder):
    return [*PINNED, WORKLOADS / "ping_pong", 10000]


def nginx(folder):
    return nginx_under_ab(folder, 2000)


def memcached(folder):
    client, port = WORKLOADS / "memcached_client", free_port()
    server = killed_at_once("memcached", "-u", "nobody", "-t", 1, "-l", "127.0.0.1", "-p", port)
    return ["--server", server, "--ready", f"{client} {port} 0", *PINNED, client, port, 3000]


def redis(folder):
    port = free_port()
    server = killed_at_once("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
    client = "redis-benchmark", "-q", "-p", port, "-c", 1, "-n", 1500, "-t", "set,get"
    return ["--server", server, "--ready", f"redis-cli -p {port} ping", *PINNED, *client]


def postgres(folder):
    user = os.environ.get("SUDO_USER", "root").replace("root", "nobody")  # it refuses root
    as_user = {"user": user, "group": pwd.getpwnam(user).pw_gid, "cwd": folder, "check": True}
    quietly = {"capture_output": True, "text": True}
    data, server = folder / "data", program("postgres")
    subprocess.run([program("initdb"), "-N", "-A", "trust", data], **as_user, **quietly)
    table = (
        "create table t as select id, md5(id::text) as name from generate_series(1, 10000) id;\n"
        "alter table t add primary key (id);\n"
    )
    subprocess.run([server, "--single", "-D", data, "postgres"], input=table, **as_user, **quietly)
    query = folder / "query.sql"
    query.write_text("\\set id random(1, 10000)\nselect name from t where id = :id;\n")
    serve = f"exec {server} -D {data} -k {folder} -F -c listen_addresses="
    client = program("pgbench"), "-n", "-h", folder, "-f", query, "-t", 1500, "postgres"
    ready = f"{program('pg_isready')} -h {folder} -d postgres"
    return ["--user", user, "--server", serve, "--ready", ready, *PINNED, *client]


def apache(folder):
    port = free_port()
    (folder / "apache.conf").write_text(APACHE.format(port=port, folder=folder))
    (folder / "index.html").write_text("<p>kerntax</p>\n" * 40)
    server = killed_at_once(program("apache2"), "-X", "-f", folder / "apache.conf")
    return under_ab(server, port, "-n", 700)


def node(folder):
    port = free_port()
    return under_ab(killed_at_once("node", "-e", NODE % port), port, "-n", 700)


def git(folder):
    repository = "git", "-c", "safe.directory=*", "-C", str(ROOT)
    paths = subprocess.check_output(
        [*repository, "ls-tree", "-r", "--name-only", "HEAD"], text=True
    )
    questions = [f"HEAD:{path}" for path in paths.splitlines()] * 100
    return driven(folder, questions[:1200], " blob ", *repository, "cat-file", "--batch-check")


def pipeline(folder):
    filters = "seq 20000 | sed -u 's/1/one/' | grep --line-buffered -v 77 | wc -l"
    return [*PINNED, "sh", "-c", filters]


def stockfish(folder):
    openings = [f"{file}2{file}{rank}" for file in "abcdefgh" for rank in "34"] * 25
    questions = [f"position startpos moves {move};go depth 3" for move in openings]
    return driven(folder, questions, "^bestmove", program("stockfish"))


def calculator(folder):
    return driven(folder, [f"scale=20;sqrt({n})" for n in range(2, 2500)], "^[0-9]", "bc", "-q")


def start_nginx(folder, name, port, directives):
    """The shell command for an nginx with these directives in place of the demo's `root`."""
    temporary = " ".join(f"{kind}_temp_path .;" for kind in TEMPORARY)
    text = CONFIG.format(port=port, temporary_folders=temporary).replace("nginx.pid", f"{name}.pid")
    (folder / f"{name}.conf").write_text(text.replace("root .;", directives))
    (folder / "index.html").write_text("<p>kerntax</p>\n" * 40)
    return f"{program('nginx')} -e stderr -p {folder}/ -c {name}.conf"


def proxy(folder):
    outer, inner = free_port(), free_port()
    passing = f"location / {{ proxy_pass http://127.0.0.1:{inner}; }}"
    back = start_nginx(folder, "back", inner, "root .;")
    front = start_nginx(folder, "front", outer, passing)
    return under_ab(f"{back} & exec {front}", outer, "-k", "-n", 800)


def python_http(folder):
    port = free_port()
    (folder / "index.html").write_text("<p>kerntax</p>\n" * 40)
    words = sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", folder, port
    return under_ab(killed_at_once(*words), port, "-n", 300)


def sqlite(folder):
    questions = [f"select hex(zeroblob(4)), {n} * 7, date({n}, 'unixepoch');" for n in range(2000)]
    # A line that holds only a slash ends a statement, as the semicolon does.
    return driven(folder, [text + "/" for text in questions], "^0", program("sqlite3"))


def json_filter(folder):
    questions = [f'{{"id": {n}, "tags": ["a", "b", "{n}"]}}' for n in range(4000)]
    return driven(folder, questions, "^.", program("jq"), "--unbuffered", "-c", ".tags | reverse")


def shell(folder):
    questions = [f'x=$(({n} * 3));[[ $x == *1 ]] && x="${{x%1}}";echo $x' for n in range(1, 1500)]
    return driven(folder, questions, "^", "bash", "--norc")


def tcl(folder):
    questions = [f"puts [lsort [list {n} a [string toupper b]]];flush stdout" for n in range(3000)]
    return driven(folder, questions, "^[0-9]", program("tclsh"))


# The model was designed with some of these in view, and the width of its range is their scatter.
IN_VIEW = (
    *(ping_pong, nginx, memcached, redis, postgres, apache, node, git, pipeline, stockfish),
    *(calculator, proxy, python_http),
)
UNSEEN = sqlite, json_filter, shell, tcl
