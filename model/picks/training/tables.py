"""Fit the signals' tables to some picks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from priorly.model.data import Bools, Floats, Ints
from priorly.model.numerics.arrays import frozen
from priorly.model.numerics.shards import Shards
from priorly.model.numerics.svd import singular_vectors, unit_rows
from priorly.model.numerics.threads import Threads
from priorly.model.picks.events import NO_TIME, Picks
from priorly.model.picks.signals.tables import ByteRows, SignalTables, SparseRows, TokenIndex
from priorly.model.picks.training import graphs, regressions
from priorly.model.picks.training.matrix import PickWeights
from priorly.model.picks.training.recipe import PickRecipe
from priorly.model.picks.training.trends import follow_trends

MOST_EMBEDDED = 50_000
"""Only this many of the most picked items have embeddings."""
MOST_ORDERED = 3_000_000
"""What follows what is learnt from only the latest so many picks, since each is paired with several others."""
ROWS_A_COMPONENT, NARROWEST = 30, 24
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
    rest: Shards[Picks]
    """Those of the users outside the sample, by user and time."""

    def fit(self, picks: Picks) -> SignalTables:
        """To `rest` and to these picks of the sample, which are by user and time."""
        size, recipe, threads, rest = len(self.tokens.by_item.starts) - 1, self.recipe, self.threads, self.rest
        weigh = PickWeights.of(picks, self.kind_weights)
        picked, sums = weigh.matrix(size, picks)
        others, sums = rest.map_and_sum(partial(weigh.matrix, size), sums)
        counts, total = sums.users, int(sums.picks.sum())
        rows = np.lexsort((-counts, -sums.weights))
        ranks, known = np.argsort(rows), rows[: np.count_nonzero(counts)]
        head, embedded = known[: min(recipe.head, max(total // HEAD_PICKS, SMALLEST_HEAD))], known[:MOST_EMBEDDED]
        later = partial(_later, _since(picks, sums.timed))
        timed = Picks.join([later(picks), *rest.each(later)])
        weights = weigh(timed)
        after, straight_after = (
            graphs.normalised(graphs.following(timed.users, timed.items, weights, size, window), counts)
            for window in (graphs.WINDOW, 1)
        )
        of_order = after, after.T.tocsr(), straight_after
        fits: list[Callable[[], Floats]] = [
            lambda: regressions.next_pick_ridge(timed.users, ranks[timed.items], weights, len(head)),
            lambda: regressions.ease(picked, head, others),
            lambda: _audience(picked, others, embedded, sums.weights, recipe),
            lambda: _sequence((after + after.T)[embedded][:, embedded].tocsr(), recipe),
        ]
        ridge, ease, audience, sequence = threads.map(lambda fit: ByteRows.of_matrix(fit()), fits)
        repeats = sums.picks - counts
        usual, usual_length = repeats.sum() / total, sums.log_lengths.sum() / sums.entries.sum()
        return SignalTables(
            counts=frozen(counts, np.float32),
            ranks=frozen(ranks, np.int32),
            rows=frozen(rows, np.int32),
            repeat_rates=frozen((repeats + 5 * usual) / (repeats + counts + 5), np.float32),
            activities=frozen((sums.log_lengths + 2 * usual_length) / (sums.entries + 2), np.float32),
            graphs=(
                graphs.together(picked, sums.weights, recipe.neighbours, threads, others),
                *(graphs.pruned(matrix, counts, recipe.neighbours // 4, threads) for matrix in of_order),
            ),
            ridge=ridge,
            ease=ease,
            audience=audience,
            sequence=sequence,
            trends=follow_trends(picks, rest, ranks, known),
            tokens=self.tokens,
            added_tokens=SparseRows.empty(0),
            is_word=frozen(self.is_word, bool),
            kind_weights=frozen(self.kind_weights, np.float32),
            disliked=self.disliked,
            memory=self.memory,
            has_repeats=self.has_repeats,
        )


def _since(sample: Picks, timed: int) -> float:
    """The time after which about `MOST_ORDERED` of all `timed` picks lie."""
    times = sample.times[sample.times > NO_TIME]
    if timed <= MOST_ORDERED or not len(times):
        return NO_TIME
    place = -max(MOST_ORDERED * len(times) // timed, 1)
    return float(np.partition(times, place)[place])


def _later(since: float, picks: Picks) -> Picks:
    return picks[picks.times > since]


def _width(matrix: sparse.csr_array, most: int) -> int:
    """A small matrix has few components that are more than noise."""
    return int(np.clip(min(matrix.shape) // ROWS_A_COMPONENT, min(NARROWEST, most), most))


def _audience(
    picked: sparse.csr_array, rest: Shards[sparse.csr_array], embedded: Ints, totals: Floats, recipe: PickRecipe
) -> Floats:
    """The leading right singular vectors of the degree-normalised matrix, over the root of each item's degree."""
    by_item = (totals[embedded] + np.float32(1)) ** -0.5
    normalised = partial(_normalised, embedded, by_item)
    sample = normalised(picked)
    width = _width(sample, recipe.audience_width)
    vectors, values = singular_vectors(sample, width, recipe.power_steps, rest=rest.map(normalised))
    return np.asarray(vectors * values * by_item[:, None])


def _normalised(columns: Ints, by_item: Floats, picked: sparse.csr_array) -> sparse.csr_array:
    picked = picked[:, columns]
    by_user = (picked.sum(axis=1) + np.float32(1)) ** -0.5
    return sparse.csr_array(sparse.diags_array(by_user) @ picked @ sparse.diags_array(by_item))


def _sequence(around: sparse.csr_array, recipe: PickRecipe) -> Floats:
    vectors, values = singular_vectors(around, _width(around, recipe.sequence_width), recipe.power_steps)
    return unit_rows(vectors * np.sqrt(values)) if len(values) else np.empty((0, 0))
