"""What a training learns about its own priors, and what it keeps one account from teaching."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from priorly.model.data import Dataset, History, Ratings, Scale
from priorly.model.data.splits import histories_of, random_split
from priorly.model.numerics.shards import NO_SHARDS
from priorly.model.ratings import metrics
from priorly.model.ratings.training import FULL, train_rating_model
from priorly.model.ratings.training.heavy_users import bounded
from priorly.model.ratings.training.own_variances import Regressions, learn_own_variances
from priorly.model.ratings.training.recipe import QUICK
from priorly.model.ratings.training.strength import StrengthFit

SMALL = replace(QUICK, anchors=256, iterations=3, held_out=60_000, folds=4)


def regressions(rng, variances, items, raters):
    designs = rng.standard_normal((items, raters, len(variances)))
    targets = np.matvec(designs, rng.normal(0, np.sqrt(variances), (items, len(variances))))
    targets += rng.standard_normal(targets.shape)
    found = Regressions(designs.mT @ designs, np.vecmat(targets, designs), (targets**2).sum(), targets.size)
    return found, designs, targets


def test_the_gradient_in_the_variances_is_the_marginal_likelihoods():
    found, designs, targets = regressions(np.random.default_rng(0), np.array([0.3, 0.1, 0.2]), 5, 7)

    def log_likelihood(point):
        covariances = designs * point[:-1] @ designs.mT + point[-1] * np.eye(7)
        return sum(multivariate_normal(cov=one).logpdf(y) for one, y in zip(covariances, targets, strict=True))

    point = np.array([0.2, 0.3, 0.1, 0.8])
    numeric = [(log_likelihood(point + step) - log_likelihood(point - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert_allclose(found.slopes(point[:-1], point[-1])[0], numeric, rtol=1e-4)


def test_only_the_bands_of_z_that_matter_keep_a_variance():
    truth = np.repeat([0.1, 0.004, 0], [1, 7, 22])
    learnt = learn_own_variances(regressions(np.random.default_rng(0), truth, 300, 200)[0], 0.05, FULL)
    assert learnt[1:7] == pytest.approx(0.004, rel=0.25)
    assert learnt[7:].max() < 4e-4


@pytest.mark.parametrize("best", [100, 400, 1000])
def test_tau_goes_to_where_the_held_out_errors_are_least(best):
    rng, fit, strength, blocks = np.random.default_rng(0), StrengthFit(FULL), FULL.strength, 200
    for _ in range(4):
        by_rate = rng.normal(0, 200, 20_000)
        errors = rng.standard_normal(20_000) + by_rate * (1 / (blocks + strength) - 1 / (blocks + best))
        strength = fit.observe(errors, by_rate / (blocks + strength), blocks, strength)
    assert strength == pytest.approx(best, rel=0.1)


def shop(users, items, each, choosiness=0.0):
    """Tastes of rank four that no feature shows. Also gives ratings of items that were assigned at random."""
    rng = np.random.default_rng(0)
    liking = 0.35 * rng.standard_normal((users, 4)) @ rng.standard_normal((4, items))
    stars = np.clip(np.rint(rng.normal(2.8, 0.4, (users, 1)) + liking + rng.normal(0, 0.6, liking.shape)), 1, 5)
    order = np.argsort(-choosiness * liking - rng.gumbel(size=liking.shape))

    def ratings(columns):
        rows = np.repeat(np.arange(users), columns.shape[1])
        return Ratings(rows, columns.ravel(), stars[rows, columns.ravel()], np.full(len(rows), np.nan))

    assigned = rng.permuted(order[:, each:], axis=1)[:, :10]
    return Dataset(ratings(order[:, :each]), Scale(1, 5), [{}] * items), ratings(assigned)


def inputs_for(model, dataset, test):
    histories = histories_of(dataset.ratings, dataset.ratings.users.max() + 1)
    return model.calibration_inputs(histories, test.users, test.items, np.zeros(len(test)))


def rmse(model, dataset, test):
    return metrics.rmse(test.values, model.calibration.predictions(inputs_for(model, dataset, test)).rating)


def test_a_quick_model_of_many_ratings_finds_tastes_that_only_the_ratings_show():
    dataset, test = shop(1500, 600, 40)
    model = train_rating_model(dataset, quick=True)
    assert not model.report.curve
    assert rmse(model, dataset, test) < 0.85 * model.report.baseline.rmse


def test_items_that_a_user_would_not_have_picked_are_predicted_lower_and_newcomers_as_the_gaussian():
    dataset, test = shop(300, 300, 24, choosiness=1.2)
    model = train_rating_model(dataset, recipe=SMALL)
    inputs, levels = inputs_for(model, dataset, test), model.calibration.levels
    gaussian, calibrated = inputs.mean * levels.unit + levels.centre, model.calibration.predictions(inputs).rating
    assert 0 < (calibrated - test.values).mean() < (gaussian - test.values).mean() - 0.04
    for known in (0, 5):
        newcomer, rows = model.posterior(History.of(dataset.ratings[:known])), dataset.ratings.items[5:200]
        rows = np.setdiff1d(rows, newcomer.history.items)
        assert np.median(np.abs(newcomer.predict(rows, 0).rating - newcomer.means(0, rows))) < 0.005


def with_bot(ratings, size):
    user = np.full(size, ratings.users.max() + 1)
    added = user, np.arange(size), np.full(size, 5.0), np.full(size, np.nan)
    return Ratings(*map(np.append, vars(ratings).values(), added, strict=True))


def test_a_bot_spoils_neither_the_predictions_nor_the_report():
    dataset, _ = shop(600, 300, 40)
    held = random_split(dataset.ratings, 0.2)
    dataset, test = replace(dataset, ratings=dataset.ratings[~held]), dataset.ratings[held]
    attacked = replace(dataset, ratings=with_bot(dataset.ratings, 20_000), features=[{}] * 20_000)
    clean, model = (train_rating_model(data, recipe=SMALL) for data in (dataset, attacked))
    assert rmse(model, dataset, test) < rmse(clean, dataset, test) + 0.004
    assert model.report.held_out.rmse == pytest.approx(clean.report.held_out.rmse, abs=0.04)


def test_a_history_is_cut_only_where_it_dwarfs_all_others():
    dataset = shop(200, 8000, 200)[0]
    busy, bot = (
        bounded(replace(dataset, ratings=with_bot(dataset.ratings, size)), NO_SHARDS, FULL)[0].ratings
        for size in (1000, 8000)
    )
    assert len(busy) == len(dataset.ratings) + 1000
    lengths = np.bincount(bot.users)
    assert (lengths[:-1] == 200).all()
    assert lengths[-1] == pytest.approx(FULL.always_read, rel=0.05)
