"""The manual's nginx recipe, on real nginx."""

import pytest

from tests import shop
from tests.deployment import Deployment
from tests.nginx import behind_nginx


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    with Deployment(f"sqlite:///{folder}/priorly.db", folder) as deployment, behind_nginx(deployment) as client:
        yield client


def test_ids_long_urls_and_large_bodies_pass_unchanged(proxied):
    assert shop.rate(proxied, "a/b %2F", "x//y?", 4).items() >= {"user_id": "a/b %2F", "item_id": "x//y?"}.items()
    assert shop.ratings_of(proxied.direct, "a/b %2F") == {"x//y?": 4}
    asked = proxied.call("GET", "/v1/users/u/predictions", params={"item_id": ["i" * 200] * 280})
    assert len(asked["predictions"]) == 280
    assert proxied.post("/v1/ratings", content=b'{"ratings": []}'.ljust(30 * 2**20)).status_code == 200
    upload = proxied.post("/v1/admin/imports/ratings?no_such=1", content=b" " * 33 * 2**20)
    shop.problem(upload, 422)
    assert proxied.call("POST", "/v1/admin/imports/ratings", content=b"user,item,rating\nann,z,3\n")["created"] == 1
    assert '"ann"' in proxied.get("/v1/admin/exports/ratings").text


def test_the_docs_and_the_dashboard_load_under_the_prefix(proxied, browser):
    assert proxied.call("GET", "/openapi.json")["servers"] == [{"url": "/recs"}]
    root = str(proxied.base_url).rstrip("/")
    with browser.new_context() as context:
        page, answers = context.new_page(), []
        page.on("response", lambda answer: answers.append((answer.url, answer.status)))
        page.goto(f"{root}/docs")
        page.get_by_text("/v1/about").first.wait_for()
        with page.expect_response("**/recs/v1/about"):
            page.goto(f"{root}#try?key={proxied.headers['authorization'].split()[1]}")
    assert [(url, status) for url, status in answers if not url.startswith(root) or status >= 400] == []
    assert proxied.direct.get("/recs").headers["location"] == "/recs/"
