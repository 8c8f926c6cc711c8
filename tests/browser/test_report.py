"""Reports of timing files. Those of real recordings are in tests/live/test_reports.py."""

import numpy as np
import pandas as pd
import pytest

SLOWDOWNS = {"small": 1.1, "<script>alert(1)</script>": 1.5, "middling": 1.2}
SPIKE = 1234


def write_table(path, workloads, modes):
    random = np.random.default_rng(1)
    tables = []
    for workload in workloads:
        for mode in modes:
            for run in range(4):
                times = 1e6 * random.normal(1, 0.01, 2000) * (mode == "off" or SLOWDOWNS[workload])
                times[SPIKE] *= 30 if (mode, run) == ("on", 2) else 1
                names = {"workload": workload, "mode": mode, "run": run}
                tables.append(
                    pd.DataFrame({**names, "tick": range(2000), "time_ns": times.round()})
                )
    pd.concat(tables).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def ranked(kerntax, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranked")
    table = write_table(folder / "times.csv", SLOWDOWNS, ["off", "on"])
    kerntax("compare", table, "--html", folder / "report.html")
    return folder / "report.html"


def test_several_workloads_have_an_index_and_a_ranking(ranked, open_page):
    page = open_page(ranked)
    assert page.inner_text("h1").startswith("on took 26.")
    links = page.locator("a[href^='#workload-']")
    assert links.all_inner_texts() == sorted(SLOWDOWNS, key=SLOWDOWNS.get, reverse=True)
    last = page.locator(".workload").last
    assert not last.locator(".chart").first.is_visible()
    links.last.click()
    assert last.locator(".chart:visible").count() == 4


def test_switching_mode_changes_the_worst_ticks(ranked, open_page):
    page = open_page(ranked)
    page.locator(".ranking a").first.click()
    worst = page.locator(".ticks:visible tr").nth(1)
    assert str(SPIKE) in worst.inner_text().split()
    page.get_by_role("tab", name="on", exact=True).press("ArrowLeft")
    assert str(SPIKE) not in worst.inner_text().split()


def test_charts_follow_the_colour_scheme_and_a_phone_needs_no_sideways_scroll(ranked, open_page):
    inks = set()
    for scheme in ("light", "dark"):
        page = open_page(ranked, color_scheme=scheme, viewport={"width": 380, "height": 800})
        label = page.locator(".chart text").first
        inks.add(label.evaluate("text => getComputedStyle(text).fill"))
        assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert len(inks) == 2


def test_one_mode_has_a_report_too(kerntax, open_page, tmp_path):
    table = write_table(tmp_path / "times.csv", ["small"], ["off"])
    kerntax("report", table, "--html", tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert "takes 1.00 ms per tick" in page.inner_text("h1")
    assert "Distribution" in page.inner_text(".charts")
