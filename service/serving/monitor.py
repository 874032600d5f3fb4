"""The live error: new ratings scored against what would have been predicted just before they came."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from priorly.model.recommender import Profile
from priorly.service.serving.present import latest_event, present
from priorly.service.serving.responder import Responder

ROOM = 200
"""Ratings scored each time. More than that are sampled, so that scoring never competes with serving."""


class Arrival(NamedTuple):
    """One user's new ratings in one write, and the model that was live before it: no later one may score them."""

    model_version: int
    user: str
    items: list[str]
    ratings: list[float]
    times: list[float]
    written: list[str]
    """Every item of the user's in that write, scored or not."""


def arrivals(
    model_version: int, rows: Sequence[tuple[str, str, float, float | None]], new: Sequence[int]
) -> list[Arrival]:
    by_user: dict[str, Arrival] = {}
    for user, item, rating, at in (rows[index] for index in new):
        arrival = by_user.setdefault(user, Arrival(model_version, user, [], [], [], []))
        arrival.items.append(item)
        arrival.ratings.append(rating)
        arrival.times.append(np.nan if at is None else at)
    for user, item, *_ in rows:
        if user in by_user:
            by_user[user].written.append(item)
    return list(by_user.values())


def score(responder: Responder, queue: Sequence[Arrival]) -> tuple[int, float, float]:
    """The number of ratings scored, and the sums of their squared errors and their stated variances."""
    view = responder.view
    # A model of picks alone predicts no rating, so it has no error to show.
    if not view.model.ratings.is_trained:
        return 0, 0.0, 0.0
    names = list({arrival.user for arrival in queue})
    now = dict(zip(names, responder.profiles(names), strict=True))
    later: dict[str, list[str]] = defaultdict(list)
    users: list[Profile] = []
    scored: list[Arrival] = []
    for arrival in reversed(queue):
        later[arrival.user] += arrival.written
        if arrival.model_version == view.version and arrival.user in responder.revisions:
            history = now[arrival.user].history
            kept = ~np.isin(history.items, view.rows_of(later[arrival.user]))
            before = replace(history, items=history.items[kept], values=history.values[kept], times=history.times[kept])
            users.append(Profile(before, arrival.user))
            scored.append(arrival)
    if not scored:
        return 0, 0.0, 0.0
    who = np.repeat(np.arange(len(scored)), [len(arrival.items) for arrival in scored])
    items = [item for arrival in scored for item in arrival.items]
    at = np.concatenate(
        [
            np.nan_to_num(one.times, nan=present(latest_event([user.history]), view.model))
            for one, user in zip(scored, users, strict=True)
        ]
    )
    predictions = view.recommender.predict_pairs(users, who, items, at).predictions
    errors = np.concatenate([arrival.ratings for arrival in scored]) - predictions.rating
    return len(errors), float(errors @ errors), float(predictions.variance.sum())
