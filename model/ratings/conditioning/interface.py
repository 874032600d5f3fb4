"""What a Gaussian posterior answers, however it is worked out."""

from typing import NamedTuple, Protocol

from priorly.model.data import Floats, Ints

EXACT_RATINGS = 1024
"""A longer history is conditioned on exactly for this many latest ratings, and through the loadings for the rest."""
ITEMS_AT_ONCE = 1024
"""Predictions are made for so many at a time, which bounds the size of their covariances with a history."""


class Moments(NamedTuple):
    """The posterior mean and variance of some items' ratings, with the terms that the calibration also reads."""

    mean: Floats
    variance: Floats
    prior_mean: Floats
    stats: Floats
    """(items, `ItemStat`)."""
    item_covariance: Floats
    """(items, ratings): K between the items and the rated ones."""
    time_covariance: Floats
    """The same for the time kernel, with a row for each time that was asked about."""
    residual_sum: Floats
    """R of equation (2), summed over the rated items: how closely an item is tied to them beyond the loadings."""
    shift_response: Floats
    """k A 1: how far the mean moves if all the user's ratings move by one."""

    @property
    def total_covariance(self) -> Floats:
        """k of equation (6)."""
        return self.item_covariance + self.time_covariance


class Effects(NamedTuple):
    """An item's posterior mean as a sum."""

    prior_mean: float
    by_rating: Floats
    """Each rating's weight in the mean times its residual, in the history's order."""


class GaussianPosterior(Protocol):
    def moments(self, rows: Ints, at: Floats) -> Moments:
        """Equation (6). `at` has one time, or one for each row."""

    def means(self, at: float) -> Floats:
        """The mean of every row of the catalogue."""

    def covariance(self, left: Ints, right: Ints) -> Floats:
        """The posterior's counterpart of `Prior.covariance`, which leaves the time kernel out."""

    def effects(self, row: int, at: float) -> Effects: ...
