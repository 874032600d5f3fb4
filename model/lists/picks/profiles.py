"""Short vectors that place each item by its audience, to carry a user's broad leaning to items with few picks."""

import numpy as np
from scipy import sparse

from priorly.model.data import Floats

WIDTH = 48


def audience_profiles(picked: sparse.csr_array, passes: int, rng: np.random.Generator) -> Floats:
    """Unit rows (items x at most `WIDTH`) from a randomised SVD of the degree-normalised matrix of picks."""
    scaled = picked.copy()
    scaled.data /= np.sqrt(np.bincount(picked.indices) + 3, dtype=np.float32)[picked.indices]
    lengths = np.diff(picked.indptr)
    scaled.data /= np.repeat(np.sqrt(lengths + 1, dtype=np.float32), lengths)
    sketch = rng.standard_normal((picked.shape[1], WIDTH), np.float32)
    for _ in range(passes):
        sketch = scaled.T @ (scaled @ _whiten(sketch, 1))
    # The sketch is now near V Σ², and the profiles are V Σ.
    profiles = _whiten(sketch, 0.5)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9
    return profiles


def _whiten(columns: Floats, power: float) -> Floats:
    """The principal components, each divided by this power of its length."""
    precise = columns.astype(np.float64)
    squares, axes = np.linalg.eigh(precise.T @ precise)
    kept = squares > 1e-9 * squares[-1]
    whitened: Floats = columns @ (axes[:, kept] / squares[kept] ** (power / 2)).astype(np.float32)
    return whitened
