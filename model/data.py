"""What the model learns from and conditions on. Users and items are row numbers; ids belong to the caller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Bools: TypeAlias = NDArray[np.bool_]

FeatureValue: TypeAlias = float | str | Sequence[str]
Features: TypeAlias = Mapping[str, FeatureValue]

UNKNOWN_ITEM = -1
"""The row to ask about for an item of which nothing is known."""

LABEL_LENGTH = 255
"""The most characters in a label; anything longer is text."""


class ModelError(ValueError):
    """The data cannot be learnt from, or the fit went wrong."""


class Kind(StrEnum):
    """The type of a feature."""

    NUMBER = "number"
    LABEL = "label"
    LABELS = "labels"
    TEXT = "text"
    DATE = "date"


@dataclass(frozen=True)
class Scale:
    """The lowest and the highest rating that can be given."""

    low: float
    high: float

    @property
    def liked(self) -> float:
        """Where the top quarter of the scale begins."""
        return self.low + 0.75 * (self.high - self.low)

    @property
    def disliked(self) -> float:
        """Where the bottom quarter of the scale ends."""
        return self.low + 0.25 * (self.high - self.low)


@dataclass(frozen=True)
class Ratings:
    """One entry a rating, in any order, with no pair twice. Times are epoch seconds, NaN where there is none."""

    users: Ints
    items: Ints
    values: Floats
    times: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Ratings":
        return Ratings(self.users[rows], self.items[rows], self.values[rows], self.times[rows])


@dataclass(frozen=True)
class Interactions:
    """Items that users viewed or consumed. No pair comes twice, but a pair may be rated as well."""

    users: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    items: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    times: Floats = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Dataset:
    """Everything a training sees. `features` has one entry for each item of the catalogue, rated or not."""

    ratings: Ratings
    scale: Scale
    features: Sequence[Features]
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    interactions: Interactions = field(default_factory=Interactions)


@dataclass(frozen=True)
class History:
    """One user's ratings, and the items that they viewed, consumed or dismissed. Times are as in `Ratings`."""

    items: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    values: Floats = field(default_factory=lambda: np.empty(0))
    times: Floats = field(default_factory=lambda: np.empty(0))
    touched: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    touched_times: Floats = field(default_factory=lambda: np.empty(0))
    dismissed: Ints = field(default_factory=lambda: np.empty(0, np.int32))
