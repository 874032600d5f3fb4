"""The best n items under a strategy, found without predicting the whole catalogue."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from priorly.model.data import Bools, Floats, Ints, ModelError, Strategy
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand
from priorly.model.lists.diversity import diversify, pool_size
from priorly.model.lists.rules import PageRules, fill_page
from priorly.model.lists.similar import ScoredRows
from priorly.model.lists.strategies import ListScorer, by_similarity, scorer_for
from priorly.model.model import Model
from priorly.model.numerics.top import OUT, top_set
from priorly.model.ratings.model import Posterior, Predictions

MOST_CONTENDERS = 2048
"""No more than this many, beyond 2n, are predicted once n items are in hand."""
MOST_ROUGH_SCORES = 16_384
LARGEST_BATCH = 16_384

_FIELDS = ("rating", "variance", "noise_variance", "low", "high", "p_like")


@dataclass(slots=True)
class Ranking:
    """Best first. Each prediction is that of `members[i]`, the place in the group of whoever would rate it lowest."""

    items: Ints
    scores: Floats
    predictions: Predictions
    members: Ints
    p_pick: Floats
    has_more: bool
    """Whether a row qualifies that is not among these."""


def rank(
    model: Model,
    posteriors: Sequence[Posterior],
    allowed: Bools,
    n: int,
    *,
    at: float,
    strategy: Strategy = Strategy.BEST,
    diversity: float = 0.0,
    max_variance: float | None = None,
    seed: int | None = None,
    arrivals: Ints | None = None,
    eligible: Bools | None = None,
    demand: Demand | None = None,
    chances: Chances | None = None,
    boosts: Floats | None = None,
    rules: PageRules | None = None,
    similar: ScoredRows | None = None,
) -> Ranking:
    """A list for one user or a group, of exactly n rows whenever that many are `allowed` and sure enough.

    `diversity` goes from 0 to 1. `max_variance` must hold for every member. `seed` makes `explore` repeatable.
    `arrivals` numbers the rows in the order in which their items came, for `newest`. `p_pick` is a share of the
    `eligible` rows, which are the allowed ones unless given. `boosts` multiply the rows' scores. `similar` has the
    only rows to list, with the scores that order them in place of the strategy's.
    """
    if not posteriors:
        raise ModelError("A list needs at least one user.")
    if len(allowed) != len(model.picks):
        raise ModelError(f"`allowed` has {len(allowed)} entries, but the model has {len(model.picks)} items.")
    if n < 0 or not 0 <= diversity <= 1:
        raise ModelError("`n` must not be negative, and `diversity` must be from 0 to 1.")
    demand = demand or Demand()
    chances = chances or Chances.of(model, demand, [posterior.history for posterior in posteriors], at)
    eligible = allowed if eligible is None else eligible
    if similar is None:
        scorer = scorer_for(strategy, model, posteriors, chances, at, demand=demand, seed=seed, arrivals=arrivals)
        diversity = 0 if strategy == Strategy.NEWEST else diversity
    else:
        scorer = by_similarity(posteriors, at, similar, len(allowed))
        allowed = allowed & (scorer.priorities > 0)
    if boosts is not None and scorer.scales_with_priority:
        scorer, boosts = replace(scorer, priorities=scorer.priorities * boosts), None
    search = _Search(model, scorer, boosts, diversity, max_variance)
    if rules and (rules.pins or rules.caps):
        (rows, scores, table), has_more = search.page(allowed, n, rules)
    else:
        rows, scores, table = search.best(allowed, n + 1)
        rows, scores, table, has_more = rows[:n], scores[:n], table[:, :n], len(rows) > n
    members, *fields = table
    p_pick = chances.p_pick(rows, eligible)
    return Ranking(rows, scores, Predictions(*fields), members.astype(np.intp), p_pick, has_more)


@dataclass(frozen=True)
class _Search:
    """Its methods give rows, their scores, and a table as `_score` makes it."""

    model: Model
    scorer: ListScorer
    boosts: Floats | None
    """Those that the scorer's priorities do not hold already."""
    diversity: float
    max_variance: float | None

    def best(self, allowed: Bools, n: int) -> tuple[Ints, Floats, Floats]:
        wanted = pool_size(n) if self.diversity else n
        parts: Iterable[Bools] = [allowed]
        if self.boosts is not None and allowed.any():
            # Among rows with the same boost the order is the plain one, so the best are among the best of each part.
            parts = (allowed & (self.boosts == boost) for boost in np.unique(self.boosts[allowed]))
        found = [_search(self.scorer, part, wanted, self.max_variance) for part in parts]
        rows, scores, table = self._boosted(*_joined(found))
        order = np.lexsort((rows, -scores))[:wanted]
        scores = scores[order]
        if self.diversity and len(order):
            places, scores = diversify(self.model, rows[order], self.scorer.relevance(scores), self.diversity, n)
            order = order[places]
        return rows[order], scores, table[:, order]

    def page(self, allowed: Bools, n: int, rules: PageRules) -> tuple[tuple[Ints, Floats, Floats], bool]:
        """The page under pins and caps, and whether more rows qualify."""
        found = []
        if pinned := [row for row in rules.pins if allowed[row]]:
            found.append(self._boosted(*_score(self.scorer, np.array(pinned), self.max_variance)))
            pinned = found[0][0].tolist()

        def best(among: Bools, count: int) -> list[int]:
            found.append(self.best(among, count))
            return [int(row) for row in found[-1][0]]

        rules = rules._replace(pins={row: rules.pins[row] for row in pinned})
        page, has_more = fill_page(best, allowed, n, rules)
        rows, scores, table = _joined(found)
        places = {row: place for place, row in enumerate(rows.tolist())}
        order = np.array([places[row] for row in page], np.intp)
        scores, is_free = scores[order], ~np.isin(rows[order], pinned)
        # With diversity, each round's scores start again from 1.
        scores[is_free] = np.minimum.accumulate(scores[is_free])
        return (rows[order], scores, table[:, order]), has_more

    def _boosted(self, rows: Ints, scores: Floats, table: Floats) -> tuple[Ints, Floats, Floats]:
        return rows, scores if self.boosts is None else scores * self.boosts[rows], table


def _search(scorer: ListScorer, allowed: Bools, n: int, max_variance: float | None) -> tuple[Ints, Floats, Floats]:
    """Score items in order of priority until n qualify, and then those that could still beat the n-th."""
    waiting = np.where(allowed, scorer.priorities, OUT)
    batches, found, size = [], 0, min(scorer.first_batch(n), max(n, LARGEST_BATCH))
    while True:
        rows = top_set(waiting, size)
        waiting[rows] = OUT
        batches.append(_score(scorer, rows, max_variance))
        found += len(batches[-1][0])
        if len(rows) < size or not n:
            return _joined(batches)
        if found >= n:
            break
        size = min(4 * size, max(n, LARGEST_BATCH))

    rows, scores, _ = scored = _joined(batches)
    least_priority = scorer.least_priority(float(np.partition(scores, -n)[-n]), rows, scores)
    contenders = (waiting >= least_priority).nonzero()[0]
    most = MOST_CONTENDERS + 2 * n
    if len(contenders) > most:
        contenders = contenders[top_set(waiting[contenders], MOST_ROUGH_SCORES + 2 * n)]
        contenders = contenders[top_set(scorer.rough_scores(contenders), most)]
    return _joined([scored, _score(scorer, contenders, max_variance)]) if len(contenders) else scored


def _score(scorer: ListScorer, rows: Ints, max_variance: float | None) -> tuple[Ints, Floats, Floats]:
    """The rows that qualify, their scores, and a column each: the least keen member, then that member's prediction."""
    by_member = [posterior.predict(rows, scorer.at) for posterior in scorer.posteriors]
    table = np.zeros((1 + len(_FIELDS), len(rows)))
    table[1:] = [getattr(by_member[0], name) for name in _FIELDS]
    for member, predictions in enumerate(by_member[1:], 1):
        lower = predictions.rating < table[1]
        table[0, lower], table[1:, lower] = member, [getattr(predictions, name)[lower] for name in _FIELDS]
    scores = scorer.scores(rows, by_member)
    if max_variance is None:
        return rows, scores, table
    sure = np.max([predictions.variance for predictions in by_member], axis=0) <= max_variance
    return rows[sure], scores[sure], table[:, sure]


def _joined(batches: Sequence[tuple[Ints, Floats, Floats]]) -> tuple[Ints, Floats, Floats]:
    if len(batches) == 1:
        return batches[0]
    rows, scores, table = (np.concatenate(parts, axis=-1) for parts in zip(*batches, strict=True))
    return rows, scores, table
