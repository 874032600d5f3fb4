"""How good predictions are on ratings that were held out."""

from dataclasses import asdict

import numpy as np

from priorly.model.data import Floats
from priorly.model.ratings.calibration.levels import Predictions
from priorly.model.ratings.report import Accuracy, CalibrationBin, Errors

_LEAST_CHANCE = 1e-6


def rmse(truth: Floats, predicted: Floats) -> float:
    return float(np.sqrt(np.mean((truth - predicted) ** 2)))


def mae(truth: Floats, predicted: Floats) -> float:
    return float(np.mean(np.abs(truth - predicted)))


def nmae(truth: Floats, predicted: Floats, levels: Floats) -> float:
    """The mean absolute error over that of guessing uniformly among `levels` (Marlin 2004)."""
    return mae(truth, predicted) / float(np.abs(levels[:, None] - levels).mean())


def medians(probabilities: Floats, levels: Floats) -> Floats:
    """The prediction with the least expected absolute error."""
    return np.asarray(levels[(probabilities.cumsum(1) >= 0.5).argmax(1)])


def log_loss(truth: Floats, probabilities: Floats, levels: Floats) -> float:
    """The mean of −log of the chance given to the true rating. A rating at no level counts as one in a million."""
    chances = (probabilities * np.isclose(levels, truth[:, None])).sum(1)
    return float(-np.log(np.maximum(chances, _LEAST_CHANCE)).mean())


def variance_ratio(truth: Floats, predictions: Predictions) -> float:
    """The squared error over the stated variance: 1 is true, and more is overconfident."""
    return rmse(truth, predictions.rating) ** 2 / float(predictions.variance.mean())


def coverage(truth: Floats, predictions: Predictions) -> float:
    """The share of ratings inside their interval."""
    return float(np.mean((predictions.low <= truth) & (truth <= predictions.high)))


def error_by_confidence(truth: Floats, predictions: Predictions, groups: int = 10) -> list[CalibrationBin]:
    """The stated and the real error in equal groups, from the most confident to the least."""
    order = np.argsort(predictions.variance, kind="stable")
    return [
        CalibrationBin(
            float(np.sqrt(predictions.variance[rows].mean())), rmse(truth[rows], predictions.rating[rows]), len(rows)
        )
        for rows in np.array_split(order, groups)
        if len(rows)
    ]


def score_means(truth: Floats, predicted: Floats) -> Errors:
    """The figures that need no more than a predicted rating."""
    return Errors(rmse(truth, predicted), mae(truth, predicted), len(truth))


def score(truth: Floats, predictions: Predictions, levels: Floats | None) -> Accuracy:
    """Every figure. NMAE (of the median) and log loss need levels and a distribution, and are None without."""
    of_median, of_chances = None, None
    if levels is not None and predictions.probabilities is not None:
        of_median = nmae(truth, medians(predictions.probabilities, levels), levels)
        of_chances = log_loss(truth, predictions.probabilities, levels)
    return Accuracy(
        **asdict(score_means(truth, predictions.rating)),
        nmae=of_median,
        log_loss=of_chances,
        variance_ratio=variance_ratio(truth, predictions),
        coverage=coverage(truth, predictions),
    )
