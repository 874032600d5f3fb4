"""Seen items, sessions, trends, audiences and reasons over HTTP, and lists before any model."""

import json

import pytest

from priorly.model import Recommender
from priorly.service.client import Client
from tests.deployment import Deployment, wait_for
from tests.shop import ITEMS, genres, make_fan, problem, rate, ratings_of, top

CART = [{"item_id": "noir-1", "kind": "consumed"}, {"item_id": "noir-2", "kind": "wanted"}]


@pytest.fixture
def client(shop):
    with Client(str(shop.base_url), shop.deployment.key) as client:
        yield client


def act(server, kind, item, users):
    rows = [{"user_id": user, "item_id": item, "kind": kind} for user in users]
    server.call("POST", "/v1/interactions", {"interactions": rows})


def ids(entries):
    return [entry["item_id"] for entry in entries]


def test_seen_holds_on_every_way_to_a_list(shop, client):
    rated = set(ratings_of(shop, 8))
    assert {entry.item_id for entry in client.recommendations(8, page_size=7, seen="only")} == rated
    assert set(top(shop, user_id=8, n=100, seen="include")) == set(ITEMS)
    first = shop.call("GET", "/v1/users/8/recommendations?seen=only&n=15")
    second = shop.call("GET", "/v1/users/8/recommendations", params={"cursor": first["next_cursor"]})
    entries = first["recommendations"] + second["recommendations"]
    assert set(ids(entries)) == rated
    assert sum(entry["p_pick"] for entry in entries) == pytest.approx(1, abs=0.01)
    assert {entry.item_id for entry in next(client.recommend_many([8], 100, seen="only")).recommendations} == rated
    written = shop.deployment.run("recommend", 8, "--seen", "only", "-n", 100, "--format", "jsonl").stdout
    assert set(ids(json.loads(written)["recommendations"])) == rated


def test_p_pick_and_score_depend_on_no_filter_and_on_nothing_hidden(shop):
    def entry(**more):
        body = {"user_id": 2, "n": 100, "at": 1_750_000_000, "seen": "include", **more}
        [found] = (
            e for e in shop.call("POST", "/v1/recommendations", body)["recommendations"] if e["item_id"] == "noir-7"
        )
        return found["p_pick"], found["score"]

    plain = entry()
    shop.call("DELETE", "/v1/items/noir-8")
    narrowed = entry(where=["genres=noir"], exclude=["noir-9"])
    shop.call("PATCH", "/v1/items/noir-8", {"hidden": False})
    assert narrowed == pytest.approx(plain, rel=1e-3)


def test_a_session_counts_alone_with_ratings_and_on_top_of_a_user_and_is_not_stored(shop, client):
    assert set(ITEMS) - set(top(shop, interactions=CART, n=100)) == {"noir-1"}
    assert set(top(shop, interactions=CART, ratings=[{"item_id": "noir-3", "rating": 5}], seen="only")) == {
        "noir-1",
        "noir-3",
    }
    rate(shop, "shopper", "musical-1", 5)
    entries = client.recommend("shopper", interactions=CART, seen="only").recommendations
    assert {(e.item_id, e.user_id, e.user_ratings) for e in entries} == {
        (item, "shopper", 1) for item in ("noir-1", "musical-1")
    }
    assert top(shop, user_id="shopper", seen="only") == ["musical-1"]
    asked = client.questions("shopper", 100, interactions=[{"item_id": "noir-4", "kind": "dismissed"}])
    assert set(ITEMS) - {entry.item_id for entry in asked} == {"noir-4", "musical-1"}
    assert sum(entry.p_pick for entry in asked) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("recommendations", {"group": [1], "interactions": CART}, "do not go with a group"),
        ("recommendations", {"interactions": CART * 5_001}, "at most 10000"),
        ("recommendations", {"interactions": [{"item_id": "noir-1", "kind": "liked"}]}, "interactions[0].kind"),
        ("recommendations", {"seen": "all"}, "seen"),
        ("questions", {"user_id": 1, "ratings": [{"item_id": "noir-1", "rating": 5}]}, "only one of"),
    ],
)
def test_a_bad_session_is_refused_with_its_cause(shop, route, body, cause):
    assert cause in problem(shop.post(f"/v1/{route}", json=body), 422)["detail"]


def test_a_public_key_brings_a_session_but_names_no_user_and_a_read_key_gets_no_audience(shop):
    public, read = (
        {"Authorization": f"Bearer {shop.call('POST', '/v1/admin/keys', {'role': role})['key']}"}
        for role in ("public", "read")
    )
    for route in ("/v1/recommendations", "/v1/questions"):
        shop.call("POST", route, {"interactions": CART}, headers=public)
        shop.call("POST", route, {"interactions": CART, "user_id": 0}, headers=read)
        problem(shop.post(route, json={"interactions": CART, "user_id": 0}, headers=public), 403)
    problem(shop.get("/v1/items/noir-1/similar?user_id=0", headers=public), 403)
    problem(shop.get("/v1/items/noir-1/audience", headers=read), 403)


def test_similar_items_leave_out_what_a_user_has_seen(shop, client):
    found = {entry.item_id for entry in client.similar("noir-1", 100, user=8)}
    assert found == set(ITEMS) - set(ratings_of(shop, 8)) - {"noir-1"}


def test_an_audience_would_like_the_item_and_has_not_seen_it_even_if_it_is_new(shop, client, add_items):
    add_items({"item_id": "premiere", "features": {"genres": ["musical"], "year": 1960}})
    for item in ("musical-5", "premiere"):
        users = client.audience(item, 15)
        assert len({entry.user_id for entry in users}) == 15
        assert [entry.score for entry in users] == sorted((entry.score for entry in users), reverse=True)
        assert all(item not in ratings_of(shop, entry.user_id) for entry in users)
        # Other tests' users may be among them. Of the shop's own, the odd ones like musicals.
        assert {int(entry.user_id) % 2 for entry in users if entry.user_id.isdigit()} == {1}
    problem(shop.get("/v1/items/unheard-of/audience"), 404)


def test_reasons_name_what_speaks_for_an_item(shop, client):
    make_fan(shop, "reasoned", "noir", "musical")
    reasons = client.explain("reasoned", "noir-9").reasons
    assert ("rated", 5, "Noir") in {(reason.kind, reason.rating, reason.title.split("-")[0]) for reason in reasons}
    assert client.explain("reasoned", "unheard-of").reasons == client.explain("nobody", "noir-9").reasons == []


def test_a_rush_trends_on_every_replica_and_an_exported_model_gives_the_services_answers(replicas, client, add_items):
    shop, other = replicas
    assert top(other, strategy="trending")
    add_items({"item_id": "craze", "title": "Craze", "features": {"genres": ["noir"]}})
    rows = [{"user_id": user, "item_id": "craze", "kind": "viewed", "amount": 2} for user in range(150)]
    shop.call("POST", "/v1/interactions", {"interactions": rows})
    for server in replicas:
        wait_for(lambda server=server: top(server, strategy="trending")[0] == "craze")

    shop.deployment.run("export", "--model", "shop.npz")
    library, at = Recommender.load(shop.deployment.folder / "shop.npz"), 1_900_000_000
    assert (library.interactions.amounts == 2).sum() == 150
    for options in (
        {},
        {"seen": "include", "where": ["genres=noir"]},
        {"strategy": "trending"},
        {"interactions": CART},
    ):
        served, own = client.recommend(4, at=at, **options).recommendations, library.recommend(4, at=at, **options)
        assert [entry.item_id for entry in served] == own["item_id"]
        for name in ("rating", "variance", "p_pick", "score"):
            assert [getattr(entry, name) for entry in served] == pytest.approx(own[name], rel=1e-3)


def test_before_any_model_lists_follow_the_stored_counts_and_similar_items_the_features(
    new_database_url, database_kind, tmp_path
):
    with Deployment(new_database_url(database_kind), tmp_path) as deployment:
        server = deployment.serve("--no-worker")
        assert top(server, strategy="trending") == top(server) == []
        names = ["tea-1", "tent-1", "tea-2", "tent-2"]
        server.call("POST", "/v1/items", {"items": [{"item_id": n, "features": {"aisle": n[:-2]}} for n in names]})
        assert top(server) == names
        (tmp_path / "untimed.csv").write_text("user_id,item_id,rating\n1,tent-2,4\n2,tent-2,5\n")
        deployment.run("import", "untimed.csv")
        act(server, "viewed", "tent-2", [1, 3])
        act(server, "wanted", "tea-2", [4])
        act(server, "dismissed", "tea-1", range(5, 15))
        for strategy in ("best", "popular"):
            entries = server.call("POST", "/v1/recommendations", {"strategy": strategy})["recommendations"]
            assert ids(entries) == ["tent-2", "tea-2", "tea-1", "tent-1"]
            assert [6 * entry["p_pick"] for entry in entries] == pytest.approx([3.5, 1.5, 0.5, 0.5], rel=1e-3)
        assert ids(server.call("GET", "/v1/items/tent-1/similar?n=1")["items"]) == ["tent-2"]
        server.call("PUT", "/v1/items/tea-3", {"features": {"aisle": "tea"}})
        assert genres(ids(server.call("GET", "/v1/items/tea-3/similar?n=2")["items"])) == {"tea"}
        assert server.call("GET", "/v1/items/tea-3/audience?n=1")["users"][0]["user_id"] == "4"
