"""Headless Chromium, on pages that must work offline and without errors."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    """Not for the session: tests/live has a copy, and two Playwrights cannot run at once."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Open a file, with Playwright's context options such as `color_scheme`.

    The test fails if the page logs an error, shows a dialog, or asks for anything but itself.
    """
    problems = []
    contexts = []

    def open_page(path, **options):
        address = path.resolve().as_uri()

        def on_request(request):
            if request.url.partition("#")[0] != address and not request.url.startswith("data:"):
                problems.append(f"request: {request.url}")

        def on_console(message):
            if message.type == "error":
                problems.append(f"console: {message.text}")

        def on_dialog(dialog):
            problems.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        options.setdefault("viewport", {"width": 1200, "height": 900})
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", on_request)
        page.on("console", on_console)
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: problems.append(f"exception: {error}"))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
