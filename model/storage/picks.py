"""The keys of a stored pick model."""

import numpy as np

from priorly.model.numerics.arrays import frozen
from priorly.model.numerics.network import Activation
from priorly.model.picks.content import TokenWeights
from priorly.model.picks.model import PickModel
from priorly.model.picks.ranker import Ranker
from priorly.model.picks.report import PickReport
from priorly.model.picks.segments import PickSegments
from priorly.model.picks.signals.names import FEATURES, TAIL_FEATURES
from priorly.model.picks.signals.tables import ByteRows, SignalTables, SparseRows, TokenIndex, TrendTable
from priorly.model.storage.values import Arrays, Reader, json_array, network_arrays, segment_arrays, vocabulary_arrays

_GRAPHS = ("together", "after", "before", "next")


def encode(model: PickModel) -> Arrays:
    arrays: Arrays = {
        "picks/report": json_array(model.report.to_json()),
        "picks/fallback_note": json_array(model.report.note),
        "picks/item_counts": model.counts,
    }
    if model.tables is not None:
        arrays |= _table_arrays(model.tables) | vocabulary_arrays("picks/tokens", model.token_weights.vocabulary)
        arrays["picks/tokens/weights"] = model.token_weights.weights
    if model.segments is not None:
        arrays |= segment_arrays("picks/user_features", model.segments.segments)
        arrays["picks/user_features/item_axes"] = model.segments.axes
    if model.ranker is not None:
        arrays |= network_arrays("picks/network", model.ranker.network, FEATURES) | {
            "picks/tail/input_names": json_array(TAIL_FEATURES),
            "picks/tail/weights": model.ranker.tail_weights,
            "picks/new_items/log_chances": model.ranker.new_item_curve,
        }
    return arrays


def _table_arrays(tables: SignalTables) -> Arrays:
    arrays: Arrays = {
        "picks/row_by_rank": tables.rows,
        "picks/rank_by_row": tables.ranks,
        "picks/repeat_rates": tables.repeat_rates,
        "picks/audience_activities": tables.activities,
        "picks/kind_weights": tables.kind_weights,
        "picks/highest_dislike": np.array(tables.disliked),
        "picks/memory_seconds": np.array(tables.memory),
        "picks/has_repeats": np.array(tables.has_repeats),
        "picks/trends/period_ends": tables.trends.ends,
        "picks/trends/log_lifts": tables.trends.lifts,
        "picks/trends/leaders": tables.trends.leaders,
    }
    sparse = dict(zip(_GRAPHS, tables.graphs, strict=True))
    sparse |= {"items/tokens": tables.tokens.by_item, "items/postings": tables.tokens.by_token}
    sparse["added_items/tokens"] = tables.added_tokens
    for name, (starts, columns, values) in sparse.items():
        arrays |= {f"picks/{name}/indptr": starts, f"picks/{name}/indices": columns, f"picks/{name}/data": values}
    dense = {"ease": tables.ease, "ridge": tables.ridge, "audience": tables.audience, "sequence": tables.sequence}
    for name, (numbers, steps) in dense.items():
        arrays |= {f"picks/{name}/quantised": numbers, f"picks/{name}/row_scales": steps}
    return arrays


def decode(stored: Reader) -> PickModel:
    counts = frozen(stored.array("picks/item_counts"), np.float32)
    report = PickReport(**stored.json("picks/report"), note=stored.json("picks/fallback_note"))
    if not stored.has("picks/tokens/"):
        return PickModel(counts, report=report)
    weights = TokenWeights(stored.vocabulary("picks/tokens"), stored.array("picks/tokens/weights"))
    tables = _tables(stored, weights)
    ranker = _ranker(stored) if stored.has("picks/network/") else None
    segments = stored.segments("picks/user_features")
    lifts = PickSegments(segments, stored.array("picks/user_features/item_axes")) if segments else None
    return PickModel(counts, tables, weights, ranker, len(tables.added_tokens.starts) - 1, report, lifts)


def _tables(stored: Reader, weights: TokenWeights) -> SignalTables:
    def sparse(name: str) -> SparseRows:
        return SparseRows.of(*(stored.array(f"picks/{name}/{part}") for part in ("indptr", "indices", "data")))

    def dense(name: str) -> ByteRows:
        return ByteRows.of(stored.array(f"picks/{name}/quantised"), stored.array(f"picks/{name}/row_scales"))

    return SignalTables(
        counts=frozen(stored.array("picks/item_counts"), np.float32),
        ranks=frozen(stored.array("picks/rank_by_row"), np.int32),
        rows=frozen(stored.array("picks/row_by_rank"), np.int32),
        repeat_rates=frozen(stored.array("picks/repeat_rates"), np.float32),
        activities=frozen(stored.array("picks/audience_activities"), np.float32),
        graphs=tuple(map(sparse, _GRAPHS)),
        ease=dense("ease"),
        ridge=dense("ridge"),
        audience=dense("audience"),
        sequence=dense("sequence"),
        trends=TrendTable.of(*(stored.array(f"picks/trends/{key}") for key in ("period_ends", "log_lifts", "leaders"))),
        tokens=TokenIndex(sparse("items/tokens"), sparse("items/postings")),
        added_tokens=sparse("added_items/tokens"),
        is_word=frozen(weights.is_word, bool),
        kind_weights=frozen(stored.array("picks/kind_weights"), np.float32),
        disliked=float(stored.array("picks/highest_dislike")),
        memory=float(stored.array("picks/memory_seconds")),
        has_repeats=bool(stored.array("picks/has_repeats")),
    )


def _ranker(stored: Reader) -> Ranker:
    return Ranker(
        stored.network("picks/network", Activation.RELU, FEATURES),
        stored.by_name("picks/tail/weights", "picks/tail/input_names", TAIL_FEATURES),
        stored.array("picks/new_items/log_chances"),
    )
