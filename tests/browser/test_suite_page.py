"""The report of a suite, recorded on an imaginary machine whose every cost is known."""

import json
from itertools import combinations

import pytest

from tests.unit.recordings import World, suite_document, write_recording

SWITCHES = (100, 1000, 10_000)
ODD_NAME = '<img src=x onerror="alert(1)"> 漢'


@pytest.fixture(scope="module")
def report(kerntax, tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    worlds = {f"pipes n={n}": World(switches=n, reads=n) for n in SWITCHES}
    members = [{"name": f"pipes n={n}", "group": "pipes", "parameters": {"n": n}} for n in SWITCHES]
    worlds[ODD_NAME] = World(switches=0, reads=110)
    for number, (name, world) in enumerate(worlds.items()):
        modes = {"default": world, "ibpb": world.but(switch=4000), "ssbd": world.but(user=5.5e6)}
        write_recording(folder / "001" / str(number), modes, rounds=5, noise=0.002, workload=name)
    suite = suite_document(members, skipped=[{"name": "web", "reason": "it needs <nginx>"}])
    (folder / "suite.json").write_text(json.dumps(suite))
    kerntax("compare", folder, "--html", folder / "report.html")
    return folder / "report.html"


def test_the_ranking_names_causes_and_leads_to_the_details(report, open_page):
    page = open_page(report)
    rows = page.locator(".ranking tr:visible").all_inner_texts()[1:]
    assert [row.split("\n")[0] for row in rows[:3]] == [f"pipes n={n}" for n in SWITCHES[::-1]]
    assert "switch: mm (ibpb)" in rows[0]
    assert ODD_NAME in rows[3]
    assert "switch" not in rows[3]
    assert page.locator(".workload[open]").count() == 0
    page.locator(".ranking a:visible").nth(1).click()
    assert page.inner_text(".workload[open] > summary b") == "pipes n=1000"

    page.get_by_role("tab", name="ssbd").first.click()
    assert "user code (ssbd)" in page.locator(".ranking tr:visible").nth(1).inner_text()
    assert "web: it needs <nginx>" in page.inner_text("main")


def test_points_rise_with_kernel_entries_and_their_labels_stay_apart(report, open_page):
    page = open_page(report)
    points = [page.locator(f".point[title^='pipes n={n}:']:visible") for n in SWITCHES]
    boxes = [point.bounding_box() for point in points]
    assert boxes[0]["x"] < boxes[1]["x"] < boxes[2]["x"]
    assert boxes[0]["y"] > boxes[1]["y"] > boxes[2]["y"]
    labels = [label.bounding_box() for label in page.locator(".label:visible").all()]
    assert len(labels) == 4
    for one, other in combinations(labels, 2):
        assert any(
            one[start] + one[size] <= other[start] or other[start] + other[size] <= one[start]
            for start, size in (("x", "width"), ("y", "height"))
        )
    points[0].click()
    assert page.inner_text(".workload[open] > summary b") == "pipes n=100"


def test_a_sweep_is_a_curve_that_fits_a_phone(report, open_page):
    page = open_page(report, color_scheme="dark", viewport={"width": 380, "height": 800})
    assert page.inner_text(".sweep figcaption") == "pipes over n"
    marks = page.locator(".sweep text").all_text_contents()
    assert marks[:3] == [str(n) for n in SWITCHES]
    assert page.evaluate("document.documentElement.scrollWidth") == 380
