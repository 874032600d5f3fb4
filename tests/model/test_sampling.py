"""A training on a sample and shards, held to one that has all the data in memory."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from priorly.model import sampling
from priorly.model.data import Ratings, pair_keys
from priorly.model.evaluation import PickSplit
from priorly.model.features.tokens import ItemTokens
from priorly.model.numerics.shards import NO_SHARDS
from priorly.model.numerics.threads import Threads
from priorly.model.picks.events import Picks
from priorly.model.picks.signals.tables import TokenIndex
from priorly.model.picks.training import weights
from priorly.model.picks.training.recipe import FULL as PICKS
from priorly.model.picks.training.tables import TableFitter
from priorly.model.ratings.baseline import predict_baseline
from priorly.model.ratings.prior import ItemStat
from priorly.model.ratings.training import FULL, ModelPart, train_rating_model
from priorly.model.ratings.training.data import TrainingData
from priorly.model.ratings.training.em import EmState
from priorly.model.ratings.training.export import export_prior
from priorly.model.ratings.training.heavy_users import bounded
from priorly.model.shilling import find_shilling
from priorly.model.training import train
from tests.model import shops
from tests.model.tastes import stars
from tests.model.test_shilling import extreme_item, with_accounts


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 4000)
    monkeypatch.setattr(sampling, "SHARD_ROWS", 2000)


def sharded(dataset):
    sample, rest = sampling.split_off_shards(dataset, NO_SHARDS)
    assert len(rest) > 1
    return sample, rest


def timed(dataset):
    times = np.random.default_rng(0).uniform(1e9, 1.1e9, len(dataset.ratings))
    return replace(dataset, ratings=replace(dataset.ratings, times=times))


@pytest.mark.parametrize("seed", range(5))
def test_every_user_is_dealt_once_into_parts_of_a_bounded_size(seed):
    sizes = np.random.default_rng(seed).integers(0, 300, 200)
    sample, *shards = sampling.deal_users(sizes)
    assert sorted(np.concatenate([sample, *shards])) == list(range(200))
    assert 4000 - 300 < sizes[sample].sum() <= 4000
    assert all(0 < sizes[shard].sum() < 2000 + 300 for shard in shards)


def test_the_shards_hold_every_row_once(aisle_data):
    sample, rest = sharded(aisle_data)
    parts = [sample.ratings, *rest.each(lambda events: events.ratings)]
    assert sorted(np.concatenate(list(map(pair_keys, parts)))) == sorted(pair_keys(aisle_data.ratings))
    assert sum(len(np.unique(part.users)) for part in parts) == len(np.unique(aisle_data.ratings.users))


def test_em_over_shards_is_em_over_the_whole():
    dataset = stars(users=1500, mood=0.1).dataset
    recipe = replace(FULL, parts=frozenset({ModelPart.TIME, ModelPart.USER_WEIGHTS, ModelPart.SPARSITY}))
    learnt, priors = None, []
    with Threads.start() as threads:
        for known, rest in ((dataset, NO_SHARDS), sharded(dataset), (sharded(dataset)[0], NO_SHARDS)):
            data = TrainingData.of(known, rest, ItemTokens.empty(40), recipe, threads)
            fit = EmState(data, np.zeros(len(known.ratings), bool), learnt)
            for _ in range(4):
                fit.maximise(fit.expect(), last=False)
            learnt = fit.weights
            priors.append(export_prior(fit).prior)
    (whole, found, _), rows = priors, np.arange(40)
    for stat in (ItemStat.RATING_COUNT, ItemStat.FIRST_RATED):
        assert_allclose(found.column(stat), whole.column(stat))
    assert found.latest_time == whole.latest_time
    for part in (lambda prior: prior.covariance(rows, rows), lambda prior: prior.factors[:, prior.rank]):
        distance, without_shards = (np.abs(part(prior) - part(whole)).mean() for prior in priors[1:])
        assert distance < 0.1 * without_shards


def test_a_training_on_shards_predicts_as_well_as_one_on_the_whole():
    generated, recipe = stars(users=1500, items=150, mood=0.1), replace(FULL, folds=1, least_tastes=0)
    sample, rest = sharded(generated.dataset)
    whole, found, of_sample = (
        np.std(generated.predict(train_rating_model(known, rest=others, recipe=recipe)).rating - generated.test.values)
        for known, others in ((generated.dataset, NO_SHARDS), (sample, rest), (sample, NO_SHARDS))
    )
    assert found - whole < 0.3 * (of_sample - whole)


def test_the_tables_of_picks_are_those_of_the_whole(aisle_data):
    dataset = timed(aisle_data)
    sample, rest = sharded(dataset)

    def in_sequence(events):
        return Picks.of(*events).in_sequence(np.random.default_rng(0))

    def fit(known, others):
        tokens = TokenIndex.of(csr_array((len(dataset.features), 0), dtype=np.float32))
        with Threads.start() as threads:
            fitter = TableFitter(
                tokens, np.empty(0, bool), weights.equal_kind_weights(), 2, 1e7, False, replace(PICKS, neighbours=64),
                threads, others.map(in_sequence),
            )  # fmt: skip
            return fitter.fit(in_sequence(known.events))

    whole, found = fit(dataset, NO_SHARDS), fit(sample, rest)
    for name in ("counts", "rows", "repeat_rates", "activities"):
        assert_allclose(getattr(found, name), getattr(whole, name), 1e-5)
    assert found.trends.ends[-1] == whole.trends.ends[-1]
    for name in ("ease", "ridge"):
        ours, theirs = ((table := getattr(one, name)).numbers * table.steps[:, None] for one in (found, whole))
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.995
    for ours, theirs in zip(found.graphs, whole.graphs, strict=True):
        assert np.corrcoef(ours.matrix(600).toarray().ravel(), theirs.matrix(600).toarray().ravel())[0, 1] > 0.95


def test_the_baseline_is_that_of_the_whole(aisle_data):
    sample, rest = sharded(aisle_data)
    pairs = aisle_data.scale, sample.ratings.users[::7], sample.ratings.items[::-7]
    expected = predict_baseline(aisle_data.ratings, *pairs)
    assert_allclose(predict_baseline(sample.ratings, *pairs, 600, rest), expected, atol=0.03)


def test_fake_accounts_are_found_across_the_shards(aisle_data, aisles):
    poor = extreme_item(aisle_data, -1)
    attacked = with_accounts(aisle_data, poor, 30, 10)
    assert find_shilling(*sharded(attacked)).note == find_shilling(attacked).note
    model = train(attacked, quick=True)
    assert_allclose(model.picks.counts[poor], aisles.picks.counts[poor])


def test_a_bot_outside_the_sample_is_cut_down(aisle_data):
    bot = Ratings(np.full(590, 9999), np.arange(590), np.full(590, 5.0), np.full(590, np.nan))
    rest = NO_SHARDS.like([aisle_data.events._replace(ratings=bot)])
    [left] = bounded(aisle_data, rest, replace(FULL, always_read=100))[1].each(lambda events: len(events.ratings))
    assert left == pytest.approx(100, abs=15)


def test_a_few_ratings_among_many_interactions_are_all_in_the_sample(aisle_data):
    ratings = aisle_data.ratings
    dataset = replace(
        aisle_data, ratings=ratings[::10], interactions=shops.views(ratings.users, ratings.items, ratings.times)
    )
    rated, rest = sampling.ratings_of(*sharded(dataset))
    assert (sorted(pair_keys(rated.ratings)), len(rest)) == (sorted(pair_keys(dataset.ratings)), 0)
    model = train(dataset, quick=True)
    assert model.ratings.item_counts.sum() == len(dataset.ratings)
    assert model.picks.counts.sum() == len(ratings)


def test_a_split_by_time_hides_the_future_of_every_shard(aisle_data):
    sample, rest = sharded(timed(aisle_data))
    split = PickSplit.of(sample, 0.2, by_time=True, rest=rest)
    assert max(split.rest.each(lambda events: events.ratings.times.max())) < split.held_out.times.min()
