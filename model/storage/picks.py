"""The keys of a stored pick model."""

import numpy as np

from priorly.model.numerics.network import Activation
from priorly.model.picks.model import PickModel
from priorly.model.picks.ranker import Ranker
from priorly.model.picks.report import PickReport
from priorly.model.picks.signals.ease import Ease
from priorly.model.picks.signals.features import FEATURES, Signals
from priorly.model.picks.signals.neighbours import Neighbours
from priorly.model.picks.signals.trends import Trends
from priorly.model.storage.values import Arrays, Reader, json_array, network_arrays


def encode(model: PickModel) -> Arrays:
    arrays: Arrays = {
        "picks/report": json_array(model.report.to_json()),
        "picks/fallback_note": json_array(model.report.note),
        "picks/item_counts": model.counts,
        "picks/item_tiers": model.tiers,
    }
    if model.ranker is None:
        return arrays
    signals = model.ranker.signals
    arrays |= {
        "picks/row_by_rank": signals.rows,
        "picks/rank_by_row": signals.ranks,
        "picks/highest_dislike": np.array(signals.disliked),
        "picks/popularity/by_rank": signals.popularity,
        "picks/popularity/by_tier": signals.tier_popularity,
        "picks/ease/quantised": signals.ease.weights,
        "picks/ease/row_scales": signals.ease.steps,
        "picks/neighbours/indptr": signals.neighbours.starts,
        "picks/neighbours/indices": signals.neighbours.items,
        "picks/neighbours/data": signals.neighbours.strengths,
        "picks/audience_and_content": signals.embeddings,
        "picks/trends/period_ends": signals.trends.ends,
        "picks/trends/log_lifts": signals.trends.lifts,
    }
    return arrays | network_arrays("picks/network", model.ranker.network, FEATURES)


def decode(stored: Reader) -> PickModel:
    return PickModel(
        counts=stored.array("picks/item_counts"),
        tiers=stored.array("picks/item_tiers"),
        ranker=_ranker(stored) if stored.has("picks/network/") else None,
        report=PickReport(**stored.json("picks/report"), note=stored.json("picks/fallback_note")),
    )


def _ranker(stored: Reader) -> Ranker:
    signals = Signals(
        rows=stored.array("picks/row_by_rank"),
        ranks=stored.array("picks/rank_by_row"),
        popularity=stored.array("picks/popularity/by_rank"),
        tier_popularity=stored.array("picks/popularity/by_tier"),
        ease=Ease(weights=stored.array("picks/ease/quantised"), steps=stored.array("picks/ease/row_scales")),
        neighbours=Neighbours(
            starts=stored.array("picks/neighbours/indptr"),
            items=stored.array("picks/neighbours/indices"),
            strengths=stored.array("picks/neighbours/data"),
        ),
        embeddings=stored.array("picks/audience_and_content"),
        trends=Trends(ends=stored.array("picks/trends/period_ends"), lifts=stored.array("picks/trends/log_lifts")),
        disliked=float(stored.array("picks/highest_dislike")),
    )
    return Ranker(signals, stored.network("picks/network", Activation.RELU, FEATURES))
