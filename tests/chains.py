"""The true stacks of tests/programs/chains.c, for the live tests and those in guests."""

import re
from collections import Counter

# The C library's functions have other names, or none, from one distribution to the next.
LIBC = r"(?:;[^;]+){1,4}"
ROOT_OF_MAIN = rf"_start{LIBC};main"
RUN = f"{ROOT_OF_MAIN};run"
LEAF = "inner;leaf"
WHOLE = {
    "plain": f"{RUN};outer;{LEAF}",
    "prologues": f"{RUN};prologues(;brief)?",
    "realigned": f"{RUN};realigned;{LEAF}",
    "plt": f"{RUN};through_plt(;[^;]+)?",
    "vdso": f"{RUN};in_vdso({LIBC})?",
    "syscalls": f"{RUN};in_syscalls(;[^;]+)?",
    "faults": f"{RUN};in_faults(;[^;]+)?",
    "signal": f"{RUN};signalled{LIBC};handler;{LEAF}",
    "thread": f"[^;]+;[^;]+;thread_main;{LEAF}",
    "coroutine": f"[^;]+;coroutine;{LEAF}",
    "no-return": f"{RUN};no_return;last_words;{LEAF}",
    "deep": f"{RUN}(;recursive){{600}};{LEAF}",
    "sparse": f"{RUN};buffered;{LEAF}",
    "huge-frame": f"{RUN};buffered;{LEAF}",
    "generated": rf"{RUN};generated;\[jit\];called_back;{LEAF}",
}
CUT_SHORT = {"too-deep": f"(recursive;)+{LEAF}", "opaque": f"opaque;called_back;{LEAF}"}


def user_stacks(recording, name="sample", process=None):
    """How many samples of a pass have each pair: process and user frames, and whether whole."""
    frames = recording.stacks()
    paths = [""]
    for parent, frame, kind in frames[["parent", "name", "kind"]][1:].itertuples(index=False):
        paths.append(paths[parent] + f";{frame}" * (kind != "kernel"))
    samples = recording.samples()
    samples = samples[recording.runs["pass"].to_numpy()[samples["run"]] == name]
    return Counter(
        (paths[stack][1:], not cut_short)
        for stack, cut_short in zip(samples["stack"], samples["cut_short"], strict=True)
        if paths[stack].count(";") > 1 and process in (None, paths[stack].split(";")[1])
    )


def check_chain(stacks, chain, whole, least=1):
    """Every sample that is in the chain's last functions has all of it, and says so."""
    true = sum(n for (s, w), n in stacks.items() if w == whole and re.fullmatch(chain, s))
    wrong = [
        (stack, is_whole)
        for stack, is_whole in stacks
        if re.search(";(leaf|brief|prologues|through_plt|in_vdso|in_syscalls|in_faults)$", stack)
        and not (is_whole == whole and re.fullmatch(chain, stack))
    ]
    assert not wrong and true >= max(least, stacks.total() / 2), (chain, stacks)


def check_chains(recording, cases=(*WHOLE, *CUT_SHORT)):
    for case in cases:
        chain = f"{case};{(WHOLE | CUT_SHORT)[case]}"
        check_chain(user_stacks(recording, "sample", case), chain, case in WHOLE)


def check_other_passes(recording):
    for case in "syscalls", "faults":
        check_chain(user_stacks(recording, "tax", case), f"{case};{WHOLE[case]}", True)
    naps = user_stacks(recording, "offcpu", "asleep")
    check_chain(naps, f"asleep;{RUN};asleep{LIBC}", True, least=15)
