"""Fit the signals' tables to some picks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from priorly.model.data import Bools, Floats, Ints, pair_keys
from priorly.model.numerics.arrays import frozen
from priorly.model.numerics.svd import singular_vectors, unit_rows
from priorly.model.numerics.threads import Threads
from priorly.model.picks.events import NO_TIME, RATED, Picks, run_starts
from priorly.model.picks.signals.tables import ByteRows, SignalTables, SparseRows, TokenIndex
from priorly.model.picks.training import graphs, regressions
from priorly.model.picks.training.recipe import PickRecipe
from priorly.model.picks.training.trends import follow_trends

MOST_EMBEDDED = 50_000
"""Only this many of the most picked items have embeddings."""
MOST_PAIRED = 1000
"""A user's items beyond the latest so many are left out of the users × items matrix, whose cost is their square."""
MOST_ORDERED = 3_000_000
"""What follows what is learnt from only the latest so many picks, since each is paired with several others."""
ROWS_A_COMPONENT, NARROWEST = 30, 24
RECENCY = 1.5
"""The log of the latest pick's weight over the earliest's."""
HEAD_PICKS, SMALLEST_HEAD = 50, 500
"""The head has at most one item for so many picks, since a regression learns little from fewer."""


@dataclass(frozen=True)
class TableFitter:
    """What stays the same from one fold of a training to the next."""

    tokens: TokenIndex
    is_word: Bools
    kind_weights: Floats
    disliked: float
    memory: float
    has_repeats: bool
    recipe: PickRecipe
    threads: Threads

    def fit(self, picks: Picks) -> SignalTables:
        """`picks` are by user and time."""
        size, recipe, threads = len(self.tokens.by_item.starts) - 1, self.recipe, self.threads
        is_timed, by_kind = picks.times > NO_TIME, self.kind_weights[picks.kinds]
        weights = by_kind * _recency(picks.times, is_timed)
        # What people buy and view follows the seasons, but a rating states a taste that lasts.
        picked, counts = pick_matrix(picks, np.where(picks.kinds == RATED, by_kind, weights), size)
        rows = np.lexsort((-counts, -picked.sum(axis=0)))
        ranks, known = np.argsort(rows), rows[: np.count_nonzero(counts)]
        head, embedded = known[: min(recipe.head, max(len(picks) // HEAD_PICKS, SMALLEST_HEAD))], known[:MOST_EMBEDDED]
        is_ordered = _latest(picks.times, is_timed)
        timed, weights = picks[is_ordered], weights[is_ordered]
        after, straight_after = (
            graphs.normalised(graphs.following(timed.users, timed.items, weights, size, window), counts)
            for window in (graphs.WINDOW, 1)
        )
        of_order = after, after.T.tocsr(), straight_after
        fits: list[Callable[[], Floats]] = [
            lambda: regressions.next_pick_ridge(timed.users, ranks[timed.items], weights, len(head)),
            lambda: regressions.ease(picked[:, head]),
            lambda: _audience(picked[:, embedded], recipe),
            lambda: _sequence((after + after.T)[embedded][:, embedded].tocsr(), recipe),
        ]
        ridge, ease, audience, sequence = threads.map(lambda fit: ByteRows.of_matrix(fit()), fits)
        repeats = np.bincount(picks.items, minlength=size) - counts
        usual = repeats.sum() / len(picks)
        return SignalTables(
            counts=frozen(counts, np.float32),
            ranks=frozen(ranks, np.int32),
            rows=frozen(rows, np.int32),
            repeat_rates=frozen((repeats + 5 * usual) / (repeats + counts + 5), np.float32),
            activities=frozen(_activities(picked), np.float32),
            graphs=(
                graphs.together(picked, recipe.neighbours, threads),
                *(graphs.pruned(matrix, counts, recipe.neighbours // 4, threads) for matrix in of_order),
            ),
            ridge=ridge,
            ease=ease,
            audience=audience,
            sequence=sequence,
            trends=follow_trends(picks.users[is_timed], ranks[picks.items[is_timed]], picks.times[is_timed], known),
            tokens=self.tokens,
            added_tokens=SparseRows.empty(0),
            is_word=frozen(self.is_word, bool),
            kind_weights=frozen(self.kind_weights, np.float32),
            disliked=self.disliked,
            memory=self.memory,
            has_repeats=self.has_repeats,
        )


def _latest(times: Floats, is_timed: Bools) -> Bools:
    if np.count_nonzero(is_timed) <= MOST_ORDERED:
        return is_timed
    return np.asarray(times > np.partition(times, -MOST_ORDERED)[-MOST_ORDERED])


def _recency(times: Floats, is_timed: Bools) -> Floats:
    """Weights with a mean of 1, that fall with the share of all picks that came later."""
    weights = np.ones(len(times), np.float32)
    if is_timed.any():
        timed = times[is_timed]
        marks = np.sort(timed[:: max(len(timed) // 10_000, 1)])
        weights[is_timed] = np.exp(RECENCY * marks.searchsorted(timed) / len(marks))
        weights[is_timed] /= weights[is_timed].mean()
    return weights


def pick_matrix(picks: Picks, weights: Floats, size: int) -> tuple[sparse.csr_array, Ints]:
    """The users × items matrix of each pair's largest weight, and how many users picked each item."""
    order = np.argsort(pair_keys(picks), kind="stable")
    starts = run_starts(pair_keys(picks)[order])
    latest, largest = order[starts[1:] - 1], np.maximum.reduceat(weights[order], starts[:-1])
    users, items = picks.users[latest], picks.items[latest]
    counts, ends = np.bincount(items, minlength=size), np.cumsum(np.bincount(users))
    kept = np.ones(len(users), bool)
    if np.diff(ends, prepend=0).max() > MOST_PAIRED:
        kept[np.argsort(latest)] = ends[users] - np.arange(len(users)) <= MOST_PAIRED
    return sparse.csr_array((largest[kept], (users[kept], items[kept])), (len(ends), size)), counts


def _activities(picked: sparse.csr_array) -> Floats:
    lengths = np.diff(picked.indptr)
    logs = np.log(np.repeat(lengths, lengths))
    sums, counts = (np.bincount(picked.indices, weights, picked.shape[1]) for weights in (logs, None))
    return np.asarray((sums + 2 * logs.mean()) / (counts + 2))


def _width(matrix: sparse.csr_array, most: int) -> int:
    """A small matrix has few components that are more than noise."""
    return int(np.clip(min(matrix.shape) // ROWS_A_COMPONENT, min(NARROWEST, most), most))


def _audience(picked: sparse.csr_array, recipe: PickRecipe) -> Floats:
    """The leading right singular vectors of the degree-normalised matrix, over the root of each item's degree."""
    by_user, by_item = ((picked.sum(axis=axis) + np.float32(1)) ** -0.5 for axis in (1, 0))
    scaled = sparse.diags_array(by_user) @ picked @ sparse.diags_array(by_item)
    vectors, values = singular_vectors(scaled.tocsr(), _width(picked, recipe.audience_width), recipe.power_steps)
    return np.asarray(vectors * values * by_item[:, None])


def _sequence(around: sparse.csr_array, recipe: PickRecipe) -> Floats:
    vectors, values = singular_vectors(around, _width(around, recipe.sequence_width), recipe.power_steps)
    return unit_rows(vectors * np.sqrt(values)) if len(values) else np.empty((0, 0))
