"""The call tree, the shares, and the still picture and folded text made from them."""

import json
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.units import printable
from kerntax.render.flame import (
    layout,
    render_differential,
    render_flame,
    render_folded,
    render_folded_pair,
)
from kerntax.stacks.folded import read_folded
from kerntax.stacks.limits import MAX_DEPTH
from kerntax.stacks.profile import Frame, Profile
from kerntax.stacks.shares import kind_shares, thunk_shares
from kerntax.stacks.tree import call_tree

AWKWARD = [
    "<script>alert(1)</script>", "]]>", "</metadata><!--", "\"'&amp;", "a;b", "a\nb\r", "\0\x1b[2J",
    "=1+1", "\udcff\udcfe", "\uffff\u2028", "{{ 7*7 }}", "worker 12", "#x", "f_[k]", "日本語", " ",
]  # fmt: skip
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)
WEIGHTS = st.dictionaries(
    st.lists(st.sampled_from("abcd").map(Frame), max_size=5).map(tuple),
    st.one_of(st.integers(0, 5), st.integers(0, 10**6)),
    max_size=30,
)


def profile(stacks, mode="default", **fields):
    """From {"a;b;K:c": weight}."""

    def frame(word):
        return Frame(word[2:], "kernel", "kernel") if word.startswith("K:") else Frame(word)

    weights = {tuple(map(frame, stack.split(";"))): weight for stack, weight in stacks.items()}
    return Profile("CPU", mode, weights, **fields)


def boxes(svg, column=0):
    """(name, colour, width) of each frame in one panel."""
    panel = ElementTree.fromstring(svg).find(f".//*[@data-column='{column}']")
    return [
        (box[0].text.rpartition(": ")[0], box.get("data-paint"), float(box[1].get("width")))
        for box in panel.iterfind(".//*[@data-paint]")
    ]


def words(svg):
    return "\n".join(text.text or "" for text in ElementTree.fromstring(svg).iterfind(".//{*}text"))


@SEEDED
@given(WEIGHTS, WEIGHTS, st.integers(1, 40))
def test_the_tree_conserves_weight_however_it_is_pruned(first, second, max_nodes):
    inputs = (first, second)
    pending = [((), call_tree([Profile("", "", weights) for weights in inputs], max_nodes))]
    for path, node in pending:
        for column, weights in enumerate(inputs):
            below = sum(w for stack, w in weights.items() if stack[: len(path)] == path)
            assert node.weights[column] == below
            assert sum(c.weights[column] for c in node.children) == below - weights.get(path, 0)
        pending += [((*path, child.frame), child) for child in node.children if child.frame]
    assert len(pending) <= max_nodes


@SEEDED
@given(WEIGHTS, st.integers(1, 40))
def test_each_node_has_its_share_of_a_part_however_the_tree_is_pruned(weights, max_nodes):
    part = {stack: weight // 2 for stack, weight in list(weights.items())[::2]}
    root = call_tree([Profile("", "", weights, parts={("p",): part})], max_nodes)
    pending = [((), root)]
    for path, node in pending:
        found = sum(one.parts.get(("p",), [0])[0] for one, _ in layout.preorder(node))
        assert found == sum(w for stack, w in part.items() if stack[: len(path)] == path)
        pending += [((*path, child.frame), child) for child in node.children if child.frame]


@pytest.mark.slow
def test_thin_frames_keep_their_width():
    svg = render_flame(profile({"main;big": 30_000, **{f"main;f{n}": 1 for n in range(30_000)}}))
    assert {name: width for name, _, width in boxes(svg)} == {
        "all": layout.SPAN,
        "main": layout.SPAN,
        "big": layout.SPAN / 2,
        "[thin frames]": layout.SPAN / 2,
    }
    assert len(svg) < 60_000


def test_one_scale_for_all_modes():
    small = profile({"main": 2e6}, samples=1234)
    svg = render_flame(small, scale=8e6)
    assert boxes(svg)[1][2] == layout.SPAN / 4
    assert "2.00 ms per run, 1,234 samples. The full width is 8.00 ms" in words(svg)
    assert boxes(render_flame(small, scale=1))[1][2] == layout.SPAN


@pytest.mark.slow
def test_empty_and_very_deep_profiles():
    assert "No stacks were recorded" in words(render_flame(profile({})))
    assert "No stacks" in words(render_differential(profile({"a": 0}), profile({"a": 1})))
    drawn = boxes(render_flame(profile({";".join("f" * MAX_DEPTH): 1})))
    assert [name for name, _, _ in drawn] == ["all", "f", "[4,093 frames]", "f", "f"]


MITIGATED = profile(
    {
        "main": 40,
        "main;K:vfs_read": 20,
        "main;K:vfs_read;K:__x86_indirect_thunk_rax": 10,
        "main;K:vfs_write;K:__x86_indirect_thunk_r11": 4,
        "main;K:__x86_indirect_thunk_rax": 1,
        "main;K:vfs_read;K:srso_alias_return_thunk;K:srso_alias_safe_ret": 5,
        "main;K:srso_alias_return_thunk;K:schedule": 20,
    },
    truncated=25,
)


def test_thunk_shares_count_leaves_by_caller():
    thunks = thunk_shares(MITIGATED)
    assert [(t.mitigation, t.share, t.basis) for t in thunks] == [
        ("retpoline", 0.15, "samples"),
        ("rethunk", 0.05, "samples"),
    ]
    assert [[(c.name, c.weight) for c in thunk.callers] for thunk in thunks] == [
        [("vfs_read", 10), ("vfs_write", 4), ("[unknown]", 1)],
        [("vfs_read", 5)],
    ]
    assert {part.name: part.weight for part in kind_shares(MITIGATED)} == {"user": 40, "kernel": 40}


def test_legend_and_colours():
    svg = render_flame(MITIGATED)
    for phrase in ("in retpoline 15.0%", "in rethunk 5.0%", "be priced", "cut short: 25.0%"):
        assert phrase in words(svg)
    assert "neither unwind tables" in words(svg)
    assert "cut short" not in words(render_flame(profile({"main": 1})))
    colours = {name: colour for name, colour, _ in boxes(svg)}
    names = ("main", "vfs_read", "__x86_indirect_thunk_rax", "srso_alias_safe_ret")
    assert len({colours[name] for name in names}) == 4


def test_a_cost_spread_over_small_leaves_shows_in_their_parent():
    before = profile({"gone": 2000, "same": 9000, **{f"parent;f{n}": 100 for n in range(200)}})
    after = profile({"new": 4000, "same": 9000, **{f"parent;f{n}": 150 for n in range(200)}}, "pti")
    svg = render_differential(before, after)
    old, new = ({name: rest for name, *rest in boxes(svg, column)} for column in (0, 1))
    assert (new["parent"][0], new["f7"][0], new["same"][0]) == ("more4", "same", "same")
    assert old["same"] == new["same"]
    assert old["gone"] == ["less3 only", pytest.approx(layout.SPAN * 2 / 43, abs=0.01)]
    assert new["new"] == ["more3 only", pytest.approx(layout.SPAN * 4 / 43, abs=0.01)]
    assert "parent +10.0 us" in words(svg)
    assert "+12.0 us per run (+38.7%)" in words(svg)


def test_a_renamed_library_is_no_change():
    old, new = (Profile("", "", {(Frame("read", name),): 5}) for name in ("libc-2.27", "libc.so"))
    assert [colour for _, colour, _ in boxes(render_differential(old, new))] == ["same", "same"]


def test_another_builds_copies_and_addresses_are_no_change():
    old = profile({"main;parse.isra.0": 5, "main;[app+0x10#aaaaaaaa]": 3})
    new = profile({"main;parse": 5, "main;[app+0x40#bbbbbbbb]": 3})
    drawn = {name: colour for name, colour, _ in boxes(render_differential(old, new))}
    assert drawn == dict.fromkeys(("all", "main", "parse", "[app]"), "same")


@pytest.mark.parametrize("render", [render_differential, render_folded_pair])
def test_unlike_units_have_no_difference(render):
    with pytest.raises(InputError, match=r"in ns and .* in cycles"):
        render(profile({"a": 1}), profile({"a": 1}, unit="cycles"))


@pytest.mark.parametrize("text", AWKWARD)
def test_users_text_stays_text(text):
    stack = (Frame(text, text, "process"), Frame(text, text))
    awkward = Profile(text, text, {stack: 3}, text, notices=(Notice("x", text),))
    plain = Profile("x", "x", {(Frame("x"), Frame("x")): 3}, notices=(Notice("x", "x"),))
    for render in (render_flame, lambda both: render_differential(both, both)):
        root, model = (ElementTree.fromstring(render(each).encode()) for each in (awkward, plain))
        assert Counter(e.tag for e in root.iter()) == Counter(e.tag for e in model.iter())
        assert printable(text) in [label.text for label in root.iterfind(".//{*}text")]
        assert json.loads(root.find("{*}metadata").text)["frames"][2][0] == printable(text)

    (line,) = render_folded(awkward).splitlines()
    assert line.isprintable()
    ((frames, weight),) = read_folded([line], "input").weights.items()
    assert ([frame.kind for frame in frames], weight) == (["process", "user"], 3)
    assert frames[0].name == frames[1].name


def test_folded_output_keeps_kinds_and_the_total():
    stack = (Frame("app", "", "process"), Frame("read"), Frame("do_syscall_64", "", "kernel"))
    weights = {stack: 2.5, (*stack, Frame("[syscall entry]", "", "transition")): 1e17}
    text = render_folded(Profile("", "", weights, "counts"))
    assert "app;read;do_syscall_64_[k] 2.5\n" in text
    assert read_folded(text.splitlines(), "input").weights == weights

    thirds = render_folded(profile({f"f{n}": 10 / 3 for n in range(300)}))
    assert sum(int(line.split()[1]) for line in thirds.splitlines()) == 1000
    assert render_folded_pair(profile({"a": 1}), profile({"b": 2})) == "a 1 0\nb 0 2\n"
