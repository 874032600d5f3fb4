"""EASE (Steck 2019) on the most picked items: each item's column of the 0/1 matrix X regressed on all the others.

P = (XᵀX + Λ)⁻¹,  weight of item k for item i = −P[k,i] / P[i,i]
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from priorly.model.data import Floats, Ints, ModelError

DENSE_SHARE = 0.03
"""A user with this share of the items is cheaper to add to XᵀX as a dense row."""
DENSE_ROWS = 2048


@dataclass(frozen=True)
class Ease:
    """Row k holds item k's weights for every item, as bytes in units of `steps[k]`."""

    weights: Ints
    steps: Floats

    @classmethod
    def solve(cls, gram: Floats, penalty: float) -> "Ease":
        weights = regress(gram, penalty)
        steps = np.abs(weights).max(axis=1, initial=1e-12) / 127
        weights /= steps[:, None]
        return cls(np.rint(weights, out=weights).astype(np.int8), steps)

    def __len__(self) -> int:
        return len(self.steps)

    def scores(self, items: Ints, pick_weights: Floats) -> Floats:
        """A row of scores for each row of `pick_weights`, which has a column for each of `items`."""
        scores: Floats = (pick_weights * self.steps[items]) @ self.weights.take(items, 0).astype(np.float32)
        return scores


def gram_matrix(picked: sparse.csr_array) -> Floats:
    """The lower triangle of XᵀX, in Fortran order. Above the diagonal it is undefined."""
    size = picked.shape[1]
    heavy = np.diff(picked.indptr) > DENSE_SHARE * size
    light = picked[np.flatnonzero(~heavy)]
    gram: Floats = (light.T @ light).toarray(order="F")
    rows = np.flatnonzero(heavy)
    for start in range(0, len(rows), DENSE_ROWS):
        block = picked[rows[start : start + DENSE_ROWS]].toarray()
        gram = blas.ssyrk(1.0, block.T, beta=1.0, c=gram, lower=True, overwrite_c=True)
    return gram


def regress(gram: Floats, penalty: float) -> Floats:
    """The weights, with a zero diagonal. Λ is `penalty` at the typical pick, and grows as the root of popularity."""
    counts = np.diag(gram) + 1
    system = gram.copy(order="F")
    np.fill_diagonal(system, counts + penalty * np.sqrt(counts / np.average(counts, weights=counts)))
    factor, failed = lapack.spotrf(system, lower=True, overwrite_a=True)
    if failed:
        raise ModelError("the items' co-occurrence matrix could not be inverted")
    lower, _ = lapack.spotri(factor, lower=True, overwrite_c=True)
    weights: Floats = np.add(lower, lower.T, order="C")
    weights /= -np.diag(lower)
    np.fill_diagonal(weights, 0)
    return weights


def choose_penalty(gram: Floats, known: sparse.csr_array, held_out: sparse.csr_array, guess: float) -> float:
    """The penalty whose scores have the highest cosine with the held-out picks, by a parabola through three tries."""
    seen, wanted = known.toarray(), held_out.toarray()

    def alignment(penalty: float) -> float:
        scores = np.maximum(seen @ regress(gram, penalty), 0) * (seen == 0)
        scores *= np.sqrt(scores)
        return float(np.sum(np.vecdot(scores, wanted) / (np.linalg.norm(scores, axis=1) + 1e-12)))

    less, same, more = (alignment(guess * 3.0**step) for step in (-1, 0, 1))
    bend = 2 * same - less - more
    step = (more - less) / (2 * bend) if bend > 0 else np.sign(more - less)
    return float(guess * 3.0 ** np.clip(step, -1.5, 1.5))
