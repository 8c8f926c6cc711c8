"""Flame graphs in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from kerntax.model.states import Kind
from kerntax.model.units import printable
from kerntax.render.flame import render_differential, render_flame
from kerntax.render.flame.svg import Detail
from kerntax.stacks.folded import read_folded
from kerntax.stacks.profile import Frame, Profile


def profile(mode, text):
    weights = read_folded(text.split(","), mode).weights
    return Profile("CPU", mode, {stack: weight * 1e6 for stack, weight in weights.items()})


BEFORE = profile("default", "app;parse;parse;lex 30,app;read;vfs_read_[k] 10,app;gone 10")
AFTER = profile(
    "pti",
    "app;parse;parse;lex 50,app;parse 9.99,app;read;vfs_read_[k] 20,app;read;[syscall exit] 15,"
    "app;read;vfs_read_[k];__x86_indirect_thunk_rax_[k] 5,app;tiny;a;b;c;d;deep 0.01",
)
CALLS = ";".join(f"f{n}" for n in range(120))
DEEP = profile("default", f"app;{CALLS};read;vfs_read_[k] 30,app;{CALLS};work 20,app;f0;g 10")


@pytest.fixture
def show(open_page, tmp_path):
    def show(text, name="flame.svg", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return open_page(tmp_path / name, **options)

    return show


def inline(*pictures):
    return f"<!doctype html><meta charset=utf-8><title>Report</title>{''.join(pictures)}<p>End</p>"


def frame(within, name):
    return within.get_by_label(name, exact=True).locator("rect")


def share(rectangle):
    of_panel = "box => box.width.baseVal.value / box.ownerSVGElement.viewBox.baseVal.width"
    return pytest.approx(rectangle.evaluate(of_panel), abs=1e-4)


def drawing(page):
    return page.locator(".kf-frames [data-paint]").evaluate_all(
        """all => all.map(box => [
            box.dataset.paint,
            box.querySelector("text")?.textContent,
            ...["x", "y", "width"].map(
                key => Math.round(box.querySelector("rect").getAttribute(key))),
        ])"""
    )


def test_zoom_and_reset(show):
    page = show(render_flame(AFTER, scale=200e6))
    assert share(frame(page, "read")) == 0.2
    frame(page, "read").click()
    assert (share(frame(page, "read")), share(frame(page, "vfs_read"))) == (1, 0.625)
    expect(frame(page, "lex")).to_have_count(0)
    page.get_by_role("button", name="Reset").click()
    assert share(frame(page, "read")) == 0.2


@pytest.mark.parametrize(
    ("query", "status", "marked"),
    [
        ("parse", "Matched 60.0 ms (60.0%)", 2),  # recursion counts once
        ("^(lex|vfs_)", "Matched 75.0 ms (75.0%)", 2),
        ("[syscall exit]", "Matched 15.0 ms (15.0%)", 1),
        ("retpoline", "Matched 5.00 ms (5.0%)", 1),
        ("deep", "Matched 10.0 us (0.01%)", 1),  # inside a frame too thin to draw
        ("operator(", "No match", 0),
    ],
)
def test_search(show, query, status, marked):
    page = show(render_flame(AFTER))
    page.keyboard.press("/")
    page.keyboard.type(query)
    expect(page.get_by_role("status")).to_have_text(status)
    expect(page.locator(".kf-match")).to_have_count(marked)
    page.keyboard.press("Escape")
    expect(page.locator(".kf-match")).to_have_count(0)


def test_search_says_when_its_share_is_a_lower_bound(show):
    weights = {(Frame(f"f{n}"),): 1 for n in range(30_000)} | {(Frame("f"),): 10_000}
    page = show(render_flame(Profile("CPU", "default", weights)))
    page.get_by_label("Search frames").fill("f")
    expect(page.get_by_role("status")).to_have_text("Matched at least 10.0 us (25.0%)")


def test_a_selections_sum_holds_the_frames_that_were_not_kept(show):
    weights = {(Frame("app"), Frame(f"f{n}")): 1e3 for n in range(300)}
    parts = {Kind.SYSCALL.state("read"): dict(list(weights.items())[::3])}
    page = show(render_flame(Profile("CPU", "default", weights, parts=parts), detail=Detail(10)))
    page.get_by_label("Search frames").fill("syscall: read")
    expect(page.get_by_role("status")).to_have_text("Selected 100 us (33.3%)")
    expect(page.locator(".kf-match")).to_have_count(2)  # its heaviest stacks are kept whole


def test_tooltip(show):
    page = show(render_flame(AFTER))
    frame(page, "vfs_read").hover()
    lines = page.locator(".kf-tooltip div")
    expect(lines).to_have_text(
        ["vfs_read", "kernel", "25.0 ms per run, 25.0% of all; self 20.0 ms"]
    )
    page.mouse.move(5, 5)
    expect(lines).to_have_count(0)


def test_keys_reach_frames_too_thin_to_draw(show):
    page = show(render_flame(AFTER))
    selected = page.locator(".kf-tooltip .kf-name")
    for key in ("Tab", "Tab", "Tab", "ArrowUp", "ArrowUp", "ArrowRight"):
        page.keyboard.press(key)
    expect(selected).to_have_text("read")
    for key in ("ArrowRight", "Enter", "ArrowUp", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(selected).to_have_text("tiny")
    assert share(frame(page, "deep")) == 1
    legend = page.locator(".kf-legend").bounding_box()
    assert frame(page, "deep").bounding_box()["y"] > legend["y"] + legend["height"]
    page.keyboard.press("Backspace")
    assert share(frame(page, "read")) == 0.4


def test_both_panels_of_a_differential_zoom_on_one_scale(show):
    page = show(render_differential(BEFORE, AFTER))
    old, new = (page.get_by_label(f"Frames of {mode}") for mode in ("default", "pti"))
    frame(old, "gone").hover()
    expect(page.locator(".kf-tooltip")).to_contain_text("pti: absentchange: -10.0 ms (-100.0%)")
    frame(old, "gone").click()
    assert share(frame(old, "gone")) == 1
    frame(new, "all").click()
    frame(new, "read").click()
    assert (share(frame(old, "read")), share(frame(new, "read"))) == (0.25, 1)
    page.get_by_label("Search frames").fill("read")
    expect(page.get_by_role("status")).to_contain_text(
        "10.0 ms (20.0%) → 40.0 ms (40.0%), +30.0 ms"
    )


@pytest.mark.parametrize(
    "svg",
    [render_flame(AFTER), render_differential(BEFORE, AFTER), render_differential(DEEP, AFTER)],
    ids="123",
)
def test_the_still_picture_is_the_one_that_the_script_draws(show, svg):
    still = show(svg, java_script_enabled=False)
    expect(still.locator("input, button")).to_have_count(0)
    assert len(drawing(still)) > 8
    assert drawing(still) == drawing(show(svg))


def test_a_long_run_of_frames_is_one_box_until_it_is_clicked(show):
    page = show(render_flame(DEEP))
    assert page.locator(".kf-panel").bounding_box()["height"] < 200
    page.get_by_label("Search frames").fill("^f60$")
    expect(page.locator(".kf-match")).to_have_text("[116 frames]")
    frame(page, "vfs_read").click()
    expect(page.locator(".kf-caller")).to_have_count(8)
    expect(frame(page, "vfs_read")).to_be_in_viewport()
    page.keyboard.press("Escape")
    frame(page, "[116 frames]").click()
    assert share(frame(page, "f60")) == 5 / 6
    expect(frame(page, "f1")).to_be_in_viewport()


def test_a_file_keeps_its_view_in_its_address(show):
    page = show(render_flame(AFTER))
    page.get_by_label("Search frames").press_sequentially("vfs")
    frame(page, "read").click()
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Matched 25.0 ms (25.0%)")
    assert share(frame(page, "read")) == 1
    page.go_back()
    expect(frame(page, "lex")).to_be_visible()
    expect(page.locator(".kf-match")).to_have_count(1)
    page.go_back()
    expect(page.locator(".kf-match")).to_have_count(0)


def test_pictures_in_one_page_are_independent(show):
    hidden = f"<details><summary>More</summary>{render_flame(AFTER)}</details>"
    page = show(inline(render_flame(AFTER), hidden), "report.html")
    first, second = page.locator(".kerntax-flame").all()
    page.locator("summary").click()
    frame(second, "read").click()
    page.keyboard.press("/")
    page.keyboard.type("vfs")
    assert (share(frame(first, "read")), share(frame(second, "read"))) == (0.4, 1)
    expect(first.locator(".kf-match")).to_have_count(0)
    expect(second.locator(".kf-match")).to_have_count(1)


@pytest.mark.parametrize("name", ["flame.svg", "report.html"])
def test_users_text_stays_text(show, name):
    text = "</metadata></svg>]]><script>alert(1)</script><img src=x>\"';\n\udcff"
    svg = render_flame(Profile(text, text, {(Frame(text, text),): 1}, text))
    page = show(svg if name == "flame.svg" else inline(svg), name)
    frame(page, printable(text)).hover()
    expect(page.locator(".kf-tooltip .kf-name")).to_have_text(printable(text))
    expect(page.locator("script, img")).to_have_count(1)


def luminance(colour):
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_labels_are_readable(show, scheme):
    svgs = (
        render_flame(AFTER),
        render_differential(BEFORE, AFTER),
        render_differential(AFTER, BEFORE),
    )
    page = show(inline(*svgs), "report.html", color_scheme=scheme)
    fills = "all => all.map(e => [e, e.previousElementSibling].map(p => getComputedStyle(p).fill))"
    inks = "e => [getComputedStyle(e).color, getComputedStyle(e).backgroundColor]"
    pairs = [page.locator(".kerntax-flame").first.evaluate(inks)]
    pairs += page.locator(".kf-frames text").evaluate_all(fills)
    assert (luminance(pairs[0][1]) < 0.1) == (scheme == "dark")
    for pair in pairs:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
