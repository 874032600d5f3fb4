"""What a user's history says about each item: the inputs of the blend.

Items are numbered here by rank of popularity. The first two thousand, the head, get every signal. Others get them
only when the history's neighbour lists reach them; the rest are judged by popularity alone, a tier at a time. So the
work for one user does not grow with the catalogue.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from priorly.model.data import Floats, Ints, Ratings
from priorly.model.picks.ease import Ease
from priorly.model.picks.neighbours import Neighbours
from priorly.model.picks.profiles import AUDIENCE_WIDTH, CONTENT_WIDTH
from priorly.model.picks.trends import Trends, fade

LATEST = 2000
"""Only this many of a user's picks are read."""
TIERS_AN_OCTAVE = 2
PRIOR_COUNT = 0.5
"""Added to every item's count, so that a new item has a chance."""
SITTING = 3600.0
REACHES = np.array([[10.0], [2.0]])
"""How many picks back "lately" and "just now" reach."""

# The rows of `Signals.table`. Those of a slice follow the emphases: all picks, lately, just now, by rating.
POPULARITY, OUTSIDE_HEAD, TRENDS = 0, 1, slice(2, 4)
EASE, NEIGHBOURS, PROFILES = slice(4, 8), slice(8, 11), slice(11, 15)
ITEM_SIGNALS = 15
FRESHNESS = 2
"""Its place in `Signals.user`."""
EASE_GAINS = np.array([[30], [60], [100], [60]], np.float32)
"""These and the other factors below only bring each signal to a spread near 1."""
PROFILE_PARTS = np.repeat(np.eye(2, dtype=np.float32), [AUDIENCE_WIDTH, CONTENT_WIDTH], axis=1)[:, None]


@dataclass(frozen=True)
class Signals:
    """`table` has a column for each item of the head, then each of `reached` (ascending ranks), then each tier."""

    table: Floats
    user: Floats
    reached: Ints


@dataclass(frozen=True)
class Evidence:
    """What training gathered about the items that were picked. `ranks` goes from rows to ranks, and `rows` back."""

    rows: Ints
    ranks: Ints
    popularity: Floats
    tier_popularity: Floats
    ease: Ease
    neighbours: Neighbours
    profiles: Floats
    trends: Trends
    disliked: float = -np.inf
    """A rating up to this is never evidence for other items, only against them."""

    def signals(self, picks: Ratings, at: float) -> Signals:
        ranks, emphases, user = self._read(picks, at)
        head = len(self.ease)
        lengths, columns, strengths = self.neighbours.of(ranks)
        outside = (columns >= head).nonzero()[0]
        reached, places = np.unique(columns[outside], return_inverse=True)
        columns[outside] = head + places
        width = head + len(reached)

        table = np.zeros((ITEM_SIGNALS, width + len(self.tier_popularity)), np.float32)
        np.concatenate([self.popularity[:head], self.popularity[reached], self.tier_popularity], out=table[POPULARITY])
        table[OUTSIDE_HEAD, head:] = 1
        table[TRENDS, :head] = self.trends.at(at)

        inside = ranks < head
        np.arcsinh(self.ease.scores(ranks[inside], emphases[:, inside] * EASE_GAINS), out=table[EASE, :head])

        # Only the first emphasis is left where the user has not been here lately.
        for row, emphasis in zip(table[NEIGHBOURS], emphases[: 3 if user[FRESHNESS] else 1], strict=False):
            row[:width] = np.bincount(columns, emphasis.repeat(lengths) * strengths, width)
            np.log1p(50 * row, out=row)

        profiled = ranks < len(self.profiles)
        leaning = emphases[:2, profiled] @ self.profiles.take(ranks[profiled], 0)
        leaning *= np.array([[7 / (len(ranks) + 2)], [0.5]], np.float32)
        leaning = (PROFILE_PARTS * leaning).reshape(4, -1)
        table[PROFILES, :head] = leaning @ self._head_profiles
        near = reached[: reached.searchsorted(len(self.profiles))]
        table[PROFILES, head : head + len(near)] = leaning @ self.profiles.take(near, 0).T
        return Signals(table, user, reached)

    def ranks_of(self, items: Ints) -> Ints:
        """The last entry of `ranks` is one past the last rank, and stands for every row added since training."""
        return self.ranks.take(items, mode="clip")

    @cached_property
    def _head_profiles(self) -> Floats:
        """A column an item, which multiplies three times as fast."""
        return np.ascontiguousarray(self.profiles[: len(self.ease)].T)

    def _read(self, picks: Ratings, at: float) -> tuple[Ints, Floats, Floats]:
        """The ranks of the picks that training knew, the weight of each under each emphasis, and the user's signals."""
        ranks = self.ranks_of(picks.items)
        times = np.fmax(picks.times, -np.inf)
        order = np.lexsort((ranks, times))
        order = order[ranks[order] < len(self.rows)][-LATEST:]
        ranks, times, values = ranks[order], times[order], picks.values[order]

        emphases = np.zeros((4, len(ranks)), np.float32)
        emphases[0] = 1
        idle = max(at - times[-1], 0.0) if len(times) else np.inf
        freshness = fade(idle)
        if freshness:
            # Picks of one instant share the mean of their places, and dislikes take no place.
            kept = times[~(values <= self.disliked)]
            places = len(kept) - (kept.searchsorted(times) + kept.searchsorted(times, "right") + 1) / 2
            emphases[1:3] = freshness * np.exp(-np.minimum(places / REACHES, 30)) * np.isfinite(times)
        rated = ~np.isnan(values)
        if count := np.count_nonzero(rated):
            departures = values[rated] - values[rated].sum() / count
            emphases[3, rated] = departures / (np.sqrt(departures @ departures / count) * 1.5 + 1e-6)
        np.minimum(emphases, 0, out=emphases, where=values <= self.disliked)
        mainstream = self.popularity[ranks].sum() / (len(ranks) + 2)
        user = [np.log1p(len(ranks)) / 2 - 1.5, mainstream, freshness, round(1 / (1 + idle / SITTING), 1)]
        return ranks, emphases, np.array(user, np.float32)


def tiers_of(counts: Ints) -> Ints:
    """Tier 0 holds the items that nobody picked."""
    tiers: Ints = np.rint(TIERS_AN_OCTAVE * np.log2(counts / PRIOR_COUNT + 1)).astype(np.uint8)
    return tiers


def popularity_of(counts: Ints | Floats, total: int) -> Floats:
    return (np.log((counts + PRIOR_COUNT) * 1000 / total) / 2).astype(np.float32)


def tier_popularity(counts: Ints) -> Floats:
    tiers = np.arange(int(tiers_of(counts.max(keepdims=True))[0]) + 1)
    return popularity_of(PRIOR_COUNT * (2 ** (tiers / TIERS_AN_OCTAVE) - 1), int(counts.sum()))
