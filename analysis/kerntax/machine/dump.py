"""Read a pasted report of /sys/devices/system/cpu/vulnerabilities.

People make these with `grep`, `tail`, `lscpu` or `inxi`, and they pass through terminals, mail
and Markdown on the way here.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from kerntax.files.text import ZERO_BYTES, decode
from kerntax.machine.reader import MAX_REPORT_BYTES, MAX_REPORTS, arch_named
from kerntax.machine.state import Machine
from kerntax.model.errors import InputError
from kerntax.model.mitigations.phrases import KNOWN_FILES, read_report, squash
from kerntax.model.mitigations.terms import ARM64, X86

MAX_DUMP_BYTES = 1 << 20
MAX_LINE = 16384
MAX_WRAPPED_LINES = 32
MAX_UNINDENTED = 400  # of a value wrapped without indentation; the longest real one has about 170
MAX_UNINDENTED_LINES = 6
HOW_TO_DUMP = "grep . /sys/devices/system/cpu/vulnerabilities/*"

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_QUOTING = re.compile(r"^(?: ?>)+ ?", re.MULTILINE)
_LIST_MARK = re.compile(r"^(\s*+)(?:[-*+\u2022]|\d{1,3}[.)]) +")
_TABLE_ROW = re.compile(r"\|([^|]+)\|([^|]+)\|?")
# inxi may wrap an entry after its name, and has the first one on the line of the heading.
_INXI_ENTRY = re.compile(
    r"(?:Vulnerabilities: )?Type:\s{1,200}(?P<name>\w{1,64})\s{1,200}(?P<kind>status|mitigation): ?"
)
_HEADING = re.compile(r"==> (?:.*/)?([\w-]+) <==")
_FIELD = re.compile(r"([^:]{1,200}):(?:[0-9]+:)?(.*)")
_VERDICT = re.compile(r"(KVM: ?)?(Mitigation|Vulnerable|Not affected|Unknown)\b", re.IGNORECASE)
# lscpu capitalises the name, replaces its underscores, and adds a word in the user's language.
_KNOWN_NAME = re.compile(rf"(?:([^\W\d]+)_)??({'|'.join(KNOWN_FILES)})(?:_[^\x00-\x7f]+)?")
_MENTION = re.compile(
    rf"(?<![^\W_])((?i:{'|'.join(name.replace('_', '[_ ]') for name in KNOWN_FILES)}))"
    r"\W{1,80}(?:KVM: ?)?(?:Mitigation[:;]|Vulnerable|Not affected)"
)
_ARM_SPECTRE = re.compile("csv2|branchpredictorhardening|vulnerableunprivilegedebpf")


@dataclass
class _Entry:
    name: str
    text: str
    indent: int
    lines: int = 1


def read_dump(file: BinaryIO, source: str) -> Machine:
    """The machine that a dump describes. `source` names it in errors."""
    lines = _lines(file.read(MAX_DUMP_BYTES + 1), source)
    reports: dict[str, str] = {}
    for count, entry in enumerate(_entries(lines), 1):
        text = " ".join(entry.text.split())
        if len(text) > MAX_REPORT_BYTES or count > MAX_REPORTS:
            raise _refusal(source, "holds more than any kernel reports")
        if text and squash(reports.setdefault(entry.name, text)) != squash(text):
            raise InputError(
                f"{source} gives {entry.name} twice, as '{reports[entry.name]}' and as '{text}': "
                "put each boot's dump in a file of its own"
            )
    _check_none_missed(lines, reports, source)
    if not reports.keys() & set(KNOWN_FILES):
        if any(_VERDICT.match(line.strip()) for line in lines):
            raise _refusal(source, "lacks the file names, which `cat` drops")
        raise _refusal(source, "lists no vulnerability")
    return _machine(reports, lines)


def _refusal(what: str, problem: str) -> InputError:
    return InputError(f"{what} {problem}: give only the output of `{HOW_TO_DUMP}` or `lscpu`")


def _check_none_missed(lines: list[str], reports: dict[str, str], source: str) -> None:
    """A report that is passed over would make its mitigations look absent."""
    for line in lines:
        for found in _MENTION.finditer(line):
            name = found[1].lower().replace(" ", "_")
            if name not in reports:
                shown = line.strip()[:80]
                raise _refusal(source, f"gives {name} in a layout that cannot be read ('{shown}')")


def _lines(data: bytes, source: str) -> list[str]:
    if len(data) > MAX_DUMP_BYTES:
        raise _refusal(source, "is larger than 1 MiB")
    text = decode(data, source)
    if "\0" in text:
        raise InputError(f"{source}: {ZERO_BYTES}, or give the output of `{HOW_TO_DUMP}`")
    text = _COLOUR.sub("", unicodedata.normalize("NFKC", text)).replace("\x1a", "")
    text = _QUOTING.sub("", text)
    lines = _lscpu_json(text) or _INXI_ENTRY.sub(_as_grep_prints, text).splitlines()
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise _refusal(f"{source}: line {number}", f"is longer than {MAX_LINE:,} characters")
    return [_without_markdown(line).rstrip() for line in lines]


def _as_grep_prints(entry: re.Match[str]) -> str:
    verdict = "Mitigation: " if entry["kind"] == "mitigation" else ""
    return f"vulnerabilities/{entry['name']}:{verdict}"


def _without_markdown(line: str) -> str:
    """A line without the marks of a list, a table, bold type or code."""
    line = _LIST_MARK.sub(r"\1", line).replace("**", "").replace("`", "")
    row = _TABLE_ROW.fullmatch(line.strip())
    return f"{row[1].strip().removesuffix(':')}: {row[2].strip()}" if row else line


def _lscpu_json(text: str) -> list[str]:
    """`lscpu --json` as plain lines. Flat or nested, it is a run of fields and their data."""
    if '"lscpu"' not in text:
        return []
    string = r'"(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}){0,16384}"'
    pairs = re.findall(rf'"field":\s*({string}),\s*"data":\s*({string})', text)
    return [" ".join(json.loads(part, strict=False) for part in pair) for pair in pairs]


def _entries(lines: list[str]) -> Iterator[_Entry]:
    entry: _Entry | None = None
    prefix = "vulnerability"
    for line in lines:
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        heading, field = _HEADING.fullmatch(text), _FIELD.fullmatch(text)
        key = re.sub(r"\s+", "_", field[1].rpartition("/")[2].strip()).lower() if field else ""
        known = _KNOWN_NAME.fullmatch(key.replace("\ufffd", "e"))
        if entry and not heading and not known and _continues(entry, text, indent, key):
            entry.text += f" {text}"
            entry.lines += 1
            continue
        if entry and not text and not entry.text:
            continue
        if entry:
            yield entry
        entry = None
        if heading:
            entry = _Entry(heading[1], "", indent)
        elif field and known:
            prefix = known[1] or prefix
            entry = _Entry(known[2], field[2], indent)
        elif field and re.fullmatch(r"\w+", key) and _is_new_report(field, key, prefix):
            entry = _Entry(key.removeprefix(f"{prefix}_"), field[2], indent)
    if entry:
        yield entry


def _is_new_report(field: re.Match[str], key: str, prefix: str) -> bool:
    """Whether a line is about a vulnerability that is newer than our table."""
    if "vulnerabilities/" in field[1]:
        return not re.search(r"\s", field[1])
    return key.startswith(f"{prefix}_") or bool(_VERDICT.match(field[2].strip()))


def _continues(entry: _Entry, text: str, indent: int, key: str) -> bool:
    """Whether a line is the rest of a wrapped value."""
    if not text or entry.lines >= MAX_WRAPPED_LINES or len(entry.text) > MAX_REPORT_BYTES:
        return False
    if not entry.text.strip():
        return not key or bool(_VERDICT.match(text))
    if indent > entry.indent + 1 and "vulnerab" not in key:
        return True
    # Pasting can lose the indentation, so see whether the line makes more of the value known.
    if entry.lines >= MAX_UNINDENTED_LINES or len(entry.text) + len(text) > MAX_UNINDENTED:
        return False
    before = read_report(entry.name, entry.text)
    after = read_report(entry.name, f"{entry.text} {text}")
    return len("".join(after.phrases)) > len("".join(before.phrases))


def _machine(reports: dict[str, str], lines: list[str]) -> Machine:
    """The reports, and what else a whole `lscpu` or /proc/cpuinfo beside them gives."""
    fields = {
        field[1].strip().lower(): field[2].strip()
        for line in reversed(lines)
        if (field := _FIELD.fullmatch(line))
    }
    flags = _flags(lines)
    arch = fields.get("architecture")
    return Machine(
        vulnerabilities=reports,
        pasted=True,
        arch=arch_named(arch) if arch else X86 if flags else _guess_arch(reports),
        cpu_model=fields.get("model name"),
        microcode=fields.get("microcode") or fields.get("microcode version"),
        flags=flags,
        smt_active=_smt(reports, fields.get("thread(s) per core", "")),
    )


def _flags(lines: list[str]) -> frozenset[str] | None:
    """x86's flags, which start with `fpu` whatever the language calls them."""
    for number, line in enumerate(lines):
        if first := re.search(r":\s{0,99}(fpu .*)", line):
            pieces = [first[1]]
            for rest in lines[number + 1 : number + 100]:
                if not re.fullmatch(r"[a-z0-9_ ]+", rest.strip()):
                    break
                pieces.append(rest.strip())
            # A wrapped line may have been broken between words or inside one.
            return frozenset((*" ".join(pieces).split(), *"".join(pieces).split()))
    return None


def _guess_arch(reports: dict[str, str]) -> str | None:
    text = squash(" ".join(reports.values()))
    if _ARM_SPECTRE.search(squash(reports.get("spectre_v2", ""))):
        return ARM64
    if re.search("swapgs|retpoline|ibrs|ibpb|pteinversion|clearcpubuffers|smt", text):
        return X86
    # x86 has named its swapgs barriers since before tsx_async_abort existed. s390 and powerpc
    # share arm64's wording here, but not its wording of spectre_v2.
    plain_v1 = squash(reports.get("spectre_v1", "")) == "mitigationuserpointersanitization"
    plain_v2 = read_report("spectre_v2", reports.get("spectre_v2", "")).headed
    return ARM64 if plain_v1 and plain_v2 and "tsx_async_abort" in reports else None


def _smt(reports: dict[str, str], threads: str) -> bool | None:
    if re.fullmatch("[0-9]{1,3}", threads):
        return int(threads) > 1
    phrases = [
        phrase for file, text in reports.items() for phrase in read_report(file, text).phrases
    ]
    if "SMT Host state unknown" in phrases:
        return None
    if any(re.match("SMT (vulnerable|mitigated|enabled)|STIBP: cond", p) for p in phrases):
        return True
    return False if any(phrase.endswith("SMT disabled") for phrase in phrases) else None
