"""Everything that a training produces: what users would think of each item, and how likely they are to pick it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from priorly.model.data import Features, History, Scale
from priorly.model.picks.model import PickModel
from priorly.model.ratings.model import RatingModel


@dataclass(frozen=True)
class Model:
    """Both parts have one row for each item of the catalogue. One that is absent answers as if untrained."""

    ratings: RatingModel
    picks: PickModel

    @classmethod
    def of(cls, scale: Scale, ratings: RatingModel | None = None, picks: PickModel | None = None) -> Model:
        """With no rating model, predictions come from the scale. With no pick model, all items are equally likely."""
        if ratings is None:
            ratings = RatingModel.untrained(scale).with_items([{}] * (0 if picks is None else len(picks)))
        return cls(ratings, PickModel.untrained().with_items([{}] * len(ratings.prior)) if picks is None else picks)

    def __len__(self) -> int:
        return len(self.picks)

    @cached_property
    def latest_time(self) -> float:
        """The end of what it was trained on."""
        ends = [] if self.picks.tables is None else self.picks.tables.trends.ends[-1:].tolist()
        return float(max([self.ratings.prior.latest_time, *ends]))

    def reads_features(self, history: History) -> bool:
        """Whether the user's features would change an answer for a history this short."""
        of_ratings, of_picks, rated = self.ratings.prior.segments, self.picks.segments, len(history.items)
        return bool(
            (of_ratings and of_ratings.strength(rated))
            or (of_picks and of_picks.segments.strength(rated + len(history.interactions)))
        )

    def on_scale(self, scale: Scale) -> Model | None:
        """The same model on a scale that has changed since, or None if its ratings do not fit that."""
        ratings = self.ratings.on_scale(scale)
        return None if ratings is None else Model(ratings, self.picks)

    def with_items(self, features: Sequence[Features]) -> Model:
        """Append a row for each item, placed by its features."""
        return Model(self.ratings.with_items(features), self.picks.with_items(features))

    @property
    def report(self) -> dict[str, Any]:
        """The held-out figures of both parts, and `notes`: sentences on what an admin should know."""
        report, picks = self.ratings.report.to_json(), self.picks.report
        return report | {"picks": picks.to_json(), "notes": report["notes"] + ([picks.note] if picks.note else [])}
