"""What is particular to each learner, against its mathematics written out plainly."""

from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, norm

from priorly.model.data import History, Scale
from priorly.model.learners import data as sampling
from priorly.model.learners import (
    factorisation,
    feature_map,
    hierarchical,
    multi_task,
    parametric,
    single_task,
    trace_norm,
)
from priorly.model.learners.data import LearnerData, standardised
from priorly.model.learners.feature_map import FeatureMapOptions
from priorly.model.learners.gaussian import normal_estimates
from priorly.model.learners.margins import OWN_PENALTY, Hinge, MarginLoss
from tests.model.learners.worlds import GENRES, history, predict, quiet, world, world_of

STARS, CONTINUOUS = world(), world(stars=False)
SAMPLE = LearnerData.of(STARS.dataset)
EVERY_ITEM = np.arange(32)


def users_of(matrix):
    return [(matrix.items[a:b], matrix.values[a:b].astype(float)) for a, b in pairwise(matrix.starts)]


def conditioned(kernel, noise, known, levels):
    """The textbook mean and variance of every item's rating, for a prior with no mean of its own."""
    cross = kernel[:, known.items]
    gain = cross @ np.linalg.inv(cross[known.items] + noise * np.eye(len(known.items)))
    variance = kernel.diagonal() - (gain * cross).sum(1) + noise
    return levels.centre + gain @ (known.values - levels.centre), variance * levels.unit**2


def test_single_task_is_ridge_regression_on_one_users_ratings():
    x, known, centre = SAMPLE.catalogue.features[:-1], STARS.history(0), SAMPLE.catalogue.levels.centre
    rated, unrated = x[known.items], np.flatnonzero(~STARS.rated[0])
    weights = np.linalg.solve(rated.T @ rated + 3 * np.eye(x.shape[1]), rated.T @ (known.values - centre))
    predicted = predict(single_task.fit(SAMPLE, 3), known, unrated).rating
    assert predicted == pytest.approx(centre + x[unrated] @ weights, abs=1e-4)


def test_single_task_tells_a_new_user_nothing_of_what_others_like():
    assert np.ptp(predict(single_task.learn(STARS.dataset, quiet), History(), EVERY_ITEM).rating) == 0


def test_a_parametric_step_is_textbook_em():
    rows, matrix = SAMPLE.matrix(32)
    x = SAMPLE.catalogue.features[rows].astype(float)
    (mean, covariance, noise), after = islice(parametric.em(matrix, x, quiet), 2)
    means, spreads, squares = [], [], 0
    for items, values in users_of(matrix):
        spread = np.linalg.inv(np.linalg.inv(covariance) + x[items].T @ x[items] / noise)
        means.append(mean + spread @ x[items].T @ (values - x[items] @ mean) / noise)
        spreads.append(spread)
        squares += ((values - x[items] @ means[-1]) ** 2).sum() + np.trace(x[items] @ spread @ x[items].T)
    assert after.mean == pytest.approx(np.mean(means, 0), abs=1e-5)
    assert after.covariance == pytest.approx(np.mean(spreads, 0) + np.cov(np.transpose(means), bias=True), abs=1e-5)
    assert after.noise == pytest.approx(squares / len(matrix), rel=1e-5)


def test_parametric_recovers_the_prior_that_users_were_drawn_from():
    shared = parametric.learn(world(users=500, hidden=0, stars=False).dataset, quiet)
    stated = predict(shared, History(), range(GENRES)).confidence
    assert stated.rating == pytest.approx(3 + 0.5 * np.linspace(-1.4, 1.4, GENRES), abs=0.1)
    assert stated.noise_variance == pytest.approx(0.35**2, rel=0.1)
    assert stated.variance - stated.noise_variance == pytest.approx(0.7**2, rel=0.2)


def test_a_normal_gives_each_level_the_chance_of_rounding_to_it():
    stated = normal_estimates(np.array([3.2]), np.array([0.49]), 0.3, SAMPLE.catalogue.levels).confidence
    below = norm(3.2, 0.7).cdf([-np.inf, 1.5, 2.5, 3.5, 4.5, np.inf])
    assert stated.probabilities[0] == pytest.approx(np.diff(below), abs=1e-6)
    assert (stated.low[0], stated.high[0]) == (2, 4)


def test_the_hinge_is_zero_beyond_the_margin_then_square_then_straight():
    hinge = Hinge(SAMPLE.catalogue.levels)
    top = hinge.levels.standard[-1:]
    assert [hinge(np.full((4, 1), z), top)[0] / 4 for z in (3, 1, 0.5, 0, -2)] == [0, 0, 0.25, 1, 5]
    # A three lies above two thresholds and below two.
    assert hinge(np.array([[1.0], [1], [-1], [-1]]), hinge.levels.standard[2:3])[0] == 0


def test_a_margin_is_read_as_the_chance_for_which_it_is_the_best():
    hinge, tried = Hinge(SAMPLE.catalogue.levels), np.linspace(-1, 1, 401)
    four, five = hinge.levels.standard[3:, None]
    margins = np.vstack([np.ones((3, len(tried))), tried])
    risks = [0.2 * hinge(z[:, None], four)[0] + 0.8 * hinge(z[:, None], five)[0] for z in margins.T]
    estimates = hinge.read(margins[:, [np.argmin(risks)]])
    assert (estimates.rating[0], estimates.median[0]) == (pytest.approx(4.8), 5)


def test_the_misfits_gradient_in_the_thresholds_is_its_slope():
    matrix, hinge, rng = (
        SAMPLE.matrix(32)[1].of_users(slice(0, 3)),
        Hinge(SAMPLE.catalogue.levels),
        np.random.default_rng(0),
    )
    scores, own = rng.normal(size=len(matrix)), rng.normal(0, 0.3, (4, 3))
    found = MarginLoss.of(hinge, matrix, scores, hinge.cuts, own)
    by_own = approx_fprime(
        own.ravel(), lambda o: MarginLoss.of(hinge, matrix, scores, hinge.cuts, o.reshape(4, 3)).value, 1e-3
    )
    by_common = approx_fprime(hinge.cuts, lambda common: MarginLoss.of(hinge, matrix, scores, common, own).value, 1e-3)
    assert found.own.ravel() == pytest.approx(by_own, abs=0.05)
    assert found.common == pytest.approx(by_common, abs=0.05)


def test_multi_task_shares_the_sum_of_the_users_own_weights_times_the_penalty():
    """Evgeniou and Pontil's lemma, which holds only at the optimum."""
    shared = multi_task.fit(SAMPLE, 4, steps=500)
    own = sum(shared.fit_user(STARS.history(user)).weights for user in range(120))
    assert np.abs(shared.mean).max() > 0.5
    # Differences, since the thresholds can take over any constant.
    assert np.diff(shared.vectors @ (4 * own)) == pytest.approx(np.diff(shared.mean), abs=0.06)


def test_multi_task_with_a_huge_penalty_orders_items_alike_for_everyone():
    shared = multi_task.fit(SAMPLE, 1e6)
    contrary = shared.fit_user(history([0, 4, 3, 7], [5, 5, 1, 1])).scores(0)
    assert contrary == pytest.approx(shared.fit_user(History()).scores(0), abs=1e-3)
    assert (np.diff(contrary[:GENRES]) > 0).all()


def test_the_penalty_chosen_is_larger_where_users_are_more_alike():
    alike, different = (multi_task.learn(world(personal=spread).dataset, quiet).penalty for spread in (0.05, 1.2))
    assert alike >= 4 * different


def test_the_norms_and_not_the_rank_bound_a_factorisation():
    def rank(penalty):
        return int((np.linalg.svd(factorisation.fit(SAMPLE, penalty, steps=400).vectors)[1] > 0.05).sum())

    assert rank(100) == 0
    assert 1 <= rank(20) <= GENRES + 2 < rank(3)


def test_a_users_thresholds_follow_the_levels_that_they_use():
    shared = factorisation.fit(SAMPLE, 6)
    likes = np.arange(24) % GENRES >= 2
    extreme, mild = (history(range(24), np.where(likes, 3 + reach, 3 - reach)) for reach in (2, 1))
    assert list(predict(shared, extreme, [24, 27]).median) == [1, 5]
    assert list(predict(shared, mild, [24, 27]).median) == [2, 4]


@pytest.mark.parametrize(("users", "items"), [(30, 12), (10, 20)])
def test_theorem_2_1_the_factorisation_at_full_rank_solves_the_trace_norm_kernel_problem(users, items):
    small, penalty = world(users=users, items=items, density=0.7, stars=False), 1.5
    sample = LearnerData.of(small.dataset)
    factors = factorisation.fit(sample, penalty, rank=items, steps=3000)
    learnt = trace_norm.fit(sample, penalty, steps=400)
    assert sorted(learnt.rows) == list(range(items))
    kernel = learnt.kernel[np.ix_(*[np.argsort(learnt.rows)] * 2)].astype(float)
    vectors = factors.vectors[:-1].astype(float)

    by_factors, by_kernel = penalty * (vectors**2).sum(), penalty * kernel.trace()
    for user in range(users):
        known = small.history(user)
        y, fitted = standardised(known.values, sample.catalogue.levels), factors.fit_user(known)
        errors = vectors[known.items] @ fitted.weights - fitted.own - y
        by_factors += errors @ errors + penalty * fitted.weights @ fitted.weights + OWN_PENALTY * fitted.own[0] ** 2
        # The inner minimum over f and the offset, in closed form.
        covariance = kernel[np.ix_(known.items, known.items)] / penalty + 1 / OWN_PENALTY + np.eye(len(y))
        by_kernel += y @ np.linalg.solve(covariance, y)

    assert by_kernel == pytest.approx(by_factors, rel=1e-3)
    assert np.abs(kernel).max() > 0.5
    assert kernel == pytest.approx(vectors @ vectors.T, abs=0.02)
    for user in (0, 1, *small.strangers[:3]):
        unrated = np.flatnonzero(~small.rated[user])
        one, other = (predict(shared, small.history(user), unrated).rating for shared in (factors, learnt))
        assert one == pytest.approx(other, abs=0.02)


def test_the_trace_penalty_leaves_only_the_directions_that_users_differ_in():
    values = np.linalg.eigvalsh(trace_norm.fit(LearnerData.of(CONTINUOUS.dataset), 8, steps=60).kernel)[::-1]
    assert values[: GENRES + 1].sum() > 0.98 * values.sum()


def test_the_feature_maps_objective_is_the_marginal_likelihood_and_has_its_gradient():
    matrix, rng = SAMPLE.matrix(32)[1].of_users(slice(0, 5)), np.random.default_rng(0)
    design, variances = rng.normal(size=(32, 3)), rng.uniform(0.5, 2, (5, 2))

    def plain(design, noise):
        total = -np.log(variances).sum() - len(matrix) * np.log(2 * np.pi)
        for (items, values), own in zip(users_of(matrix), variances, strict=True):
            covariance = design[items] * [*own, 1] @ design[items].T + noise * np.eye(len(items))
            total -= 2 * multivariate_normal(cov=covariance).logpdf(values)
        return total

    value, by_design, by_noise, _ = feature_map.deviance(matrix, design, variances, 0.6)
    assert value == pytest.approx(plain(design, 0.6))
    slopes = approx_fprime([*design.ravel(), 0.6], lambda p: plain(p[:-1].reshape(32, 3), p[-1]), 1e-7)
    assert [*by_design.ravel(), by_noise] == pytest.approx(slopes, abs=1e-3)


def test_a_user_under_the_feature_map_is_a_gaussian_process():
    shared, known = (
        feature_map.fit(LearnerData.of(CONTINUOUS.dataset), 1, None, FeatureMapOptions(own=True)),
        CONTINUOUS.history(0),
    )
    mean, variance = conditioned(shared.design[:-1] @ shared.design[:-1].T, shared.noise, known, shared.levels)
    stated = predict(shared, known, EVERY_ITEM).confidence
    assert stated.rating == pytest.approx(mean)
    assert stated.variance == pytest.approx(variance)


def test_independent_parts_turn_the_map_to_the_true_sources():
    rng, genres = np.random.default_rng(0), np.arange(32) % GENRES
    sources = np.array([[1, 0.9, 0, -0.3], [0.8, -0.2, 1, 0.3]])
    ratings = rng.laplace(size=(2000, 2)) @ sources[:, genres] + rng.normal(0, 0.3, (2000, 32))
    sample = LearnerData.of(world_of(ratings, rng.random(ratings.shape) < 0.6, genres, Scale(-30, 30)).dataset)

    def worst_match(options):
        parts = feature_map.fit(sample, 1, None, options, steps=300).design[:GENRES]
        cosines = sources @ parts / np.outer(np.linalg.norm(sources, axis=1), np.linalg.norm(parts, axis=0))
        return np.abs(cosines).max(1).min()

    assert worst_match(FeatureMapOptions(width=2, independent=True)) > 0.99 > worst_match(FeatureMapOptions(width=2))


def test_own_features_catch_what_a_narrow_map_cannot():
    narrow, helped = (
        STARS.error(feature_map.learn(STARS.dataset, quiet, FeatureMapOptions(width=1, own=own)), STARS.strangers)
        for own in (False, True)
    )
    assert helped < 0.85 * narrow


def test_the_hierarchical_gp_learns_a_trait_that_no_feature_shows():
    subtle = world(users=400, personal=0.3, hidden=0.9)
    gp, linear = (
        subtle.error(method.learn(subtle.dataset, quiet), subtle.strangers[:60])
        for method in (hierarchical, parametric)
    )
    assert gp < 0.8 * linear


def test_the_papers_model_knows_nothing_of_time():
    ratings = STARS.dataset.ratings
    timed = replace(STARS.dataset, ratings=replace(ratings, times=1e9 + 1e6 * ratings.values))
    personal = hierarchical.learn(timed, quiet).fit_user(History(np.array([0, 1]), np.array([5.0, 5]), np.full(2, 1e9)))
    now, later = personal.predict(np.array([2, 2]), np.array([1e9, 2e9])).rating
    assert now == pytest.approx(later)


@pytest.mark.parametrize("best", [0.5, 4, 32])
def test_the_setting_with_the_least_held_out_error_is_refitted_on_all_ratings(best):
    fitted = []

    def fit(sample, setting, start):
        fitted.append((setting, len(sample.ratings)))
        return single_task.fit(sample, 10 * 2 ** abs(np.log2(setting / best)))

    SAMPLE.choose(fit, first=4, factor=2)
    assert fitted[-1] == (best, len(SAMPLE.ratings))
    assert all(count < len(SAMPLE.ratings) for _, count in fitted[:-1])


def test_past_the_limits_the_most_rated_items_and_a_sample_of_users_are_learnt_from(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_USERS", 60)
    monkeypatch.setattr(trace_norm, "MOST_ITEMS", 20)
    sample = LearnerData.of(STARS.dataset)
    counts, shared = np.bincount(sample.ratings.items), trace_norm.fit(sample, 4)
    assert len(np.unique(sample.ratings.users)) == 60
    assert sorted(counts[shared.rows]) == sorted(counts)[-20:]
    predicted = predict(shared, history(shared.rows[:4], [5, 1, 5, 2]), EVERY_ITEM).rating
    assert np.ptp(predicted[shared.rows]) > 0.5
    assert np.ptp(np.delete(predicted, shared.rows)) == 0
