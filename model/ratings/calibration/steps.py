"""Which ratings a scale has, learnt from those that were given. The whole scale is always covered."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Bools, Floats, Scale
from priorly.model.data.scale import range_without_strays, stray_count

MAX_LEVELS = 21
"""A scale with more ratings in use than this is continuous."""

_NODES = 25
_OUTER_LEVELS = 6
"""The most levels between the ratings in use and either end of a far wider scale."""


@dataclass(frozen=True)
class Steps:
    """Ascending ratings from one end of the scale to the other: its levels, or nodes on a continuous scale."""

    values: Floats
    continuous: bool

    @property
    def off_step(self) -> Bools:
        """An end of the scale that is less than a step from the next level, as 0.5 is among whole stars."""
        gaps, off_step = np.diff(self.values), np.zeros(len(self.values), bool)
        if len(gaps) > 2 and not self.continuous:
            off_step[[0, -1]] = gaps[[0, -1]] < 0.75 * gaps[1:-1].min()
        return off_step

    @classmethod
    def of(cls, ratings: Floats, scale: Scale) -> Steps:
        given, counts = np.unique(ratings, return_counts=True)
        strays = stray_count(len(ratings))
        is_common = counts > max(strays / 2, 1)
        common = given[is_common].astype(float)
        grids = _plain_grids(scale)
        if not len(ratings):
            grids = [grid for grid in grids if np.ptp(np.diff(grid)) == 0]
        if len(common):
            step = np.diff(common).min() if len(common) > 1 else (scale.high - scale.low) / 10
            grids += _grid(common[0], step, scale)
        for grid in grids:
            if counts[_is_off(given, grid)].sum() <= strays:
                return cls(grid, False)
        if 0 < len(common) <= MAX_LEVELS and counts[~is_common].sum() <= strays:
            # One odd value is a fault in a client, however often it comes. Several are the scale's own uneven steps.
            nearly = [grid for grid in _plain_grids(scale) if _is_off(common, grid).sum() <= 1]
            return cls(nearly[0] if nearly else _to_the_ends(common, scale), False)
        usual = usual_range(ratings, scale)
        if len(given) <= MAX_LEVELS:
            return cls(_to_the_ends(np.linspace(usual.low, usual.high, _NODES), scale), True)
        # Halfway between even steps and quantiles: fine where ratings crowd, with no wide gap anywhere.
        quantiles = np.quantile(np.clip(ratings, usual.low, usual.high), np.linspace(0, 1, _NODES))
        return cls(_to_the_ends((np.linspace(quantiles[0], quantiles[-1], _NODES) + quantiles) / 2, scale), True)


def usual_range(ratings: Floats, scale: Scale) -> Scale:
    """The part of the scale that a training works in. A rating beyond it is an outlier, and counts as its nearer end.

    That is all of a short scale. On a long one it is the ratings' own range with a margin, wider while they are few.
    """
    if _plain_grids(scale) or not len(ratings):
        return scale
    low, high = range_without_strays(ratings)
    if low == high:
        return scale
    margin = high - low + (scale.high - scale.low) * 0.5 ** (len(ratings) / 10)
    return Scale(max(scale.low, low - margin), min(scale.high, high + margin))


def _plain_grids(scale: Scale) -> list[Floats]:
    """Whole steps and half steps, for a short scale whose ends are whole or half numbers."""
    if scale.low % 0.5 or scale.high % 0.5:
        return []
    has_whole_steps = scale.high - scale.low >= 3 or scale.low % 1 == 0 == scale.high % 1
    return [
        grid for step in ((1, 0.5) if has_whole_steps else (0.5,)) for grid in _grid(np.ceil(scale.low), step, scale)
    ]


def _grid(through: float, step: float, scale: Scale) -> list[Floats]:
    """Even steps through one rating, and the scale's ends. The list is empty if that would be too many levels."""
    if (scale.high - scale.low) / step > MAX_LEVELS - 1 + 1e-6:
        return []
    values = np.round(through + step * np.arange(-MAX_LEVELS, MAX_LEVELS + 1), 12)
    inner = values[(scale.low + 1e-6 * step < values) & (values < scale.high - 1e-6 * step)]
    return [np.concatenate([[scale.low], inner, [scale.high]], dtype=float)]


def _is_off(ratings: Floats, grid: Floats) -> Bools:
    place = np.interp(ratings, grid, np.arange(len(grid)))
    return np.asarray(np.abs(place - np.rint(place)) > 1e-4)


def _to_the_ends(values: Floats, scale: Scale) -> Floats:
    """Go on from both sides of `values` to the scale's ends, in steps that grow."""
    step = (values[-1] - values[0]) / max(len(values) - 1, 1)

    def outward(start: float, end: float) -> Floats:
        if (distance := abs(end - start)) < 2 * step:
            return np.array([end] if distance else [])
        count = min(int(np.log2(distance / step)) + 1, _OUTER_LEVELS)
        steps = np.rint(np.geomspace(1, distance / step, count)[:-1])
        return np.append(start + np.sign(end - start) * step * steps, end)

    return np.concatenate([outward(values[0], scale.low)[::-1], values, outward(values[-1], scale.high)])
