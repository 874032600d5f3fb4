import numpy as np
import pytest

from priorly.model.data import Strategy
from priorly.model.data.cases import LONG_AFTER, cases
from priorly.model.evaluation.list_metrics import lists_of, score_lists
from priorly.model.training import train
from tests.model import shops
from tests.model.shops import SCALE, dataset


def ratings(*rows):
    return dataset(rows, []).ratings


def test_the_figures_are_those_worked_out_by_hand():
    held_out = ratings((0, 1, 5, 9), (0, 2, 1, 9), (0, 7, 4, 9), (1, 3, 3, 9), (2, 4, 4, 9))
    lists = {0: [2, 1, 0], 1: [3, 0, 1], 2: [4, 0, 1]}
    users = cases(ratings((0, 9, 3, 1)), held_out)

    scores = score_lists(lambda case: np.array(lists[case.user]), users, SCALE, catalogue=10, n=3)

    second = 1 / np.log2(3)
    assert scores.ndcg == pytest.approx((second / (1 + second) + 1) / 2)
    assert (scores.recall, scores.disliked_hits, scores.users) == (0.75, 0.25, 2)
    assert (scores.coverage, scores.items_reached) == (0.5, 5)


def test_figures_that_nothing_bears_on_are_none():
    users = cases(ratings((0, 0, 3, 1)), ratings((0, 1, 3, 2)))
    scores = score_lists(lambda case: np.array([2]), users, SCALE, catalogue=3)
    assert (scores.ndcg, scores.recall, scores.disliked_hits, scores.users) == (None, None, None, 0)


def test_a_list_is_asked_for_when_the_held_out_ratings_began_if_they_are_the_latest():
    known = ratings((0, 0, 3, 10), (1, 0, 3, 10), (2, 0, 3, np.nan))
    latest = [(0, 1, 3, 30), (0, 2, 3, 20), (1, 1, 3, 10), (2, 1, 3, np.nan)]
    assert [case.at for case in cases(known, ratings(*latest))] == [20, 10, LONG_AFTER]
    assert {case.at for case in cases(known, ratings(*latest, (1, 2, 3, 5)))} == {LONG_AFTER}


def test_a_case_holds_its_own_users_ratings_and_interactions():
    touched = shops.views(np.array([1, 0]), np.array([5, 6]), np.array([1.0, 2.0]))
    (case,) = cases(ratings((1, 2, 3, 0), (0, 3, 4, 0), (1, 4, 5, 0)), ratings((1, 7, 1, 0)), touched)
    assert (case.history.items.tolist(), case.history.interactions.items.tolist()) == ([2, 4], [5])


def test_a_sample_of_users_is_always_the_same(aisle_data):
    first, second = ([case.user for case in cases(*[aisle_data.ratings] * 2, most_users=20)] for _ in range(2))
    assert first == second
    assert len(set(first)) == 20


def test_the_default_list_beats_popularity_and_predicted_rating_on_held_out_ratings(aisle_data):
    held = np.random.default_rng(0).random(len(aisle_data.ratings)) < 0.2
    known, held_out = aisle_data.ratings[~held], aisle_data.ratings[held]
    model = train(type(aisle_data)(known, SCALE, aisle_data.features))
    best, popular, rating = (
        score_lists(lists_of(model, strategy=strategy), cases(known, held_out), SCALE, 600).ndcg
        for strategy in (Strategy.BEST, Strategy.POPULAR, Strategy.RATING)
    )
    assert best > 2 * max(popular, rating)
