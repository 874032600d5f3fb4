import numpy as np
import pytest

from priorly.model.evaluation.list_metrics import unseen
from priorly.model.lists import questions
from priorly.model.training import train
from tests.model.shops import dataset, history, history_of


@pytest.fixture(scope="module")
def two_disputes():
    """Everyone rates items 0-4 alike. Items 5-14 and 15-24 each divide people, in unrelated ways."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(2000):
        means = np.repeat([4, *rng.choice([1.5, 4.5], 2)], [5, 10, 10])
        values = rng.normal(means, 0.5).round().clip(1, 5)
        rows += [(user, item, values[item], np.nan) for item in range(25) if rng.random() < (0.9 if item < 5 else 0.6)]
    return train(dataset(rows, [{}] * 25))


def asked(model, own, n):
    return questions(model, model.ratings.posterior(own), unseen(own, len(model.picks)), n)[0]


def test_questions_settle_each_dispute_before_asking_about_what_everyone_likes(two_disputes):
    assert sorted((asked(two_disputes, history(), 2) + 5) // 10) == [1, 2]


def test_a_settled_dispute_is_not_asked_about_again(two_disputes):
    assert asked(two_disputes, history({5: 5, 6: 4, 7: 5}), 1)[0] >= 15


def test_questions_are_about_items_that_the_user_probably_knows(aisles, aisle_data):
    for user in range(18):
        own, rows = history_of(aisle_data.ratings, user), np.arange(600)
        habit = np.where(rows % 6 == user % 6, 20, 1) / (rows + 30) ** 1.3
        assert habit[asked(aisles, own, 5)].mean() > 3 * np.median(habit[unseen(own, 600)])


def test_questions_follow_the_answers_and_not_what_was_asked(aisles):
    """Two people were asked about the same items of aisles 1 and 2, and liked opposite ones."""
    for liked, other in ((1, 2), (2, 1)):
        answers = history(dict.fromkeys(range(liked, 24, 6), 5) | dict.fromkeys(range(other, 24, 6), 3))
        aisle = asked(aisles, answers, 10) % 6
        assert (aisle == liked).sum() >= 5 > 2 * (aisle == other).sum()


@pytest.mark.parametrize(("qualified", "n"), [(0, 5), (3, 5), (600, 0), (600, 10), (500, 450)])
def test_questions_are_as_many_as_asked_for_allowed_and_descending(aisles, qualified, n):
    allowed = np.arange(600) >= 600 - qualified
    items, scores = questions(aisles, aisles.ratings.posterior(history({0: 4})), allowed, n)
    assert len(set(items)) == len(scores) == min(n, qualified)
    assert allowed[items].all()
    assert (np.diff(scores) <= 0).all()
    assert (scores >= 0).all()
