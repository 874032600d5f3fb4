"""From the Gaussian answer to a distribution over the levels. `probabilities.py` has the arithmetic."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from priorly.model.data import Floats
from priorly.model.numerics.network import Network, NetworkArrays
from priorly.model.ratings.calibration.inputs import CalibrationInputs
from priorly.model.ratings.calibration.levels import Levels, LevelTable, Predictions

SHIFT, MEAN_CURVE, SHARPNESS, FIRST_USAGE, FIRST_LEVEL = 0, 1, 2, 3, 6
"""The network's outputs: three numbers, a weight for each `Scope`, and a logit for each level. With all of them zero,
the Gaussian answer stands.

`SHIFT` and `MEAN_CURVE` add up to δ of equation (17); the second depends on the Gaussian mean alone.
"""


class CalibrationArrays(NamedTuple):
    """A `Calibration` as a kernel takes it."""

    levels: LevelTable
    network: NetworkArrays
    variance_factor: float
    outlier_share: float
    largest_error_ratio: float
    spares_newcomers: bool


@dataclass(frozen=True)
class Calibration:
    """Without a network, the Gaussian variance is only scaled."""

    levels: Levels
    network: Network | None = None
    variance_factor: float = 1
    """What the Gaussian variance is multiplied by first."""
    outlier_share: float = 0
    """The prior chance that a user is like nobody who was trained on."""
    largest_error_ratio: float = float("inf")
    """The variance grows in step with a user's error ratio beyond this, the largest seen in training."""
    spares_newcomers: bool = False
    """Whether δ is zero for a history that is clearly shorter than any that was trained on."""

    @cached_property
    def arrays(self) -> CalibrationArrays:
        network = self.network.arrays() if self.network else NetworkArrays.absent()
        numbers = float(self.variance_factor), float(self.outlier_share), float(self.largest_error_ratio)
        return CalibrationArrays(self.levels.table, network, *numbers, bool(self.spares_newcomers))

    def predictions(self, inputs: CalibrationInputs, *, distribution: bool = False) -> Predictions:
        return self.levels.summarise(self.probabilities(inputs), inputs.noise_share, distribution)

    def probabilities(self, inputs: CalibrationInputs) -> Floats:
        """(pairs, levels)."""
        from priorly.model.ratings.calibration.probabilities import probabilities

        return probabilities(self.arrays, inputs)
