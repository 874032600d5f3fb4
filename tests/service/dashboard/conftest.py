"""One Chromium, driving the dashboard of real servers. Any console error or breach of the policy fails the test."""

import pytest
from playwright.sync_api import expect

from priorly.service.cli import demo
from tests.service.dashboard.site import MARKUP, open_site

REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', (e) => console.error('CSP: ' + e.violatedDirective))"

expect.set_options(timeout=60_000)


@pytest.fixture
def page(browser):
    """A new tab. A test that provokes refusals lists their statuses, or network errors, in `page.expected`."""
    with browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce") as context:
        page = context.new_page()
        page.errors, page.expected = [], []
        page.add_init_script(REPORT_VIOLATIONS)
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page
        page.evaluate("0")  # lets the last messages arrive
    assert [
        error
        for error in page.errors
        if not any(f"status of {code}" in error or f"net::{code}" in error for code in page.expected)
    ] == []


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A third of the demo with a model, and one user and one item whose every text looks like HTML."""
    with open_site(tmp_path_factory.mktemp("site")) as site, pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "_USERS", 500)
        demo.fill(site.database)
        item = {"item_id": MARKUP, "title": MARKUP, "features": {MARKUP: MARKUP}}
        site.call("POST", "/v1/items", {"items": [item]})
        site.rate([(MARKUP, MARKUP, 5), (MARKUP, "film-1", 2), *((f"user-{n}", MARKUP, 5) for n in range(20, 150))])
        site.train(quick=False)
        yield site


@pytest.fixture
def empty_site(chromium, tmp_path):
    with open_site(tmp_path) as site:
        yield site
