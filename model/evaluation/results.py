"""The figures of an evaluation. As plain data they are the output of `priorly evaluate --json`."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from priorly.model.data import Floats, Ints, Strategy
from priorly.model.evaluation.list_metrics import ListScores
from priorly.model.learners import Estimates
from priorly.model.ratings import metrics
from priorly.model.ratings.calibration.levels import Predictions
from priorly.model.ratings.report import Accuracy, CurvePoint

_ACTIVITY_EDGES = (0, 1, 3, 5, 10, 20, 40, 80, 160, 320, 640)
_FEWEST_IN_GROUP = 30
"""A group's error says little below this many ratings, so smaller groups are joined."""


@dataclass(frozen=True)
class ConfidenceGroup:
    ratings: int
    predicted_rmse: float
    rmse: float
    coverage: float
    stated_coverage: float
    """What the distributions put inside the intervals: over 90% on a scale of levels, which an interval holds whole."""


@dataclass(frozen=True)
class ActivityGroup:
    """The held-out ratings of users with `fewest` to `most` known ratings."""

    fewest: int
    most: int
    ratings: int
    rmse: float


@dataclass(frozen=True)
class Result:
    """A figure is None where the learner or the scale does not give it."""

    name: str
    rmse: float
    mae: float
    nmae: float | None
    log_loss: float | None
    variance_ratio: float | None
    coverage: float | None
    ndcg: float | None
    recall: float | None
    catalogue_coverage: float
    cpu_seconds: float
    settings: Mapping[str, float]
    by_confidence: list[ConfidenceGroup]
    by_activity: list[ActivityGroup]


@dataclass(frozen=True)
class Evaluation:
    known_ratings: int
    held_out_ratings: int
    users: int
    """Those with a known rating."""
    items: int
    listed_users: int
    """Those whose lists were scored."""
    model: Result
    baseline: Result
    learners: list[Result]
    skipped: dict[str, str]
    """Why each learner that could not run did not."""
    curve: list[CurvePoint]
    """The model's error as EM goes on, on ratings that the training held out from itself."""
    strategy: Strategy = Strategy.BEST
    """Of the model's lists."""


@dataclass(frozen=True)
class HeldOutScorer:
    """Holds the held-out ratings that every learner is scored on."""

    truth: Floats
    activity: Ints
    """How many known ratings the user of each has."""
    levels: Floats | None

    def __call__(
        self, name: str, estimates: Estimates, lists: ListScores, seconds: float, settings: Mapping[str, float]
    ) -> Result:
        truth, levels, stated = self.truth, self.levels, estimates.confidence
        figures = metrics.score(truth, stated, levels) if stated else Accuracy()
        return Result(
            name=name,
            rmse=metrics.rmse(truth, estimates.rating),
            mae=metrics.mae(truth, estimates.rating),
            nmae=None if levels is None else metrics.nmae(truth, estimates.median, levels),
            log_loss=figures.log_loss,
            variance_ratio=figures.variance_ratio,
            coverage=figures.coverage,
            ndcg=lists.ndcg,
            recall=lists.recall,
            catalogue_coverage=lists.coverage,
            cpu_seconds=seconds,
            settings=settings,
            by_confidence=self._by_confidence(stated) if stated else [],
            by_activity=self._by_activity(estimates.rating),
        )

    def _by_confidence(self, stated: Predictions) -> list[ConfidenceGroup]:
        inside = np.full(len(self.truth), 0.9)
        if self.levels is not None and stated.probabilities is not None:
            within = (stated.low[:, None] <= self.levels) & (self.levels <= stated.high[:, None])
            inside = (stated.probabilities * within).sum(1)
        count = int(np.clip(len(self.truth) // _FEWEST_IN_GROUP, 1, 10))
        groups = np.array_split(np.argsort(stated.variance, kind="stable"), count)
        return [
            ConfidenceGroup(
                len(rows),
                float(np.sqrt(stated.variance[rows].mean())),
                metrics.rmse(self.truth[rows], stated.rating[rows]),
                metrics.coverage(self.truth[rows], stated[rows]),
                float(inside[rows].mean()),
            )
            for rows in groups
        ]

    def _by_activity(self, predicted: Floats) -> list[ActivityGroup]:
        order = np.argsort(self.activity, kind="stable")
        activity, cuts = self.activity[order], [0]
        for cut in np.searchsorted(activity, _ACTIVITY_EDGES):
            if min(cut - cuts[-1], len(order) - cut) >= _FEWEST_IN_GROUP:
                cuts.append(int(cut))
        return [
            ActivityGroup(
                int(activity[start]),
                int(activity[end - 1]),
                end - start,
                metrics.rmse(self.truth[order[start:end]], predicted[order[start:end]]),
            )
            for start, end in pairwise([*cuts, len(order)])
        ]
