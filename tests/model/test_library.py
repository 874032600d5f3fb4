import pickle
import subprocess
import sys
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from priorly.model import ModelError, Recommender
from priorly.model.library.event_tables import read_ratings
from priorly.model.library.frames import read_features

NOW = 1_700_000_000.0
ITEMS = {
    "item_id": [f"film-{number}" for number in range(24)],
    "genre": ["comedy", "horror"] * 12,
    "year": list(range(1990, 2014)),
}
COMEDIES, HORRORS = ITEMS["item_id"][::2], ITEMS["item_id"][1::2]
FAN = dict.fromkeys(COMEDIES[:3], 5) | dict.fromkeys(HORRORS[:3], 1)


@pytest.fixture(scope="module")
def ratings():
    """Even users like comedies, and odd ones horror."""
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((120, 24)) < 0.5)
    stars = np.where(users % 2 == items % 2, 4.3, 1.8) + rng.normal(0, 0.6, len(users))
    return {
        "user_id": users + 100,
        "item_id": np.array(ITEMS["item_id"])[items],
        "rating": np.clip(stars.round(), 1, 5),
        "rated_at": NOW - rng.integers(10**5, 10**8, len(users)),
    }


@pytest.fixture(scope="module")
def fitted(ratings):
    return Recommender.fit(ratings, ITEMS, quick=True)


def assert_same(left, right):
    assert left.keys() == right.keys()
    assert left["item_id"] == right["item_id"]
    for name in left.keys() - {"item_id"}:
        np.testing.assert_allclose(left[name], right[name], atol=1e-4, err_msg=name)


def test_predictions_follow_each_users_taste_and_state_their_variance(fitted):
    even, odd = fitted.predict(100, COMEDIES), fitted.predict(101, COMEDIES)
    assert even["item_id"] == COMEDIES
    assert even["rating"].mean() > 3.5 > 2.5 > odd["rating"].mean()
    assert ((even["noise_variance"] > 0) & (even["noise_variance"] <= even["variance"])).all()
    assert ((even["low"] <= even["rating"]) & (even["rating"] <= even["high"])).all()
    assert even["variance"].mean() < fitted.predict("nobody", COMEDIES)["variance"].mean() / 2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_shuffled_data_frame_with_other_column_names_gives_the_same_model(fitted, ratings, frame):
    order = np.random.default_rng(1).permutation(len(ratings["rating"]))
    columns = {"user": "who", "item": "what", "rating": "stars", "time": "when"}
    table = {name: column[order] for name, column in zip(columns.values(), ratings.values(), strict=True)}
    table["when"] = table["when"].astype("datetime64[s]").astype("datetime64[ms]")
    items = frame({"what" if name == "item_id" else name: column[::-1] for name, column in ITEMS.items()})
    other = Recommender.fit(frame(table), items, columns=columns, quick=True)
    assert_same(other.recommend(100, at=NOW), fitted.recommend(100, at=NOW))
    assert frame(other.recommend(100, 3)).shape == (3, 11)


def test_pairs_agree_with_one_user_at_a_time(fitted):
    users, items, times = [101, "nobody", 100, 101], ["film-1", "film-1", "unheard of", "film-2"], NOW + np.arange(4)
    together = fitted.predict(pd.Series(users), pl.Series(items), at=times)
    for row, (user, item, at) in enumerate(zip(users, items, times, strict=True)):
        alone = fitted.predict(user, [item], at=at)
        assert_same({name: column[row : row + 1] for name, column in together.items()}, alone)
    assert (together["user_ratings"] > 0).tolist() == [True, False, True, True]
    assert (together["item_ratings"] > 0).tolist() == [True, True, False, True]


def test_no_pairs_give_empty_columns(fitted):
    for answer in (fitted.predict([], []), fitted.predict(100, []), fitted.recommend(100, candidates=[])):
        assert {len(column) for column in answer.values()} == {0}


def test_an_integer_is_the_id_with_the_same_digits(fitted):
    expected = fitted.recommend(100, at=NOW)
    for same in ("100", np.int64(100), 100.0):
        assert_same(fitted.recommend(same, at=NOW), expected)
    assert fitted.predict("0100", ["film-1"])["user_ratings"] == [0]


def test_a_list_leaves_out_what_is_rated_and_agrees_with_predict(fitted, ratings):
    listed = fitted.recommend(100, 100, strategy="rating", at=NOW)
    assert set(listed["item_id"]) == set(ITEMS["item_id"]) - set(ratings["item_id"][ratings["user_id"] == 100])
    assert (np.diff(listed["rating"]) <= 0).all()
    del listed["score"], listed["p_pick"]
    assert_same(listed, fitted.predict(100, listed["item_id"], at=NOW))


def test_a_list_can_be_narrowed(fitted):
    listed = fitted.recommend({}, candidates=["film-1", "film-2", "film-3", "unheard of"], exclude={"film-2"})
    assert sorted(listed["item_id"]) == ["film-1", "film-3"]


def test_a_visitor_is_answered_as_the_same_ratings_would_be_once_added(fitted):
    listed = fitted.recommend(FAN | {"unheard of": 3}, 5, at=NOW)
    assert set(listed["item_id"]) <= set(COMEDIES[3:])
    rows = {"user_id": ["fan"] * 6, "item_id": list(FAN), "rating": list(FAN.values())}
    more = fitted.with_ratings(rows | {"rated_at": NOW + np.arange(-5, 1)})
    assert_same(more.recommend("fan", 5, at=NOW), listed)
    assert fitted.predict("fan", ["film-1"])["user_ratings"] == [0]


@pytest.mark.parametrize(
    ("times", "stands"), [((2, 1), 5), ((1, 2), 1), ((1, 1), 1), ((None, 1), 1), ((1, None), 1), ((None, None), 1)]
)
def test_of_two_ratings_of_a_pair_the_later_stands(fitted, times, stands):
    for value, time in zip((5, 1), times, strict=True):
        fitted = fitted.with_ratings({"user_id": ["u"], "item_id": ["film-0"], "rating": [value], "rated_at": [time]})
    assert fitted.ratings.values[fitted.ratings.users == fitted.users.rows(["u"])].tolist() == [stands]


def test_a_new_item_is_placed_by_its_features(fitted):
    more = fitted.with_items({"item_id": [7, 3], "genre": ["comedy", "horror"]})
    comedy, horror = more.predict(FAN, [7, 3])["rating"]
    assert comedy > horror + 1
    assert more.recommend(FAN, 1, candidates=["7", "3"])["item_id"] == [7]


def test_similar_items_share_their_audience(fitted):
    assert set(fitted.similar("film-0", 5)["item_id"]) <= set(COMEDIES[1:])


def test_an_explanation_adds_up_to_the_prediction(fitted):
    parts = fitted.explain(FAN, "film-10", 4, at=NOW)
    assert len(parts["because"]) == 4
    assert parts["because"].keys() <= FAN.keys()
    total = parts["baseline"] + sum(parts["because"].values()) + parts["other"]
    assert total == pytest.approx(fitted.predict(FAN, ["film-10"], at=NOW)["rating"][0], abs=1e-4)


def test_a_saved_recommender_answers_as_before(fitted, tmp_path):
    more = fitted.with_items({"item_id": [7], "genre": ["comedy"]})
    more.save(tmp_path / "films.model")
    assert [file.name for file in tmp_path.iterdir()] == ["films.model"]
    loaded = Recommender.load(tmp_path / "films.model")
    assert_same(loaded.recommend(100, 30, at=NOW), more.recommend(100, 30, at=NOW))
    assert loaded.report == fitted.report


def test_a_recommender_that_has_answered_can_be_sent_to_another_process(fitted):
    listed = fitted.recommend({}, 3, at=NOW)
    assert list(pickle.loads(pickle.dumps(fitted)).recommend({}, 3, at=NOW)["item_id"]) == list(listed["item_id"])


def test_a_file_that_is_damaged_foreign_or_pickled_is_refused(fitted, tmp_path):
    fitted.save(tmp_path / "whole.npz")
    arrays = dict(np.load(tmp_path / "whole.npz"))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:-100])
    np.savez(tmp_path / "foreign.npz", x=np.zeros(3))
    np.savez(tmp_path / "pickled.npz", **arrays | {"ratings.values": arrays["ratings.values"].astype(object)})
    for name in ("cut", "foreign", "pickled"):
        with pytest.raises(ModelError, match="damaged, or was not written by"):
            Recommender.load(tmp_path / f"{name}.npz")
    np.savez(tmp_path / "later.npz", **arrays | {"format": np.array(999)})
    with pytest.raises(ModelError, match="has format 999"):
        Recommender.load(tmp_path / "later.npz")


MOMENT = datetime(2024, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "times",
    [
        [MOMENT.timestamp(), None],
        [MOMENT.replace(tzinfo=None), None],
        [date(2024, 3, 1), None],
        ["2024-03-01T01:00:00+01:00", None],
        np.array(["2024-03-01", "NaT"], "datetime64[ns]"),
        pd.Series([MOMENT, None]).dt.tz_convert("Asia/Tokyo"),
        pd.Series([int(MOMENT.timestamp()), None], dtype="Int64"),
        pl.Series([MOMENT, None]).dt.convert_time_zone("Asia/Tokyo"),
        pl.Series([date(2024, 3, 1), None]),
    ],
)
def test_times_are_read_however_they_are_held(times):
    table = {"user_id": [1, 2], "item_id": [1, 2], "rating": [1, 2], "rated_at": times}
    np.testing.assert_array_equal(read_ratings(table, None).times, [MOMENT.timestamp(), np.nan])


@pytest.mark.parametrize(
    "frame", [dict, pl.DataFrame, pd.DataFrame, lambda table: pd.DataFrame(table).convert_dtypes()]
)
def test_features_keep_their_types_and_gaps(frame):
    first = {"year": 1999, "tags": ["b", "a"], "free": True, "studio": "Acme", "out": MOMENT}
    table = {"item_id": [1, 2]} | {name: [value, None] for name, value in first.items()}
    expected = first | {"tags": ["a", "b"], "free": "true", "out": MOMENT.timestamp()}
    assert read_features(frame(table), None, "item") == ([1, 2], [expected, {}])


GOOD = {"user_id": [1, 2], "item_id": ["a", "b"], "rating": [1, 5]}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"userId": [1]}, {}, r"no column 'user_id' among \['userId'\]"),
        (GOOD, {"columns": {"time": "when"}}, "no column 'when'"),
        (GOOD, {"columns": {"stars": "rating"}}, "'stars' is none of these"),
        (np.ones((2, 3)), {}, "a data frame or a dict of columns"),
        (GOOD | {"rating": [1]}, {}, "equally long"),
        (GOOD | {"user_id": [1, None]}, {}, "Row 1: the user id"),
        (GOOD | {"item_id": [1.5, 2]}, {}, "Row 0: the item id"),
        (GOOD | {"rating": [1, None]}, {"scale": (1, 5)}, "Row 1: the rating is missing"),
        (GOOD | {"rating": [1, "good"]}, {}, "must be numbers"),
        (GOOD | {"rating": [4, 4]}, {}, r"scale=\(LOW, HIGH\)"),
        (GOOD, {"scale": (1, 4)}, "Row 1: the rating 5 is outside the scale"),
        (GOOD | {"rated_at": [NOW, NOW * 1000]}, {}, "Row 1: .* milliseconds"),
        (GOOD | {"rated_at": ["1/2/2024", None]}, {}, "ISO 8601"),
        (dict.fromkeys(GOOD, ()), {}, "no ratings"),
        (GOOD, {"items": {"item_id": [7, "7"]}}, "'7' has more than one row"),
        (GOOD, {"items": {"item_id": ["a"], "size": [{"x": 1}]}}, "the feature 'size'"),
        (GOOD, {"items": ITEMS, "types": {"gerne": "label"}}, "cannot map 'gerne'"),
    ],
)
def test_bad_data_is_refused_with_its_cause(table, options, message):
    with pytest.raises(ModelError, match=message):
        Recommender.fit(table, **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fitted: fitted.predict(100, "film-1"), "a list of item ids"),
        (lambda fitted: fitted.predict([100, 101], ["film-1"]), "one for each"),
        (lambda fitted: fitted.recommend({"film-1": 9}), "outside the scale"),
        (lambda fitted: fitted.recommend(100, strategy="nicest"), "best, safe"),
        (lambda fitted: fitted.similar("unheard of"), "no item 'unheard of'"),
        (lambda fitted: fitted.with_items({"item_id": ["film-1"]}), "known already"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(fitted, ask, message):
    with pytest.raises(ModelError, match=message):
        ask(fitted)


def test_imports_load_only_what_they_need():
    code = """
import sys, priorly.model.data
assert not {"scipy", "numba"} & sys.modules.keys()
from priorly.model import Recommender
assert not {"numba", "pandas", "polars", "priorly.service"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_conditions_narrow_lists_similar_items_and_questions(fitted):
    late_comedies = set(COMEDIES[5:])
    where = ["genre=Comedy", {"any": ["year>=2000", "year<0"]}]
    assert set(fitted.recommend({}, 30, where=where)["item_id"]) == late_comedies
    assert set(fitted.similar("film-1", 30, where=where)["item_id"]) == late_comedies
    assert set(fitted.questions({"film-10": 5}, 30, where=where)["item_id"]) == late_comedies - {"film-10"}
    with pytest.raises(ModelError, match="Known features: genre, year"):
        fitted.recommend({}, where="colour=red")


def test_dates_and_numbers_as_labels_are_filtered_as_people_write_them(tmp_path):
    items = {"item_id": ["a", "b"], "out": [date(2020, 5, 1), date(2024, 1, 9)], "zip": [1010, 2020]}
    Recommender.fit(GOOD, items, types={"zip": "label"}).save(tmp_path / "m.npz")
    loaded = Recommender.load(tmp_path / "m.npz")
    for where in ("out>=2024-01-01", "out=2024", "zip=2020"):
        assert loaded.recommend({}, where=[where])["item_id"] == ["b"]


def test_a_group_is_shown_what_none_has_seen_with_its_least_keen_members_prediction(fitted):
    listed = fitted.recommend([FAN, 101], 30, at=NOW)
    alone = [fitted.recommend(member, 30, at=NOW)["item_id"] for member in (FAN, 101)]
    assert set(listed["item_id"]) == set(alone[0]) & set(alone[1]) != set()
    each = [fitted.predict(member, listed["item_id"], at=NOW)["rating"] for member in (FAN, 101)]
    np.testing.assert_allclose(listed["rating"], np.minimum(*each), atol=1e-4)


def test_consumed_and_dismissed_items_leave_a_list_also_after_saving(fitted, ratings, tmp_path):
    seen = {"user_id": ["u"] * 3, "item_id": COMEDIES[:3], "kind": ["viewed", "consumed", "dismissed"]}
    for recommender in (fitted.with_interactions(seen), Recommender.fit(ratings, interactions=seen, quick=True)):
        recommender.save(tmp_path / "m.npz")
        listed = Recommender.load(tmp_path / "m.npz").recommend("u", 30)["item_id"]
        assert set(listed) == set(ITEMS["item_id"]) - set(COMEDIES[1:3])
    with pytest.raises(ModelError, match="Row 1: the kind is one of viewed"):
        fitted.with_interactions(seen | {"kind": ["viewed", "bought", None]})


def test_the_newest_items_are_those_that_came_last(fitted):
    more = fitted.with_items({"item_id": ["z", "a"]})
    assert more.recommend({}, 4, strategy="newest")["item_id"] == ["a", "z", "film-23", "film-22"]


def test_a_distribution_has_the_predicted_rating_as_its_mean(fitted):
    answer = fitted.predict(100, ["film-1"], distribution=True)
    assert sum(level * chance for level, chance in answer["distribution"][0].items()) == pytest.approx(
        answer["rating"][0]
    )
