"""What to ask a user next: items that they probably know, whose ratings would say the most about the rest."""

import numpy as np

from priorly.model.data import Bools, Floats, History, InteractionKind, Interactions
from priorly.model.lists.similar import ScoredRows
from priorly.model.model import Model
from priorly.model.numerics.top import OUT, top
from priorly.model.ratings.model import Posterior

POOL, TARGETS = 50, 200
"""Of the items that the user most likely knows, so many may be asked about, and so many are to be learnt about."""
FAMILIARITY = 0.3
"""The power of the chance to pick that stands for knowing an item. Lower asks better questions, but more in vain."""
ANSWERED = 0.5
"""The chance of an answer to the most familiar question."""


def questions(model: Model, posterior: Posterior, allowed: Bools, n: int) -> ScoredRows:
    """Greedily, by the chance of an answer to q times the variance removed: Σ familiarity[i] C[i,q]² / C[q,q]."""
    chances = _chances_to_know(model, posterior)
    asked = top(np.where(allowed, chances, OUT), max(n, POOL))
    pool = asked[:POOL]
    if not len(pool):
        return ScoredRows(pool, np.empty(0))
    # A filter narrows what may be asked, not what is worth knowing.
    unrated = chances.copy()
    unrated[posterior.history.items] = OUT
    others = np.setdiff1d(top(unrated, TARGETS), pool)
    rows = np.concatenate([pool, others])
    covariance = posterior.covariance(rows, pool).astype(float)
    variances = covariance.diagonal().copy()
    np.fill_diagonal(covariance, 0)
    familiarity = (chances[rows] / chances[pool[0]]) ** FAMILIARITY
    weights, answered = familiarity / familiarity.sum(), ANSWERED * familiarity[: len(pool)]

    # Beyond the pool, the more familiar item comes first.
    items, scores = asked[:n].copy(), np.zeros(min(n, len(asked)))
    waiting = np.ones(len(pool), bool)
    for position in range(min(n, len(pool))):
        gains = np.where(waiting, answered * (weights @ covariance**2) / variances, OUT)
        chosen = gains.argmax()
        items[position], scores[position], waiting[chosen] = pool[chosen], gains[chosen], False
        # What the answer is expected to remove is no longer there for later questions.
        removed = covariance[:, chosen] * np.sqrt(answered[chosen] / variances[chosen])
        covariance -= np.outer(removed, removed[: len(pool)])
        variances -= removed[: len(pool)] ** 2
        np.fill_diagonal(covariance, 0)
    return ScoredRows(items, np.minimum.accumulate(scores))


def _chances_to_know(model: Model, posterior: Posterior) -> Floats:
    """The chances to pick, long after the user's last pick, since knowing an item does not depend on that.

    A rating may be the answer to a question, and so no choice of the user's. Only one that they liked counts as a pick,
    and one that they disliked counts as a dismissal.
    """
    history, scale = posterior.history, model.ratings.apparent_scale
    if scale.low < scale.high:
        liked, disliked = history.values >= scale.liked, history.values <= scale.disliked
        items = history.items[disliked]
        kinds = np.full(len(items), InteractionKind.DISMISSED)
        dismissed = Interactions(np.zeros_like(items), items, kinds, history.times[disliked])
        interactions = history.interactions.joined(dismissed)
        history = History(
            history.items[liked], history.values[liked], history.times[liked], interactions, history.features
        )
    return model.picks.chances(history, np.inf).astype(float)
