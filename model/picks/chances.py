"""The kernels that turn a user's signals into chances. `ranker.py` says how.

The best candidates' chances do not depend on the tail, so a short list never needs a pass over the catalogue.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, History, InteractionKind, Ints
from priorly.model.data.events import HistoryArrays
from priorly.model.numerics import vectorised
from priorly.model.numerics.arrays import frozen
from priorly.model.numerics.compiled import compiled, highest, inner, largest, unsigned
from priorly.model.numerics.forward import forward
from priorly.model.picks.new_items import new_item_chance, new_item_chances
from priorly.model.picks.ranker import LEAST_CHANCE, RankerArrays
from priorly.model.picks.signals.features import tail_features
from priorly.model.picks.signals.first_stage import rank_of
from priorly.model.picks.signals.names import TAIL_SIGNALS
from priorly.model.picks.signals.reading import Reading, own_picks, read
from priorly.model.picks.signals.tables import PRIOR_COUNT, SignalTables

LARGEST_LOG_FACTOR = np.float32(25)
"""Either way, so that no chance is zero."""
SETTLED = 160
"""So many of the best candidates keep the ranker's chance, whatever the tail holds."""
POOLING_STEPS = 4
DISMISSAL = 0.5
"""A dismissal counts this much against like items, where a pick counts 1 for them. It may only mean "seen it"."""
_NO_FACTORS = np.empty(0, np.float32)


class Judged(NamedTuple):
    """One user's chances. Those of the trained rows sum to 1 once `complete` has filled in the tail."""

    reading: Reading
    chances: Floats
    """By row."""
    tail: float
    """The chance of the whole tail."""
    ceiling: float
    """No chance above this will change, and none will rise above it. It is 0 where nothing is left to fill in."""


def with_neutral(tables: SignalTables, ranker: RankerArrays) -> RankerArrays:
    neutral = all_chances(tables, ranker, History(), np.inf)[: len(tables.counts)]
    return ranker._replace(neutral=frozen(neutral, np.float32))


def all_chances(
    tables: SignalTables, ranker: RankerArrays, history: History, at: float, factors: Floats = _NO_FACTORS
) -> Floats:
    judged = judge(tables, ranker, history.arrays, float(at))
    complete(tables, ranker, judged, factors)
    return judged.chances


def dismissal_factors(tables: SignalTables, ranker: RankerArrays, history: History) -> Floats:
    """By row, or empty: what the dismissed items would have raised, had they been picked, is lowered."""
    log = history.interactions
    if not len(log) or not len(dismissed := log[log.kinds == InteractionKind.DISMISSED]):
        return _NO_FACTORS
    viewed = replace(dismissed, kinds=np.full(len(dismissed), InteractionKind.VIEWED))
    raised = all_chances(tables, ranker, History(interactions=viewed), np.inf)
    neutral = np.append(ranker.neutral, np.exp(ranker.new_item_curve[:1]).repeat(len(raised) - len(ranker.neutral)))
    return np.asarray(np.minimum(neutral / raised, 1) ** DISMISSAL, np.float32)


@compiled
def judge(tables: SignalTables, ranker: RankerArrays, history: HistoryArrays, at: float) -> Judged:
    """The chances of the candidates, of the user's own items and of the rows that came after the training."""
    picks = own_picks(history, len(tables.counts) + len(tables.added_tokens.starts) - 1)
    reading = read(tables, picks, at)
    counts, stage, own, trained = tables.counts, reading.stage, reading.picks.items, len(tables.counts)
    candidates, mine = stage.candidates, stage.own_candidates
    ranked = forward(ranker.network, reading.features, reading.picks.user)[0]
    chances, least_own = np.zeros(len(stage.places), np.float32), np.float32(np.inf)
    for column in range(len(candidates)):
        popularity = PRIOR_COUNT + (counts[candidates[column]] if candidates[column] < trained else 0)
        ranked[column] = popularity * vectorised.exp(min(max(ranked[column], -LARGEST_LOG_FACTOR), LARGEST_LOG_FACTOR))
        if column >= mine and popularity == PRIOR_COUNT:  # A training must not bury an item that is still new.
            as_new = new_item_chance(tables.tokens.by_item, ranker.new_item_curve, stage.query, candidates[column])
            ranked[column] = max(ranked[column], as_new * ranker.total_popularity)
        least_own = min(least_own, ranked[column]) if column < mine else least_own
    new = new_item_chances(tables.added_tokens, ranker.new_item_curve, stage.query, 0)
    for place in range(len(new)):
        chances[trained + place] = new[place]
    if len(own) > mine:
        # The user's own items that are no candidates come after those that are, in the order of the tail's model.
        weights = _tail_weights(tables, ranker, reading, own)
        factor = 0.5 * least_own / highest(weights)
        for place in range(len(own)):
            chances[own[place]] = factor * weights[place]
    for column in range(len(candidates)):
        chances[candidates[column]] = ranked[column]

    tail = tail_popularity(counts, ranker.total_popularity, own, candidates[mine:])
    total = tail + 1e-30
    for rows in (own, candidates[mine:]):
        for row in rows:
            total += chances[row] * (row < trained)
    for rows in (own, candidates[mine:]):
        for row in rows:
            chances[row] = min(max(chances[row] / total, LEAST_CHANCE), 1.0)
    if not tail:
        return Judged(reading, chances, 0.0, 0.0)
    in_tail = trained - (len(candidates) - mine)
    for row in own:
        in_tail -= row < trained
    # The ceiling leaves the tail room for its chance, even where the candidates have little.
    settled = np.float64(chances[candidates[mine + largest(ranked[mine:], int(SETTLED))[-1]]])
    return Judged(reading, chances, tail / total, max(settled, 2 * tail / total / in_tail))


@compiled
def tail_popularity(counts: Floats, total: float, own: Ints, other_candidates: Ints) -> float:
    """Of the trained items that are neither the user's own nor candidates."""
    for rows in (own, other_candidates):
        for row in rows:
            total -= counts[row] + PRIOR_COUNT if row < len(counts) else 0
    return total if total > PRIOR_COUNT / 2 else 0.0


@inner
def _tail_weights(tables: SignalTables, ranker: RankerArrays, reading: Reading, rows: Ints) -> Floats:
    features, weights = tail_features(tables, reading.picks, reading.stage, rows), np.zeros(len(rows), np.float32)
    for signal in range(TAIL_SIGNALS):
        weight = ranker.tail_weights[signal]
        for place in range(len(rows)):
            weights[place] += weight * features[signal, place]
    for place in range(len(rows)):
        weights[place] = vectorised.exp(weights[place])
    for place in range(len(rows)):
        weights[place] *= ranker.in_tail[unsigned(rows[place])] if rows[place] < len(ranker.in_tail) else PRIOR_COUNT
    return weights


@compiled
def complete(tables: SignalTables, ranker: RankerArrays, judged: Judged, factors: Floats) -> None:
    """Fill in the tail, and apply `PickModel.factors`. Call it only once."""
    chances, stage, embedded = judged.chances[: len(tables.counts)], judged.reading.stage, len(tables.audience.steps)
    # A row that has no embedding, and that the first stage did not reach, is judged by its popularity alone.
    rows, count = np.empty(embedded + len(stage.rows), np.int32), embedded
    for rank in range(embedded):
        rows[rank] = tables.rows[rank]
    for row in stage.rows[1:]:
        rows[count] = row
        count += embedded <= rank_of(tables.ranks, row) < len(chances)
    if judged.ceiling:
        weights, others = (
            _tail_weights(tables, ranker, judged.reading, rows[:count]),
            stage.candidates[stage.own_candidates :],
        )
        _share_out(chances, ranker.in_tail, rows, weights, others, judged.tail, judged.ceiling)
    total = 0.0
    for row in range(len(factors)):
        judged.chances[row] *= factors[row]
        total += judged.chances[row] * (row < len(chances))
    for row in range(len(factors)):
        judged.chances[row] = max(judged.chances[row] / (total if row < len(chances) else 1), LEAST_CHANCE)


@inner
def _share_out(
    chances: Floats, usual: Floats, rows: Ints, weights: Floats, others: Ints, mass: float, ceiling: float
) -> None:
    """Give `mass` to the rows that have no chance yet, by their `usual` weights, or by `weights` for `rows`."""
    tail = np.empty(len(chances), np.float32)
    for row in range(len(tail)):
        tail[row] = usual[row]
    for place in range(len(weights)):
        tail[unsigned(rows[place])] = weights[place]
    total = 0.0
    for row in range(len(tail)):
        tail[row] *= chances[row] == 0
        total += tail[row]
    factor = np.float32(mass / total)
    for row in range(len(tail)):
        tail[row] *= factor

    # Every candidate ends above all of the tail. Those on the wrong side all get nearly their mean, which keeps their
    # order on each side.
    level, room = _pooled_level(chances, others, tail, ceiling), 1e-30
    low, high, due = np.float32(0.99 * level), np.float32(1.01 * level), mass
    for row in others:
        if chances[row] < high:
            raised = level + chances[row] / np.float32(101)
            chances[row], due = raised, due - (raised - chances[row])
    total = 0.0
    for row in range(len(tail)):
        if tail[row] >= low:
            tail[row] = level * (np.float32(1) - np.float32(0.0099) * level / tail[row])
        total, room = total + tail[row], room + (level - tail[row]) * (chances[row] == 0)
    # The tail then gets back the sum that is its due, with no change of order and no item above the level.
    lift, factor = np.float32(min(max(due - total, 0.0) / room, 0.9)), np.float32(min(max(due / total, 0.01), 1.0))
    for row in range(len(tail)):
        chance = max(factor * tail[row] + lift * (level - tail[row]), np.float32(LEAST_CHANCE))
        chances[row] = chances[row] if chances[row] else chance


@inner
def _pooled_level(chances: Floats, candidates: Ints, tail: Floats, ceiling: float) -> np.float32:
    """The mean of the candidates that are below it and the tail's items that are above it."""
    level = np.float32(np.inf)
    for row in candidates:
        level = min(level, chances[row])
    for _ in range(POOLING_STEPS):
        total, count = np.float32(0), np.float32(0)
        for row in candidates:
            total, count = total + chances[row] * (chances[row] <= level), count + np.float32(chances[row] <= level)
        for row in range(len(tail)):
            total, count = total + tail[row] * (tail[row] >= level), count + np.float32(tail[row] >= level)
        level = total / count if count else level
    return min(level, np.float32(ceiling / 1.011))
