"""Every link and every path of the project that the docs or the code name leads somewhere."""

import re
from itertools import pairwise

import pytest

from tests.conftest import ROOT
from tests.manual import MANUAL, code_in, tokens

PAGES = [*MANUAL, ROOT / "CHANGELOG.md"]
SOURCES = ("analysis", "bpf", "scripts", "tests", "tools", ".ci")


def anchors(page):
    """As GitHub makes them from the headings."""
    return {
        re.sub(r"[^\w -]", "", token.content.lower()).replace(" ", "-")
        for before, token in pairwise(tokens(page))
        if before.type == "heading_open"
    }


def links(page):
    for token in tokens(page):
        for child in token.children or ():
            target = child.attrs.get("href") or child.attrs.get("src")
            if target and "://" not in target:
                yield target


def resolve(page, link):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def is_broken(page, link):
    target, anchor = resolve(page, link), link.partition("#")[2]
    return not target.exists() or bool(anchor and anchor not in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if is_broken(page, link)] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) - {resolve(readme, link) for link in links(readme)} == set()


def test_the_paths_that_the_manual_names_exist():
    texts = [text for page in MANUAL for token in tokens(page) for text in code_in(token)]
    paths = {text.split()[0] for text in texts if text.startswith(tuple(f"{s}/" for s in SOURCES))}
    assert len(paths) > 10
    patterns = (re.sub(r"\b[A-Z]{4,}\b", "*", path).rstrip("/") for path in paths)
    assert [pattern for pattern in patterns if not any(ROOT.glob(pattern))] == []


def test_the_pages_that_the_code_names_exist():
    files = [ROOT / "Makefile", *(path for name in SOURCES for path in (ROOT / name).rglob("*"))]
    named = {
        link
        for path in files
        if path.is_file() and path.suffix != ".pyc"
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text(errors="replace"))
    }
    assert named
    assert [link for link in named if is_broken(ROOT / "README.md", link)] == []
