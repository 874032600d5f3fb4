"""What needs no browser."""

import httpx
import pytest

from tests.service.dashboard.site import open_site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """It needs no data, and so no training."""
    with open_site(tmp_path_factory.mktemp("assets")) as site:
        yield site


@pytest.mark.parametrize(
    ("path", "media_type"),
    [("/", "text/html"), ("/assets/pages/try.js", "text/javascript"), ("/assets/icon.svg", "image/svg+xml")],
)
def test_the_files_need_no_key_and_carry_a_strict_policy(site, path, media_type):
    answer = httpx.get(site.url + path, trust_env=False)
    assert answer.status_code == 200
    assert answer.headers["content-type"].startswith(media_type)
    policy = dict(part.split(" ", 1) for part in answer.headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}


@pytest.mark.parametrize(
    "path", ["/nothing", "/v1/nothing", "/assets", "/assets/", "/assets/nothing.js", "/assets/..%2F__init__.py"]
)
def test_any_other_path_gets_the_problem_document(site, path):
    answer = site.server.get(path)
    assert (answer.status_code, answer.json()["type"]) == (404, "urn:priorly:not-found")
