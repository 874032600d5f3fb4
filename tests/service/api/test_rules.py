"""Rules and rows on every way to a list."""

import json
from collections import Counter

import pytest

from priorly.model import ModelError, Recommender
from priorly.service.client import Client
from tests.shop import ITEMS, problem, ratings_of

RULES = {
    "boost": [{"where": ["year>=1980"], "by": 50}],
    "pin": [{"item_id": "musical-3", "place": 2}],
    "cap": [{"feature": "genres", "most": 5}],
    "min_ratings": 5,
    "features": ["year"],
    "seen": "include",
}


def ids(answer):
    return [entry["item_id"] for entry in answer["recommendations"]]


def test_rules_give_the_same_list_on_every_way_to_one(shop, tmp_path):
    posted = shop.call("POST", "/v1/recommendations", {"user_id": 10, **RULES})
    listed = ids(posted)
    assert (listed[1], posted["notes"]) == ("musical-3", [])
    assert Counter(item.split("-")[0] for item in listed) == {"noir": 5, "musical": 5}
    assert [entry["features"]["year"] >= 1980 for entry in posted["recommendations"]] == [True, False] + [True] * 8

    query = RULES | {name: [json.dumps(rule) for rule in RULES[name]] for name in ("boost", "pin", "cap")}
    assert ids(shop.call("GET", "/v1/users/10/recommendations", params=query)) == listed
    with Client(str(shop.base_url), shop.deployment.key) as client:
        for answer in (client.recommend(10, **RULES), *client.recommend_many([10], **RULES), *client.rows(10, [RULES])):
            assert ids(answer.model_dump()) == listed
    if shop.deployment.database_url.startswith("sqlite"):
        flags = "--boost year>=1980:50 --pin musical-3:2 --cap genres:5 --min-ratings 5 --features year --seen include"
        assert (
            ids(json.loads(shop.deployment.run("recommend", 10, *flags.split(), "--format", "jsonl").stdout)) == listed
        )
        shop.deployment.run("export", "--model", tmp_path / "shop.npz")
        library = Recommender.load(tmp_path / "shop.npz")
        found = library.recommend(10, **RULES)
        assert (found["item_id"], found["features"][1]) == (listed, {"year": 1946})
        with pytest.warns(UserWarning, match="'nior'"):
            library.rows(10, [{"where": "genres=nior"}])
        with pytest.raises(ModelError, match="`place`"):
            library.recommend(10, pin=[{"item_id": "noir-1", "place": 0}])


def test_a_cursor_carries_the_rules_to_another_replica(replicas):
    body = {"user_id": 10, "seen": "include", "cap": RULES["cap"], "pin": [{"item_id": "musical-3", "place": 14}]}
    pages = [replicas[0].call("POST", "/v1/recommendations", body)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(replicas[1].call("GET", "/v1/users/10/recommendations", params={"cursor": cursor}))
    listed = [item for page in pages for item in ids(page)]
    assert (listed[13], sorted(listed)) == ("musical-3", sorted(ITEMS))
    assert all(sum(item.startswith("noir") for item in ids(page)) == 5 for page in pages)
    assert len({page["list_id"] for page in pages}) == 6


def test_rows_share_no_item_and_outlive_a_missing_one(shop):
    rows = [{"n": 5}, {"similar_to": "gone"}, {"n": 5, "similar_to": "noir-1"}, {"n": 100, "strategy": "trending"}]
    answer = shop.call("POST", "/v1/recommendations/rows", {"user_id": 10, "rows": rows})["rows"]
    assert [len(ids(row)) for row in answer] == [5, 0, 5, 30]
    assert answer[1]["notes"] == ["There is no item 'gone'."]
    assert {item for row in answer for item in ids(row)} == set(ITEMS) - set(ratings_of(shop, 10))


def test_notes_give_away_nothing_hidden(shop, add_items):
    body = {"where": ["genres=secret"], "candidates": ["secret"], "pin": [{"item_id": "secret", "place": 1}]}
    before = shop.call("POST", "/v1/recommendations", body)["notes"]
    add_items({"item_id": "secret", "features": {"genres": ["secret"]}, "hidden": True})
    assert shop.call("POST", "/v1/recommendations", body)["notes"] == before != []


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"cap": [{"feature": "genre", "most": 2}]}, "Known features"),
        ({"boost": [{"where": ["genre=noir"], "by": 2}]}, "Known features"),
        ({"boost": [{"where": [], "by": 0}]}, "boost[0].by"),
        ({"pin": ["noir-1"]}, "JSON text"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(shop, rule, cause):
    assert cause in problem(shop.post("/v1/recommendations", json=rule), 422)["detail"]
