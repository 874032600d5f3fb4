"""The best n items under a strategy, found without predicting the whole catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.lists.diversity import diversify, pool_size
from priorly.model.lists.strategies import Scorer, Strategy, scorer_for
from priorly.model.lists.tastes import Taste
from priorly.model.numerics.top import OUT, top_set
from priorly.model.ratings.model import Predictions

if TYPE_CHECKING:
    from priorly.model.model import Model

MOST_CONTENDERS = 2048
"""No more than this many, beyond 2n, are predicted once n items are in hand."""
MOST_GUESSES = 16_384
LARGEST_BATCH = 16_384

_FIELDS = ("rating", "variance", "noise_variance", "low", "high", "p_like")


@dataclass(frozen=True)
class Ranking:
    """Best first. Each prediction is that of `members[i]`, the place in `tastes` of whoever would rate it lowest."""

    items: Ints
    scores: Floats
    predictions: Predictions
    members: Ints


def rank(
    model: "Model",
    tastes: Sequence[Taste],
    allowed: Bools,
    n: int,
    *,
    at: float,
    strategy: Strategy = Strategy.BEST,
    diversity: float = 0.0,
    max_variance: float | None = None,
    seed: int | None = None,
) -> Ranking:
    """A list for one user or a group, of exactly n rows whenever that many are `allowed` and sure enough.

    `diversity` goes from 0 to 1. `max_variance` must hold for every member. `seed` makes `explore` repeatable.
    """
    if not tastes:
        raise ValueError("A list needs at least one user's taste.")
    if len(allowed) != len(model.picks):
        raise ValueError(f"`allowed` has {len(allowed)} entries, but the model has {len(model.picks)} items.")
    if n < 0 or not 0 <= diversity <= 1:
        raise ValueError("`n` must not be negative, and `diversity` must be from 0 to 1.")
    scorer = scorer_for(strategy, model, tastes, allowed, at, seed)
    wanted = pool_size(n) if diversity else n
    rows, scores, table = _search(scorer, allowed, wanted, max_variance)
    order = np.lexsort((rows, -scores))[:wanted]
    scores = scores[order]
    if diversity and len(order):
        places, scores = diversify(model.ratings.correlation, rows[order], scorer.merits(scores), diversity, n)
        order = order[places]
    members, *fields = table[:, order]
    return Ranking(rows[order], scores, Predictions(*fields), members.astype(np.intp))


def _search(scorer: Scorer, allowed: Bools, n: int, max_variance: float | None) -> tuple[Ints, Floats, Floats]:
    """Judge items in order of promise until n qualify, and then those that could still beat the n-th."""
    waiting = np.where(allowed, scorer.promise, OUT)
    batches, found, size = [], 0, min(scorer.first_look(n), max(n, LARGEST_BATCH))
    while True:
        rows = top_set(waiting, size)
        waiting[rows] = OUT
        batches.append(_judge(scorer, rows, max_variance))
        found += len(batches[-1][0])
        if len(rows) < size or not n:
            return _joined(batches)
        if found >= n:
            break
        size = min(4 * size, max(n, LARGEST_BATCH))

    rows, scores, _ = judged = _joined(batches)
    needed = scorer.needed(float(np.partition(scores, -n)[-n]), rows, scores)
    contenders = (waiting >= needed).nonzero()[0]
    most = MOST_CONTENDERS + 2 * n
    if len(contenders) > most:
        contenders = contenders[top_set(waiting[contenders], MOST_GUESSES + 2 * n)]
        contenders = contenders[top_set(scorer.guesses(contenders), most)]
    return _joined([judged, _judge(scorer, contenders, max_variance)]) if len(contenders) else judged


def _judge(scorer: Scorer, rows: Ints, max_variance: float | None) -> tuple[Ints, Floats, Floats]:
    """The rows that qualify, their scores, and a column each: the least keen member, then that member's prediction."""
    opinions = [taste.posterior.predict(rows, scorer.at) for taste in scorer.tastes]
    table = np.zeros((1 + len(_FIELDS), len(rows)))
    table[1:] = [getattr(opinions[0], name) for name in _FIELDS]
    for member, opinion in enumerate(opinions[1:], 1):
        lower = opinion.rating < table[1]
        table[0, lower], table[1:, lower] = member, [getattr(opinion, name)[lower] for name in _FIELDS]
    scores = scorer.scores(rows, opinions)
    if max_variance is None:
        return rows, scores, table
    sure = np.max([opinion.variance for opinion in opinions], axis=0) <= max_variance
    return rows[sure], scores[sure], table[:, sure]


def _joined(batches: Sequence[tuple[Ints, Floats, Floats]]) -> tuple[Ints, Floats, Floats]:
    if len(batches) == 1:
        return batches[0]
    rows, scores, table = (np.concatenate(parts, axis=-1) for parts in zip(*batches, strict=True))
    return rows, scores, table
