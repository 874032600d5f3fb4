"""What the calibration reads besides the Gaussian answer: the user's habits, the item's record and the time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.gaussian import Belief
from priorly.model.ratings.prior import Prior, Trait

POWERS, AHEAD = slice(3), 3
"""The signals that are powers of the Gaussian mean, and the one that says a time is after the user's latest rating."""

_CHUNK = 1024
_USER_SUMS = 7
_PAIR_SUMS = 9
_TRAITS = len(Trait)


class Evidence(NamedTuple):
    """One row a pair, in the standard units of `Levels`."""

    mean: Floats
    variance: Floats
    noise_share: Floats
    trust: Floats
    """Near 1, but less for a history much shorter than any that was trained on."""
    signals: Floats
    habits: Floats
    """(pairs, 3, levels): the log of how much more than others the user gives each level, over all their ratings,
    those of like items, and those near in time."""
    misfit: Floats
    """The user's squared errors over what the prior expects of them: near 1 for a typical user."""
    outlier_odds: Floats
    """The log of how much likelier the user's ratings are if their average may lie anywhere on the scale."""
    followed: Floats
    """How far the Gaussian mean moves if all the user's ratings move by one."""
    tallies: Floats
    """(pairs, levels): how often the user gave each level."""

    @classmethod
    def join(cls, parts: "Sequence[Evidence]") -> "Evidence":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, rows: Ints | slice) -> "Evidence":
        return Evidence(*(part[rows] for part in self))


@dataclass(frozen=True)
class Witness:
    """One user's side of the evidence. It does the least that must be done user by user; `digest` does the rest."""

    belief: Belief
    marks: Floats
    """(exact ratings, levels + 2): the level of each, its residual and the square of that."""
    sums: Floats

    @classmethod
    def of(cls, belief: Belief, levels: Levels) -> "Witness":
        exact, residuals = len(belief.slots), belief.residuals
        marks = np.empty((len(residuals), len(levels) + 2), np.float32)
        marks[:, :-2], marks[:, -2], marks[:, -1] = levels.spread(belief.values), residuals, residuals * residuals
        latest = np.fmax.reduce(belief.times, initial=np.nan)
        sums = [
            len(residuals),
            residuals @ belief.alpha,
            belief.alpha @ belief.alpha,
            latest,
            np.fmin.reduce(belief.times, initial=np.nan),
            belief.alpha[:exact].sum(),
            belief.white_ones @ belief.white_ones,
        ]
        return cls(belief, marks[:exact], np.concatenate([sums, marks.sum(0)]))

    def testify(self, rows: Ints, at: Floats) -> Floats:
        """One raw row for each item. `at` has one time, or one for each."""
        if len(rows) > _CHUNK:
            at = np.broadcast_to(at, rows.shape)
            parts = [slice(start, start + _CHUNK) for start in range(0, len(rows), _CHUNK)]
            return np.concatenate([self.testify(rows[part], at[part]) for part in parts])
        moments, width = self.belief.moments(rows, at), self.marks.shape[1]
        raw = np.zeros((len(rows), _PAIR_SUMS + _TRAITS + _USER_SUMS + 3 * width))
        raw[:, 0], raw[:, 1], raw[:, 2], raw[:, 3] = moments.mean, moments.variance, moments.baseline, at
        raw[:, _PAIR_SUMS : _PAIR_SUMS + _TRAITS] = moments.items.traits[:, :_TRAITS]
        raw[:, _PAIR_SUMS + _TRAITS : -2 * width] = self.sums
        if len(self.marks):
            nearest = moments.cross.max(1)
            raw[:, 4], raw[:, 6], raw[:, 7] = nearest, moments.kinship, moments.cross.mean(1)
            raw[:, 8] = moments.followed
            likeness = np.square(np.square(np.maximum(moments.cross, 0) / (np.abs(nearest[:, None]) + 1e-12)))
            raw[:, -2 * width : -width] = likeness @ self.marks
        if moments.mood is not None:
            raw[:, 5] = moments.mood @ self.belief.alpha[: len(self.marks)]
            raw[:, -width:] = np.square(np.square(moments.mood / self.belief.prior.drift.variance)) @ self.marks
        return raw


def digest(testimony: Sequence[Floats], levels: Levels, prior: Prior) -> Evidence:
    """Turn raw rows, of any number of users, into evidence.

    Items stop ageing at the prior's horizon, or long after a training every item would look older than any seen in it.
    """
    raw = testimony[0] if len(testimony) == 1 else np.concatenate(testimony)
    unit, standard, size = levels.unit, levels.standard, len(levels)
    head = _PAIR_SUMS + _TRAITS + _USER_SUMS
    mean, variance, baseline, at, nearest, mood, kinship, typical, followed, *traits = raw[:, : head - _USER_SUMS].T
    count, fit, roughness, latest, earliest, pull, precision = raw[:, head - _USER_SUMS : head].T
    mean, variance, baseline = (mean - levels.centre) / unit, variance / unit**2, (baseline - levels.centre) / unit

    tallies = raw[:, head:].reshape(len(raw), 3, size + 2)
    mass = tallies[:, :, :size].sum(2) + 2
    shares = (tallies[:, :, :size] + 2 * levels.shares) / mass[:, :, None]
    given = shares @ standard
    residual = tallies[:, :, size] / (mass * unit)
    spreads = shares @ standard**2 - given**2
    scatter = (tallies[:, :, size + 1] / unit**2 + 1) / mass - residual**2
    gap, misfit = np.fmax(at - latest, 0), (fit + 4) / (count + 4)

    positive = np.array(
        [
            variance,
            misfit,
            (roughness * unit**2 + 4) / (count + 4),
            traits[Trait.COUNT] + 1,
            traits[Trait.DOUBT] / unit**2 + 0.01,
            traits[Trait.NOISE] / unit**2,
            gap / 60 + 1,
            np.fmax(at - earliest, 0) / 600 + 1,
            np.fmax(np.minimum(at, prior.horizon) - traits[Trait.FIRST_RATED], 0)
            * (traits[Trait.FIRST_RATED] != 0)
            / 86400
            + 1,
        ]
    )
    plain = np.array(
        [
            mean,
            mean * mean,
            mean * mean * mean,
            gap > 0,
            baseline,
            nearest / unit**2,
            mood / unit,
            traits[Trait.SPREAD],
            traits[Trait.SKEW],
            traits[Trait.COUNT] == 0,
            kinship / np.sqrt(count + 4) / unit**2,
            typical / unit**2,
        ]
    )
    ends = shares[:, 0, [0, -1]]
    logs = np.log(np.concatenate([positive.T, mass, spreads, scatter], 1))
    signals = np.concatenate([plain.T, given, residual, ends, logs], 1, dtype=np.float32)
    noise_share = np.minimum(traits[Trait.NOISE] / (variance * unit**2), 1)
    trust = (count + 1) / (count + prior.covariates.fewest)
    habits = np.log(shares / levels.shares, dtype=np.float32)
    offset_variance = (levels.values[-1] - levels.values[0]) ** 2 / 12
    odds = (pull**2 / (precision + 1 / offset_variance) - np.log1p(offset_variance * precision)) / 2  # (19)
    return Evidence(mean, variance, noise_share, trust, signals, habits, misfit, odds, followed, tallies[:, 0, :size])
