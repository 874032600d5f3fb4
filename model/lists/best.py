"""The kernel for one user's best items: history, candidates, ranker, posterior and calibration in one call."""

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import Bools, Floats, InteractionKind, Ints
from priorly.model.data.events import HistoryArrays
from priorly.model.lists.liking import LikingTerms, liking
from priorly.model.lists.shortlist import ENTRY, FEWEST_FOR_ROWS, FEWEST_KEPT, USUAL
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
_LEAST_TOTAL = 1e-7
"""The rounding error in a sum of chances."""
_SPARE = 12
"""A round predicts this many more than are wanted, since the likeliest picks are not all among the best."""


@compiled
def search(
    tables: SignalTables, ranker: RankerArrays, prior: PriorArrays, calibration: CalibrationArrays, terms: LikingTerms,
    history: HistoryArrays, factors: Floats, shift: Floats, at: float, with_seen: bool, depth: int, allowed: Bools,
    n: int, most: int,
) -> tuple[NDArray[np.void], float, bool, Floats]:  # fmt: skip
    """Score whatever could be among the best `n` that are `allowed`.

    With a `depth`, it first scores that many of the likeliest picks, and all that could be among the best few dozen
    without a filter.

    It returns the entries, best first; a score that no other row exceeds; whether `most` entries were enough to find
    those `n`; and the user's query for new items.
    """
    judged, is_rated = judge(tables, ranker, history, at), len(prior.factors) > 0
    chances, ceiling, pool = judged.chances, judged.ceiling, _pool(judged, len(tables.counts))
    if len(factors) or not ceiling:
        complete(tables, ranker, judged, factors)
        ceiling, pool = 0.0, np.arange(len(chances))
    is_closed, total = _ineligible(history, chances, with_seen, len(tables.counts))
    rated = len(history.items) * is_rated
    user = condition(
        prior, history.items[:rated], history.values[:rated], history.times[:rated], shift, int(EXACT_RATINGS)
    )
    entries, times = np.empty(depth + most + ITEMS_AT_ONCE, ENTRY), np.empty(1)
    count, bound, times[0] = 0, 0.0, at
    for is_general in (True, False):
        wanted = (FEWEST_KEPT if depth < USUAL else FEWEST_FOR_ROWS) if is_general else n
        while count < depth + most and (depth or not is_general):
            # A score is at most the chance, so only a row whose chance is above the wanted score could still win.
            bar, waiting = _nth_score(entries[:count], wanted, allowed, is_general), np.zeros(len(pool), np.float32)
            least, left = ceiling if is_general and not count else max(bar, ceiling), ceiling
            for place in range(len(pool)):
                row = pool[place]
                if not is_closed[row] and (is_general or allowed[row]):
                    waiting[place], left = chances[row] * (chances[row] > least), max(left, chances[row])
            size = depth if is_general and not count else min(max(wanted + _SPARE, count // 2), ITEMS_AT_ONCE)
            places, bound = largest(waiting, size), left if is_general else bound
            if not len(places):
                if ceiling <= bar:
                    break
                complete(tables, ranker, judged, factors)
                ceiling, pool = 0.0, np.arange(len(chances))
                continue
            rows = np.empty(len(places), np.int64)
            for place in range(len(rows)):
                rows[place] = pool[places[place]]
            inputs = calibration_inputs(prior, calibration.levels, user, rows, times)
            fields = read_off(calibration.levels, probabilities(calibration, inputs), inputs.noise_share)
            for place, row in enumerate(rows):
                entry, is_closed[row], count = entries[count], True, count + 1
                _fill(entry, int(row), min(chances[row] / max(total, _LEAST_TOTAL), 1.0), fields, place)
                score = chances[row] * (_liking(terms, entry["p_like"], entry["rating"]) if is_rated else 1.0)
                entry["score"] = max(score, _LEAST_SCORE)
    return _best_first(entries[:count]), bound, count < depth + most, judged.reading.stage.query


@inner
def _nth_score(entries: NDArray[np.void], n: int, allowed: Bools, of_all: bool) -> float:
    """0 if there are fewer."""
    scores = np.empty(len(entries), np.float32)
    for place in range(len(entries)):
        scores[place] = entries[place]["score"] * (of_all or allowed[entries[place]["row"]])
    best = largest(scores, n)
    return float(np.float64(scores[best[-1]])) if len(best) == n else 0.0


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
def _fill(entry: np.void, row: int, p_pick: float, fields: Floats, place: int) -> None:
    entry["row"], entry["p_pick"] = row, p_pick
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
