"""What a training says about its rating model. The fields' names are the keys of the report's JSON."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Errors:
    """The errors of predicted ratings. They are None where too few ratings were held out."""

    rmse: float | None = None
    mae: float | None = None
    ratings: int = 0


@dataclass(frozen=True)
class Accuracy(Errors):
    """The same, with the figures for a predicted distribution. NMAE and log loss need a scale with levels."""

    nmae: float | None = None
    log_loss: float | None = None
    variance_ratio: float | None = None
    coverage: float | None = None


@dataclass(frozen=True)
class CalibrationBin:
    """The stated and the real error of predictions with a similar variance."""

    predicted_rmse: float
    rmse: float
    ratings: int


@dataclass(frozen=True)
class CurvePoint:
    """The error on held-out ratings before one step of EM."""

    iteration: int
    rmse: float


@dataclass(frozen=True)
class RatingReport:
    held_out: Accuracy = Accuracy()
    baseline: Errors = Errors()
    """Of user and item means, on the same ratings."""
    calibration: list[CalibrationBin] = field(default_factory=list)
    curve: list[CurvePoint] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)
    """Of each component of the base kernel and the time kernel."""
    notes: list[str] = field(default_factory=list)
    """Sentences on what an admin should know."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, report: Mapping[str, Any]) -> RatingReport:
        return cls(
            Accuracy(**report["held_out"]),
            Errors(**report["baseline"]),
            [CalibrationBin(**entry) for entry in report["calibration"]],
            [CurvePoint(**point) for point in report["curve"]],
            report["weights"],
            report["notes"],
        )
