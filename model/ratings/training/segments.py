"""Learn how users' features move the prior mean of their factors and covariates."""

from dataclasses import replace

import numpy as np

from priorly.model.data import Dataset, Floats, History
from priorly.model.data.cases import LONG_AFTER, rows_by_user
from priorly.model.features.segments import MOST_TRIED, described_users, fit_segments
from priorly.model.numerics.threads import Heartbeat
from priorly.model.ratings.conditioning.fast import FastPosterior
from priorly.model.ratings.model import RatingModel

_READ, _NEXT = 128, 24
"""A user's target is worked out from at most so many ratings, and a trial predicts so many."""


def with_segments(model: RatingModel, dataset: Dataset, heartbeat: Heartbeat) -> RatingModel:
    prior, ratings, rng = model.prior, dataset.ratings, np.random.default_rng(0)
    if not dataset.user_features or not len(users := described_users(dataset.user_features, ratings.users)):
        return model
    histories, targets = [], np.empty((len(users), prior.factors.shape[1]))
    for place, rows in enumerate(rows_by_user(ratings.users, users)):
        heartbeat()
        own = ratings[rng.permutation(rows)[:_READ]]
        histories.append(own[np.argsort(own.times, kind="stable")])
        targets[place] = FastPosterior.of(prior, History.of(own)).solved.user_vector

    def trial(user: int, length: int, shift: Floats) -> tuple[float, float]:
        heartbeat()
        known, following = History.of(histories[user][:length]), histories[user][length : length + _NEXT]
        if not len(following):
            return 0, 0
        plain, shifted = (
            FastPosterior.of(prior, known, shift=moved).moments(following.items, np.fmin(following.times, LONG_AFTER))
            for moved in (None, shift.astype(np.float32))
        )
        change = shifted.mean - plain.mean
        return float(change @ (following.values - plain.mean)), float(change @ change)

    features = [dataset.user_features[user] for user in users.tolist()]
    segments = fit_segments(features, dataset.user_kinds, targets, trial, MOST_TRIED)
    return replace(model, prior=replace(prior, segments=segments))
