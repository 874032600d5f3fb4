"""Scenarios and experiments over HTTP."""

import csv

import pytest

from priorly.service.client import Client
from tests.deployment import wait_for
from tests.shop import genres, interact, problem, top


@pytest.fixture
def client(shop):
    with Client(str(shop.base_url), shop.deployment.key) as client:
        yield client
        for scenario in client.admin.scenarios():
            client.admin.delete_scenario(scenario.name)


def ids(answer):
    return [entry.item_id for entry in answer.recommendations]


def recorded(client, name, lists):
    wait_for(lambda: sum(variant.lists for variant in client.admin.results(name).variants) == lists)


def test_a_change_counts_at_once_on_every_replica_and_no_request_lifts_a_condition(replicas, client):
    other = replicas[1]
    problem(other.get("/v1/users/0/recommendations?scenario=home"), 422)
    cursor = other.call("POST", "/v1/recommendations", {"user_id": 0})["next_cursor"]
    for genre in ("noir", "musical"):
        client.admin.put_scenario("home", {"n": 4, "where": [f"genres={genre}"], "strategy": "newest"})
        assert top(other, scenario="home") == [f"{genre}-{number}" for number in (29, 28, 27, 26)]
    for lifting in (
        {"where": []},
        {"where": [{"any": ["genres=noir", "year>0"]}]},
        {"pin": [{"item_id": "noir-1", "place": 1}]},
    ):
        assert genres(top(other, scenario="home", n=60, **lifting)) == {"musical"}
    assert top(other, scenario="home", where=["year<1944"]) == ["musical-1", "musical-0"]
    problem(other.post("/v1/recommendations", json={"user_id": 0, "scenario": "home", "cursor": cursor}), 422)

    # An option that wins over the scenario's still does on later pages, even where it is the default.
    first = other.call("GET", "/v1/users/1/recommendations?scenario=home&strategy=best")
    second = other.call("GET", "/v1/users/1/recommendations", params={"cursor": first["next_cursor"]})
    paged = [entry["item_id"] for page in (first, second) for entry in page["recommendations"]]
    assert (paged, second["variant"]) == (top(other, user_id=1, n=8, where=["genres=musical"]), "default")

    saved = client.admin.scenario("home")
    assert client.admin.put_scenario("home", variants=saved.variants) == saved
    client.admin.delete_scenario("home")
    problem(other.get("/v1/users/0/recommendations?scenario=home"), 422)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "either options or variants"),
        ({"options": {"where": ["genre=noir"]}}, "Known features"),
        ({"options": {"scenario": "other"}}, "no such field"),
        ({"variants": [{"name": "a", "share": 0.5}] * 2}, "name of its own"),
        ({"variants": [{"name": "a", "share": 0.5}]}, "add up to 1"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cause(shop, body, cause):
    assert cause in problem(shop.put("/v1/admin/scenarios/bad", json=body), 422)["detail"]
    problem(shop.get("/v1/admin/scenarios/bad"), 404)


def test_a_user_gets_one_variant_on_every_way_to_a_list_and_their_click_counts_for_it(replicas, client):
    shop, other = replicas
    variants = [{"name": name, "share": 0.5, "options": {"where": [f"genres={name}"]}} for name in ("noir", "musical")]
    client.admin.put_scenario("test", variants=variants)
    batch = list(client.recommend_many([f"tested-{number}" for number in range(12)], scenario="test"))
    assert {(one.variant, *genres(ids(one))) for one in batch} == {("noir", "noir"), ("musical", "musical")}
    for one in batch:
        assert other.call("GET", f"/v1/users/{one.user_id}/recommendations?scenario=test")["variant"] == one.variant
        assert client.rows(one.user_id, [{"scenario": "test"}, {}])[0].variant == one.variant
    assert (
        client.recommend(scenario="test").variant == client.recommend(group=[0, 1], scenario="test").variant == "noir"
    )
    interact(shop, batch[0].user_id, ids(batch[0])[0], "wanted")
    recorded(client, "test", 36)
    found = client.admin.results("test", "wanted")
    assert (found.winner, sum(variant.users for variant in found.variants)) == (None, 12)
    assert [round(one.rate * one.users) for one in found.variants] == [
        one.name == batch[0].variant for one in found.variants
    ]
    assert "priorly_impressions_lost_total 0" in client.admin.metrics()
    client.erase_user(batch[0].user_id)


def test_next_weeks_email_is_another(shop, client, tmp_path):
    client.admin.put_scenario("email", {"n": 3, "not_shown_for": "30d"})
    client.admin.put_scenario("elsewhere", {"n": 3})
    best = ids(client.recommend(12, 9))
    assert ids(client.recommend(12, scenario="email")) == best[:3]
    recorded(client, "email", 1)
    assert ids(client.recommend(12, scenario="elsewhere", not_shown_for="30d")) == best[:3]
    assert ids(client.recommend(12, scenario="email", not_shown_for=0.0001)) == best[:3]
    problem(shop.get("/v1/users/12/recommendations?not_shown_for=1d"), 422)
    if shop.deployment.database_url.startswith("sqlite"):
        for flags in (["--dry-run"], []):
            shop.deployment.run("recommend", "--all", "--scenario", "email", "-o", tmp_path / "mail.csv", *flags)
            rows = csv.DictReader((tmp_path / "mail.csv").read_text().splitlines())
            assert [row["item_id"] for row in rows if row["user_id"] == "12"] == best[3:6]
        assert ids(client.recommend(12, scenario="email")) == best[6:]
