"""The kernels for each level's probability, and for what is read off them: equations (17) to (19) of docs/model.md."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics import vectorised
from priorly.model.numerics.compiled import compiled, inner
from priorly.model.numerics.forward import forward
from priorly.model.ratings.calibration.distribution import (
    FIRST_LEVEL,
    FIRST_USAGE,
    MEAN_CURVE,
    SHARPNESS,
    SHIFT,
    CalibrationArrays,
)
from priorly.model.ratings.calibration.inputs import SCOPES, CalibrationInputs
from priorly.model.ratings.calibration.levels import FIELDS, Field, LevelTable, PerLevel

TAIL = 0.05
LOGIT_RANGE = 16
NEAR = 3
"""In standard units. Outer levels further from the mean fade out, or the tilt would move the mean through them."""
OUTLIER_PRIOR_RATINGS = 2
"""What `Levels.outlier_shares` is worth, in ratings, beside the own ratings of a user who is like nobody else."""
NEWCOMER_WEIGHT, USUAL_WEIGHT = 0.4, 0.5
"""δ fades in between these values of `history_weight`. The shortest history that was trained on has just over 0.5."""
_MAX_STEPS, _TOLERANCE = 100, 1e-4


class Tilted(NamedTuple):
    """Equation (18) for each pair, with the terms that the training's gradient reads. All is in standard units."""

    probabilities: Floats
    gaps: Floats
    """(pairs, levels): each level's distance from the mean."""
    mean: Floats
    """Before it is held inside the scale."""
    width: Floats
    """The variance in equation (17)."""
    variance: Floats


@compiled
def probabilities(calibration: CalibrationArrays, inputs: CalibrationInputs) -> Floats:
    """(pairs, levels)."""
    (count, width), columns = inputs.features.shape, calibration.levels.columns
    outputs = np.empty((0, count), np.float32)
    if len(calibration.network.first):
        by_column = np.empty((width, count), np.float32)
        for pair in range(count):
            for feature in range(width):
                by_column[feature, pair] = inputs.features[pair, feature]
        outputs = forward(calibration.network, by_column, np.empty(0, np.float32))
        for pair in range(count if calibration.spares_newcomers else 0):
            kept = (inputs.history_weight[pair] - NEWCOMER_WEIGHT) / (USUAL_WEIGHT - NEWCOMER_WEIGHT)
            for output in (SHIFT, MEAN_CURVE):
                outputs[output, pair] *= min(max(kept, 0.0), 1.0)
    found, share = tilted(calibration, inputs, outputs, _TOLERANCE).probabilities, calibration.outlier_share
    for pair in range(count if share else 0):  # (19)
        # Where the Gaussian mean does follow such a user, it is the better answer, since it knows the items.
        needed = 1 - min(max(inputs.shift_response[pair], 0.0), 1.0) ** 4
        weight, total = needed / (1 + (1 - share) / share * np.exp(-inputs.outlier_odds[pair])), 0.0
        for level in range(found.shape[1]):
            total += inputs.level_counts[pair, level] + OUTLIER_PRIOR_RATINGS * columns[PerLevel.OUTLIER_SHARE, level]
        for level in range(found.shape[1]):
            own = inputs.level_counts[pair, level] + OUTLIER_PRIOR_RATINGS * columns[PerLevel.OUTLIER_SHARE, level]
            found[pair, level] += weight * (own / total - found[pair, level])
    return found


@compiled
def tilted(calibration: CalibrationArrays, inputs: CalibrationInputs, outputs: Floats, tolerance: float) -> Tilted:
    """`outputs` are the network's, with a column for each pair. Without a network they have no rows."""
    levels, columns = calibration.levels, calibration.levels.columns
    count, size = len(inputs.mean), columns.shape[1]
    found = Tilted(np.empty((count, size)), np.empty((count, size)), np.empty(count), np.empty(count), np.empty(count))
    logits = np.empty(size)
    for pair in range(count):
        factor = calibration.variance_factor * max(inputs.error_ratio[pair] / calibration.largest_error_ratio, 1.0)
        mean, width, gaps = (
            inputs.mean[pair],
            inputs.variance[pair] * factor + levels.rounding_variance,
            found.gaps[pair],
        )
        if len(outputs):
            mean += outputs[MEAN_CURVE, pair] + inputs.history_weight[pair] * outputs[SHIFT, pair]
            width *= np.exp(-outputs[SHARPNESS, pair])
        found.mean[pair], found.width[pair] = mean, width
        for level in range(size):  # (17)
            gaps[level] = columns[PerLevel.STANDARD, level] - min(max(mean, levels.lowest_mean), levels.highest_mean)
            if len(outputs):
                logit = columns[PerLevel.LOG_WIDTH, level] + outputs[FIRST_LEVEL + level, pair]
                for scope in range(SCOPES):
                    logit += outputs[FIRST_USAGE + scope, pair] * inputs.level_usage[pair, scope, level]
                logits[level] = logit - gaps[level] ** 2 / (2 * width)
            else:
                # Everyone's ratings have a variance of 1, so only what is known beyond that narrows their shares.
                logits[level] = gaps[level] ** 2 * min(1 - 1 / width, 0.0) / 2 + columns[PerLevel.LOG_SHARE, level]
        _bound(columns, logits, gaps)
        found.variance[pair] = tilt(logits, gaps, tolerance, found.probabilities[pair])
    return found


@inner
def _bound(columns: Floats, logits: Floats, gaps: Floats) -> None:
    """Keep every level possible, but for the outer ones that lie far from the mean."""
    highest, below = -np.inf, 0
    for level in range(len(logits)):
        highest, below = max(highest, logits[level]), below + (0 < level < len(logits) - 1 and gaps[level] < 0)
    # The two levels around the mean always count as near, however far apart they lie.
    near = max(gaps[below + 1] - gaps[below], NEAR)
    for level in range(len(logits)):
        beyond = max(abs(gaps[level]) - near, 0.0) * columns[PerLevel.IS_OUTER, level]
        logits[level] = logits[level] - highest - beyond**2 if beyond else max(logits[level] - highest, -LOGIT_RANGE)


@compiled
def tilt(logits: Floats, gaps: Floats, tolerance: float, out: Floats) -> float:
    """Write the distribution nearest to softmax(logits) under which `gaps` average zero, and return its variance.

    Newton's method runs on the log ratio of the expected gaps above and below, which is nearly linear in the tilt.
    """
    slope = total = up_squared = down_squared = 0.0
    for step in range(_MAX_STEPS):
        highest = -np.inf
        for level in range(len(gaps)):
            highest = max(highest, logits[level] + slope * gaps[level])
        total = up = down = up_squared = down_squared = 0.0
        for level in range(len(gaps)):
            out[level] = weight = float(vectorised.exp(np.float32(logits[level] + slope * gaps[level] - highest)))
            above, below = max(gaps[level], 0.0), max(-gaps[level], 0.0)
            total, up, down = total + weight, up + weight * above, down + weight * below
            up_squared, down_squared = up_squared + weight * above**2, down_squared + weight * below**2
        miss = np.log(up / down)
        if abs(miss) < tolerance:
            break
        # Shorter steps, after the first few, break the cycles that Newton's method can fall into.
        slope -= miss / (up_squared / up + down_squared / down) * (1 if step < 6 else 0.5)
    for level in range(len(gaps)):
        out[level] /= total
    return (up_squared + down_squared) / total


@compiled
def read_off(levels: LevelTable, chances: Floats, noise_share: Floats) -> Floats:
    """(`Field`, pairs). Every field of a prediction comes from one distribution, so that they agree."""
    columns, (count, size), fields = levels.columns, chances.shape, np.empty((FIELDS, len(chances)))
    for pair in range(count):
        rating = variance = p_like = 0.0
        for level in range(size):
            rating += chances[pair, level] * columns[PerLevel.VALUE, level]
            p_like += chances[pair, level] * columns[PerLevel.LIKED, level]
        for level in range(size):
            variance += chances[pair, level] * (columns[PerLevel.VALUE, level] - rating) ** 2
        fields[Field.RATING, pair], fields[Field.P_LIKE, pair] = rating, min(p_like, 1.0)
        fields[Field.VARIANCE, pair], fields[Field.NOISE_VARIANCE, pair] = variance, variance * noise_share[pair]
        fields[Field.LOW, pair] = min(_quantile(levels, chances[pair], TAIL), rating)
        fields[Field.HIGH, pair] = max(_quantile(levels, chances[pair], 1 - TAIL), rating)
    return fields


@inner
def _quantile(levels: LevelTable, chances: Floats, share: float) -> float:
    """On a continuous scale, a node's chance is spread evenly between the midpoints to its neighbours."""
    columns, level, last = levels.columns, 0, len(chances) - 1
    while level < last and chances[level] < share:
        share, level = share - chances[level], level + 1
    value = columns[PerLevel.VALUE, level]
    if not levels.continuous:
        return float(value)
    lower, upper = columns[PerLevel.VALUE, max(level - 1, 0)], columns[PerLevel.VALUE, min(level + 1, last)]
    return float((lower + value) / 2 + min(share / chances[level], 1.0) * (upper - lower) / 2)
