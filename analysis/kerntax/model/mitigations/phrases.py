"""Split the text of a vulnerabilities file into the phrases that we know, and the rest.

lscpu rewrites the kernel's colons and wraps lines in the middle of words, so phrases are compared
without case, spaces or punctuation. They must still begin and end at a comma or semicolon:
`Mitigation: IBRS turbo` is not `Mitigation: IBRS`.
"""

import re
from dataclasses import dataclass

from kerntax.model.mitigations.table import MITIGATIONS

NOT_AFFECTED = "Not affected"

_SMT_STATES = ("vulnerable", "disabled", "mitigated", "Host state unknown")
_SMT = (*(f"SMT {state}" for state in _SMT_STATES), "SMT enabled with STIBP protection")
_NO_MICROCODE = "Vulnerable: No microcode"
_NO_TSX = "Mitigation: TSX disabled"

# Phrases that put no switchable work on any path of a task.
_INERT = {
    "gather_data_sampling": (_NO_MICROCODE,),
    "ghostwrite": ("Mitigation: xtheadvector disabled",),
    "indirect_target_selection": ("Mitigation: Vulnerable, KVM: Not affected",),
    "itlb_multihit": (
        "KVM: Mitigation: VMX unsupported",
        "KVM: Mitigation: VMX disabled",
        "KVM: Mitigation: Split huge pages",
        "KVM: Vulnerable",
        "Processor vulnerable",
    ),
    "l1tf": ("Mitigation: PTE Inversion", "Mitigation: Page Table Inversion", *_SMT),
    "mds": _SMT,
    "meltdown": ("Unknown (XEN PV detected, hypervisor mitigation required)",),
    "mmio_stale_data": ("Unknown: No mitigations", *_SMT),
    "old_microcode": ("Unknown: running under hypervisor",),
    "reg_file_data_sampling": (_NO_MICROCODE,),
    "retbleed": _SMT,
    "spec_rstack_overflow": (
        "Mitigation: SMT disabled",
        "Mitigation: Reduced Speculation",
        "Mitigation: IBPB on context switch",  # spectre_v2 says for which tasks
        "Mitigation: microcode",
        "Vulnerable: Microcode, no safe RET",
        _NO_MICROCODE,
        "no microcode",
    ),
    "spectre_v1": (
        "Mitigation: __user pointer sanitization",
        "Mitigation: Load fences",
        "Mitigation: Load fences, __user pointer sanitization",
        "Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers",
        "Vulnerable: Load fences, __user pointer sanitization and usercopy barriers only; "
        "no swapgs barriers",
    ),
    "spectre_v2": (
        "IBRS_FW",
        "PBRSB-eIBRS: SW sequence",
        "PBRSB-eIBRS: Vulnerable",
        "PBRSB-eIBRS: Not affected",
        "vulnerable module loaded",
        "Mitigation: None",
    ),
    "srbds": (_NO_MICROCODE, _NO_TSX),
    "tsa": (_NO_MICROCODE,),
    "tsx_async_abort": (_NO_TSX, *_SMT),
}
_SIGNS = [sign for mitigation in MITIGATIONS.values() for sign in mitigation.signs]
KNOWN_FILES = sorted({*_INERT, *(sign.file for sign in _SIGNS)})

_CLAUSE = re.compile(r"[^;,]+")
_MOST_CLAUSES = 4  # in one phrase, as lscpu punctuates it
_MOST_IN_REPORT = 40  # four times the longest real one
_VERDICTS = ("mitigation", "vulnerable")


@dataclass(frozen=True)
class ParsedText:
    """One file's text."""

    phrases: tuple[str, ...]  # spelled as the kernel does
    unknown: tuple[str, ...]  # as they were written
    headed: bool  # whether we know the first phrase, which names the main mitigation


def squash(text: str) -> str:
    """The part of a text that survives lscpu, line wrapping and pasting."""
    return re.sub(r"[\s:;,_]+", "", text).lower()


def _vocabulary(file: str) -> dict[str, str]:
    proving = (phrase for sign in _SIGNS if sign.file == file for phrase in sign.phrases)
    phrases = *proving, *_INERT.get(file, ()), NOT_AFFECTED, "Vulnerable"
    return {squash(phrase): phrase for phrase in phrases}


_VOCABULARY = {file: _vocabulary(file) for file in KNOWN_FILES}


def read_report(file: str, text: str) -> ParsedText:
    """Read the text of `/sys/devices/system/cpu/vulnerabilities/<file>`."""
    vocabulary = _VOCABULARY.get(file, {squash(NOT_AFFECTED): NOT_AFFECTED})
    if text.count(";") + text.count(",") >= _MOST_IN_REPORT:
        return ParsedText((), (text,), headed=False)
    text = text.replace(" - vulnerable module", "; vulnerable module")
    clauses = [clause for clause in _CLAUSE.finditer(text) if squash(clause[0])]
    keys = [squash(clause[0]) for clause in clauses]
    phrases: list[str] = []
    unknown: list[str] = []
    headed = False
    start = 0
    while start < len(clauses):
        for end in range(min(start + _MOST_CLAUSES, len(clauses)), start, -1):
            if phrase := vocabulary.get("".join(keys[start:end])):
                phrases.append(phrase)
                headed |= start == 0
                break
        else:
            # lscpu's "Mitigation; something" is one clause.
            end = min(start + (2 if keys[start] in _VERDICTS else 1), len(clauses))
            unknown.append(text[clauses[start].start() : clauses[end - 1].end()].strip())
        start = end
    return ParsedText(tuple(phrases), tuple(unknown), headed)
