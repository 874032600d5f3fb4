"""Everything that a training produces: what users would think of each item, and how likely they are to pick it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from priorly.model.arrays import flatten, restore
from priorly.model.data import Dataset, Features, Scale
from priorly.model.lists.likeness import Likeness
from priorly.model.lists.picks import Picks, fit_picks
from priorly.model.predictor import Predictor

if TYPE_CHECKING:
    from priorly.model.training import Executor, Progress

FORMAT = 1
"""Raised whenever arrays stored by an earlier release can no longer be read."""

PREDICTOR_SHARE = 0.97
"""Of the progress reported."""
LAST_STAGE = "learning what users pick"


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

    @property
    def report(self) -> dict[str, Any]:
        """The held-out figures of both parts, and `notes`: sentences on what an admin should know."""
        picks = dict(self.picks.report)
        notes = [*self.predictor.report.get("notes", []), picks.pop("note", None)]
        return self.predictor.report | {"picks": picks, "notes": [note for note in notes if note]}

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness.of(self.predictor)


def train(
    dataset: Dataset, *, quick: bool = False, progress: "Progress | None" = None, executor: "Executor | None" = None
) -> Model:
    """`progress` is called in the caller's thread with the stage and the fraction done, and may raise to cancel."""
    # A process that only serves should not pay for importing the compiler.
    from priorly.model.training import fit_predictor

    report = progress or (lambda stage, done: None)
    stopped = Event()

    def checkpoint() -> None:
        if stopped.is_set():
            raise CancelledError

    # The two fits share nothing, so the picks use the cores that the predictor's serial steps leave idle.
    with threadpool_limits(1), ThreadPoolExecutor(1, "priorly-picks") as pool:
        try:
            picks = pool.submit(fit_picks, dataset, quick=quick, checkpoint=checkpoint)
            predictor = fit_predictor(
                dataset,
                quick=quick,
                progress=lambda stage, done: report(stage, PREDICTOR_SHARE * done),
                executor=executor,
            )
            while wait([picks], timeout=0.5).not_done:
                report(LAST_STAGE, PREDICTOR_SHARE)
        finally:
            stopped.set()
    model = Model(predictor, picks.result())
    report(LAST_STAGE, 1.0)
    return model
