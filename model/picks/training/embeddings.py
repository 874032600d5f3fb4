"""Embeddings of the items, from who picked them and from their features. They carry a user's broad interests."""

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Floats, Ints
from priorly.model.numerics.svd import singular_vectors, unit_rows
from priorly.model.picks.signals.features import AUDIENCE_WIDTH, CONTENT_WIDTH

MOST_EMBEDDED = 50_000
"""Only this many of the most picked items have an embedding."""


def audience_embeddings(picked: csr_array, steps: int) -> Floats:
    """Unit rows, from the leading components of the degree-normalised users × items matrix."""
    scaled = picked.copy()
    scaled.data /= np.sqrt(np.bincount(picked.indices) + 3, dtype=np.float32)[picked.indices]
    lengths = np.diff(picked.indptr)
    scaled.data /= np.repeat(np.sqrt(lengths + 1, dtype=np.float32), lengths)
    vectors, values = singular_vectors(scaled, AUDIENCE_WIDTH, steps)
    return _padded(unit_rows(vectors * values), AUDIENCE_WIDTH)


def content_embeddings(tokens: csr_array, counts: Ints) -> Floats:
    """A row for every item of the catalogue, from the leading components of its tokens, centred on the picks."""
    embeddings = np.zeros((len(counts), CONTENT_WIDTH), np.float32)
    rows = np.argsort(-counts, kind="stable")[:MOST_EMBEDDED]
    if (tokens := tokens[rows]).nnz:
        vectors = tokens @ singular_vectors(tokens, CONTENT_WIDTH)[0]
        vectors -= np.average(vectors, axis=0, weights=counts[rows])
        embeddings[rows] = _padded(vectors / (np.sqrt(np.vecdot(vectors, vectors).mean()) + 1e-6), CONTENT_WIDTH)
    return embeddings


def _padded(vectors: Floats, width: int) -> Floats:
    """A matrix of low rank has fewer components than were asked for."""
    return np.pad(vectors, ((0, 0), (0, width - vectors.shape[1])))
