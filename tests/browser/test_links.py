"""From a report's tables to the stacks, on an imaginary machine whose every cost is known."""

import re

import pytest
from playwright.sync_api import expect

from kerntax.model.units import duration
from kerntax.recording import load_modes
from tests.unit.recordings import World
from tests.unit.sampled_recordings import write_sampled

ROUNDS = 10
ODD = '<img src=x onerror="alert(1)">&search=#%41 漢'
SYSCALL = "entry_SYSCALL_64@k;do_syscall_64@k"
FAULT = "asm_exc_page_fault@k;do_user_addr_fault@k;handle_mm_fault@k"
PHONE = {"viewport": {"width": 420, "height": 800}}


def stacks(read_ms, odd_ms):
    return {
        f"main;load;read@libc.so.6;{SYSCALL};ksys_read@k;copy_page@k": read_ms,
        f"main;load;read@libc.so.6;{SYSCALL};ksys_read@k;{FAULT}": 9,
        f"main;load;readv@libc.so.6;{SYSCALL};__x64_sys_readv@k": 5,
        "main;parse": 40,
        f"main;{ODD}": odd_ms,
    }


@pytest.fixture(scope="module")
def folder(kerntax, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    before = World(user=45e6, read=4000, faults=10_000)
    after = before.but(read=8000, user=60e6, syscall_entry=300)
    write_sampled(
        folder / "out",
        {"default": stacks(40, 5), "ssbd": stacks(80, 20)},
        worlds={"default": before, "ssbd": after},
        rounds=ROUNDS,
        wander=0.01,
    )
    kerntax("compare", folder / "out", "--html", folder / "report.html")
    return folder


def sums_of(folder, leaf):
    """What the status must say of the samples that end in one frame, read from the recording."""
    times = []
    for mode in load_modes([(None, folder / "out")]):
        samples, frames = mode.samples("sample"), mode.first.stacks()
        own = samples[frames["name"].to_numpy()[samples["stack"]] == leaf]
        times.append(own["weight"].sum() / ROUNDS)
    words = *map(duration, times), duration(times[1] - times[0], signed=True)
    return re.compile(r"^Selected {} \(.*\) → {} \(.*\), {}$".format(*map(re.escape, words)))


def shown(page, selector):
    return page.locator(f".kerntax-flame:visible {selector}")


def frames(page):
    return shown(page, ".kf-frames").first.locator("[aria-label]")


def names(page):
    return set(frames(page).evaluate_all("all => all.map(one => one.ariaLabel)"))


def test_the_largest_cause_leads_to_its_stacks_and_back(folder, open_page):
    page = open_page(folder / "report.html")
    largest = page.locator("table", has_text="basis").first.get_by_role("link").first
    assert largest.inner_text().startswith("syscall: read")
    largest.click()
    for _ in "clicked", "reloaded":
        expect(shown(page, ".kf-title")).to_have_text("ssbd against default")
        expect(shown(page, ".kf-status")).to_have_text(sums_of(folder, "copy_page"))
        expect(shown(page, ".kf-status")).to_be_in_viewport()
        expect(shown(page, ".kf-explanation")).to_contain_text("The ledger has +40.0 ms")
        assert {"load", "copy_page"} <= names(page)
        assert not {"parse", "readv", "handle_mm_fault"} & names(page)
        page.reload()

    shown(page, "[type=checkbox]").uncheck()
    expect(shown(page, ".kf-match")).to_have_text([re.compile("^copy_page")] * 2)
    assert "parse" in names(page)
    page.go_back()
    page.go_back()
    expect(largest).to_be_in_viewport()
    expect(shown(page, "[type=search]")).to_have_value("")


def test_each_name_finds_its_own_stacks(folder, open_page):
    page = open_page(folder / "report.html")
    page.locator(".functions").get_by_role("link", name=ODD).first.click()
    page.reload()
    expect(shown(page, ".kf-status")).to_have_text(sums_of(folder, ODD))
    expect(page.locator("img")).to_have_count(0)

    search = shown(page, "[type=search]")
    search.fill("Fault: minor")
    expect(shown(page, ".kf-status")).to_have_text(sums_of(folder, "handle_mm_fault"))
    search.fill("user code (ssbd)")
    assert names(page) == {"all", "work", "main", "parse", ODD}
    search.fill("entry: syscall")
    expect(shown(page, ".kf-status")).to_have_text("No stacks to select")
    expect(shown(page, ".kf-explanation")).to_contain_text("with interrupts masked")
    expect(shown(page, ".kf-explanation")).to_contain_text("The two differ by 2.00 ms")


def test_the_view_outlasts_the_tabs_and_fits_a_phone(folder, open_page):
    page = open_page(folder / "report.html", **PHONE)
    shown(page, "[type=search]").fill("syscall: read")
    shown(page, "[aria-label=load] rect").click()
    graphs = page.locator("[data-by=kind]")
    for tab in "default", "Difference", "CPU", None:
        if tab:
            graphs.get_by_role("tab", name=tab).click()
        else:
            page.reload()
        expect(shown(page, "[type=search]")).to_have_value("syscall: read")
        expect(shown(page, "[type=search]")).to_be_in_viewport(ratio=1)
        assert "parse" not in names(page)
        for label in frames(page).locator("text").all():
            box = label.bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= 420
    expect(shown(page, ".kf-title")).to_have_text("CPU time: default")
    assert page.evaluate("document.documentElement.scrollWidth") == 420

    reset = graphs.get_by_role("button", name="Reset")
    reset.press("Enter")
    assert "parse" in names(page)
    expect(reset).to_be_focused()
    page.keyboard.press("/")
    expect(shown(page, "[type=search]")).to_be_focused()
