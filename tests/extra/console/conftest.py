import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.console import Console

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "run scripts/install/browser"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def console(project):
    console = Console(project)
    yield console
    console.stop()


@pytest.fixture
def stranger(browser):
    """A page that has not signed in. An error in a script, or a breach of the content policy, fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield context.new_page()
    assert faults == []


@pytest.fixture
def page(stranger, console):
    stranger.goto(f"{console.url}/#token={console.token}")
    expect(stranger.get_by_role("heading", name="Inbox")).to_be_visible()
    return stranger
