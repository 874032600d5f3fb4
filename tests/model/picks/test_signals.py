"""The compiled signals, against the plain way to work them out."""

from dataclasses import replace

import numpy as np
import pytest

from priorly.model.data import FeatureType, History, InteractionKind, Interactions, ModelError
from priorly.model.picks.signals.first_stage import CANDIDATES, NEW_CANDIDATES, OWN_CANDIDATES, OWN_WITHOUT_REPEATS
from priorly.model.picks.signals.names import ITEM_FEATURES
from priorly.model.picks.signals.reading import own_picks, read
from priorly.model.picks.training import fit, train_pick_model
from tests.model import shops
from tests.model.picks import oracle
from tests.model.shops import NOW

SIZE = 620


def described(item):
    return {"title": f"word{item % 6} word{6 + item % 11}", "brand": f"brand{item % 7}"}


@pytest.fixture(scope="module")
def model(aisle_data):
    rng = np.random.default_rng(0)
    ratings = replace(aisle_data.ratings, times=NOW - rng.uniform(0, 3e7, len(aisle_data.ratings)))
    viewed = shops.views(ratings.users[::2], ratings.items[::2] // 2, ratings.times[::2] + 50)
    features = list(map(described, range(SIZE)))
    data = replace(aisle_data, ratings=ratings, interactions=viewed, features=features[:600])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "QUICK", replace(fit.QUICK, head=150))
        return train_pick_model(replace(data, kinds={"title": FeatureType.TEXT}), quick=True).with_items(features[600:])


@pytest.fixture(scope="module")
def dense(model):
    return oracle.DenseSignals(model.tables)


def random_history(rng):
    """With repeats, baskets, dislikes, amounts, new items and rows without a time."""
    rated, logged = rng.integers(0, 12, 2) * rng.integers(0, 4, 2)
    instants = np.append(NOW - rng.exponential(10 ** rng.uniform(2, 7), 25).round(), np.nan)
    items, kinds = rng.choice(SIZE, 40, replace=False), rng.choice(list(InteractionKind), logged)
    amounts = rng.choice([np.nan, 1, 2, 30], logged)
    log = Interactions(np.zeros(logged, int), rng.choice(items, logged), kinds, rng.choice(instants, logged), amounts)
    return History(items[:rated], rng.integers(1, 6, rated).astype(float), rng.choice(instants, rated), log)


@pytest.mark.parametrize("seed", range(40))
def test_weights_candidates_and_features_are_those_of_dense_matrices(model, dense, seed):
    rng = np.random.default_rng(seed)
    history, at = random_history(rng), rng.choice([NOW, NOW + 1e4, NOW + 4e7, NOW - 1e7, np.inf])
    picks, (weighed, stage, features) = (
        oracle.picks_of(history),
        read(model.tables, own_picks(history.arrays, SIZE), at),
    )

    weights = oracle.weights(model.tables, picks, at, SIZE)
    assert sorted(weighed.items) == sorted(set(picks.items))
    np.testing.assert_allclose(weighed.weights, weights[weighed.items], atol=1e-5)

    scores = dense.first_stage(weights, weighed.items, at)
    np.testing.assert_allclose(stage.scores[stage.places], scores, atol=1e-4)
    own, others = np.split(stage.candidates, [stage.own_candidates])
    assert set(own) <= set(picks.items)
    assert len(own) == min(len(weighed.items), OWN_CANDIDATES if model.tables.has_repeats else OWN_WITHOUT_REPEATS)
    scores[picks.items] = 0
    np.testing.assert_allclose(scores[others[:CANDIDATES]], np.sort(scores)[::-1][:CANDIDATES], atol=1e-4)
    scores[others[:CANDIDATES]] = scores[dense.counts > 0] = 0
    np.testing.assert_allclose(
        scores[others[CANDIDATES:]], np.sort(scores[scores > 0])[::-1][:NEW_CANDIDATES], atol=1e-4
    )

    for name, expected in dense.features(picks, at, stage.candidates).items():
        np.testing.assert_allclose(features[ITEM_FEATURES.index(name)], expected, atol=2e-3, err_msg=name)
    assert np.isfinite(features).all()
    assert np.isfinite(weighed.user).all()


@pytest.mark.parametrize("seed", range(10))
def test_the_chances_are_the_rankers_with_every_candidate_above_the_tail(model, dense, seed):
    history = random_history(np.random.default_rng(seed))
    history = replace(
        history, interactions=history.interactions[history.interactions.kinds != InteractionKind.DISMISSED]
    )
    reading = read(model.tables, own_picks(history.arrays, SIZE), float(NOW))
    chances, expected, stage = model.chances(history, NOW), dense.chances(model.ranker, reading), reading.stage
    others, tail = (
        stage.candidates[stage.own_candidates :],
        np.setdiff1d(np.arange(600), [*stage.candidates, *reading.picks.items]),
    )
    level = chances[others].min()
    assert level > chances[tail].max() > 0
    is_pooled = np.isin(np.arange(SIZE), others) & (expected < 1.01 * level)
    is_pooled[tail] = expected[tail] > 0.98 * level
    assert is_pooled.sum() < 300
    assert (np.diff(chances[tail[np.argsort(expected[tail])]]) > -1e-3 * level).all()
    is_pooled[tail] = True
    np.testing.assert_allclose(chances[~is_pooled], expected[~is_pooled], rtol=2e-3)
    assert chances[:600].sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("row", [-1, SIZE])
def test_a_row_outside_the_model_is_refused(model, row):
    with pytest.raises(ModelError, match="outside the model's items"):
        model.chances(shops.history(touched=[3, row]), NOW)
