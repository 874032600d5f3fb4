import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from priorly.model import lists
from priorly.model.data import FeatureType, History, InteractionKind, Scale
from priorly.model.evaluation.list_metrics import unseen
from priorly.model.picks.signals.tables import YEAR
from priorly.model.picks.training import fit, train_pick_model
from priorly.model.training import train
from tests.model import shops
from tests.model.shops import NOW, dataset, history, history_of

AISLE = np.arange(600) % 6


def assert_chances(chances, size, trained=None):
    assert chances.shape == (size,)
    assert chances.min() > 0
    assert chances[:trained].sum() == pytest.approx(1, abs=1e-4)


@given(
    st.dictionaries(st.integers(0, 604), st.integers(1, 5)),
    st.lists(st.integers(0, 604), unique=True),
    st.sampled_from([np.nan, 0, NOW, NOW + 100]),
)
def test_every_item_has_a_chance_and_they_sum_to_one(aisles, rated, touched, time):
    assert_chances(aisles.picks.with_items([{}] * 5).chances(history(rated, touched, time), NOW), 605, 600)


def test_chances_match_how_often_users_stay_in_their_aisle(aisles, aisle_data):
    stated, true = [], []
    for user in range(60):
        own = history_of(aisle_data.ratings, user)
        weights = np.where(user % 6 == AISLE, 20, 1) / (np.arange(600) + 30) ** 1.3
        for shares, chances in ((stated, aisles.picks.chances(own, NOW)), (true, weights)):
            chances[own.items] = 0
            shares.append(chances[user % 6 == AISLE].sum() / chances.sum())
    assert np.mean(stated) == pytest.approx(np.mean(true), abs=0.1)


def test_without_a_history_chances_follow_popularity(aisles):
    assert np.corrcoef(aisles.picks.chances(history(), NOW), aisles.picks.counts)[0, 1] > 0.9


def test_an_interaction_counts_on_the_next_read(aisles):
    before, after = (aisles.picks.chances(history(touched=seen), NOW) for seen in ([], [2, 8, 14]))
    assert after[AISLE == 2].sum() > 2 * before[AISLE == 2].sum()


@pytest.mark.parametrize("quick", [False, True])
def test_interactions_alone_teach_what_goes_together(aisle_data, quick):
    rest = aisle_data.ratings[3:]
    touched = shops.views(rest.users, rest.items, rest.times)
    picks = train_pick_model(replace(aisle_data, ratings=aisle_data.ratings[:3], interactions=touched), quick=quick)
    assert picks.counts.sum() == len(aisle_data.ratings)
    assert picks.chances(history(touched=range(2, 90, 6)), NOW)[AISLE == 2].sum() > 0.5


def test_the_order_of_a_history_does_not_matter(camps):
    items, values, times = np.arange(10), np.arange(10) % 5 + 1.0, NOW - np.array([0, 0, 0, 5, 5, 9, 9, 9, np.nan, 70])
    forward, backward = (History(items[::step], values[::step], times[::step]) for step in (1, -1))
    np.testing.assert_array_equal(camps.picks.chances(forward, NOW), camps.picks.chances(backward, NOW))


def test_items_outside_the_head_and_the_candidates_still_get_a_personal_order(monkeypatch):
    monkeypatch.setattr(fit, "QUICK", replace(fit.QUICK, head=30))
    picks = train_pick_model(shops.aisles(users=1500, items=3000, picks=30), quick=True)
    rare = np.arange(2000, 2990)
    chances = picks.chances(history(touched=range(4, 120, 6)), NOW)
    assert_chances(chances, 3000)
    assert not set(rare) & set(np.argsort(-chances)[:100])
    assert np.mean(rare[np.argsort(-chances[rare])[:30]] % 6 == 4) > 0.7


def test_a_staple_is_bought_again_and_a_durable_is_not():
    rng = np.random.default_rng(0)
    rows = [
        (user, item, NOW - 86_400 * (7 * week + user % 7))
        for user in range(300)
        for week, durable in enumerate(10 + rng.permutation(50)[:8])
        for item in (user % 10, durable)
    ]
    picks = train_pick_model(shops.logged(rows, 60))
    past = History(interactions=shops.logged([row for row in rows if row[0] == 3], 60).interactions)
    chances = picks.chances(past, NOW)
    assert chances[3] == pytest.approx(0.5, abs=0.15)
    assert chances[past.interactions.items[1::2]].sum() < 0.03


def test_a_kind_of_pick_that_foretells_nothing_counts_for_little(aisle_data):
    rng, bought = np.random.default_rng(0), aisle_data.ratings
    log = shops.views(bought.users, bought.items, bought.times, InteractionKind.CONSUMED).joined(
        shops.views(bought.users, rng.integers(600, size=len(bought)), bought.times)
    )
    picks = train_pick_model(replace(aisle_data, ratings=bought[:0], interactions=log), quick=True)
    assert picks.report.kind_weights["consumed"] == 1
    assert picks.report.kind_weights["viewed"] < 0.6
    kinds = np.repeat([InteractionKind.CONSUMED, InteractionKind.VIEWED], 4)
    past = shops.views(np.zeros(8), [1, 7, 13, 19, 2, 8, 14, 20], np.full(8, np.nan), kinds)
    chances = picks.chances(History(interactions=past), NOW)[30:]
    assert chances[1::6].sum() > 1.5 * chances[2::6].sum()


@pytest.fixture(scope="module")
def series():
    """Each user picks from two of 100 series of six. The years say nothing."""
    rng = np.random.default_rng(0)
    rows = [
        (user, 6 * chosen + part, np.nan)
        for user in range(1200)
        for chosen in rng.choice(100, 2, replace=False)
        for part in rng.permutation(6)[:4]
    ]
    features = [
        {"title": f"Saga{item // 6} part{item % 6}", "year": int(rng.integers(1990, 2020))} for item in range(600)
    ]
    return train_pick_model(replace(shops.logged(rows, 600), features=features, kinds={"title": FeatureType.TEXT}))


def test_a_new_item_reaches_those_who_picked_its_like_and_no_others(series):
    model = series.with_items([{"title": "Saga7 returns", "year": 2030}]).with_items([{"title": "Saga9 returns"}])
    for touched, wanted, other in (([42, 43, 44], 600, 601), ([54, 55], 601, 600)):
        chances = model.chances(history(touched=touched), NOW)
        chances[touched] = 0
        assert wanted in np.argsort(-chances)[:10]
        assert chances[wanted] > 10 * chances[other]


def test_a_pick_of_a_new_item_counts_by_the_features_that_matter(series):
    model = series.with_items([{"title": "Saga7 returns", "year": 2000}])
    assert set(np.argsort(-model.chances(history(touched=[600]), NOW)[:600])[:6]) == set(range(42, 48))
    assert set(np.argsort(-model.affinities(600)[:600])[:6]) == set(range(42, 48))


def test_the_picks_that_support_an_item_are_those_of_its_series(series):
    rows, support = series.support(history(touched=[42, 43, 100, 200, 300]), 45, NOW)
    assert set(rows[np.argsort(-support)[:2]]) == {42, 43}
    assert np.sort(support)[-2] > 3 * np.sort(support)[-3]


def test_the_next_in_a_series_leads_while_the_user_is_here_and_not_years_later():
    rng = np.random.default_rng(0)
    rows = [
        (user, 10 * series + episode, 4, NOW - 1e6 + 1e4 * turn + 60 * episode)
        for user in range(400)
        for turn, series in enumerate(rng.choice(12, 3, replace=False))
        for episode in range(rng.integers(2, 11))
    ]
    picks = train_pick_model(dataset(rows, [{}] * 120))
    own = History(np.array([0, 1, 2, 3, 50, 51, 52, 53]), np.full(8, 4.0), NOW + np.arange(8.0))
    now, later = (picks.chances(own, at) for at in (NOW + 60, NOW + 20 * YEAR))
    assert now[54] > 5 * now[4]
    assert 0.3 < later[54] / later[4] < 3


def test_a_rising_item_overtakes_one_whose_day_is_past():
    rng = np.random.default_rng(0)
    rows = [
        (user, item, 4, NOW - 1000 * (1500 - user) + place)
        for user in range(1500)
        for place, item in enumerate(rng.choice(20, 5, replace=False) + user // 15)
    ]
    picks = train_pick_model(dataset(rows, [{}] * 120))
    chances = picks.chances(history(), NOW)
    assert picks.counts[50] > 1.3 * picks.counts[108]
    assert chances[108] > 3 * chances[50]


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize(
    "pairs",
    [
        [(0, 0), (0, 1), (1, 0)],
        [(0, item) for item in range(300)],
        [(user, 0) for user in range(300)],
        [(user, user) for user in range(300)],
        [(user, item) for user in range(100) for item in range(3)],
    ],
    ids=["three picks", "one user", "one item", "nothing shared", "everyone picks everything"],
)
def test_any_shape_of_data_gives_chances(pairs, quick):
    size = max(item for _, item in pairs) + 1
    picks = train_pick_model(dataset([(*pair, 4, NOW) for pair in pairs], [{"genres": ["one"]}] * size), quick=quick)
    for own in (history(), history({0: 4}, time=NOW)):
        assert_chances(picks.chances(own, NOW), size)


def test_a_history_of_the_whole_catalogue_is_read_in_part():
    picks = train_pick_model(shops.aisles(users=200, items=9000, picks=40), quick=True)
    assert_chances(picks.chances(history(dict.fromkeys(range(9000), 4), time=NOW), NOW), 9000)


@pytest.mark.parametrize("time", [np.nan, NOW])
def test_a_dislike_is_no_evidence_for_its_neighbours(aisles, time):
    def share(past):
        return aisles.picks.chances(past, NOW)[AISLE == 2].sum()

    items, nothing = range(2, 60, 6), share(history())
    assert share(history(dict.fromkeys(items, 4), time=time)) > 2 * nothing
    for value in (1, 2):
        assert share(history(dict.fromkeys(items, value), touched=items, time=time)) < 1.2 * nothing


def test_a_dismissal_takes_back_a_view_and_counts_against_like_items(aisles):
    items = np.arange(2, 60, 6)
    kinds = np.repeat([InteractionKind.VIEWED, InteractionKind.DISMISSED], len(items))
    both = shops.views(np.zeros(len(kinds)), np.tile(items, 2), np.full(len(kinds), np.nan), kinds)
    dismissed = aisles.picks.chances(History(interactions=both[len(items) :]), NOW)
    np.testing.assert_array_equal(aisles.picks.chances(History(interactions=both), NOW), dismissed)
    assert dismissed[AISLE == 2].sum() < 0.8 * aisles.picks.chances(history(), NOW)[AISLE == 2].sum()
    assert_chances(dismissed, 600)


def test_the_report_compares_the_chances_with_popularity(aisles):
    report = aisles.report["picks"]
    assert report["personal"]
    assert report["log_loss"] < report["popularity_log_loss"]
    assert aisles.report["notes"] == []


@pytest.mark.parametrize("factor", [-1, np.nan])
def test_chances_that_are_worse_than_popularity_give_way_to_it(aisle_data, monkeypatch, factor):
    def backward(*arguments, fit_network=fit.softmax.fit_network):
        network = fit_network(*arguments)
        network.first[:, 0] *= factor
        return replace(network, second=factor * network.second)

    monkeypatch.setattr(fit.softmax, "fit_network", backward)
    model = train(aisle_data, quick=True)
    popularity = model.picks.popularity()
    np.testing.assert_allclose(model.picks.chances(history(touched=[2, 8]), NOW), popularity / popularity.sum())
    assert not json.loads(json.dumps(model.report, allow_nan=False))["picks"]["personal"]
    assert "popularity" in model.report["notes"][0]


def test_thumbs_that_were_sent_as_the_lowest_rating_are_picks_and_not_dislikes(aisle_data):
    thumbs = replace(aisle_data.ratings, values=np.ones(len(aisle_data.ratings)))
    model = train(replace(aisle_data, ratings=thumbs), quick=True)
    past = history(dict.fromkeys(range(2, 60, 6), 1))
    listed = lists.rank(model, [model.ratings.posterior(past)], unseen(past, 600), 10, at=NOW).items
    assert (AISLE[listed] == 2).sum() >= 8
    assert "nearly all ratings are 1" in model.report["notes"][0]


def test_lists_follow_taste_where_no_rating_reaches_the_top_of_the_scale():
    shop = shops.two_camps()
    model = train(replace(shop, scale=Scale(1, 10)))
    for likes, dislikes in ((shops.NOIR, shops.MUSICAL), (shops.MUSICAL, shops.NOIR)):
        past = shops.fan(likes, dislikes)
        assert set(lists.rank(model, [model.ratings.posterior(past)], unseen(past, 60), 10, at=NOW).items) <= set(likes)
