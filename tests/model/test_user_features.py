"""What the models learn from users' features."""

from dataclasses import replace

import numpy as np
import pytest

from priorly.model import storage
from priorly.model.data import History, Seen
from priorly.model.lists import ListSpec, rank
from priorly.model.lists.rules import PageRules
from priorly.model.lists.seen import eligible_rows
from priorly.model.lists.selection import Selection
from priorly.model.lists.shortlist import search
from priorly.model.picks.ranker import Ranker
from priorly.model.picks.training.segments import with_segments as with_pick_segments
from priorly.model.ratings.conditioning.fast import FastPosterior
from priorly.model.ratings.conditioning.textbook import TextbookPosterior
from priorly.model.ratings.training.segments import with_segments
from tests.model import shops
from tests.model.shops import NOW

ITEMS = np.arange(60)


def learnt(model, data, features_of):
    rng = np.random.default_rng(0)
    noise = {user: {"team": f"team {rng.integers(8)}"} for user in np.unique(data.ratings.users).tolist()}
    data = replace(data, user_features={user: held | features_of(user) for user, held in noise.items()})
    ratings, picks = (
        with_segments(model.ratings, data, lambda: None),
        with_pick_segments(model.picks, data, lambda: None),
    )
    return storage.decode(storage.encode(replace(model, ratings=ratings, picks=picks)), storage.FORMAT)


@pytest.fixture(scope="module")
def by_age(camps):
    """The young like noir."""
    return learnt(camps, shops.two_camps(), lambda user: {"age": 20 + user % 19 + 30 * (user % 2)})


@pytest.fixture(scope="module")
def by_town(aisles, aisle_data):
    return learnt(aisles, aisle_data, lambda user: {"town": f"town {user % 6}"})


def lead_of_noir(model, history):
    ratings = model.ratings.posterior(history).predict(ITEMS, NOW).rating
    return ratings[:30].mean() - ratings[30:].mean()


def test_features_predict_a_newcomers_ratings_until_their_own_say_otherwise(by_age):
    assert lead_of_noir(by_age, History(features={"age": 25})) > 1.5
    assert lead_of_noir(by_age, History(features={"age": 64})) < -1.5
    assert abs(lead_of_noir(by_age, History(features={"team": "team 1", "unheard of": 1}))) < 0.3
    unlike = shops.history(dict.fromkeys(range(6), 1) | dict.fromkeys(range(30, 36), 5))
    assert lead_of_noir(by_age, replace(unlike, features={"age": 25})) < -1


def test_features_choose_a_newcomers_items(by_town):
    for town in range(6):
        chances = by_town.picks.chances(History(features={"town": f"town {town}"}), NOW)
        assert chances.sum() == pytest.approx(1, abs=1e-3)
        assert np.mean(np.argsort(-chances)[:10] % 6 == town) >= 0.8


def test_features_that_tell_nothing_are_not_kept(camps, aisles, aisle_data):
    assert learnt(camps, shops.two_camps(), lambda user: {}).ratings.prior.segments is None
    assert learnt(aisles, aisle_data, lambda user: {}).picks.segments is None


@pytest.mark.parametrize("exact", [2, 100])
def test_a_shift_is_the_same_as_a_prior_whose_mean_has_moved(by_age, exact):
    prior, history = by_age.ratings.prior, replace(shops.fan(shops.NOIR, shops.MUSICAL), features={"age": 25})
    shift = np.random.default_rng(0).normal(0, 0.1, prior.factors.shape[1]).astype(np.float32)
    factors = prior.factors.copy()
    factors[:, prior.rank] += prior.factors @ shift
    moved, at = replace(prior, factors=factors, segments=None), np.array([NOW])
    plain = TextbookPosterior.of(moved, history) if exact > 6 else FastPosterior.of(moved, history, exact)
    fast = FastPosterior.of(prior, history, exact, shift)
    assert fast.moments(ITEMS, at).mean == pytest.approx(plain.moments(ITEMS, at).mean, abs=1e-3)
    assert fast.means(NOW) == pytest.approx(plain.means(NOW), abs=1e-3)
    assert fast.effects(9, NOW).prior_mean == pytest.approx(plain.effects(9, NOW).prior_mean, abs=1e-3)


def test_batches_and_shortlists_read_features_as_single_answers_do(by_age, by_town):
    histories = [
        History(features={"age": 25}),
        shops.history({1: 5}),
        replace(shops.history({2: 4}), features={"age": 64}),
    ]
    together = by_age.ratings.predict(histories, np.arange(3).repeat(60), np.tile(ITEMS, 3), np.array([NOW]))
    apart = [by_age.ratings.posterior(history).predict(ITEMS, NOW).rating for history in histories]
    assert together.rating == pytest.approx(np.concatenate(apart), abs=1e-4)
    history = replace(shops.history({2: 4}), features={"town": "town 1", "age": 25})
    ranked = replace(by_age, picks=replace(by_age.picks, ranker=Ranker.of_first_stage(by_age.picks.counts)))
    for model in (ranked, by_town):
        allowed = eligible_rows([history], Seen.EXCLUDE, len(model))
        page = search(model, history, NOW, ListSpec(), Selection([allowed], [], [], PageRules())).page
        assert page.scores == pytest.approx(
            rank(model, [model.ratings.posterior(history)], allowed, 10, at=NOW).scores, rel=1e-3
        )
