"""Real programs from Debian's source packages, each built with and without the compiler's thunks.

A program is compiled once, with both of GCC's thunks. The other builds come from taking them out of
its assembly, as the kernel does when it boots without them, so all have the same code otherwise.
"""

import platform
import random
import re
import shutil
import subprocess
from dataclasses import dataclass

from tests.conftest import ROOT

FOLDER = ROOT / "build/thunked-programs"
FLAGS = (
    "-O2 -w -fcf-protection=none "
    "-mindirect-branch=thunk -mindirect-branch-register -mfunction-return=thunk"
)
# Each is padded to the five bytes that it replaces, so that no code moves.
REMOVALS = {
    "retpoline": [
        (r"\tcall\t__x86_indirect_thunk_(r\d+)", r"\t.fill 2, 1, 0x2e; call *%\1"),
        (r"\tcall\t__x86_indirect_thunk_(\w+)", r"\t.fill 3, 1, 0x2e; call *%\1"),
        (r"\tjmp\t__x86_indirect_thunk_(r\d+)", r"\tjmp *%\1; .fill 2, 1, 0xcc"),
        (r"\tjmp\t__x86_indirect_thunk_(\w+)", r"\tjmp *%\1; .fill 3, 1, 0xcc"),
    ],
    "rethunk": [(r"\tjmp\t__x86_return_thunk", r"\tret; .fill 4, 1, 0xcc")],
}

LUA = """
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
for round = 1, 4 do
    fib(25)
    local words, counts = {}, {}
    for i = 1, 30000 do words[i] = tostring(i * 7919 % 10007) .. "x" end
    table.sort(words)
    for _, word in ipairs(words) do
        local key = word:gsub("%d%d", "a")
        counts[key] = (counts[key] or 0) + #word:upper()
    end
end
"""
JAVASCRIPT = """
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
for (var round = 0; round < 6; round++) {
    fib(20);
    var items = [], totals = {};
    for (var i = 0; i < 700; i++) items.push({ id: i * 7919 % 10007, name: "item" + i % 97 });
    items.sort(function (a, b) { return a.id - b.id; });
    JSON.parse(JSON.stringify(items)).forEach(function (item) {
        var key = item.name.replace(/[0-4]/g, "x");
        totals[key] = (totals[key] || 0) + item.id;
    });
}
"""
TCL = """
proc fib {n} { expr {$n < 2 ? $n : [fib [expr {$n - 1}]] + [fib [expr {$n - 2}]]} }
for {set round 0} {$round < 4} {incr round} {
    fib 21
    set words {}
    for {set i 0} {$i < 20000} {incr i} { lappend words "w[expr {$i * 7919 % 1009}]" }
    foreach word [lsort $words] { incr counts([string toupper $word]) }
}
"""


@dataclass(frozen=True)
class Program:
    """`sources` and `flags` are for a shell in the unpacked `package`, which ran `prepare`."""

    package: str | None
    sources: str
    arguments: str
    flags: str = ""
    prepare: str = ":"


PROGRAMS = {
    "Lua": Program("lua5.4", "$(ls src/*.c | grep -v luac.c)", "work.lua", "-DLUA_USE_POSIX"),
    "SQLite": Program(
        "sqlite3",
        "sqlite3.c test/speedtest1.c",
        "--memdb --size 8",
        "-I. -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION",
        "make -s -f Makefile.linux-gcc TOP=. sqlite3.c",
    ),
    "Duktape": Program(
        "duktape", "src/duktape.c examples/cmdline/duk_cmdline.c", "work.js", "-Isrc"
    ),
    "MuJS": Program("mujs", "one.c main.c", "work.js"),
    "Expat": Program(
        "expat",
        "expat/lib/xml[pr]*.c expat/lib/xmltok.c expat/tests/benchmark/benchmark.c",
        "work.xml 8192 20",
        "-I. -Iexpat/lib -DXML_POOR_ENTROPY -DXML_DTD -DBYTEORDER=1234",
        "touch expat_config.h",
    ),
    "bzip2": Program(
        "bzip2",
        "bzip2.c bzlib.c blocksort.c huffman.c crctable.c randtable.c *compress.c",
        "--stdout work.xml work.xml",
    ),
    "Jim Tcl": Program("jimtcl", "autosetup/jimsh0.c", "work.tcl"),
    "cmark": Program(
        "cmark",
        "src/*.c",
        "--smart work.md",
        "-I. -Isrc -DCMARK_EXPORT= -DCMARK_INLINE=inline -DCMARK_VERSION=0 -include stdbool.h",
        r"""echo '#define CMARK_VERSION_STRING ""' | tee config.h cmark_export.h cmark_version.h""",
    ),
    "hidden thunks": Program(None, str(ROOT / "tests/programs/thunked.c"), "hidden 3000000"),
}


def write_inputs():
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghij", k=draw.randint(2, 9))) for _ in range(500)]
    items = (
        f'<item id="{number}" kind="{draw.choice(words)}"><name>{draw.choice(words)}</name>'
        f"<text>{' '.join(draw.choices(words, k=draw.randint(1, 8)))} &amp; more</text></item>\n"
        for number in range(12_000)
    )
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "work.xml").write_text(f"<items>{''.join(items)}</items>")
    sentences = (" ".join(draw.choices(words, k=9)) for _ in range(25_000))
    lines = (f'- "{text}" *and* [{text[:9]}](/{text[:2]}) `{text[9:20]}`\n\n' for text in sentences)
    (FOLDER / "work.md").write_text("".join(lines))
    (FOLDER / "work.tcl").write_text(TCL)
    (FOLDER / "work.lua").write_text(LUA)
    (FOLDER / "work.js").write_text(JAVASCRIPT)


def commands(name):
    """For the `plain` build and for that with each kind of thunk. They run in `FOLDER`."""
    program, home = PROGRAMS[name], FOLDER / name.replace(" ", "-")
    builds = {"plain": list(REMOVALS), "retpoline": ["rethunk"], "rethunk": ["retpoline"]}
    if not all((home / build).exists() for build in builds):
        print(f"Building {name}, once.", flush=True)
        texts = _assembly(program, home)
        for build, removed in builds.items():
            for path, text in texts.items():
                for removal in (one for thunk in removed for one in REMOVALS[thunk]):
                    text = re.sub(*removal, text)
                # The linker drops the unused thunks between the files, which must not move a loop
                # within its cache line.
                path.write_text(f".text\n.balign 4096\n{text}")
            subprocess.run(
                ["gcc", "-Wl,--gc-sections", "-o", home / build, *texts, "-lm"], check=True
            )
        shutil.rmtree(home / "source")
    return {build: [str(home / build), *program.arguments.split()] for build in builds}


def unpack(package, home):
    """Empty `home`, and return its new folder `source`, which has the package's upstream files."""
    source = home / "source"
    shutil.rmtree(home, ignore_errors=True)
    source.mkdir(parents=True)
    if package:
        _apt("source", "--download-only", package, cwd=home)
        (archive,) = home.glob("*.orig.tar.?z")
        subprocess.run(["tar", "-xf", archive, "-C", source, "--strip-components=1"], check=True)
    return source


def _assembly(program, home):
    source = unpack(program.package, home)
    script = (
        f"{program.prepare} >prepare.log 2>&1; gcc {FLAGS} {program.flags} -S {program.sources}"
    )
    subprocess.run(["sh", "-ec", script], cwd=source, check=True)
    return {path: path.read_text() for path in source.glob("*.s")}


def _apt(*words, cwd):
    """With lists of its own, since few machines have those of the source packages."""
    lists, sources = FOLDER / "apt-lists", FOLDER / "sources.list"
    options = [f"-oDir::Etc::SourceList={sources}", "-oDir::Etc::SourceParts=-"]
    options += [f"-oDir::State::Lists={lists}", "-oDir::Cache=", "-oAPT::Sandbox::User=root"]
    if not list(lists.glob("*Sources*")):
        (lists / "partial").mkdir(parents=True, exist_ok=True)
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        sources.write_text(f"deb-src http://deb.debian.org/debian {release} main\n")
        subprocess.run(["apt-get", "-qq", *options, "update"], check=True)
    subprocess.run(["apt-get", "-qq", *options, *words], cwd=cwd, check=True)
