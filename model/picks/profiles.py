"""Short vectors that place each item by its audience and by its features, to carry a user's broad leaning to it."""

import numpy as np
from scipy import sparse

from priorly.model.data import Dataset, Floats, Ints
from priorly.model.features.vocabulary import Vocabulary

AUDIENCE_WIDTH, CONTENT_WIDTH = 48, 32
PROFILED = 50_000
"""Only this many of the most picked items have a profile."""


def audience_profiles(picked: sparse.csr_array, passes: int) -> Floats:
    """Unit rows, from the leading components of the degree-normalised users x items matrix."""
    scaled = picked.copy()
    scaled.data /= np.sqrt(np.bincount(picked.indices) + 3, dtype=np.float32)[picked.indices]
    lengths = np.diff(picked.indptr)
    scaled.data /= np.repeat(np.sqrt(lengths + 1, dtype=np.float32), lengths)
    profiles = _components(scaled, AUDIENCE_WIDTH, passes)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9
    return profiles


def content_profiles(dataset: Dataset, counts: Ints) -> Floats:
    """A row for every item of the catalogue, from the leading components of its features' tokens, centred on picks."""
    profiles = np.zeros((len(counts), CONTENT_WIDTH), np.float32)
    rows = np.argsort(-counts, kind="stable")[:PROFILED]
    features = [dataset.features[row] for row in rows]
    tokens = Vocabulary.of(features, dataset.kinds).encode(features)
    if tokens.nnz:
        components = _components(tokens.T, CONTENT_WIDTH, passes=3)
        components -= np.average(components, axis=0, weights=counts[rows])
        profiles[rows] = components / (np.sqrt(np.vecdot(components, components).mean()) + 1e-6)
    return profiles


def _components(matrix: sparse.csr_array | sparse.csc_array, width: int, passes: int) -> Floats:
    """V Σ of a randomised SVD, up to a factor: a row for each column of `matrix`."""
    sketch: Floats = np.random.default_rng(0).standard_normal((matrix.shape[1], width), np.float32)
    for _ in range(passes):
        sketch = matrix.T @ (matrix @ _whiten(sketch, 1))
    return _whiten(sketch, 0.5)


def _whiten(columns: Floats, power: float) -> Floats:
    """The principal components, each divided by this power of its length. Those that are only rounding become zero."""
    precise = columns.astype(np.float64)
    squares, axes = np.linalg.eigh(precise.T @ precise)
    squares[squares <= 1e-9 * squares[-1]] = np.inf
    whitened: Floats = columns @ (axes / squares ** (power / 2)).astype(np.float32)
    return whitened
