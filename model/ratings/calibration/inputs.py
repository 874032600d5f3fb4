"""What the calibration reads: the Gaussian posterior, and features of the user, the item and the time."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints


class Scope(IntEnum):
    """Three ways to weigh a user's ratings for one prediction."""

    ALL = 0
    SIMILAR_ITEMS = 1
    NEAR_IN_TIME = 2


class Input(IntEnum):
    """The network's inputs. One that takes three places has one for each `Scope`. The logarithms come last."""

    MEAN = 0
    MEAN_SQUARED = 1
    MEAN_CUBED = 2
    IS_FUTURE = 3
    PRIOR_MEAN = 4
    MAX_COVARIANCE = 5  # between the item and those that the user rated, as is MEAN_COVARIANCE
    TIME_EFFECT = 6  # what the time kernel adds to the mean
    ITEM_LOG_ERROR_RATIO = 7
    ITEM_ERROR_SKEW = 8
    ITEM_IS_NEW = 9
    RESIDUAL_SUM = 10
    MEAN_COVARIANCE = 11
    MEAN_RATING = 12
    MEAN_RESIDUAL = 15
    LOWEST_LEVEL_SHARE = 18
    HIGHEST_LEVEL_SHARE = 19
    PICK_LIFT = 20  # how much likelier the user is than others to pick the item, on a scale like a logarithm
    LOG_VARIANCE = 21
    LOG_ERROR_RATIO = 22
    LOG_ALPHA_SQUARES = 23
    LOG_ITEM_RATINGS = 24
    LOG_ITEM_MEAN_VARIANCE = 25
    LOG_ITEM_NOISE = 26
    LOG_MINUTES_IDLE = 27
    LOG_USER_AGE = 28
    LOG_ITEM_AGE = 29
    LOG_RATINGS = 30
    LOG_RATING_VARIANCE = 33
    LOG_RESIDUAL_VARIANCE = 36


SCOPES = len(Scope)
INPUTS = Input.LOG_RESIDUAL_VARIANCE + SCOPES
FEATURES = tuple(
    name.lower()
    for first, stop in pairwise([*Input, INPUTS])
    for name in ([Input(first).name] if stop - first == 1 else [f"{Input(first).name}/{one.name}" for one in Scope])
)
"""Their names, which are stored with a model."""


class CalibrationInputs(NamedTuple):
    """One row a pair, in the standard units of `Levels`."""

    mean: Floats
    variance: Floats
    noise_share: Floats
    history_weight: Floats
    """Near 1, but less for a history much shorter than any that was trained on."""
    features: Floats
    """(pairs, `Input`), in float32."""
    level_usage: Floats
    """(pairs, `Scope`, levels), in float32: the log of how much more often than others the user gives each level."""
    error_ratio: Floats
    """The user's squared errors over what the prior expects of them: near 1 for a typical user."""
    outlier_odds: Floats
    """The log of how much likelier the user's ratings are if their average may lie anywhere on the scale."""
    shift_response: Floats
    """How far the Gaussian mean moves if all the user's ratings move by one."""
    level_counts: Floats
    """(pairs, levels): how often the user gave each level."""

    @classmethod
    def join(cls, parts: Sequence[CalibrationInputs]) -> CalibrationInputs:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, rows: Ints | slice) -> CalibrationInputs:
        return CalibrationInputs(*(part[rows] for part in self))
