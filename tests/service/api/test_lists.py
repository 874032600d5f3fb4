import csv
import json
import secrets
from unittest.mock import ANY

import polars as pl
import pytest

from tests.shop import ITEMS, genres, make_fan, predict, problem, rate, ratings_of, top

STRATEGIES = ["best", "safe", "explore", "rating", "popular", "newest", "trending"]


def names(page):
    return [entry["item_id"] for entry in page["recommendations"]]


def test_opposite_tastes_get_opposite_lists_and_a_visitor_needs_no_account(shop):
    make_fan(shop, "dark", "noir", "musical")
    make_fan(shop, "bright", "musical", "noir")
    assert (genres(top(shop, user_id="dark")), genres(top(shop, user_id="bright"))) == ({"noir"}, {"musical"})
    ratings = [
        {"item_id": item, "rating": rating} for item, rating in (("musical-1", 5), ("noir-1", 1), ("unheard-of", 3))
    ]
    page = shop.call("POST", "/v1/recommendations", {"ratings": ratings, "n": 5})
    assert genres(names(page)) == {"musical"}
    assert {(entry["user_id"], entry["user_ratings"]) for entry in page["recommendations"]} == {(None, 2)}
    problem(shop.post("/v1/recommendations", json={"ratings": [{"item_id": "noir-1", "rating": 9}]}), 422)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_gives_n_unrated_items_in_order_with_their_predictions(shop, strategy):
    entries = shop.call("GET", f"/v1/users/2/recommendations?strategy={strategy}&at=2025-06-01")["recommendations"]
    assert len({entry["item_id"] for entry in entries} - set(ratings_of(shop, 2))) == 10
    assert [entry["score"] for entry in entries] == sorted((entry["score"] for entry in entries), reverse=True)
    first = entries[0]
    assert first.pop("title") == first["item_id"].title()
    del first["score"]
    assert 0 < first.pop("p_pick") < 1
    assert first == pytest.approx(predict(shop, 2, first["item_id"]), abs=1e-3)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_max_variance_leaves_out_exactly_the_less_sure(shop, strategy):
    everything = shop.call("POST", "/v1/recommendations", {"user_id": 2, "n": 100, "at": 0})["recommendations"]
    variances = sorted(entry["variance"] for entry in everything)
    limit = (variances[4] + variances[5]) / 2
    sure = {entry["item_id"] for entry in everything if entry["variance"] < limit}
    assert set(top(shop, user_id=2, strategy=strategy, max_variance=limit, at=0)) == sure


def test_newest_follows_the_order_of_storing(shop, add_items):
    add_items({"item_id": "z-older", "title": "Z"}, {"item_id": "a-newer", "title": "A"})
    assert top(shop, strategy="newest", n=3) == ["a-newer", "z-older", ITEMS[-1]]


def test_explore_repeats_with_a_seed_and_only_then(shop):
    def draw(seed=""):
        return tuple(names(shop.call("GET", f"/v1/users/stranger/recommendations?strategy=explore{seed}")))

    assert draw("&seed=1") == tuple(top(shop, user_id="stranger", strategy="explore", seed=1)) != draw("&seed=2")
    assert len({draw() for _ in range(4)}) > 1


def test_explore_draws_for_each_user_of_a_batch_anew_and_repeats_with_a_seed(shop):
    # Unknown users all have the same taste, so their lists differ only by the draw.
    users = [f"stranger-{number}" for number in range(12)]

    def batch(users, **more):
        body = {"user_ids": users, "strategy": "explore", **more}
        return [tuple(names(each)) for each in shop.call("POST", "/v1/recommendations/batch", body)["lists"]]

    seeded = batch(users, seed=1)
    assert len(set(seeded)) == len(set(batch(users))) == len(users)
    assert batch(users[::-1], seed=1) == seeded[::-1] != batch(users[::-1], seed=2)
    assert seeded[3] == tuple(top(shop, user_id=users[3], strategy="explore", seed=1))
    flags = ("--strategy", "explore", "--seed", 1, "--format", "jsonl")
    runs = [shop.deployment.run("recommend", user, *flags) for user in "xyx"]
    assert "Nothing is stored for the user 'x'" in runs[0].stderr
    first, other, again = (names(json.loads(done.stdout)) for done in runs)
    assert first == again != other


def test_a_hidden_item_leaves_every_replica_at_once_and_the_list_stays_full(replicas):
    writer, reader = replicas
    before = names(reader.call("GET", "/v1/users/0/recommendations"))
    writer.call("DELETE", f"/v1/items/{before[0]}")
    while_hidden = names(reader.call("GET", "/v1/users/0/recommendations"))
    writer.call("PATCH", f"/v1/items/{before[0]}", {"hidden": False})
    assert (while_hidden[:9], len(while_hidden)) == (before[1:], 10)
    assert names(reader.call("GET", "/v1/users/0/recommendations")) == before


def test_exclusions_filters_and_candidates_narrow_a_list(shop):
    best = top(shop, user_id=2, n=13)
    assert top(shop, user_id=2, exclude=[*best[:3], "unheard-of"]) == best[3:]
    assert set(top(shop, n=50, where=["genres=musical", "year>=1980"])) == {f"musical-{n}" for n in range(20, 30)}
    make_fan(shop, "picky", "noir", "musical")
    assert top(shop, user_id="picky", candidates=["musical-9", "noir-9", "noir-0", "unheard-of"]) == [
        "noir-9",
        "musical-9",
    ]
    assert top(shop, user_id="picky", candidates=[]) == []
    body = {"where": ["year>1944", "year<1990"], "exclude": ["noir-5"], "candidates": ITEMS[::2], "n": 7, "at": 0}
    posted = shop.call("POST", "/v1/recommendations", body | {"user_id": 2})
    assert shop.call("GET", "/v1/users/2/recommendations", params=body) == posted | {"list_id": ANY}
    assert "user: " in problem(shop.get("/v1/users/%00/recommendations"), 422)["detail"]
    assert "genres, year" in problem(shop.get("/v1/users/0/recommendations?where=genre=noir"), 422)["detail"]
    assert "wher: there is no such field" in problem(shop.get("/v1/users/0/recommendations?wher=x"), 422)["detail"]


def test_consumed_and_dismissed_items_leave_the_list_and_viewed_ones_stay(shop):
    viewed, consumed, dismissed = ITEMS[:3]
    kinds = {"viewed": viewed, "consumed": consumed, "dismissed": dismissed}
    rows = [{"user_id": "browser", "item_id": item, "kind": kind} for kind, item in kinds.items()]
    assert shop.call("POST", "/v1/interactions", {"interactions": rows})["created"] == 3
    assert set(top(shop, user_id="browser", n=100)) == set(ITEMS) - {consumed, dismissed}
    asked = {entry["item_id"] for entry in shop.call("GET", "/v1/users/browser/questions?n=100")["questions"]}
    assert asked == set(ITEMS) - {dismissed}
    shop.call("DELETE", f"/v1/users/browser/interactions/{dismissed}?kind=dismissed")
    assert dismissed in top(shop, user_id="browser", n=100)


def test_a_group_gets_what_none_has_rated_with_its_least_keen_members_prediction(shop):
    entries = shop.call("POST", "/v1/recommendations", {"group": [0, 1], "at": "2025-06-01"})["recommendations"]
    assert len(entries) == 10
    for entry in entries:
        assert entry["item_id"] not in ratings_of(shop, 0) | ratings_of(shop, 1)
        assert entry["user_id"] == ("1" if "noir" in entry["item_id"] else "0")
    problem(shop.post("/v1/recommendations", json={"group": [0], "user_id": 1}), 422)


def test_many_users_in_one_call_and_on_the_command_line_get_their_own_lists(shop):
    lists = shop.call("POST", "/v1/recommendations/batch", {"user_ids": [5, "nobody", 6], "n": 4})["lists"]
    assert [(each["user_id"], names(each)) for each in lists] == [
        (user, top(shop, user_id=user, n=4)) for user in ("5", "nobody", "6")
    ]
    deployment = shop.deployment
    deployment.run("recommend", "--all", "-n", 4, "--output", "lists.jsonl")
    written = {
        each["user_id"]: names(each)
        for each in map(json.loads, (deployment.folder / "lists.jsonl").read_text().splitlines())
    }
    assert len(written) == shop.call("GET", "/v1/admin/status")["users"]
    assert written["5"] == names(lists[0])
    shown = deployment.run("recommend", 5)
    assert names(lists[0])[0].title() in shown.stdout
    assert ("90% interval" in shown.stdout, "Nothing is stored" in shown.stderr) == (True, False)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_pages_reach_everything_once_across_replicas_and_new_ratings(replicas, strategy):
    user = f"pager-{strategy}"
    make_fan(replicas[0], user, "noir", "musical")
    expected = {item for item in ITEMS if item not in ratings_of(replicas[0], user) and int(item.split("-")[1]) < 25}
    params, seen = {"strategy": strategy, "where": "year<1990", "diversity": 0.3}, []
    for turn in range(20):
        page = replicas[turn % 2].call("GET", f"/v1/users/{user}/recommendations", params=params | {"n": 11})
        seen += names(page)
        assert names(page)
        if not page["next_cursor"]:
            break
        rate(replicas[0], user, seen[-1], 1 + turn % 5)
        params = {"cursor": page["next_cursor"]}
    assert sorted(seen) == sorted(expected)


def test_a_cursor_serves_only_its_own_list(shop):
    rate(shop, "holder", "noir-1", 4)
    cursor = shop.call("GET", "/v1/users/holder/recommendations?strategy=safe")["next_cursor"]
    shop.call("GET", f"/v1/users/holder/recommendations?strategy=safe&cursor={cursor}")
    for path in (
        f"1/recommendations?cursor={cursor}",
        f"holder/recommendations?strategy=rating&cursor={cursor}",
        f"holder/recommendations?cursor={cursor[:-9]}",
        "holder/recommendations?cursor=é",
        "holder/recommendations?cursor=~%00",
    ):
        problem(shop.get(f"/v1/users/{path}"), 422)
    shop.call("DELETE", "/v1/users/holder")
    problem(shop.get(f"/v1/users/holder/recommendations?cursor={cursor}"), 410)


def test_a_long_cursor_is_stored_from_the_second_page_on_and_goes_with_its_user(replicas):
    first, other = replicas
    rate(first, "long", "noir-1", 4)
    body = {"user_id": "long", "exclude": [secrets.token_hex(16) for _ in range(300)]}
    pages = [first.call("POST", "/v1/recommendations", body)]
    for server in (first, other):
        pages.append(server.call("POST", "/v1/recommendations", body | {"cursor": pages[-1]["next_cursor"]}))
    assert [len(page["next_cursor"]) < 100 for page in pages] == [False, True, True]
    assert [item for page in pages for item in names(page)] == top(first, user_id="long", n=30)
    first.call("DELETE", "/v1/users/long")
    problem(other.post("/v1/recommendations", json=body | {"cursor": pages[-1]["next_cursor"]}), 410)


def test_a_user_who_rated_everything_gets_an_empty_list(shop):
    shop.call(
        "POST", "/v1/ratings", {"ratings": [{"user_id": "completist", "item_id": item, "rating": 3} for item in ITEMS]}
    )
    for strategy in STRATEGIES:
        page = shop.call("GET", f"/v1/users/completist/recommendations?strategy={strategy}")
        assert (page["recommendations"], page["next_cursor"]) == ([], None)
    assert shop.call("GET", "/v1/users/completist/questions")["questions"] == []


def test_similar_items_include_new_ones_and_obey_filters(shop, add_items):
    add_items({"item_id": "remake", "features": {"genres": ["noir"], "year": 1970}})

    def similar(path):
        return [entry["item_id"] for entry in shop.call("GET", f"/v1/items/{path}")["items"]]

    assert genres(similar("remake/similar?n=5")) == {"noir"}
    assert "remake" in similar("noir-3/similar?n=30")
    assert similar("noir-3/similar?where=year=1946") == ["musical-3"]
    problem(shop.get("/v1/items/unheard-of/similar"), 404)


def test_a_visitor_is_not_asked_about_what_they_have_rated(shop):
    first = shop.call("POST", "/v1/questions", {"n": 1})["questions"][0]["item_id"]
    later = shop.call("POST", "/v1/questions", {"n": 100, "ratings": [{"item_id": first, "rating": 5}]})["questions"]
    assert {entry["item_id"] for entry in later} == set(ITEMS) - {first}


def test_everyones_lists_as_a_table_keep_formulas_as_text(shop, add_items):
    add_items({"item_id": "=1+1", "title": "@home"})
    folder = shop.deployment.folder
    for name in ("lists.csv", "lists.parquet"):
        shop.deployment.run("recommend", "--all", "-n", 2, "--strategy", "newest", "--output", name)
    rows = list(csv.DictReader((folder / "lists.csv").read_text().splitlines()))
    assert [rows[0][name] for name in ("user_id", "rank", "item_id", "title")] == ["0", "1", "'=1+1", "'@home"]
    table = pl.read_parquet(folder / "lists.parquet")
    assert (len(table), table["item_id"][0], table["basis"][0]) == (len(rows), "=1+1", "new_item")
