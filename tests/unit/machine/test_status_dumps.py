import io
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerntax.explain.status import describe
from kerntax.machine.dump import read_dump
from kerntax.machine.mitigations.detect import assess, in_force, unknown_text
from kerntax.model.errors import InputError
from kerntax.render.terminal import console, print_blocks
from kerntax.reports.status import status_blocks
from tests.unit.machines import SKYLAKE, reporting

FOLDER = "/sys/devices/system/cpu/vulnerabilities"
MACHINE = reporting(
    SKYLAKE,
    spectre_v2="Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling; "
    "PBRSB-eIBRS: Not affected; BHI: SW loop, KVM: SW loop",
    new_bug="Not affected",
)
REPORTS = MACHINE.vulnerabilities.items()
GREP = "".join(f"{FOLDER}/{name}:{text}\n" for name, text in REPORTS)
LSCPU = [
    (name.replace("_", " ").capitalize(), text.replace("n:", "n;", 1).replace(":", ""))
    for name, text in REPORTS
]


def read(text):
    return read_dump(io.BytesIO(text if isinstance(text, bytes) else text.encode()), "dump")


def lscpu_tree(width):
    return "Vulnerabilities:\n" + "".join(
        f"  {name + ':' if not start else '':27}{text[start : start + width]}\n"
        for name, text in LSCPU
        for start in range(0, len(text), width)
    )


def inxi(width, indent):
    """The first entry follows the heading, as in older versions."""
    entries = (
        f"Type: {name} {'mitigation' if 'Mitigation' in text else 'status'}: "
        + text.replace("Mitigation: ", "")
        for name, text in REPORTS
    )
    wrap = {"initial_indent": "  ", "subsequent_indent": indent, "break_on_hyphens": False}
    body = "\n".join(textwrap.fill(entry, width, **wrap) for entry in entries).lstrip()
    return f"CPU:\n  Vulnerabilities: {body}\nGraphics:\n  Device-1: A GPU driver: ast\n"


FORMS = {
    **{f"inxi at {width}": inxi(width, "    ") for width in (30, 45, 80, 200)},
    "older inxi": inxi(80, "  "),
    "bullets": "".join(f"- Vulnerability {name}: {text}\n" for name, text in LSCPU),
    "numbered": "".join(f"1. **{name}:** `{text}`\n" for name, text in LSCPU),
    "table": "| Bug | State |\n|---|---|\n" + "".join(f"| {n} | {t} |\n" for n, t in REPORTS),
    "windows-1252": "".join(f"Vulnérabilité {n}\xa0: {t}\n" for n, t in LSCPU).encode("cp1252"),
    "grep": GREP,
    "grep -r": GREP.replace(f"{FOLDER}/", "./"),
    "colour": GREP.replace(FOLDER, f"\x1b[35m\x1b[K{FOLDER}").replace(":", "\x1b[m\x1b[K:"),
    "tail": "".join(f"==> {FOLDER}/{name} <==\n{text}\n\n" for name, text in REPORTS),
    "lscpu": "".join(f"Vulnerability {name}:  {text}\n" for name, text in LSCPU),
    "french": "".join(f"Vulnérabilité {name}\u00a0:  {text}\n" for name, text in LSCPU),
    "json": json.dumps({"lscpu": [{"field": f"Vulnerability {n}:", "data": t} for n, t in LSCPU]}),
    "markdown": f"Here is mine:\n```\n$ grep . {FOLDER}/*\n{GREP}```\nThanks: me\n",
    "quoted": textwrap.indent(GREP, "> > "),
    "mail": "\n".join(textwrap.fill(line, 72, break_on_hyphens=False) for line in GREP.split("\n")),
    "powershell": GREP.replace("\n", "\r\n").encode("utf-16"),
    "twice": GREP + GREP,
    **{f"wrapped at {width}": lscpu_tree(width) for width in range(12, 90, 7)},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_machine_itself(form):
    machine = read(FORMS[form])
    assert machine.vulnerabilities.keys() == MACHINE.vulnerabilities.keys()
    assert unknown_text(machine) == {}
    assert in_force(machine) == in_force(MACHINE) >= {"pti", "ibrs", "bhi", "verw"}


def test_a_whole_lscpu_shows_forced_kpti_and_pcid():
    machine = read(
        "Architecture:  x86_64\n  Model name:  Some CPU\n    Thread(s) per core: 1\n"
        "    Flags:  fpu vme pcid p\n            ti ssbd\n"
        "Vulnerabilities:\n  Meltdown:  Not affected\n"
    )
    assert in_force(machine) == {"pti"}
    assert (machine.has_flag("pcid"), machine.has_flag("invpcid")) == (True, False)
    assert (machine.cpu_model, machine.smt_active) == ("Some CPU", False)


@pytest.mark.parametrize(
    ("spectre_v2", "active"),
    [
        ("Mitigation: CSV2, BHB", {"pti", "bhb"}),
        ("Mitigation: Branch predictor hardening, but not BHB", {"pti", "bp-hardening"}),
    ],
)
def test_arm64(spectre_v2, active):
    machine = read(f"meltdown:Mitigation: PTI\nspectre_v2:{spectre_v2}")
    assert (machine.arch, in_force(machine)) == ("arm64", active)
    assert "retpoline" not in assess(machine)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no vulnerability"),
        ("Not affected\nMitigation: PTI\n", "lacks the file names"),
        ("meltdown:Vulnerable\nmeltdown:Mitigation: PTI\n", "gives meltdown twice"),
        ("status: Not affected\n", "lists no vulnerability"),
        ("mds: Not affected\nmeltdown = Mitigation: PTI\n", "meltdown in a layout that cannot"),
        (b"\x7fELF\0\0", "is not text"),
        (GREP.encode("utf-16-be"), "without a byte-order mark, save it as UTF-8"),
        ("x" * 20_000, "line 1 is longer"),
        ("\n" * (2 << 20), "larger than 1 MiB"),
        ("".join(f"bug{n}:Vulnerable\n" for n in range(300)), "more than any kernel"),
    ],
    ids=range(10),
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.slow
@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(0, len(GREP)), st.integers(0, 200), st.text(" :;,\n<=>\x1b[ab"))
def test_a_damaged_dump_is_shown_safely_or_refused(start, length, text):
    try:
        machine = read(GREP[:start] + text + GREP[start + length :])
    except InputError as error:
        assert "dump" in str(error)
        return
    out = console()
    with out.capture() as shown:
        print_blocks(out, status_blocks(describe(machine)))
    assert all(len(line) <= 80 and line.isprintable() for line in shown.get().split("\n"))


def test_the_command_keeps_unknown_text_as_text(kerntax):
    dump = f"{GREP}{FOLDER}/novel:Mitigation: [red]\x07magic\n"
    assert "novel  Mitigation: [red]\\x07magic" in kerntax("status", "--from=-", input=dump).stdout
    document = json.loads(kerntax("status", "--from=-", "--json", input=dump).stdout)
    assert document["active"] == ["pti", "ibrs", "rsb-fill", "bhi", "verw", "swapgs"]
    assert document["unknown"] == [{"file": "novel", "text": "Mitigation: [red]\x07magic"}]
    assert document["mitigations"][0]["evidence"] == "meltdown: Mitigation: PTI"
    assert document["machine"]["pcid"] is document["tracing"] is None


def test_the_command_refuses_what_is_no_dump(kerntax, tmp_path):
    assert "No such file" in kerntax("status", "--from", tmp_path / "absent", status=2).stderr
    assert "not the recording" in kerntax("status", "--from", tmp_path, status=2).stderr


# Model-labelled from each dump's text.
REAL_DUMPS = {
    "alderlake-12700kf": "eibrs rsb-fill bhi swapgs",
    "alderlake-n100": "eibrs rsb-fill bhi verw swapgs",
    "arm64": "bhb kernel-ssbd",
    "broadwell": "pti retpoline rsb-fill verw swapgs",
    "cascadelake": "its eibrs bhi swapgs",
    "dgx-off": "",
    "eibrs-kernel3.10": "eibrs swapgs",
    "eibrs-kernel6.5": "eibrs rsb-fill swapgs",
    "haswell": "pti retpoline rsb-fill verw swapgs",
    "ivybridge": "pti retpoline",
    "kabylake-r-mitigations-off": "",
    "kabylake-r-mitigations-on": "pti retpoline rsb-fill verw swapgs srbds",
    "s390": "",
    "skylake": "pti ibrs rsb-fill verw swapgs",
    "zen1-epyc": "retpoline rsb-fill",
    "zen1-r1606g": "retpoline rsb-fill swapgs",
    "zen2": "retpoline rethunk stibp rsb-fill swapgs",
    "zen3-5700g-7.0-portuguese": "retpoline rethunk stibp rsb-fill verw swapgs",
    "zen3-5700g-7.0.grep": "retpoline rethunk stibp rsb-fill verw swapgs",
    "zen4-7840hs": "retpoline rethunk rsb-fill swapgs",
    "zen4-7950hx": "rethunk eibrs stibp rsb-fill swapgs",
    "zen5": "eibrs stibp swapgs",
}


@pytest.mark.parametrize("name", REAL_DUMPS)
def test_real_dumps(samples, name):
    (path,) = (samples / "vulnerabilities").glob(f"{name}*")
    machine = read(path.read_bytes())
    assert in_force(machine) == set(REAL_DUMPS[name].split())
    assert list(unknown_text(machine)) == (["spectre_v2"] if name == "s390" else [])
