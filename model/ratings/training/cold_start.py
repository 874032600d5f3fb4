"""The regression from features to factors that places new items. Equation (16) of docs/model.md."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Bools, FeatureType, Floats
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.numerics.conjugate_gradients import conjugate_gradients
from priorly.model.numerics.threads import Threads, slices
from priorly.model.ratings.prior import ColdStart, ItemRows, ItemStat
from priorly.model.ratings.training.recipe import NEW_SHARE

MAX_ITEMS = 20_000

_PENALTIES = (8, 30), (3, 15)
"""The ridge penalties to choose from, for words and for other tokens."""
_LEADING = 6
_STEPS = 12


@dataclass(frozen=True)
class ColdStartFit:
    full: ColdStart
    without_unseen: ColdStart
    """Fitted without the `unseen` items, so that their ratings can show how well a new item is placed."""
    unseen: Bools

    @classmethod
    def of(
        cls, vocabulary: Vocabulary, tokens: csr_array, items: ItemRows, rank: int, threads: Threads
    ) -> ColdStartFit:
        """`tokens` and `items` are of rated items. The penalties and the variance are chosen on the unseen ones."""
        counts = items.stats[:, ItemStat.RATING_COUNT]
        weights = np.sqrt(counts) * counts / (counts + 10)
        weights /= weights.mean()
        unseen = np.arange(len(counts)) % 3 == 2
        centre = np.average(items.factors, 0, weights)
        targets, seen_weights = items.factors - centre, weights * ~unseen

        def mean_squared_errors(coefficients: Floats, columns: slice | list[int] = slice(None)) -> Floats:
            """For each column. With fewer than three items nothing is unseen, and all count."""
            rows = unseen | ~unseen.any()
            return np.average((targets[rows][:, columns] - tokens[rows] @ coefficients) ** 2, 0, weights[rows])

        is_text = np.array([kind == FeatureType.TEXT for kind in vocabulary.kinds], bool)[vocabulary.owners]
        options = [np.where(is_text, *pair).astype(np.float32) for pair in product(*_PENALTIES)]
        leading = [*range(min(_LEADING, rank)), rank]
        solve = _Ridge(tokens, seen_weights)
        scores = threads.map(
            lambda penalties: mean_squared_errors(solve(targets[:, leading], penalties), leading).sum(), options
        )
        penalties = options[int(np.argmin(list(scores)))]

        def fit(ridge: _Ridge) -> Floats:
            parts = threads.map(lambda columns: ridge(targets[:, columns], penalties), slices(targets.shape[1], 48))
            return np.concatenate(list(parts), 1)

        without_unseen = fit(solve)
        usual = np.average(items.stats, 0, weights)
        stats = np.zeros((2, len(usual)), np.float32)
        without = mean_squared_errors(np.zeros_like(without_unseen))
        for row, squares in zip(
            stats, (without, np.minimum(mean_squared_errors(without_unseen), without)), strict=True
        ):
            row[ItemStat.MEAN_VARIANCE] = squares[rank] + usual[ItemStat.MEAN_VARIANCE]
            row[ItemStat.OWN_VARIANCE] = squares.sum() + usual[ItemStat.MEAN_VARIANCE] + usual[ItemStat.OWN_VARIANCE]
            row[ItemStat.NOISE_VARIANCE] = usual[ItemStat.NOISE_VARIANCE]

        # The intercept weighs each item by how often new items like it will be asked about. Items rated once stand
        # for obscure new items (the Good–Turing estimate), and the rest of `NEW_SHARE` goes by popularity.
        once = counts == 1
        demand = once + counts * max(NEW_SHARE - once.sum() / counts.sum(), 1e-3)

        def cold_start(coefficients: Floats, rows: Bools) -> ColdStart:
            intercept = np.average(items.factors[rows] - tokens[rows] @ coefficients, 0, demand[rows])
            return ColdStart(vocabulary, coefficients, intercept.astype(np.float32), stats)

        return cls(
            cold_start(fit(_Ridge(tokens, weights)), counts > 0),
            cold_start(without_unseen, unseen | ~unseen.any()),
            unseen,
        )


class _Ridge:
    """Weighted ridge regression of many columns at once, by conjugate gradients."""

    def __init__(self, tokens: csr_array, weights: Floats) -> None:
        self._tokens, self._weighted = tokens, csr_array(tokens.T * weights)
        self._diagonal = (tokens * tokens).T @ weights

    def __call__(self, targets: Floats, penalties: Floats) -> Floats:
        moments, diagonal = self._weighted @ targets, (self._diagonal + penalties)[:, None]
        return conjugate_gradients(
            lambda vectors: self._weighted @ (self._tokens @ vectors) + penalties[:, None] * vectors,
            lambda residual: residual / diagonal,
            np.zeros_like(moments),
            moments,
            _STEPS,
            by_column=True,
        )
