"""Each fast part of the chance to pick, against the plain way to work it out."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from priorly.model.data import Interactions, Ratings
from priorly.model.numerics.network import Activation, Architecture, with_ones
from priorly.model.picks.events import Picks
from priorly.model.picks.signals import ease, neighbours
from priorly.model.picks.signals.trends import YEAR, Trends
from priorly.model.picks.training import softmax
from priorly.model.picks.training.embeddings import audience_embeddings
from priorly.model.picks.training.lists import TrainingLists
from tests.model import shops
from tests.model.shops import dataset


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def picked(rng):
    """Users from those with no picks to those with half the items."""
    return (rng.random((300, 80)) < np.geomspace(0.005, 0.5, 300)[:, None]).astype(np.float32)


def test_the_gram_matrix_counts_light_and_heavy_users_alike(picked, monkeypatch):
    monkeypatch.setattr(ease, "DENSE_ROWS", 64)
    np.testing.assert_array_equal(np.tril(ease.gram_matrix(sparse.csr_array(picked))), np.tril(picked.T @ picked))


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(picked):
    gram = ease.gram_matrix(sparse.csr_array(picked))
    counts = picked.sum(axis=0) + 1
    penalties = 1 + 20 * np.sqrt(counts / np.average(counts, weights=counts))
    expected = np.zeros((80, 80))
    for item in range(80):
        others = np.arange(80) != item
        inputs = picked[:, others]
        system = inputs.T @ inputs + np.diag(penalties[others])
        expected[others, item] = np.linalg.solve(system, inputs.T @ picked[:, item])

    np.testing.assert_allclose(ease.regress(gram, 20), expected, atol=1e-5)
    stored = ease.Ease.solve(gram, 20).scores(np.arange(80), np.eye(80, dtype=np.float32))
    np.testing.assert_allclose(stored, expected, atol=np.abs(expected).max() / 250)


@pytest.mark.parametrize("block", [16, 1 << 16])
def test_neighbours_are_the_items_most_often_picked_nearby(rng, monkeypatch, block):
    monkeypatch.setattr(neighbours, "BLOCK", block)
    monkeypatch.setattr(neighbours, "LONGEST", 9)
    trails = [rng.permutation(30)[:length] for length in rng.integers(0, 12, 80)]
    items, users = np.concatenate(trails), np.repeat(np.arange(80), list(map(len, trails)))
    counts, expected = np.bincount(items), np.zeros((30, 30))
    for trail in trails:
        for place, item in enumerate(trail):
            for distance, later in enumerate(trail[place + 1 : place + 4], 1):
                expected[item, later] += 1 / (distance + 2)
                expected[later, item] += neighbours.BACKWARD / (distance + 2)
    expected /= np.sqrt(np.outer(counts + 3, counts + 3))

    found = neighbours.Neighbours.find(users, items, counts, window=3)

    asked = rng.permutation(30)
    lengths, near, strengths = found.of(asked)
    np.testing.assert_allclose(strengths, expected[asked.repeat(lengths), near], rtol=1e-3)
    np.testing.assert_allclose(np.sort(strengths.reshape(30, 9)), np.sort(expected[asked])[:, -9:], rtol=1e-3)


def test_audience_embeddings_of_few_items_hold_the_cosines_of_their_columns(picked):
    picked = picked[:, :20]
    scaled = picked / np.sqrt(picked.sum(axis=1, keepdims=True) + 1)
    scaled /= np.linalg.norm(scaled, axis=0)
    embeddings = audience_embeddings(sparse.csr_array(picked), steps=2)
    np.testing.assert_allclose(embeddings @ embeddings.T, scaled.T @ scaled, atol=1e-3)


def test_a_trend_rises_only_after_the_picks_that_make_it_and_fades_with_age(rng):
    times = np.arange(20_000.0)
    items = np.where((times > 15_000) & (rng.random(20_000) < 0.5), 0, rng.integers(10, size=20_000))
    trends = Trends.follow(items, times, 10)
    assert trends.at(0) == 0
    assert (trends.at(15_000)[:, 0] < 0).all()
    assert (trends.at(20_000)[:, 0] > 0.7).all()
    assert not trends.at(20_000 + 10 * YEAR).any()


def test_a_pair_both_rated_and_touched_is_one_pick_at_the_later_time():
    rated = Ratings(np.array([0, 1]), np.array([5, 5]), np.array([4.0, 2.0]), np.array([10, np.nan]))
    picks = Picks.of(rated, shops.views(np.array([0, 0, 1]), np.array([6, 5, 5]), np.array([30.0, 5.0, 20.0])))
    assert (picks.users.tolist(), picks.items.tolist()) == ([0, 0, 1], [5, 6, 5])
    np.testing.assert_array_equal([picks.rated, picks.ratings, picks.times], [[1, 0, 1], [4, 0, 2], [10, 30, 20]])


def test_picks_are_put_in_time_order_and_the_order_of_a_file_is_forgotten(rng):
    times = [1.7e9 + 1, np.nan, 1.7e9, np.nan, 1e9]
    rows = [(7 * user, item, 3, time) for user in range(200) for item, time in enumerate(times)]
    picks = Picks.of(dataset(rows, [{}] * 5).ratings, Interactions()).in_sequence(rng)
    assert picks.users.tolist() == np.repeat(np.arange(200), 5).tolist()
    orders = Counter(map(tuple, picks.items.reshape(200, 5).tolist()))
    assert set(orders) == {(1, 3, 4, 2, 0), (3, 1, 4, 2, 0)}
    assert min(orders.values()) > 70


def test_the_rankers_gradient_is_that_of_its_loss(rng):
    targets = rng.random((4, 6)) * (np.arange(6) < 2)
    lists = TrainingLists(rng.standard_normal((4, 6, 3), np.float32), rng.normal(size=(4, 6)), targets)
    architecture = Architecture(3, 8, 1, Activation.RELU)
    weights = rng.normal(0, 0.3, len(architecture.zeros()))

    def loss(weights):
        return softmax.log_loss(lists, architecture.network(weights, -np.inf, np.inf))

    expected = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))]
    inputs = with_ones(lists.features).reshape(-1, 4)
    found = architecture.gradient(weights, inputs, lambda outputs: softmax.loss_slopes(lists.offsets, targets, outputs))
    np.testing.assert_allclose(found, expected, atol=1e-6)
