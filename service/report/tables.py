"""The figures and words that the terminal and the page both show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from priorly.model.evaluation import Evaluation, Result
from priorly.model.evaluation.picks import PickResult

NOT_GIVEN = "–"


@dataclass(frozen=True)
class Figure:
    field: str
    heading: str
    format: str
    meaning: str
    distance: Callable[[float], float] | None = None
    """How far a value is from the ideal one. None for a figure in which no value is best."""

    def of(self, result: Result | PickResult) -> float | None:
        value: float | None = getattr(result, self.field)
        return value

    def text(self, result: Result | PickResult) -> str:
        return NOT_GIVEN if (value := self.of(result)) is None else format(value, self.format)

    def best(self, results: Sequence[Result | PickResult]) -> str | None:
        """The best entry of the column as it is shown, where there is more than one to choose from."""
        if self.distance is None:
            return None
        given = [(self.distance(value), self.text(one)) for one in results if (value := self.of(one)) is not None]
        return min(given)[1] if len(given) > 1 else None


def from_one(value: float) -> float:
    return abs(1 - value)


FIGURES = (
    Figure("rmse", "RMSE", ".4f", "The root of the mean squared error of the predicted rating.", abs),
    Figure("mae", "MAE", ".4f", "Its mean absolute error.", abs),
    Figure("nmae", "NMAE", ".4f", "The mean absolute error of the median level, over that of guessing.", abs),
    Figure("log_loss", "Log loss", ".4f", "The mean of −log of the chance given to the true rating.", abs),
    Figure(
        "variance_ratio",
        "Variance ratio",
        ".3f",
        "Squared error over stated variance: 1 is true, and more is overconfident.",
        from_one,
    ),
    Figure("coverage", "Coverage", ".1%", "The share of ratings inside their 90% interval."),
    Figure("ndcg", "nDCG@10", ".4f", "How high the held-out items that a user liked come in their top 10.", from_one),
    Figure("recall", "Recall@10", ".4f", "The share of those items that are in it.", from_one),
    Figure("catalogue_coverage", "Catalogue", ".1%", "The share of all items that are in somebody's top 10."),
    Figure("cpu_seconds", "CPU seconds", ".1f", "The processor time of learning, over all threads."),
)

CONFIDENCE_HEADINGS = ("Confidence", "Ratings", "Predicted RMSE", "Real RMSE", "Coverage")


def results(evaluation: Evaluation) -> list[Result]:
    return [evaluation.model, *evaluation.learners, evaluation.baseline]


def confidence_rows(result: Result) -> list[tuple[str, ...]]:
    count = len(result.by_confidence)
    names = {1: "1 (most sure)", count: f"{count} (least sure)"} if count > 1 else {1: "all"}
    return [
        (
            names.get(place, str(place)),
            f"{group.ratings:,}",
            f"{group.predicted_rmse:.3f}",
            f"{group.rmse:.3f}",
            f"{group.coverage:.1%}",
        )
        for place, group in enumerate(result.by_confidence, 1)
    ]


def summary(evaluation: Evaluation, split: str) -> str:
    return (
        f"Learnt from {evaluation.known_ratings:,} ratings ({evaluation.users:,} users, {evaluation.items:,} items). "
        f"Scored on {evaluation.held_out_ratings:,}: {split}."
    )


def footnotes(evaluation: Evaluation) -> list[str]:
    others = ", and the other learners' the highest predicted ratings" if evaluation.learners else ""
    lines = [
        f"Lists were scored for {evaluation.listed_users:,} users. Priorly's are those of `{evaluation.strategy}`. "
        f"The baseline's are the most rated items{others}."
    ]
    by_reason: dict[str, list[str]] = {}
    for name, reason in evaluation.skipped.items():
        by_reason.setdefault(reason, []).append(name)
    return lines + [f"Not run: {'; '.join(names)}. {reason}" for reason, names in by_reason.items()]
