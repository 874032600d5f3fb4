"""The pick model of format 1, as today's.

Its EASE weights, neighbour lists and audience embeddings carry over. Its network read other signals, so the first
stage's scores order the candidates until the next training.
"""

import numpy as np

from priorly.model.numerics.arrays import frozen
from priorly.model.picks.model import PickModel
from priorly.model.picks.ranker import Ranker
from priorly.model.picks.report import PickReport
from priorly.model.picks.signals.tables import YEAR, ByteRows, SignalTables, SparseRows, TokenIndex, TrendTable
from priorly.model.storage.values import Reader

_AUDIENCE_WIDTH = 48


def migrate_picks(old: Reader) -> PickModel:
    counts = frozen(old.array("picks.counts"), np.float32)
    if not old.has("picks.blend."):
        return PickModel(counts)
    size, picked = len(counts), old.array("picks.evidence.rows")
    rows = np.concatenate([picked, np.setdiff1d(np.arange(size), picked)])
    ranks = np.argsort(rows)
    # Format 1 numbered the neighbours by rank, and listed the strongest last.
    starts, columns, values = (
        old.array(f"picks.evidence.neighbours.{key}") for key in ("starts", "items", "strengths")
    )
    owners = picked.repeat(np.diff(starts))
    order = np.lexsort((-values, owners))
    neighbours = SparseRows.of(
        np.append(0, np.bincount(owners, minlength=size).cumsum()), picked[columns[order]], values[order]
    )
    tables = SignalTables(
        counts=counts,
        ranks=frozen(ranks, np.int32),
        rows=frozen(rows, np.int32),
        repeat_rates=frozen(np.zeros(size), np.float32),
        activities=frozen(np.zeros(size), np.float32),
        graphs=(neighbours, neighbours, SparseRows.empty(size), SparseRows.empty(size)),
        ease=ByteRows.of(old.array("picks.evidence.ease.weights"), old.array("picks.evidence.ease.steps")),
        ridge=ByteRows.empty(),
        audience=ByteRows.of_matrix(old.array("picks.evidence.profiles")[:, :_AUDIENCE_WIDTH]),
        sequence=ByteRows.empty(),
        trends=TrendTable.empty(),
        tokens=TokenIndex(SparseRows.empty(size), SparseRows.empty(0)),
        added_tokens=SparseRows.empty(0),
        is_word=frozen([], bool),
        kind_weights=frozen(np.ones(5), np.float32),
        disliked=-np.inf,
        memory=YEAR,
        has_repeats=False,
    )
    return PickModel(counts, tables, ranker=Ranker.of_first_stage(counts), report=PickReport(personal=True))
