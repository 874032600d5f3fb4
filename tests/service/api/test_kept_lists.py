"""Lists from kept shortlists, over HTTP, beside a process that keeps nothing."""

import pytest

from tests import shop
from tests.deployment import Deployment
from tests.service.serving.process import chosen_ratings


@pytest.fixture(scope="module")
def servers(new_database_url, database_kind, tmp_path_factory):
    with Deployment(new_database_url(database_kind), tmp_path_factory.mktemp("kept")) as deployment:
        keeping, computing = (deployment.serve("--no-worker", cache_mb=size) for size in (64, 0))
        keeping.call("POST", "/v1/items", {"items": shop.catalogue()})
        keeping.call("POST", "/v1/ratings", {"ratings": chosen_ratings()})
        deployment.run("train", "--quick")
        assert keeping.call("GET", "/v1/admin/status")["model"]["report"]["picks"]["personal"]
        shop.wait_for(lambda: shop.version(keeping) and shop.version(computing))
        yield keeping, computing


def test_each_write_counts_on_the_next_read_whether_or_not_a_list_was_kept(servers):
    keeping, computing = servers

    def first(query=""):
        path = f"/v1/users/10/recommendations?n=5{query}"
        for _ in range(2):
            kept = keeping.call("GET", path)["recommendations"]
            computed = computing.call("POST", "/v1/recommendations/batch", {"user_ids": ["10"], "n": 60})
            scores = {entry["item_id"]: entry["score"] for entry in computed["lists"][0]["recommendations"]}
            assert [entry["item_id"] for entry in kept] == [item for item in scores if not query or "noir" in item][:5]
            assert [entry["score"] for entry in kept] == [pytest.approx(scores[one["item_id"]], 0.02) for one in kept]
        return kept[0]["item_id"]

    tops = [first()]
    for change in (
        lambda item: shop.rate(computing, 10, item, 5),
        lambda item: shop.interact(computing, 10, item, "dismissed"),
        lambda item: shop.interact(computing, 10, item, "consumed", amount=2),
        lambda item: computing.call("DELETE", f"/v1/items/{item}"),
    ):
        change(tops[-1])
        tops.append(first())
        first("&where=genres=noir")
    assert len(set(tops)) == 5
