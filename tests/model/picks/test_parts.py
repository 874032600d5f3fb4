"""Each fast part of the pick model's training, against the plain way to work it out."""

import numpy as np
import pytest
from scipy import sparse

from priorly.model.data import InteractionKind, Ratings
from priorly.model.numerics.compiled import largest
from priorly.model.numerics.shards import NO_SHARDS
from priorly.model.numerics.threads import Threads
from priorly.model.numerics.top import OUT, top
from priorly.model.picks.events import NO_TIME, Picks
from priorly.model.picks.training import graphs, regressions, softmax
from priorly.model.picks.training.folds import folds
from priorly.model.picks.training.lists import TrainingLists
from priorly.model.picks.training.recipe import FULL
from priorly.model.picks.training.trends import follow_trends
from tests.model import shops


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def picked(rng):
    """Users from those with no picks to those with half the items."""
    return (rng.random((300, 80)) < np.geomspace(0.005, 0.5, 300)[:, None]).astype(np.float32)


def assert_proportional(found, expected):
    np.testing.assert_allclose(found / np.abs(found).max(), expected / np.abs(expected).max(), atol=1e-4)


def penalties(gram, strength):
    counts = gram.diagonal() + 1
    return 1 + strength * (15 + 100 / np.sqrt(np.average(counts, weights=counts))) * np.sqrt(counts)


@pytest.mark.parametrize("n", [0, 1, 7, 500])
def test_the_compiled_top_is_the_plain_one(rng, n):
    values = rng.integers(-5, 30, 200).astype(np.float32) / 7
    np.testing.assert_array_equal(largest(values, n), top(np.where(values > 0, values, OUT), n))


def test_the_gram_matrix_counts_light_and_heavy_users_alike(picked, monkeypatch):
    monkeypatch.setattr(regressions, "DENSE_ROWS", 64)
    gram = regressions.gram_matrix(sparse.csr_array(picked))
    np.testing.assert_array_equal(np.tril(gram), np.tril(picked.T @ picked))


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(picked):
    lengths = picked.sum(axis=1)
    weights = (lengths + 5) ** -0.5 / np.average((lengths + 5) ** -0.5, weights=lengths)
    gram, expected = picked.T * weights @ picked, np.zeros((80, 80))
    system = gram + np.diag(penalties(gram, regressions.EASE_PENALTY))
    for item in range(80):
        others = np.arange(80) != item
        expected[others, item] = np.linalg.solve(system[np.ix_(others, others)], gram[others, item])
    assert_proportional(regressions.ease(sparse.csr_array(picked), np.arange(80)), expected)


def test_the_next_pick_is_regressed_on_the_few_before_it(rng):
    trails, window = [rng.integers(25, size=length) for length in rng.integers(1, 15, 100)], regressions.WINDOW
    # Each trail goes on with picks outside the head, so that its last picks are inputs as often as the others.
    hot = np.eye(25)[:, :20]
    inputs, targets = [], []
    for trail in (np.append(trail, [24] * window) for trail in trails):
        for place, item in enumerate(trail):
            before = trail[:place][::-1][:window]
            inputs.append(np.exp(-np.arange(len(before)) / regressions.REACH) @ hot[before])
            targets.append(hot[item])
    gram, cross = np.transpose(inputs) @ inputs, np.transpose(inputs) @ targets
    expected = np.linalg.solve(gram + np.diag(penalties(gram, 1)), cross + regressions.BACKWARD * cross.T)
    users, ranks = np.repeat(np.arange(100), list(map(len, trails))), np.concatenate(trails)
    found = regressions.next_pick_ridge(users, ranks, np.ones(len(users), np.float32), 20)
    assert_proportional(found, expected * (1 - np.eye(20)))


def test_each_item_keeps_its_strongest_neighbours(picked, rng):
    picked = picked * rng.uniform(0.5, 1, picked.shape).astype(np.float32)
    by_user, by_item = picked.sum(axis=1, keepdims=True) + 1e-3, picked.sum(axis=0) + 1e-3
    scaled = picked / np.sqrt(by_user * by_item)
    expected = scaled.T @ scaled * (1 - np.eye(80))
    expected *= (expected >= np.sort(expected)[:, -9, None]) * (by_item / by_item[:, None]) ** graphs.DEGREE_POWER
    with Threads.start() as threads:
        found = graphs.together(sparse.csr_array(picked), picked.sum(axis=0), 9, threads)
    assert_proportional(found.matrix(80).toarray(), expected)


def test_following_pairs_stay_within_a_user_and_a_window():
    found = graphs.following(np.array([0, 0, 0, 0, 1, 1]), np.array([0, 1, 2, 3, 0, 1]), np.ones(6, np.float32), 4, 2)
    half = 2**-0.5
    np.testing.assert_allclose(found.toarray(), [[0, 2, half, 0], [0, 0, 1, half], [0, 0, 0, 1], [0, 0, 0, 0]], 1e-6)


def trends_of(users, ranks, times, rows):
    picks = Picks(users, rows[ranks], times, np.zeros(len(users), np.int8), np.ones(len(users)))
    by_row = np.full(rows.max() + 1, len(rows))
    by_row[rows] = np.arange(len(rows))
    return follow_trends(picks, NO_SHARDS, by_row, rows)


def test_a_trend_rises_with_an_item_and_never_looks_ahead():
    ranks, times = np.append(np.arange(900) % 3, [3] * 100), np.arange(1000.0)
    trends = trends_of(np.arange(1000), ranks, times, np.array([7, 8, 9, 5]))
    is_before = trends.ends < 900
    assert (trends.lifts[is_before, 3] < 0).all()
    assert (trends.leaders[is_before, 3] == 5).all()
    assert (trends.lifts[-1, 3] > 0).all()
    assert trends.leaders[-1, 0] == 5


def test_one_user_makes_no_trend():
    ranks = np.where((np.arange(1000) > 900) & (np.arange(1000) % 2 == 0), 3, np.arange(1000) % 3)
    trends = trends_of(np.where(ranks == 3, 1000, np.arange(1000)), ranks, np.arange(1000.0), np.arange(4))
    assert trends.leaders[-1, 3] == 3


@pytest.mark.parametrize("rated", [False, True])
def test_a_list_is_never_asked_for_a_pick_that_the_signals_have_seen(rng, rated):
    users = np.repeat(np.arange(200), rng.integers(1, 40, 200))
    times = np.where(users % 7, rng.integers(30, size=len(users)) * 1e5, np.nan)
    items = np.arange(len(users))  # Each pick has an item of its own, which tells it apart.
    ratings, log = Ratings(users, items, np.ones(len(users)), times), shops.views(users, items, times)
    picks = Picks.of(ratings, log[:0]) if rated else Picks.of(ratings[:0], log)
    found = list(folds(picks.in_sequence(rng), len(picks), FULL, rng))
    assert len(found) == 4
    for fold in found:
        for first, start, stop, next_stop, soon_stop, at in fold.requests:
            assert first <= start <= stop < next_stop <= soon_stop
            assert len(set(fold.picks.users[first:soon_stop])) == 1
            assert not np.isin(fold.picks.items[stop:soon_stop], fold.known.items).any()
            history = fold.picks.times[start:stop]
            assert (history[1:] >= history[:-1]).all()
            assert at == np.inf or history.max(initial=NO_TIME) <= at <= fold.picks.times[stop]


def test_the_slopes_are_those_of_the_loss(rng):
    offsets, factors, targets = rng.normal(size=(3, 5)), rng.normal(size=(3, 5)), rng.random((3, 6))
    lists = TrainingLists(np.zeros((3, 5, 0)), offsets, targets, targets, np.arange(3))
    steps = 1e-6 * np.eye(15).reshape(15, 3, 5)
    expected = [(softmax.log_loss(lists, factors + step) - softmax.log_loss(lists, factors)) * 1e6 for step in steps]
    np.testing.assert_allclose(
        softmax.loss_slopes(offsets, targets, factors)[:, 0] / targets.sum(), expected, atol=1e-5
    )


def test_repeats_are_kept_and_a_dismissal_takes_back_its_pairs_interactions():
    kinds = [InteractionKind.VIEWED] * 4 + [InteractionKind.DISMISSED]
    log = shops.views([0, 0, 0, 1, 0], [5, 5, 6, 6, 6], [1.0, 2, 3, np.nan, 5], kinds)
    picks = Picks.of(Ratings(np.array([0]), np.array([6]), np.array([4.0]), np.array([9.0])), log)
    found = zip(picks.users, picks.items, picks.times, picks.values, strict=True)
    assert list(found) == [(0, 6, 9, 4), (0, 5, 1, 1), (0, 5, 2, 1), (1, 6, NO_TIME, 1)]


def test_picks_are_put_in_time_order_and_the_order_of_a_file_is_forgotten(rng):
    times = [1.7e9 + 1, np.nan, 1.7e9, np.nan, 1e9]
    shop = shops.logged([(7 * user, item, time) for user in range(200) for item, time in enumerate(times)], 5)
    picks = Picks.of(shop.ratings, shop.interactions).in_sequence(rng)
    assert picks.users.tolist() == np.repeat(np.arange(200), 5).tolist()
    orders, counts = np.unique(picks.items.reshape(200, 5), axis=0, return_counts=True)
    assert orders.tolist() == [[1, 3, 4, 2, 0], [3, 1, 4, 2, 0]]
    assert counts.min() > 70
