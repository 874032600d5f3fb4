import numpy as np
import pytest

from priorly.model.data import Strategy
from priorly.model.evaluation.list_metrics import unseen
from priorly.model.lists import rank, ranking
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand
from priorly.model.lists.strategies import scorer_for
from priorly.model.model import Model
from priorly.model.training import train
from tests.model.shops import MUSICAL, NOIR, NOW, SCALE, fan, history, history_of, two_camps


def listed(model, histories, n=10, allowed=None, **options):
    if allowed is None:
        allowed = np.all([unseen(one, len(model.picks)) for one in histories], axis=0)
    return rank(model, [model.ratings.posterior(one) for one in histories], allowed, n, at=NOW, **options)


def only(model, rows):
    return np.isin(np.arange(len(model.picks)), rows)


def test_opposite_tastes_get_opposite_lists(camps):
    assert set(listed(camps, [fan(NOIR, MUSICAL)]).items) <= set(NOIR)
    assert set(listed(camps, [fan(MUSICAL, NOIR)]).items) <= set(MUSICAL)


def test_two_ratings_make_a_list_personal(camps):
    assert set(listed(camps, [history({MUSICAL[1]: 5, NOIR[1]: 1})], 5).items) <= set(MUSICAL)


def test_given_candidates_are_ranked(camps):
    candidates = only(camps, [NOIR[9], MUSICAL[9]])
    assert listed(camps, [fan(MUSICAL, NOIR)], allowed=candidates).items.tolist() == [MUSICAL[9], NOIR[9]]


def test_one_rave_does_not_beat_two_hundred_good_ratings():
    obscure, classic = 60, 61
    rows = [(user, classic, 5 if user % 5 < 3 else 4, NOW) for user in range(200)] + [(250, obscure, 5, NOW)]
    model = train(two_camps(rows, more_items=2))
    for strategy in (Strategy.BEST, Strategy.SAFE, Strategy.POPULAR):
        assert (
            listed(model, [history()], allowed=only(model, [obscure, classic]), strategy=strategy).items[0] == classic
        )


def test_a_list_holds_what_the_user_would_pick_as_well_as_like(aisles, aisle_data):
    shares = [
        np.mean(listed(aisles, [history_of(aisle_data.ratings, user)]).items % 6 == user % 6) for user in range(30)
    ]
    assert np.mean(shares) > 0.8


@pytest.mark.parametrize("strategy", Strategy)
@pytest.mark.parametrize("members", [1, 3])
@pytest.mark.parametrize("limited", [False, True])
def test_the_search_finds_what_scoring_every_item_finds(aisles, aisle_data, strategy, members, limited):
    for first in range(0, 24, 3):
        tastes = [aisles.ratings.posterior(history_of(aisle_data.ratings, first + member)) for member in range(members)]
        allowed = np.random.default_rng(first).random(len(aisles.picks)) < 0.9
        rows = np.flatnonzero(allowed)
        opinions = [one.predict(rows, NOW) for one in tastes]
        chances = Chances.of(aisles, Demand(), [one.history for one in tastes], NOW)
        scores = scorer_for(strategy, aisles, tastes, chances, NOW, demand=Demand(), seed=7).scores(rows, opinions)
        variances = np.max([opinion.variance for opinion in opinions], axis=0)
        limit = np.sort(variances)[40:42].mean() if limited else None
        expected = np.sort(scores[variances <= limit] if limited else scores)[::-1][:10]

        found = rank(aisles, tastes, allowed, 10, at=NOW, strategy=strategy, max_variance=limit, seed=7)

        np.testing.assert_allclose(found.scores, expected, rtol=1e-4)
        np.testing.assert_allclose(scores[rows.searchsorted(found.items)], expected, rtol=1e-4)


def test_among_too_many_equal_contenders_the_likeliest_to_be_liked_are_predicted(camps, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_CONTENDERS", 10)
    model = camps.with_items([{"genres": ["musical"]}] * 500 + [{"genres": ["noir"]}] * 10)
    new = only(model, range(60, 570))
    assert set(listed(model, [fan(NOIR, MUSICAL)], allowed=new).items) == set(range(560, 570))


@pytest.mark.parametrize("strategy", Strategy)
@pytest.mark.parametrize("diversity", [0, 0.5, 1])
@pytest.mark.parametrize(("qualified", "n"), [(0, 10), (1, 10), (7, 10), (10, 10), (600, 0), (400, 10), (600, 450)])
def test_a_list_is_full_allowed_and_descending(aisles, aisle_data, strategy, diversity, qualified, n):
    rows = np.random.default_rng(0).choice(600, qualified, replace=False)
    own = history_of(aisle_data.ratings, 0)
    found = listed(aisles, [own], n, only(aisles, rows), strategy=strategy, diversity=diversity)
    assert len(set(found.items)) == len(found.items) == min(n, qualified)
    assert set(found.items) <= set(rows)
    assert np.isfinite(found.scores).all()
    assert (np.diff(found.scores) <= 0).all()
    expected = aisles.ratings.posterior(own).predict(found.items, NOW)
    for name in ("rating", "variance", "noise_variance", "p_like"):
        np.testing.assert_allclose(getattr(found.predictions, name), getattr(expected, name), atol=1e-4)


def test_each_plain_strategy_orders_by_what_it_names(aisles, aisle_data):
    own = history_of(aisle_data.ratings, 3)
    everything = aisles.ratings.posterior(own).predict(np.flatnonzero(unseen(own, 600)), NOW)
    counts = np.bincount(aisle_data.ratings.items, minlength=600)

    rating, safe, popular = (listed(aisles, [own], strategy=name) for name in ("rating", "safe", "popular"))

    np.testing.assert_allclose(rating.predictions.rating, np.sort(everything.rating)[::-1][:10], atol=1e-4)
    np.testing.assert_allclose(safe.predictions.low, np.sort(everything.low)[::-1][:10], atol=1e-4)
    assert popular.items.tolist() == [row for row in np.argsort(-counts, kind="stable") if row not in own.items][:10]


def test_a_variance_limit_that_nothing_meets_gives_an_empty_list(aisles):
    assert len(listed(aisles, [history()], max_variance=1e-6).items) == 0


def test_a_group_of_opposites_gets_what_neither_would_hate():
    bland = 60
    rows = [(user, bland, 3 + (user % 3 > 0), NOW) for user in range(30)]
    model, members = train(two_camps(rows, more_items=1)), [fan(NOIR, MUSICAL), fan(MUSICAL, NOIR)]
    for strategy in set(Strategy) - {Strategy.POPULAR, Strategy.TRENDING, Strategy.NEWEST}:
        assert listed(model, members, strategy=strategy, seed=0).items[0] == bland
    assert all(bland not in listed(model, [member]).items for member in members)


def test_a_group_is_shown_the_prediction_of_its_least_keen_member(camps):
    found = listed(camps, [fan(NOIR, MUSICAL), fan(MUSICAL, NOIR)], 60)
    assert found.members.tolist() == [int(item in NOIR) for item in found.items]
    assert (found.predictions.rating < 3).all()


def test_diversity_spreads_a_list_and_keeps_its_best_item(aisles, aisle_data):
    def alike(diversity):
        lists = [listed(aisles, [history_of(aisle_data.ratings, user)], diversity=diversity) for user in range(20)]
        correlations = [aisles.ratings.correlation.among(one.items)[np.triu_indices(10, 1)] for one in lists]
        return [one.items[0] for one in lists], np.mean(correlations)

    (firsts, plain), (some_firsts, some), (full_firsts, full) = map(alike, (0, 0.5, 1))
    assert plain > some > full
    assert firsts == some_firsts == full_firsts


def test_a_little_diversity_brings_in_nothing_disliked_and_full_diversity_mixes(camps):
    assert set(listed(camps, [fan(NOIR, MUSICAL)], diversity=0.2).items) <= set(NOIR)
    assert listed(camps, [fan(NOIR, MUSICAL)], diversity=1).items[1] in MUSICAL


@pytest.mark.parametrize("strategy", Strategy)
@pytest.mark.parametrize("diversity", [0, 0.6])
def test_a_short_list_begins_a_longer_one(aisles, aisle_data, strategy, diversity):
    own = [history_of(aisle_data.ratings, 5)]
    short, long = (listed(aisles, own, n, strategy=strategy, diversity=diversity, seed=1).items for n in (10, 300))
    assert short.tolist() == long[:10].tolist()


def test_ties_go_to_the_first_rows():
    model = Model.of(SCALE).with_items([{}] * 3000)
    for strategy in set(Strategy) - {Strategy.EXPLORE, Strategy.NEWEST}:
        assert listed(model, [history({1: 5})], 4, strategy=strategy).items.tolist() == [0, 2, 3, 4]


def test_a_wrong_call_is_refused_with_its_cause(camps):
    with pytest.raises(ValueError, match="at least one"):
        listed(camps, [], allowed=np.ones(60, bool))
    with pytest.raises(ValueError, match="59 entries"):
        listed(camps, [history()], allowed=np.ones(59, bool))
    with pytest.raises(ValueError, match="diversity"):
        listed(camps, [history()], diversity=1.5)
