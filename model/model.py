"""Everything that a training produces: what users would think of each item, and how likely they are to pick it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from priorly.model.arrays import flatten, restore
from priorly.model.data import Dataset, Features, Scale
from priorly.model.lists.likeness import Likeness
from priorly.model.lists.picks import Picks, fit_picks
from priorly.model.predictor import Predictor

FORMAT = 1
"""Raised whenever arrays stored by an earlier release can no longer be read."""

PREDICTOR_SHARE = 0.85
"""Of the progress reported."""


@dataclass(frozen=True)
class Model:
    """Both parts have one row for each item of the catalogue."""

    predictor: Predictor
    picks: Picks

    @classmethod
    def untrained(cls, scale: Scale) -> "Model":
        return cls(Predictor.untrained(scale), Picks.untrained())

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Model":
        """Undo `to_arrays`. The arrays are used where they lie, and may be read-only."""
        return restore(cls, arrays)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return flatten(self)

    def with_items(self, features: Sequence[Features]) -> "Model":
        """Append a row for each item, placed by its features."""
        return Model(self.predictor.with_items(features), self.picks.with_items(len(features)))

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness.of(self.predictor)


def train(
    dataset: Dataset, *, quick: bool = False, progress: Callable[[str, float], None] | None = None, executor: Any = None
) -> Model:
    """`progress` is called with the stage and the fraction done, and may raise to cancel."""
    # A process that only serves should not pay for importing the compiler.
    from priorly.model.training import fit_predictor

    report = progress or (lambda stage, done: None)
    predictor = fit_predictor(
        dataset, quick=quick, progress=lambda stage, done: report(stage, PREDICTOR_SHARE * done), executor=executor
    )
    picks = fit_picks(
        dataset, quick=quick, progress=lambda done: report("lists", PREDICTOR_SHARE + (1 - PREDICTOR_SHARE) * done)
    )
    report("lists", 1.0)
    return Model(predictor, picks)
