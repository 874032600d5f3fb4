"""The regression from features to factors that places new items. Equation (16) of docs/model.md."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Bools, FeatureType, Floats
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.numerics.threads import Threads, slices
from priorly.model.ratings.prior import Items, Placement, Trait

MAX_ITEMS = 20_000
NEW_SHARE = 0.05
"""The share of predictions that are taken to be for new items."""

_PENALTIES = (8, 30), (3, 15)
"""The ridge penalties to choose from, for words and for other tokens."""
_LEADING = 6
_STEPS = 12


@dataclass(frozen=True)
class Placements:
    full: Placement
    blind: Placement
    """Fitted without the `unseen` items, so that their ratings can show how well a new item is placed."""
    unseen: Bools

    @classmethod
    def of(cls, vocabulary: Vocabulary, tokens: csr_array, items: Items, rank: int, threads: Threads) -> "Placements":
        """`tokens` and `items` are of rated items. The penalties and the variance are chosen on the unseen ones."""
        counts = items.traits[:, Trait.COUNT]
        weights = np.sqrt(counts) * counts / (counts + 10)
        weights /= weights.mean()
        unseen = np.arange(len(counts)) % 3 == 2
        centre = np.average(items.factors, 0, weights)
        targets, seen_weights = items.factors - centre, weights * ~unseen

        def misses(coefficients: Floats, columns: slice | list[int] = slice(None)) -> Floats:
            """The mean square in each column. With fewer than three items nothing is unseen, and all count."""
            rows = unseen | ~unseen.any()
            return np.average((targets[rows][:, columns] - tokens[rows] @ coefficients) ** 2, 0, weights[rows])

        is_text = np.array([kind == FeatureType.TEXT for kind in vocabulary.kinds], bool)[vocabulary.owners]
        options = [np.where(is_text, *pair).astype(np.float32) for pair in product(*_PENALTIES)]
        leading = [*range(min(_LEADING, rank)), rank]
        solve = _Ridge(tokens, seen_weights)
        scores = threads.map(lambda penalties: misses(solve(targets[:, leading], penalties), leading).sum(), options)
        penalties = options[int(np.argmin(list(scores)))]

        def fit(ridge: _Ridge) -> Floats:
            parts = threads.map(lambda columns: ridge(targets[:, columns], penalties), slices(targets.shape[1], 48))
            return np.concatenate(list(parts), 1)

        blind = fit(solve)
        usual = np.average(items.traits, 0, weights)
        traits = np.zeros((2, len(usual)), np.float32)
        without = misses(np.zeros_like(blind))
        for row, squares in zip(traits, (without, np.minimum(misses(blind), without)), strict=True):
            row[Trait.DOUBT] = squares[rank] + usual[Trait.DOUBT]
            row[Trait.OWN] = squares.sum() + usual[Trait.DOUBT] + usual[Trait.OWN]
            row[Trait.NOISE] = usual[Trait.NOISE]

        # Of the ratings to come, obscure items will take the share that items rated once have now (Good and Turing).
        # Any more that go to new items go to fresh arrivals, and mostly to those that turn out popular.
        once = counts == 1
        demand = once + counts * max(NEW_SHARE - once.sum() / counts.sum(), 1e-3)

        def placement(coefficients: Floats, rows: Bools) -> Placement:
            intercept = np.average(items.factors[rows] - tokens[rows] @ coefficients, 0, demand[rows])
            return Placement(vocabulary, coefficients, intercept.astype(np.float32), traits)

        return cls(
            placement(fit(_Ridge(tokens, weights)), counts > 0), placement(blind, unseen | ~unseen.any()), unseen
        )


class _Ridge:
    """Weighted ridge regression of many columns at once, by conjugate gradients."""

    def __init__(self, tokens: csr_array, weights: Floats) -> None:
        self._tokens, self._weighted = tokens, csr_array(tokens.T * weights)
        self._diagonal = (tokens * tokens).T @ weights

    def __call__(self, targets: Floats, penalties: Floats) -> Floats:
        gradient = self._weighted @ targets
        solution, direction, size = np.zeros_like(gradient), np.zeros_like(gradient), np.ones(1, np.float32)
        for _ in range(_STEPS):
            steepest, last = gradient / (self._diagonal + penalties)[:, None], size
            size = (gradient * steepest).sum(0) + 1e-30
            direction = steepest + size / last * direction
            curved = self._weighted @ (self._tokens @ direction) + penalties[:, None] * direction
            length = size / ((direction * curved).sum(0) + 1e-20)
            solution += length * direction
            gradient -= length * curved
        return np.asarray(solution)
