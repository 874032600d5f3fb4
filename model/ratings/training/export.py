"""From the state of EM to the prior's stored form, with a row for every item of the catalogue."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints, ModelError
from priorly.model.numerics.arrays import GrowingArray
from priorly.model.ratings.prior import ColdStart, ItemRows, ItemStat, Prior
from priorly.model.ratings.time_kernel import TimeKernel
from priorly.model.ratings.training.cold_start import MAX_ITEMS, ColdStartFit
from priorly.model.ratings.training.em import EmState
from priorly.model.ratings.training.mstep import JITTER, unexplained


class ExportedPrior(NamedTuple):
    prior: Prior
    without_unseen: ColdStart
    unseen: Ints
    """Rows that `without_unseen` was fitted without."""


def export_prior(fit: EmState) -> ExportedPrior:
    data, counts = fit.data, fit.ratings.popularity
    anchors, unit, threads = data.anchors, data.unit, data.threads
    exact, loadings, variances = fit.covariance()
    residuals = np.zeros((anchors + 1, anchors + 1), np.float32)
    residuals[1:, 1:] = (exact - threads.matmul(loadings[:anchors], loadings[:anchors].T)) * unit**2
    np.fill_diagonal(residuals, 0)
    factors = np.concatenate([loadings, fit.mean.coefficients], 1) * np.float32(unit)
    rank = loadings.shape[1]
    factors[:, rank] += data.centre
    stats = _item_stats(fit, variances - np.vecdot(loadings, loadings))
    if not all(np.isfinite(part.sum()) for part in (factors, stats, residuals)):
        raise ModelError("The fit went wrong: some of the model's numbers are not finite.")

    # An item whose ratings are all held out is a new item for now.
    rated = np.flatnonzero(counts)
    residuals[1:][counts[:anchors] == 0] = residuals[:, 1:][:, counts[:anchors] == 0] = 0
    known = rated[:MAX_ITEMS]
    rows = data.rows[known]
    regressions = ColdStartFit.of(
        data.tokens.vocabulary, data.tokens.matrix[rows], ItemRows(factors[known], stats[known]), rank, threads
    )
    cold_start = regressions.full
    everything = threads.call(lambda: cold_start.of_tokens(data.tokens.matrix))
    everything.factors[data.rows[rated]], everything.stats[data.rows[rated]] = factors[rated], stats[rated]
    prior = Prior(
        factors=everything.factors,
        stats=everything.stats,
        rank=rank,
        anchor_residuals=residuals,
        anchors=data.rows[:anchors],
        covariates=fit.side_information.covariates,
        time_kernel=TimeKernel(fit.weights.time_kernel.weights * unit**2),
        cold_start=cold_start,
        added_factors=GrowingArray(cold_start.factors[None]),
        added_stats=GrowingArray(cold_start.stats[:1]),
        latest_time=float(np.nan_to_num(data.matrix.census.latest_time)),
    )
    return ExportedPrior(prior, regressions.without_unseen, rows[regressions.unseen])


def _item_stats(fit: EmState, own: Floats) -> Floats:
    ratings, anchors, squared_unit = fit.ratings, fit.data.anchors, fit.data.unit**2
    counts, sums, z_embeddings = ratings.popularity, fit.mean.item_sums, fit.side_information.z_embeddings
    own = np.maximum(own, JITTER)
    noise = np.empty_like(own)
    noise[:anchors] = fit.data.threads.call(lambda: unexplained(fit.exact))
    # Another item's noise is taken to be the same share of its own variance as a rare anchor's.
    noise[anchors:] = own[anchors:] * min(np.median(noise[anchors // 2 : anchors] / own[anchors // 2 : anchors]), 1)
    stats = np.zeros((len(own), len(ItemStat) + z_embeddings.shape[1]), np.float32)
    stats[:anchors, ItemStat.ANCHOR_SLOT] = np.arange(1, anchors + 1)
    stats[:, ItemStat.OWN_VARIANCE] = own * squared_unit
    stats[:, ItemStat.NOISE_VARIANCE] = noise * squared_unit
    stats[:, ItemStat.RATING_COUNT] = counts
    stats[:, ItemStat.MEAN_VARIANCE] = fit.mean.mean_variances * squared_unit
    stats[:, ItemStat.LOG_ERROR_RATIO] = np.log((sums.squared_errors + 10) / (counts + 10))
    stats[:, ItemStat.ERROR_SKEW] = sums.large_errors / (counts + 5)
    if fit.weights.time_kernel.variance:
        stats[:, ItemStat.FIRST_RATED] = np.nan_to_num(ratings.census.first_times)
    stats[:, len(ItemStat) :] = z_embeddings
    return stats
