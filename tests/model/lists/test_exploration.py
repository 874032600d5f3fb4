import numpy as np
import pytest

from priorly.model.data import Strategy
from priorly.model.evaluation.list_metrics import unseen
from priorly.model.lists import rank
from priorly.model.lists.exploration import UNEXPLORED, TasteSample
from tests.model.shops import MUSICAL, NOIR, NOW, fan, history, history_of


def explored(model, own, seed):
    allowed = unseen(own, len(model.picks))
    return rank(
        model, [model.ratings.posterior(own)], allowed, 10, at=NOW, strategy=Strategy.EXPLORE, seed=seed
    ).items.tolist()


@pytest.mark.parametrize("seed", [0, -1, 2**70])
def test_a_seed_repeats_an_exploring_list(camps, seed):
    own = fan(NOIR, MUSICAL)
    assert explored(camps, own, seed) == explored(camps, own, seed) != explored(camps, own, seed + 1)


def test_without_a_seed_exploring_lists_differ(camps):
    assert len({tuple(explored(camps, history(), None)) for _ in range(5)}) > 1


def test_exploring_shows_a_new_item_to_those_who_may_like_it(camps):
    model = camps.with_items([{"genres": ["noir"], "year": 1950}])
    fans, foes = (
        np.mean([60 in explored(model, own, seed) for seed in range(100)])
        for own in (fan(NOIR, MUSICAL), fan(MUSICAL, NOIR))
    )
    assert fans > 0.2
    assert foes < 0.03


def test_a_flood_of_new_items_does_not_take_over_exploring_lists(aisles, aisle_data):
    model = aisles.with_items([{}] * 20_000)
    lists = np.array([explored(model, history_of(aisle_data.ratings, user), user) for user in range(40)])
    assert 0.03 < np.mean(lists >= 600) < 0.5
    assert (lists >= 600).sum(axis=1).max() <= UNEXPLORED


def test_draws_have_the_mean_and_covariance_of_the_posterior(camps):
    posterior, rng = camps.ratings.posterior(history({0: 4})), np.random.default_rng(0)
    rows, alone = np.array([1, 2, 3, 40, 50]), np.array([7])
    draws = np.array([TasteSample.of(posterior, rows, rng).ratings(np.r_[rows, alone], NOW) for _ in range(2000)])
    covariance = posterior.covariance(rows, rows) - np.diag(camps.ratings.noise_variances(rows))

    np.testing.assert_allclose(draws.mean(axis=0), posterior.means(NOW, np.r_[rows, alone]), atol=0.1)
    np.testing.assert_allclose(np.cov(draws[:, :-1].T), covariance, atol=0.03, rtol=0.15)
    assert covariance[0, 1] > 0.1
    assert 0.3 < draws[:, -1].var() / covariance[0, 0] < 5
