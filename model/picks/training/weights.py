"""How much each kind of pick counts, and each feature of an item. Both are estimated from what users pick together."""

import numpy as np
from scipy import sparse

from priorly.model.data import Floats, Ints
from priorly.model.data.events import run_starts
from priorly.model.features.tokens import ItemTokens
from priorly.model.numerics.threads import Threads
from priorly.model.picks.content import TokenWeights
from priorly.model.picks.events import KINDS, Picks
from priorly.model.picks.training.graphs import together
from priorly.model.picks.training.matrix import pick_matrix

PAIRS = 30_000
"""Of picks, sampled for each estimate."""
LEAST_KIND_WEIGHT, LEAST_FEATURE_WEIGHT = 0.1, 0.03
"""As a share of the largest."""
PRIOR_PAIRS = 100
"""Each estimate starts as if from so many pairs that showed no difference."""


def equal_kind_weights() -> Floats:
    return np.ones(max(KINDS.values()) + 1, np.float32)


def kind_weights(picks: Picks, size: int, threads: Threads, rng: np.random.Generator) -> Floats:
    """By kind: how well a pick of that kind foretells the user's other picks, against the kind that does best.

    Most users give a graph of what goes together. The others' pairs of picks are looked up in it.
    """
    weights, is_tried = equal_kind_weights(), picks.users % 5 == 0
    if len(np.unique(picks.kinds)) < 2 or is_tried.all():
        return weights
    known, tried = picks[~is_tried], picks[is_tried]
    picked = pick_matrix(known, np.ones(len(known), np.float32), size)[0]
    graph = together(picked, picked.sum(axis=0), 64, threads).matrix(size).copy()
    graph.sort_indices()
    first, second = _pairs(tried, rng, reach=20)
    if not len(first):
        return weights
    kinds, found = tried.kinds[first], np.sqrt(graph[tried.items[first], tried.items[second]])
    counts, prior = np.bincount(kinds, minlength=len(weights)), PRIOR_PAIRS * (found.mean() + 1e-9)
    means = (np.bincount(kinds, found, len(weights)) + prior) / (counts + PRIOR_PAIRS)
    return np.asarray(np.clip(means / means[counts > 0].max(), LEAST_KIND_WEIGHT, 1), np.float32)


def token_weights(tokens: ItemTokens, picks: Picks, rng: np.random.Generator) -> TokenWeights:
    """A token's weight is its rarity, times Fisher's discriminant for its feature: how much more alike in that feature
    one user's nearby picks are than picks at random, over the variance of that likeness."""
    matrix, vocabulary = tokens.matrix, tokens.vocabulary
    features, width = len(vocabulary.names), matrix.shape[1]
    if not matrix.nnz:
        return TokenWeights(vocabulary, np.ones(width, np.float32))
    # The vocabulary has already weighted words by their rarity.
    rarity = np.log1p(matrix.shape[0] / np.maximum(np.bincount(matrix.indices, minlength=width), 1)) / vocabulary.rarity
    owners = sparse.csr_array((np.ones(width), (np.arange(width), vocabulary.owners)), (width, features))
    weighted = matrix @ sparse.diags_array(rarity)
    squares = weighted.power(2) @ owners
    rarity /= np.sqrt((squares.sum(axis=0) + 1e-9) / (squares.sign().sum(axis=0) + 1e-9))[vocabulary.owners]
    weighted = (matrix @ sparse.diags_array(rarity)).tocsr()

    def moments(first: Ints, second: Ints) -> tuple[Floats, Floats]:
        likeness = weighted[picks.items[first]].multiply(weighted[picks.items[second]]) @ owners
        means = likeness.sum(axis=0) / max(len(first), 1)
        return means, likeness.power(2).sum(axis=0) / max(len(first), 1) - means**2

    first, second = _pairs(picks, rng, reach=3)
    (near, near_variance), (far, far_variance) = moments(first, second), moments(first, rng.permutation(second))
    gains = np.maximum(near - far, 0) / (near_variance + far_variance + 0.01) * len(first) + 0.1 * PRIOR_PAIRS
    shares = np.maximum(gains / gains.max(), LEAST_FEATURE_WEIGHT)
    return TokenWeights(vocabulary, (rarity * np.sqrt(shares)[vocabulary.owners]).astype(np.float32))


def _pairs(picks: Picks, rng: np.random.Generator, reach: int) -> tuple[Ints, Ints]:
    """Places of two picks of different items by one user, at most `reach` places apart, either way round."""
    starts = run_starts(picks.users)
    lengths = np.diff(starts)
    # Heavy users count by the root of their picks.
    owners = rng.choice(len(lengths), min(PAIRS, 4 * len(picks)), p=np.sqrt(lengths) / np.sqrt(lengths).sum())
    first = rng.integers(starts[owners], starts[owners + 1])
    second = rng.integers(np.maximum(first - reach, starts[owners]), np.minimum(first + reach + 1, starts[owners + 1]))
    differ = picks.items[first] != picks.items[second]
    return first[differ], second[differ]
