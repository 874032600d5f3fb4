"""The kernel for one user's best items: history, candidates, ranker, posterior and calibration in one call."""

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import Bools, Floats, InteractionKind, Ints
from priorly.model.data.events import HistoryArrays
from priorly.model.lists.liking import LikingTerms, liking
from priorly.model.lists.shortlist import ENTRY
from priorly.model.numerics.compiled import compiled, inner, largest
from priorly.model.picks.chances import Judged, complete, judge
from priorly.model.picks.ranker import RankerArrays
from priorly.model.picks.signals.tables import SignalTables
from priorly.model.ratings.calibration.distribution import CalibrationArrays
from priorly.model.ratings.calibration.features import calibration_inputs
from priorly.model.ratings.calibration.levels import Field
from priorly.model.ratings.calibration.probabilities import probabilities, read_off
from priorly.model.ratings.conditioning.interface import EXACT_RATINGS, ITEMS_AT_ONCE
from priorly.model.ratings.conditioning.solve import condition
from priorly.model.ratings.prior import PriorArrays

_liking = inner(liking)
_LEAST_SCORE = float(np.finfo(np.float32).tiny)
_SPARE = 12
"""A round predicts this many more than are wanted, since the likeliest picks are not all among the best."""


@compiled
def search(
    tables: SignalTables, ranker: RankerArrays, prior: PriorArrays, calibration: CalibrationArrays, terms: LikingTerms,
    history: HistoryArrays, dismissal_factors: Floats, at: float, with_seen: bool, depth: int, allowed: Bools, n: int,
    most: int,
) -> tuple[NDArray[np.void], float, bool, float, Floats]:  # fmt: skip
    """Score the `depth` likeliest picks, and then whatever else could be among the best `n` that are `allowed`.

    It returns the entries, best first; a score that no other row exceeds; whether `most` entries were enough to find
    those `n`; the chance that `p_pick` is a share of; and the user's query for new items.
    """
    judged, is_rated = judge(tables, ranker, history, at), len(prior.factors) > 0
    chances, ceiling, pool = judged.chances, judged.ceiling, _pool(judged, len(tables.counts))
    if len(dismissal_factors) or not ceiling:
        complete(tables, ranker, judged, dismissal_factors)
        ceiling, pool = 0.0, np.arange(len(chances))
    is_closed, total = _ineligible(history, chances, with_seen, len(tables.counts))
    rated = len(history.items) * is_rated
    user = condition(prior, history.items[:rated], history.values[:rated], history.times[:rated], int(EXACT_RATINGS))
    entries, times = np.empty(depth + most + ITEMS_AT_ONCE, ENTRY), np.empty(1)
    allowed_scores, count, bound, bar, times[0] = np.zeros(len(entries), np.float32), 0, np.inf, 0.0, at
    while count < depth + most:
        # A score is at most the chance, so only a row whose chance is above the n-th score could still win.
        is_general = bound == np.inf and depth > 0
        size = depth if is_general else min(max(n + _SPARE, count // 2), ITEMS_AT_ONCE)
        waiting, least = np.zeros(len(pool), np.float32), max(bar, ceiling)
        for place in range(len(pool)):
            row = pool[place]
            if chances[row] > least and not is_closed[row] and (is_general or allowed[row]):
                waiting[place] = chances[row]
        places = largest(waiting, size + 1)
        if is_general:
            bound = waiting[places[-1]] if len(places) > size else ceiling
        elif not len(places):
            if ceiling <= bar:
                break
            complete(tables, ranker, judged, dismissal_factors)
            ceiling, pool = 0.0, np.arange(len(chances))
            continue
        rows = np.empty(min(len(places), size), np.int64)
        for place in range(len(rows)):
            rows[place] = pool[places[place]]
        inputs = calibration_inputs(prior, calibration.levels, user, rows, times)
        fields = read_off(calibration.levels, probabilities(calibration, inputs), inputs.noise_share)
        for place, row in enumerate(rows):
            entry, is_closed[row] = entries[count], True
            _fill(entry, int(row), chances[row], fields, place)
            score = chances[row] * (_liking(terms, entry["p_like"], entry["rating"]) if is_rated else 1.0)
            entry["score"] = max(score, _LEAST_SCORE)
            allowed_scores[count], count = entry["score"] * allowed[row], count + 1
        best = largest(allowed_scores[:count], n)
        bar = allowed_scores[best[-1]] if len(best) == n else 0.0
    return _best_first(entries[:count]), bound, count < depth + most, total, judged.reading.stage.query


@inner
def _pool(judged: Judged, trained: int) -> Ints:
    """The rows whose chances are known."""
    stage, own = judged.reading.stage, judged.reading.picks.items
    pool, size = np.empty(len(own) + len(stage.candidates) + len(judged.chances) - trained, np.int64), 0
    for rows in (own, stage.candidates[stage.own_candidates :]):
        for row in rows:
            pool[size] = row
            size += row < trained
    for row in range(trained, len(judged.chances)):
        pool[size], size = row, size + 1
    return pool[:size]


@inner
def _ineligible(history: HistoryArrays, chances: Floats, with_seen: bool, trained: int) -> tuple[Bools, float]:
    """The rows that `seen.eligible_rows` leaves out, and the chance that is left for the other trained rows."""
    is_out, rated, total = np.zeros(len(chances), np.bool_), len(history.items), 1.0
    for event in range(rated + len(history.log_items)):
        row = history.items[event] if event < rated else history.log_items[event - rated]
        kind = InteractionKind.CONSUMED.value if event < rated else history.log_kinds[event - rated]
        if not is_out[row] and (
            kind == InteractionKind.DISMISSED or (kind == InteractionKind.CONSUMED and not with_seen)
        ):
            is_out[row] = True
            total -= chances[row] * (row < trained)
    return is_out, total


@inner
def _fill(entry: np.void, row: int, chance: float, fields: Floats, place: int) -> None:
    entry["row"], entry["chance"] = row, chance
    entry["rating"], entry["p_like"] = fields[Field.RATING, place], fields[Field.P_LIKE, place]
    entry["variance"], entry["noise_variance"] = fields[Field.VARIANCE, place], fields[Field.NOISE_VARIANCE, place]
    entry["low"], entry["high"] = fields[Field.LOW, place], fields[Field.HIGH, place]


@inner
def _best_first(entries: NDArray[np.void]) -> NDArray[np.void]:
    """The first rows win a tie."""
    scores, ordered = np.empty(len(entries), np.float32), np.empty(len(entries), ENTRY)
    for place in range(len(entries)):
        scores[place] = entries[place]["score"]
    for start, found in enumerate(largest(scores, len(scores))):
        entry, hole = entries[found], start
        while hole and ordered[hole - 1]["score"] == entry["score"] and ordered[hole - 1]["row"] > entry["row"]:
            ordered[hole] = ordered[hole - 1]
            hole -= 1
        ordered[hole] = entry
    return ordered
