"""From the state of EM to the prior's stored form, with a row for every item of the catalogue."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import spotrf, strtri
from scipy.sparse import csr_array

from priorly.model.data import Floats, Ints, ModelError
from priorly.model.drift import Drift
from priorly.model.prior import Placement, Prior, Trait
from priorly.model.training.em import Fit
from priorly.model.training.estep import Sums
from priorly.model.training.placement import Regression
from priorly.model.training.weights import LEAST_NOISE, NOISE


@dataclass(frozen=True)
class Catalogue:
    """How the training's items and units stand to the caller's."""

    rows: Ints
    """The row of each rated item."""
    tokens: csr_array
    """Of every row."""
    centre: float
    unit: float


def stored_prior(fit: Fit, sums: Sums, catalogue: Catalogue) -> Prior:
    """`sums` is the latest E-step's."""
    setting, ratings, unit = fit.setting, fit.ratings, catalogue.unit
    anchors, rank, counts = setting.anchors, setting.rank, ratings.popularity
    exact, loadings, variances = fit.covariance()
    rest = np.zeros((anchors + 1, anchors + 1), np.float32)
    rest[1:, 1:] = (exact - setting.threads.matmul(loadings[:anchors], loadings[:anchors].T)) * unit**2
    np.fill_diagonal(rest, 0)

    factors = np.concatenate([loadings, fit.mean.coefficients], 1) * np.float32(unit)
    factors[:, rank] += catalogue.centre
    traits = np.zeros((len(factors), len(Trait) + fit.contributions.shape[1]), np.float32)
    noise = np.full(len(factors), fit.weights.kernel[fit.kernel.names.index(NOISE)])
    noise[:anchors] = _unexplained(exact)
    traits[:anchors, Trait.SLOT] = np.arange(1, anchors + 1)
    traits[:, Trait.OWN] = (np.maximum(variances - np.vecdot(loadings, loadings), 0) + LEAST_NOISE) * unit**2
    traits[:, Trait.NOISE] = (noise + LEAST_NOISE) * unit**2
    traits[:, Trait.COUNT] = counts
    traits[:, Trait.DOUBT] = fit.mean.doubt * unit**2
    surprise = sums.alpha * np.sqrt(ratings.each(fit.user_weights) / sums.precision)
    traits[:, Trait.SPREAD] = np.log((ratings.by_item(surprise**2) + 10) / (counts + 10))
    traits[:, Trait.SKEW] = ratings.by_item(np.clip(surprise, -1, 1) - surprise) / (counts + 5)
    traits[:, Trait.OFFSET] = fit.mean.point.offsets * unit
    traits[:, len(Trait) :] = fit.contributions

    rated = np.flatnonzero(counts)
    placement = Regression(setting.tokens[rated], factors[rated], traits[rated], rank).placement(setting.vocabulary)
    everything = placement.of_tokens(catalogue.tokens)
    everything.factors[catalogue.rows[rated]], everything.traits[catalogue.rows[rated]] = factors[rated], traits[rated]
    # An anchor whose ratings are all held out is a new item for now.
    rest[1:][counts[:anchors] == 0] = rest[:, 1:][:, counts[:anchors] == 0] = 0
    if not all(np.isfinite(part.sum()) for part in (*everything, rest)):
        raise ModelError("The fit went wrong: some of the model's numbers are not finite.")
    return Prior(
        factors=everything.factors,
        traits=everything.traits,
        rank=rank,
        rest=rest,
        anchors=catalogue.rows[:anchors],
        covariate_centre=fit.covariate_centre,
        covariate_scale=fit.covariate_scale,
        count_range=fit.count_range,
        drift=Drift(fit.weights.drift.weights * unit**2),
        placement=placement,
        added_factors=_unknown(placement),
        added_traits=placement.traits[:1],
    )


def _unknown(placement: Placement) -> Floats:
    return placement.factors[None]


def _unexplained(covariance: Floats) -> Floats:
    """Each item's variance given all the others: the inverse of the inverse's diagonal."""
    factor, failed = spotrf(covariance.T, lower=1)
    if failed:
        raise ModelError("The fit went wrong: the learnt covariance is not positive definite.")
    inverse = strtri(factor, lower=1, overwrite_c=1)[0]
    return np.asarray(1 / np.einsum("ij,ij->j", inverse, inverse))
