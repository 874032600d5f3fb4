"""The library on a shop with no ratings."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from priorly.model import ModelError, Recommender
from tests.model.shops import NOW, grocery_log

CART = [{"item_id": "camping-3", "kind": "wanted"}, {"item_id": "camping-4", "kind": "viewed"}]
MIXED = {
    "user_id": ["a", "a", "a", "a", "b", "b"],
    "item_id": ["x", "y", "y", "y", "x", "y"],
    "rating": [5, None, None, None, 2, None],
    "rated_at": [NOW, NOW, NOW, NOW + 9, None, None],
    "kind": [None, "consumed", "consumed", "consumed", None, "wanted"],
    "amount": [None, 2, 3, None, None, None],
}


@pytest.fixture(scope="module")
def shop():
    return Recommender.fit(grocery_log())


def aisles(listed):
    return {item.split("-")[0] for item in listed["item_id"]}


def test_lists_are_personal_for_a_user_a_cart_and_a_cart_on_top_of_a_user(shop):
    assert aisles(shop.recommend(1, 5, at=NOW)) == {"garden"}
    assert aisles(shop.recommend(interactions=CART, n=5, at=NOW)) == {"camping"}
    as_table = shop.recommend(interactions=pd.DataFrame(CART), at=NOW)
    assert as_table["item_id"] == shop.recommend(interactions=CART, at=NOW)["item_id"]
    first = shop.recommend(1, 1, at=NOW)["item_id"]
    bought = [{"item_id": first[0], "kind": "consumed"}]
    assert set(shop.recommend(1, 60, interactions=bought)["item_id"]) == set(shop.recommend(1, 60)["item_id"]) - {
        *first
    }


def test_seen_splits_the_catalogue_and_a_dismissed_item_never_returns(shop):
    done = [
        ("tea-1", "consumed"),
        ("tea-2", "wanted"),
        ("tea-3", "viewed"),
        ("tea-4", "consumed"),
        ("tea-4", "dismissed"),
    ]
    rows = [{"item_id": item, "kind": kind} for item, kind in done]
    new, every, again = (
        set(shop.recommend({"tea-5": 4}, 100, interactions=rows, seen=seen)["item_id"])
        for seen in ("exclude", "include", "only")
    )
    assert again == {"tea-1", "tea-5"}
    assert every == set(shop.items.ids.names) - {"tea-4"}
    assert new == every - again
    similar = shop.with_interactions(pd.DataFrame(rows).assign(user_id="cy")).similar("tea-9", 100, user="cy")
    assert set(similar["item_id"]) == new - {"tea-9"} | {"tea-5"}


def test_reasons_need_no_ratings(shop):
    cart = [*CART, {"item_id": "tea-2", "kind": "viewed"}]
    reasons = shop.explain(None, "camping-0", interactions=cart, at=NOW)["reasons"]
    assert set() < set(zip(reasons["item_id"], reasons["kind"], strict=True)) <= {tuple(row.values()) for row in CART}


def test_an_audience_is_the_keenest_of_all_who_have_not_seen_the_item(shop):
    lists = {user: shop.recommend(user, candidates=["camping-7"], at=NOW) for user in range(240)}
    chances = {user: one["p_pick"][0] for user, one in lists.items() if one["item_id"]}
    audience = shop.audience("camping-7", 15, at=NOW)
    assert audience["p_pick"] == pytest.approx(sorted(chances.values(), reverse=True)[:15])
    assert audience["p_pick"] == pytest.approx([chances[user] for user in audience["user_id"]])
    assert {user % 3 for user in audience["user_id"]} == {2}
    assert len(shop.audience("camping-7", 1_000)["user_id"]) == len(chances) < 240
    assert len(shop.with_items({"item_id": ["stove"]}).audience("stove")["user_id"]) == 10


def test_a_rush_trends_without_another_fit(shop):
    rush = {"user_id": range(40), "item_id": ["garden-17"] * 40, "at": [NOW] * 40}
    assert shop.recommend(strategy="trending")["item_id"][0] != "garden-17"
    assert shop.with_interactions(rush, kind="viewed").recommend(strategy="trending")["item_id"][0] == "garden-17"


def test_evaluation_holds_out_the_latest_picks_and_beats_popularity(shop):
    found = json.loads(json.dumps(shop.evaluate(quick=True)))
    assert found["split"] == "the latest 10%"
    new, again = found["new_items"], found["with_repeats"]
    assert new["model"]["ndcg"] > 1.3 * new["popular"]["ndcg"]
    assert again["repeats"]["ndcg"] > again["popular"]["ndcg"]


@pytest.mark.parametrize(
    "frame", [dict, pd.DataFrame, pl.DataFrame, lambda table: pd.DataFrame(table).convert_dtypes()]
)
@pytest.mark.parametrize("kind", ["kind", "interaction"])
def test_a_mixed_table_keeps_repeats_and_adds_up_amounts(frame, kind, tmp_path):
    table = {kind if name == "kind" else name: column for name, column in MIXED.items()}
    Recommender.fit(frame(table), quick=True).save(tmp_path / "shop.npz")
    fitted = Recommender.load(tmp_path / "shop.npz")
    assert fitted.ratings.values.tolist() == [5, 2]
    assert fitted.interactions.kinds.tolist() == [2, 2, 4]
    np.testing.assert_array_equal(fitted.interactions.amounts, [5, np.nan, np.nan])
    again = {"user_id": ["a"], "item_id": ["y"], "at": [NOW], "amount": [7]}
    np.testing.assert_array_equal(
        fitted.with_interactions(again, kind="consumed").interactions.amounts[:2], [7, np.nan]
    )


def test_a_column_called_kind_does_not_turn_ratings_into_interactions():
    fitted = Recommender.fit({"user_id": [1, 2], "item_id": [1, 1], "rating": [1, 5], "kind": ["film", "film"]})
    assert (len(fitted.ratings), len(fitted.interactions)) == (2, 0)


def test_a_plain_log_takes_one_kind_for_every_row():
    log = {"user_id": [1, 2], "item_id": [1, 1]}
    assert Recommender.fit(log, kind="wanted").interactions.kinds.tolist() == [4, 4]
    with pytest.raises(ModelError, match="kind='consumed'"):
        Recommender.fit(log)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda shop: shop.recommend(1, seen="all"), "`seen` is one of exclude, include, only"),
        (lambda shop: shop.recommend([1, 2], interactions=CART), "do not go with a group"),
        (lambda shop: shop.recommend(interactions=["tea-1"]), "Give interactions as rows"),
        (lambda shop: shop.recommend(interactions=[{"item_id": "tea-1"}]), "Row 0: the kind is one of"),
        (lambda shop: shop.audience("unheard-of"), "no item 'unheard-of'"),
        (lambda shop: shop.fit(MIXED | {"amount": [0, 1, -1, 0, 0, 0]}), "Row 2: an amount"),
        (
            lambda shop: shop.fit(MIXED | {"rating": [5, None, None, None, 9, None]}, scale=(1, 5)),
            "Row 4: the rating 9",
        ),
    ],
)
def test_bad_input_names_its_cause(shop, call, message):
    with pytest.raises(ModelError, match=message):
        call(shop)


def test_a_file_of_format_1_opens_answers_and_is_saved_in_the_present_format(tmp_path):
    path = Path(__file__).parent / "storage" / "format-1.npz"
    old = Recommender.load(path)
    with np.load(path) as arrays:
        np.testing.assert_array_equal(old.ratings.values, arrays["ratings.values"])
    user, rated = old.users.names[0], old.items.ids_at(old.ratings.items[old.ratings.users == 0])
    listed = old.recommend(user, 1_000, at=NOW)
    assert set(listed["item_id"]) == set(old.items.ids.names) - set(rated)
    assert set(listed["user_ratings"]) == {len(rated)} != {0}
    old.save(tmp_path / "new.npz")
    np.testing.assert_allclose(
        Recommender.load(tmp_path / "new.npz").recommend(user, 1_000, at=NOW)["rating"], listed["rating"]
    )
