"""What a user's picks say about each item: the features that the ranker reads.

Items are numbered here by rank of popularity. The first two thousand, the head, get every feature. Others get them
only when the neighbour lists of the user's picks reach them; the rest are judged by popularity alone, a tier at a
time. So the work for one user does not grow with the catalogue.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.picks.events import Picks
from priorly.model.picks.signals.ease import Ease
from priorly.model.picks.signals.neighbours import Neighbours
from priorly.model.picks.signals.trends import Trends, fade

ITEM_FEATURES = (
    "popularity", "outside_head",
    "trend/quick", "trend/slow",
    "ease/all", "ease/recent", "ease/latest", "ease/rating",
    "neighbours/all", "neighbours/recent", "neighbours/latest",
    "embedding/audience/all", "embedding/audience/recent", "embedding/content/all", "embedding/content/recent",
)  # fmt: skip
"""A signal, and the `Weighting` of the user's picks that it is given. The names are stored with a model."""
USER_FEATURES = ("log_picks", "mean_popularity", "freshness", "in_session")
FEATURES = ITEM_FEATURES + USER_FEATURES

AUDIENCE_WIDTH, CONTENT_WIDTH = 48, 32
"""An item's embedding has this many numbers for who picked it, and then this many for its features."""
MOST_PICKS = 2000
"""Only this many of a user's latest picks are read."""
SESSION_SECONDS = 3600.0


class Weighting(IntEnum):
    """Four ways to weigh a user's picks. A signal that has fewer features takes the first of them."""

    ALL = 0
    RECENT = 1  # falls by a factor of e every ten picks back
    LATEST = 2  # the same, every two
    RATING = 3  # how far the pick's rating lies from the user's mean


def _rows(signal: str) -> slice:
    rows = [row for row, name in enumerate(ITEM_FEATURES) if name.split("/")[0] == signal]
    return slice(rows[0], rows[-1] + 1)


_ROWS = {signal: _rows(signal) for signal in {name.split("/")[0] for name in ITEM_FEATURES}}
_DECAY_PICKS = np.array([[10.0], [2.0]])
_EASE_GAINS = np.array([[30], [60], [100], [60]], np.float32)
"""These, and the other factors on features below, only bring each feature to a spread near 1."""
_EMBEDDING_PARTS = np.repeat(np.eye(2, dtype=np.float32), [AUDIENCE_WIDTH, CONTENT_WIDTH], axis=1)[:, None]


@dataclass(frozen=True)
class RankerFeatures:
    """For one user. The candidates are the items of the head, then those of `reached`, then the tiers."""

    items: Floats
    """(`ITEM_FEATURES`, candidates)."""
    user: Floats
    """(`USER_FEATURES`)."""
    reached: Ints
    """The ranks outside the head that the neighbour lists reach, ascending."""

    def __getitem__(self, name: str) -> Floats:
        """One item feature of every candidate."""
        return np.asarray(self.items[ITEM_FEATURES.index(name)])


@dataclass(frozen=True)
class Signals:
    """The fitted signals, for the items that were picked. `ranks` goes from rows to ranks, and `rows` back."""

    rows: Ints
    ranks: Ints
    popularity: Floats
    tier_popularity: Floats
    ease: Ease
    neighbours: Neighbours
    embeddings: Floats
    trends: Trends
    disliked: float
    """A rating up to this never counts for other items, only against them."""

    def features(self, picks: Picks, at: float) -> RankerFeatures:
        ranks, weights, user = self._weigh(picks, at)
        head = len(self.ease)
        lengths, columns, strengths = self.neighbours.of(ranks)
        outside = (columns >= head).nonzero()[0]
        reached, places = np.unique(columns[outside], return_inverse=True)
        columns[outside] = head + places
        width = head + len(reached)

        items = np.zeros((len(ITEM_FEATURES), width + len(self.tier_popularity)), np.float32)
        of = {signal: items[rows] for signal, rows in _ROWS.items()}
        of["popularity"][:] = np.concatenate([self.popularity[:head], self.popularity[reached], self.tier_popularity])
        of["outside_head"][:, head:] = 1
        of["trend"][:, :head] = self.trends.at(at)

        inside = ranks < head
        np.arcsinh(self.ease.scores(ranks[inside], weights[:, inside] * _EASE_GAINS), out=of["ease"][:, :head])

        # Where the user has not been here lately, the other weights are zero and their features stay zero.
        used = weights if user["freshness"] else weights[: Weighting.RECENT]
        for row, weight in zip(of["neighbours"], used, strict=False):
            row[:width] = np.bincount(columns, weight.repeat(lengths) * strengths, width)
            np.log1p(50 * row, out=row)

        embedded = ranks < len(self.embeddings)
        vectors = weights[: Weighting.LATEST, embedded] @ self.embeddings.take(ranks[embedded], 0)
        vectors *= np.array([[7 / (len(ranks) + 2)], [0.5]], np.float32)
        vectors = (_EMBEDDING_PARTS * vectors).reshape(len(of["embedding"]), -1)
        of["embedding"][:, :head] = vectors @ self._head_embeddings
        near = reached[: reached.searchsorted(len(self.embeddings))]
        of["embedding"][:, head : head + len(near)] = vectors @ self.embeddings.take(near, 0).T
        return RankerFeatures(items, np.array([user[name] for name in USER_FEATURES], np.float32), reached)

    def ranks_of(self, items: Ints) -> Ints:
        """The last entry of `ranks` is one past the last rank, and stands for every row added since training."""
        return self.ranks.take(items, mode="clip")

    @cached_property
    def _head_embeddings(self) -> Floats:
        """Transposed, which multiplies three times as fast."""
        return np.ascontiguousarray(self.embeddings[: len(self.ease)].T)

    def _weigh(self, picks: Picks, at: float) -> tuple[Ints, Floats, dict[str, float]]:
        """The ranks of the picks that training knew, their weights under each `Weighting`, and the user's features."""
        ranks = self.ranks_of(picks.items)
        times = np.fmax(picks.times, -np.inf)
        order = np.lexsort((ranks, times))
        order = order[ranks[order] < len(self.rows)][-MOST_PICKS:]
        ranks, times, rated, ratings = ranks[order], times[order], picks.rated[order], picks.ratings[order]
        disliked = rated & (ratings <= self.disliked)

        weights = np.zeros((len(Weighting), len(ranks)), np.float32)
        weights[Weighting.ALL] = 1
        idle = max(at - times[-1], 0.0) if len(times) else np.inf
        freshness = fade(idle)
        if freshness:
            # How many picks back each one is. Picks of one instant share their mean, and dislikes are not counted.
            kept = times[~disliked]
            back = len(kept) - (kept.searchsorted(times) + kept.searchsorted(times, "right") + 1) / 2
            decayed = freshness * np.exp(-np.minimum(back / _DECAY_PICKS, 30)) * np.isfinite(times)
            weights[Weighting.RECENT], weights[Weighting.LATEST] = decayed
        if count := np.count_nonzero(rated):
            centred = ratings[rated] - ratings[rated].sum() / count
            weights[Weighting.RATING, rated] = centred / (np.sqrt(centred @ centred / count) * 1.5 + 1e-6)
        np.minimum(weights, 0, out=weights, where=disliked)
        user = {
            "log_picks": np.log1p(len(ranks)) / 2 - 1.5,
            "mean_popularity": self.popularity[ranks].sum() / (len(ranks) + 2),
            "freshness": freshness,
            "in_session": round(1 / (1 + idle / SESSION_SECONDS), 1),
        }
        return ranks, weights, user
