"""One user's best items with their predictions, and a bound on all the rest: a few kilobytes that answer most lists.

No filter, no hidden item and no other user plays a part in it. An item that comes later is judged against the bound.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import Floats, History, Seen, Strategy
from priorly.model.lists.liking import LikingTerms
from priorly.model.lists.ranking import MOST_CONTENDERS, Ranking
from priorly.model.lists.rules import within_caps
from priorly.model.lists.selection import Selection
from priorly.model.lists.spec import ListSpec
from priorly.model.model import Model
from priorly.model.numerics.arrays import frozen
from priorly.model.ratings.model import Predictions

ENTRY = np.dtype(
    [(name, "f8") for name in ("rating", "low", "high")]
    + [(name, "f4") for name in ("variance", "noise_variance", "p_like", "p_pick", "score")]
    + [("row", "i4")]
)
SHALLOW, USUAL, DEEP = 32, 112, 160
"""How many of the likeliest picks are scored for a shortlist: for one that will last only minutes, for one request's
lists, and for one that will last."""
FEWEST_KEPT, FEWEST_FOR_ROWS, MOST_KEPT = 18, 41, 112
"""A shallow shortlist holds a page, and any other four rows of ten."""
_LARGEST_PAGE = 200
"""A longer list is searched for in steps between which it can be cancelled."""
_SHORT_HISTORY = 400
"""With up to so many ratings a prediction is cheap, and more are made before the search settles for rough scores."""
_NO_GROUP = frozen(np.zeros(_LARGEST_PAGE), np.intp)
_OVERHEAD = 900
"""The bytes of a kept shortlist's Python objects."""


def can_shortlist(model: Model, spec: ListSpec) -> bool:
    """Whether the list is an order by the score of `best`, under a model whose chances are personal.

    It must also have no pin of an item that exists, which only its `Selection` tells.
    """
    is_plain = not (spec.diversity or spec.max_variance) and spec.similar_to is None
    is_best = spec.strategy == Strategy.BEST and spec.seen != Seen.ONLY
    return is_best and is_plain and 0 < spec.n <= _LARGEST_PAGE and model.picks.ranker is not None


@dataclass(slots=True)
class Shortlist:
    """It holds for one trained model, history, time and `seen`."""

    entries: NDArray[np.void]
    """Of the type `ENTRY`, best first."""
    bound: float
    """No other row, of the `size` that there were, scores more. It is 0 if there is no other."""
    size: int
    query: Floats
    """What a later item's chance is worked out from."""
    rivals: tuple[int, tuple[tuple[int, float], ...]]
    """How many rows have been looked at, and those of the later ones whose chance is above the bound, with that."""

    @property
    def bytes(self) -> int:
        return _OVERHEAD + self.entries.nbytes + self.query.nbytes

    def page(self, model: Model, selection: Selection, n: int) -> Ranking | None:
        """The exact list, or None if this cannot tell it."""
        if len(model) < self.size:
            return None
        entries, bound = self.entries, self.bound
        places = selection.passes(entries["row"]).nonzero()[0]
        if len(places) <= n and bound:
            return None
        has_more = len(places) > n
        if selection.reorders:
            rows = entries["row"].take(places)
            scores = entries["score"].take(places) * selection.boosts_at(rows)
            order = np.lexsort((rows, -scores))
            order = order[within_caps(rows[order].tolist(), selection.rules.caps, n)]
            if len(order) < min(n, len(places)):
                return None
            entries, scores = entries.take(places[order]), scores[order]
        else:
            entries = entries.take(places[:n])
            scores = entries["score"]
        bar = scores.item(-1) / selection.largest_boost if has_more else 0.0
        if bar < bound or (len(model) > self.size and self._has_rival(model, selection, bar)):
            return None
        return _ranking(entries, scores, has_more)

    def _has_rival(self, model: Model, selection: Selection, bar: float) -> bool:
        """Whether a row that came later is allowed, and could score `bar`."""
        judged, rivals = self.rivals
        if judged < len(model):
            chances = model.picks.later_chances(self.query, judged)
            rivals += tuple((judged + row, chances.item(row)) for row in (chances > self.bound).nonzero()[0].tolist())
            if len(rivals) > MOST_KEPT:
                return True
            self.rivals = len(model), rivals
        rows = [row for row, chance in rivals if chance >= bar and row < len(model)]
        return bool(rows) and bool(selection.passes(np.array(rows)).any())


class Searched(NamedTuple):
    page: Ranking | None
    """None where a rule, or very many items of about the same score, left it open."""
    shortlist: Shortlist | None


def search(model: Model, history: History, at: float, spec: ListSpec, selection: Selection, depth: int = 0) -> Searched:
    """One user's list, for which `can_shortlist` holds. With a `depth`, more work gives their shortlist too."""
    from priorly.model.lists import best

    picks, ratings, n = model.picks, model.ratings, spec.n
    assert picks.tables is not None
    arrays = (
        picks.tables,
        picks.ranker_arrays,
        ratings.prior.arrays,
        ratings.calibration.arrays,
        LikingTerms.of(ratings),
    )
    user = history.arrays, picks.factors(history), ratings.prior.shift(history)
    depth, with_seen = max(depth, USUAL * selection.reorders), spec.seen == Seen.INCLUDE
    most = MOST_CONTENDERS * (2 if len(history.items) <= _SHORT_HISTORY else 1) + 3 * n
    entries, bound, is_found, query = best.search(
        *arrays, *user, float(at), with_seen, depth, selection.allowed, n + 1, most
    )
    shortlist = None
    if depth:
        count = np.count_nonzero(entries["score"] >= bound)
        bound = entries["score"].item(MOST_KEPT) if count > MOST_KEPT else bound
        kept = entries[: min(count, MOST_KEPT)].copy()
        shortlist = Shortlist(kept, bound, len(model), query.copy(), (len(model), ()))
        if selection.reorders:
            return Searched(shortlist.page(model, selection, n), shortlist)
    places = selection.allowed.take(entries["row"]).nonzero()[0]
    page = entries.take(places[:n])
    return Searched(_ranking(page, page["score"], len(places) > n) if is_found else None, shortlist)


def _ranking(entries: NDArray[np.void], scores: Floats, has_more: bool) -> Ranking:
    predictions = Predictions(
        entries["rating"],
        entries["variance"],
        entries["noise_variance"],
        entries["low"],
        entries["high"],
        entries["p_like"],
    )
    return Ranking(
        entries["row"].astype(np.intp), scores, predictions, _NO_GROUP[: len(entries)], entries["p_pick"], has_more
    )
