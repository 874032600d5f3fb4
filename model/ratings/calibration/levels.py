"""The ratings that a distribution is spread over, and what is read off a distribution."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Floats, Ints, Scale
from priorly.model.data.scale import apparent_scale
from priorly.model.numerics.arrays import frozen
from priorly.model.ratings.calibration.steps import Steps, usual_range

_OFF_STEP_SHARE = 0.1
_ENOUGH_THUMBS = 30


class Field(IntEnum):
    """The first fields of `Predictions`, as a kernel numbers them."""

    RATING = 0
    VARIANCE = 1
    NOISE_VARIANCE = 2
    LOW = 3
    HIGH = 4
    P_LIKE = 5


FIELDS = len(Field)


@dataclass
class Predictions:
    """One entry a pair."""

    rating: Floats
    variance: Floats
    noise_variance: Floats
    low: Floats
    high: Floats
    p_like: Floats
    probabilities: Floats | None = None
    """(pairs, levels), on request, where the scale has levels."""

    def __getitem__(self, rows: Ints | Bools | slice) -> Predictions:
        *always, probabilities = vars(self).values()
        return Predictions(*[part[rows] for part in always], *([] if probabilities is None else [probabilities[rows]]))


class PerLevel(IntEnum):
    """What is known of each level. `Levels` explains most of these."""

    VALUE = 0
    STANDARD = 1
    SHARE = 2
    LOG_SHARE = 3
    LIKED = 4
    OUTLIER_SHARE = 5
    LOG_WIDTH = 6  # nodes that lie far apart each stand for more ratings
    IS_OUTER = 7


class LevelTable(NamedTuple):
    """`Levels` as a kernel takes them."""

    columns: Floats
    """(`PerLevel`, levels)."""
    continuous: bool
    centre: float
    unit: float
    lowest_mean: float
    highest_mean: float
    """A standard mean lies inside the outer levels, and the more so after few ratings."""
    rounding_variance: float
    """The variance of rounding to a level, in standard units. No distribution is made narrower than this."""


@dataclass(frozen=True)
class Levels:
    """The levels of the scale or, on a continuous scale, nodes between which each rating is shared."""

    values: Floats
    continuous: bool
    shares: Floats
    """Of the ratings trained on; none is zero."""
    liked: Floats
    """How much of each level counts as a like."""
    ratings: int
    outlier_shares: Floats
    """The chance of each level for a user who is like nobody trained on: even, but for the far ends of a long scale."""

    @classmethod
    def of(cls, ratings: Floats, scale: Scale) -> Levels:
        steps, usual = Steps.of(ratings, scale), usual_range(ratings, scale)
        values = steps.values
        if steps.continuous:
            edges = _edges(values)
            liked = np.clip((edges[1:] - scale.liked) / np.diff(edges), 0, 1)
        else:
            liked = (values >= scale.liked - 1e-9 * (scale.high - scale.low)).astype(float)
        beyond = np.abs(values - np.clip(values, usual.low, usual.high)) / (usual.high - usual.low)
        outlier_shares = (1 + beyond) ** -4 * np.where(steps.off_step, _OFF_STEP_SHARE, 1)
        place = np.interp(np.clip(ratings, usual.low, usual.high), values, np.arange(len(values)))
        counts = np.bincount(np.rint(place).astype(int), minlength=len(values)) + outlier_shares
        shares, outlier_shares = counts / counts.sum(), outlier_shares / outlier_shares.sum()
        return cls(values, steps.continuous, shares, liked, len(ratings), outlier_shares)

    def sample(self) -> Floats:
        """Ratings in about the numbers that were trained on, and 10,000 at most."""
        return np.repeat(self.values, (self.shares * min(self.ratings, 10_000)).astype(int))

    def apparent_scale(self, stated: Scale) -> Scale:
        """The scale that the ratings seem to be on."""
        if stated not in self._apparent_scales:
            self._apparent_scales[stated] = apparent_scale(self.sample(), stated)
        return self._apparent_scales[stated]

    @cached_property
    def _apparent_scales(self) -> dict[Scale, Scale]:
        return {}

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def centre(self) -> float:
        return float(self.shares @ self.values)

    @cached_property
    def unit(self) -> float:
        return float(np.sqrt(self.shares @ (self.values - self.centre) ** 2))

    @cached_property
    def standard(self) -> Floats:
        """The levels, less `centre` and in `unit`s."""
        return (self.values - self.centre) / self.unit

    @cached_property
    def outer(self) -> Bools | None:
        """The levels beyond the usual range of the ratings, or off their step; None where there are none."""
        outer = self.outlier_shares < self.outlier_shares.max()
        return outer if outer.any() else None

    @cached_property
    def offered(self) -> Floats:
        """The ratings to offer a user: the inner levels, or just the two ends where everyone rates with thumbs."""
        inner = self.values if self.outer is None else self.values[~self.outer]
        given = self.sample()
        are_thumbs = len(given) >= _ENOUGH_THUMBS and np.array_equal(np.unique(given), inner[[0, -1]])
        return inner[[0, -1]] if are_thumbs else inner

    @cached_property
    def table(self) -> LevelTable:
        standard, zeros = self.standard, np.zeros(len(self))
        columns = {
            PerLevel.VALUE: self.values,
            PerLevel.STANDARD: standard,
            PerLevel.SHARE: self.shares,
            PerLevel.LOG_SHARE: np.log(self.shares),
            PerLevel.LIKED: self.liked,
            PerLevel.OUTLIER_SHARE: self.outlier_shares,
            PerLevel.LOG_WIDTH: np.log(np.gradient(standard)) if self.continuous else zeros,
            PerLevel.IS_OUTER: zeros if self.outer is None else self.outer,
        }
        margin, steps = max(1 / (self.ratings + 3), 0.01), np.diff(standard)
        return LevelTable(
            columns=frozen([columns[column] for column in PerLevel], float),
            continuous=bool(self.continuous),
            centre=self.centre,
            unit=self.unit,
            lowest_mean=float(standard[0] + margin * steps[0]),
            highest_mean=float(standard[-1] - margin * steps[-1]),
            rounding_variance=float(steps.min() ** 2 / 12),
        )

    def one_hot(self, ratings: Floats) -> Floats:
        """(ratings, levels): each rating shared between the two levels around it, so as to keep its mean."""
        steps = np.arange(len(self.values), dtype=np.float32)
        place = np.interp(ratings, self.values, steps).astype(np.float32)
        return np.asarray(np.maximum(1 - np.abs(place[:, None] - steps), 0))

    def summarise(self, probabilities: Floats, noise_share: Floats, distribution: bool) -> Predictions:
        """Every field of a prediction from one distribution, so that they agree."""
        from priorly.model.ratings.calibration.probabilities import read_off

        fields = read_off(self.table, np.ascontiguousarray(probabilities, float), np.array(noise_share, float))
        return Predictions(*fields, *([probabilities] if distribution and not self.continuous else []))


def _edges(nodes: Floats) -> Floats:
    return np.concatenate([nodes[:1], (nodes[1:] + nodes[:-1]) / 2, nodes[-1:]])
