"""Learn which items users with the same features pick more than others do."""

from dataclasses import replace

import numpy as np

from priorly.model.data import Dataset, Floats
from priorly.model.data.cases import rows_by_user
from priorly.model.features.segments import MOST_TRIED, described_users, fit_segments
from priorly.model.numerics.svd import unit_rows
from priorly.model.numerics.threads import Heartbeat
from priorly.model.picks.events import NO_TIME, Picks
from priorly.model.picks.model import PickModel
from priorly.model.picks.segments import PickSegments, log_lifts
from priorly.model.picks.signals.tables import SignalTables

_WIDTH, _NEXT = 48, 24
"""The embedding's leading numbers that are used, and the picks that a trial predicts."""
_TRIED_ROWS, _FEWEST_TRIED = 20_000_000, 150
"""A trial is a pass over the catalogue, so a large one gets fewer."""


def with_segments(model: PickModel, dataset: Dataset, heartbeat: Heartbeat) -> PickModel:
    tables, rng = model.tables, np.random.default_rng(0)
    if not dataset.user_features or tables is None or model.ranker is None or not tables.audience.numbers.size:
        return model
    picks, axes, size = Picks.of(dataset.ratings, dataset.interactions), _axes(tables), len(model)
    picks = picks[tables.ranks[picks.items] < len(axes)]
    if not len(users := described_users(dataset.user_features, picks.users)):
        return model
    by_user = [picks[rng.permutation(rows)] for rows in rows_by_user(picks.users, users)]
    targets = np.array([axes[tables.ranks[own.items]].mean(axis=0) for own in by_user])

    def trial(user: int, length: int, vector: Floats) -> tuple[float, float]:
        heartbeat()
        own = by_user[user][np.argsort(by_user[user].times, kind="stable")]
        known = own[:length]
        if not len(following := np.setdiff1d(own.items[length : length + _NEXT], known.items)):
            return 0, 0
        chances = model.chances(known.history(), own.times[length] if own.times[length] > NO_TIME else np.inf)
        chances[known.items] = 0
        lifts = log_lifts(axes, vector.astype(np.float32), tables.rows, size)
        lifts -= np.average(lifts, weights=chances)
        return float(lifts[following].mean()), float(np.average(lifts**2, weights=chances))

    features = [dataset.user_features[user] for user in users.tolist()]
    tried = min(max(_TRIED_ROWS // size, _FEWEST_TRIED), MOST_TRIED)
    segments = fit_segments(features, dataset.user_kinds, targets, trial, tried)
    return replace(model, segments=PickSegments(segments, axes) if segments else None)


def _axes(tables: SignalTables) -> Floats:
    embedded = unit_rows(tables.audience.numbers[:, :_WIDTH].astype(float))
    shares = tables.counts[tables.rows[: len(embedded)]].astype(float)
    shares /= shares.sum()
    embedded -= shares @ embedded
    values, directions = np.linalg.eigh(embedded.T * shares @ embedded)
    return np.asarray(embedded @ directions / np.sqrt(values + 0.01 * values.mean() + 1e-12), np.float32)
