"""The page and the mail for several imaginary hosts."""

import pytest

from kerntax.recording.hosts import hosts_text
from tests.unit.recordings import World, write_recording


@pytest.fixture(scope="module")
def results(kerntax, tmp_path_factory):
    folder, world = tmp_path_factory.mktemp("hosts"), World(switches=1000, reads=1000)
    for host, switch in ("old", 8000), ("new", 2000):
        modes = {"default": world, "ibpb": world.but(switch=switch)}
        write_recording(folder / host / "001", modes, rounds=5, noise=0.002)
    (folder / "hosts.json").write_text(hosts_text(["old", "new", "gone"]))
    return folder, kerntax("compare", folder, "--mail", "--html", folder / "report.html").stdout


@pytest.mark.parametrize("width", [1200, 400])
def test_each_host_has_a_column_and_a_part_of_its_own(results, open_page, width):
    page = open_page(results[0] / "report.html", viewport={"width": width, "height": 900})
    cells = page.locator("tr", has_text="ibpb against default").first.locator("td")
    old, new = (float(text.partition("%")[0]) for text in cells.all_inner_texts()[-2:])
    assert old > 2 * new > 0
    assert "gone: nothing was recorded" in page.inner_text("main")
    assert page.locator("details[open] > summary", has_text="Host ").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_mail_fits_a_mailing_list(results):
    mail = results[1]
    assert (
        mail.index("Change in time on each host") < mail.index("Host old") < mail.index("Host new")
    )
    assert mail.count("To repeat") == 1
    assert mail.isascii() and max(map(len, mail.splitlines())) <= 75
