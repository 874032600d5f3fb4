"""From the state of EM to the prior's stored form, with a row for every item of the catalogue."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints, ModelError
from priorly.model.ratings.prior import Items, Placement, Prior, Trait
from priorly.model.ratings.time_kernel import Drift
from priorly.model.ratings.training.em import Fit
from priorly.model.ratings.training.mstep import JITTER, unexplained
from priorly.model.ratings.training.placement import MAX_ITEMS, Placements


class Stored(NamedTuple):
    prior: Prior
    blind: Placement
    unseen: Ints
    """Rows that `blind` was fitted without."""


def stored(fit: Fit) -> Stored:
    setting, counts = fit.setting, fit.ratings.popularity
    anchors, unit, threads = setting.anchors, setting.unit, setting.threads
    exact, loadings, variances = fit.covariance()
    rest = np.zeros((anchors + 1, anchors + 1), np.float32)
    rest[1:, 1:] = (exact - threads.matmul(loadings[:anchors], loadings[:anchors].T)) * unit**2
    np.fill_diagonal(rest, 0)
    factors = np.concatenate([loadings, fit.mean.coefficients], 1) * np.float32(unit)
    rank = loadings.shape[1]
    factors[:, rank] += setting.centre
    traits = _traits(fit, variances - np.vecdot(loadings, loadings))
    if not all(np.isfinite(part.sum()) for part in (factors, traits, rest)):
        raise ModelError("The fit went wrong: some of the model's numbers are not finite.")

    # An item whose ratings are all held out is a new item for now.
    rated = np.flatnonzero(counts)
    rest[1:][counts[:anchors] == 0] = rest[:, 1:][:, counts[:anchors] == 0] = 0
    known = rated[:MAX_ITEMS]
    rows = setting.rows[known]
    placements = Placements.of(
        setting.vocabulary, setting.tokens[rows], Items(factors[known], traits[known]), rank, threads
    )
    placement = placements.full
    everything = threads.call(lambda: placement.of_tokens(setting.tokens))
    everything.factors[setting.rows[rated]], everything.traits[setting.rows[rated]] = factors[rated], traits[rated]
    prior = Prior(
        factors=everything.factors,
        traits=everything.traits,
        rank=rank,
        rest=rest,
        anchors=setting.rows[:anchors],
        covariates=fit.description.covariates,
        drift=Drift(fit.weights.drift.weights * unit**2),
        placement=placement,
        added_factors=placement.factors[None],
        added_traits=placement.traits[:1],
        horizon=float(np.nan_to_num(np.fmax.reduce(setting.table.times))),
    )
    return Stored(prior, placements.blind, rows[placements.unseen])


def _traits(fit: Fit, own: Floats) -> Floats:
    ratings, anchors, squared_unit = fit.ratings, fit.setting.anchors, fit.setting.unit**2
    counts, surprises, contributions = ratings.popularity, fit.mean.surprises, fit.description.contributions
    own = np.maximum(own, JITTER)
    noise = np.empty_like(own)
    noise[:anchors] = fit.setting.threads.call(lambda: unexplained(fit.exact))
    # Another item's noise is taken to be the same share of its own variance as a rare anchor's.
    noise[anchors:] = own[anchors:] * min(np.median(noise[anchors // 2 : anchors] / own[anchors // 2 : anchors]), 1)
    traits = np.zeros((len(own), len(Trait) + contributions.shape[1]), np.float32)
    traits[:anchors, Trait.SLOT] = np.arange(1, anchors + 1)
    traits[:, Trait.OWN] = own * squared_unit
    traits[:, Trait.NOISE] = noise * squared_unit
    traits[:, Trait.COUNT] = counts
    traits[:, Trait.DOUBT] = fit.mean.doubt * squared_unit
    traits[:, Trait.SPREAD] = np.log((ratings.by_item(surprises**2) + 10) / (counts + 10))
    traits[:, Trait.SKEW] = ratings.by_item(np.clip(surprises, -1, 1) - surprises) / (counts + 5)
    if fit.weights.drift.variance:
        first = np.full(len(own), np.nan)
        np.fmin.at(first, ratings.items, ratings.times)
        traits[:, Trait.FIRST_RATED] = np.nan_to_num(first)
    traits[:, len(Trait) :] = contributions
    return traits
