"""The weights of the base kernel and the time kernel, by marginal likelihood. Equation (11) of docs/model.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.scoring import scoring_step
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.time_kernel import SPANS, TimeKernel, decays, table_indices
from priorly.model.ratings.training.kernels import BaseKernel
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import Recipe

NOISE, OFFSET, QUALITY, TASTES = "noise", "offset", "quality", "tastes"
LEAST_NOISE = 0.01
"""Of the ratings' variance."""

_PIECE_ENTRIES = 100_000
_MOST_GROWTH = 4


type Vectors = Callable[[Ints], Floats]
"""From (blocks, size) places in the ratings to their items' vectors, as fitted without those ratings."""


class KernelWeights(NamedTuple):
    kernel: Floats
    time_kernel: TimeKernel
    has_tastes: bool = False
    """Whether the component of tastes was strong enough to keep."""


@dataclass(frozen=True)
class BlockSample:
    """Blocks of a few ratings of one user, with every component worked out on each. Blocks of one size lie together."""

    kernel: BaseKernel
    timed: bool
    rows: list[Ints]
    """Each is (blocks, size) places in the ratings."""
    components: list[Floats]
    """Each is (blocks, components, size, size)."""

    @classmethod
    def of(
        cls,
        kernel: BaseKernel,
        ratings: RatingMatrix,
        rows: list[Ints],
        unseen: Mapping[str, Vectors],
        timed: bool,
        threads: Threads,
    ) -> BlockSample:
        """`unseen` stands in for the linear components that were fitted to the ratings themselves."""

        def components(rows: Ints) -> Floats:
            items, (count, size) = ratings.items[rows], rows.shape
            stack = np.zeros((count, len(kernel.names) + timed * len(SPANS), size, size), np.float32)
            for place, part in enumerate(kernel.shared.values()):
                stack[:, place] = part.within(items)
            if timed:
                times = ratings.times[rows]
                gaps = table_indices(times[:, :, None] - times[:, None])
                for place, decay in enumerate(decays(), len(kernel.names)):
                    stack[:, place] = decay.take(gaps)
            diagonal = stack.reshape(count, -1, size * size)[:, :, :: size + 1]
            diagonal[:] = 1
            diagonal[:, : len(kernel.names)] = kernel.diagonals[:, items].transpose(1, 0, 2)
            for name, vectors_of in unseen.items():
                vectors = vectors_of(rows)
                stack[:, kernel.names.index(name)] = vectors @ vectors.mT
            return stack

        return cls(kernel, timed, rows, list(threads.map(components, rows)))

    def without_last(self, kernel: BaseKernel, weights: KernelWeights) -> tuple[BlockSample, KernelWeights]:
        """For a `kernel` that lacks the last of the shared components."""
        place = len(kernel.shared)
        sample = replace(self, kernel=kernel, components=[np.delete(stack, place, 1) for stack in self.components])
        return sample, weights._replace(kernel=np.delete(weights.kernel, place))

    def first_weights(self, recipe: Recipe) -> KernelWeights:
        names = self.kernel.names
        weights = [
            {NOISE: recipe.first_noise, OFFSET: recipe.first_offset}.get(name, recipe.first_shared / len(names))
            for name in names
        ]
        return KernelWeights(np.array(weights), TimeKernel(np.full(len(SPANS), recipe.first_time * self.timed)))

    def improve(
        self, weights: KernelWeights, residuals: Floats, mean_variances: Floats, recipe: Recipe, threads: Threads
    ) -> KernelWeights:
        """One step of Fisher scoring, with the average information, to weights that are not negative.

        `mean_variances` has the variance of the fitted mean for each rating. The mean was fitted to these very
        ratings, so their squared residuals are too small by that much.
        """
        names, count = self.kernel.names, self.components[0].shape[1]
        now, first = (
            np.concatenate([w.kernel, w.time_kernel.weights])[:count] for w in (weights, self.first_weights(recipe))
        )

        def score(piece: tuple[Ints, Floats]) -> tuple[Floats, Floats]:
            rows, stack = piece
            blocks, size = rows.shape
            flat = stack.reshape(blocks, count, -1)
            inverse = np.linalg.inv((now.astype(np.float32) @ flat).reshape(blocks, size, size))
            alpha = inverse @ residuals[rows][:, :, None]
            by_covariance = alpha * alpha.mT - inverse + (inverse * mean_variances[rows][:, None]) @ inverse
            products = (stack.reshape(blocks, -1, size) @ alpha).reshape(blocks, count, size)
            return (flat @ by_covariance.reshape(blocks, -1, 1)).sum((0, 2)), (products @ inverse @ products.mT).sum(0)

        gradient, information = recipe.weight_precision * (first - now), recipe.weight_precision * np.eye(count)
        for slope, curve in threads.map(score, zip(self.rows, self.components, strict=True)):
            gradient, information = gradient + slope, information + curve
        least = np.zeros(count)
        for name, floor in ((NOISE, LEAST_NOISE), (OFFSET, 1e-3)):
            least[names.index(name)] = max(now[names.index(name)] / 4, floor)
        best = scoring_step(now, gradient, information, least)
        # Residuals near zero carry no information, and the step would then have no bound.
        best *= min(_MOST_GROWTH * now.sum() / best.sum(), 1)
        return KernelWeights(best[: len(names)], TimeKernel(best[len(names) :]) if self.timed else weights.time_kernel)


def sample_blocks(ratings: RatingMatrix, recipe: Recipe) -> list[Ints]:
    """Cut each user's ratings into blocks at random, and keep as many blocks as the recipe allows."""
    rng = np.random.default_rng(0)
    block_counts = -(-ratings.lengths // recipe.weight_block)
    order, starts = ratings.random_blocks(block_counts, rng)
    sizes = np.diff(starts)
    chosen = rng.permutation(len(sizes))
    chosen = chosen[(sizes[chosen] ** 2 + 16).cumsum() <= recipe.weight_entries]
    pieces = []
    for size in np.unique(sizes[chosen])[::-1]:
        rows = order[starts[chosen[sizes[chosen] == size], None] + np.arange(size)]
        pieces += np.array_split(rows, -(-len(rows) * (size**2 + 64) // _PIECE_ENTRIES))
    return pieces
