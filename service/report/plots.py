"""The page's plots, as coordinates and labels. The template draws them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from priorly.model.evaluation import Evaluation, Result
from priorly.model.evaluation.picks import PickTask

WIDTH, HEIGHT = 480, 320
LEFT, RIGHT, TOP, BOTTOM = 58, WIDTH - 14, 12, HEIGHT - 48
_MOST_TICKS = 7


class Tick(NamedTuple):
    place: float
    text: str


class Point(NamedTuple):
    x: float
    y: float
    tip: str


class Line(NamedTuple):
    name: str
    style: str
    """A class of the style sheet."""
    points: list[Point]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: list[Tick]

    @classmethod
    def around(cls, title: str, values: Sequence[float], *, percent: bool = False, whole: bool = False) -> Axis:
        """From one round number to another, in steps of 1, 2 or 5 times a power of ten."""
        low, high = min(values), max(values)
        rough = max(high - low, 1e-3 * abs(high), 1e-9, _MOST_TICKS - 2 if whole else 0) / (_MOST_TICKS - 1)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        first = math.floor(low / step + 1e-9)
        places = [count * step for count in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
        digits = max(-math.floor(math.log10(step) + 1e-9) - 2 * percent, 0)
        ticks = [Tick(place, f"{place:.{digits}{'%' if percent else 'f'}}") for place in places]
        return cls(title, places[0], places[-1], ticks)

    @classmethod
    def of_groups(cls, title: str, names: Sequence[str]) -> Axis:
        return cls(title, -0.5, len(names) - 0.5, [Tick(place, name) for place, name in enumerate(names)])

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    across: Axis
    up: Axis
    lines: list[Line]

    def x(self, value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * self.across.share(value), 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * self.up.share(value), 1)


def plots(evaluation: Evaluation) -> list[Plot]:
    learning = [_learning(evaluation)] if len(evaluation.curve) > 1 else []
    return [_calibration(evaluation), _coverage(evaluation.model), *learning, _activity(evaluation)]


def pick_calibration(title: str, task: PickTask) -> Plot:
    points = [Point(g.stated, g.real, f"stated {g.stated:.2%}, real {g.real:.2%}") for g in task.by_chance]
    values = [0, *(value for point in points for value in (point.x, point.y))]
    across, up = Axis.around("Mean p_pick", values, percent=True), Axis.around("Picked next", values, percent=True)
    diagonal = Line("Exactly as stated", "guide", [Point(end, end, "") for end in (up.low, up.high)])
    return Plot(
        f"{title}: real picks against stated chances",
        "The entries of all lists in groups, by their p_pick. On the diagonal it is true.",
        across,
        up,
        [Line(task.model.name, "model", points), diagonal],
    )


def _lines(evaluation: Evaluation, points: Callable[[Result], list[Point]]) -> list[Line]:
    """The model, and for context the most accurate other learner that has points, and the baseline."""
    rivals = sorted(filter(points, evaluation.learners), key=lambda result: result.rmse)[:1]
    shown = [(evaluation.model, "model"), *((rival, "rival") for rival in rivals), (evaluation.baseline, "baseline")]
    return [Line(result.name, style, points(result)) for result, style in shown if points(result)]


def _heights(lines: list[Line]) -> list[float]:
    return [point.y for line in lines for point in line.points]


def _calibration(evaluation: Evaluation) -> Plot:
    lines = _lines(
        evaluation,
        lambda result: [
            Point(g.predicted_rmse, g.rmse, f"predicted {g.predicted_rmse:.3f}, real {g.rmse:.3f}")
            for g in result.by_confidence
        ],
    )
    values = _heights(lines) + [point.x for line in lines for point in line.points]
    across, up = Axis.around("Predicted RMSE", values), Axis.around("Real RMSE", values)
    diagonal = Line("Exactly as predicted", "guide", [Point(end, end, "") for end in (up.low, up.high)])
    return Plot(
        "Real error against predicted error",
        "Held-out ratings in equal groups, by their stated variance. On the diagonal the variance is true; "
        "the further the points spread along it, the better sure predictions are told from doubtful ones.",
        across,
        up,
        [*lines, diagonal],
    )


def _coverage(model: Result) -> Plot:
    groups = list(enumerate(model.by_confidence))
    across = Axis.of_groups("Group, from most sure to least sure", [str(place + 1) for place, _ in groups])
    lines = [
        Line("Real", "model", [Point(place, g.coverage, f"{g.coverage:.1%}") for place, g in groups]),
        Line(
            "Stated", "baseline", [Point(place, g.stated_coverage, f"{g.stated_coverage:.1%}") for place, g in groups]
        ),
        Line("90%", "guide", [Point(end, 0.9, "") for end in (across.low, across.high)]),
    ]
    return Plot(
        "Ratings inside their 90% interval",
        "The same groups. On a scale of levels an interval holds whole levels, so the chance that it states, "
        "and the share that it should hold, is above 90%.",
        across,
        Axis.around("Coverage", [*_heights(lines), 0.88, 1], percent=True),
        lines,
    )


def _learning(evaluation: Evaluation) -> Plot:
    points = [Point(step.iteration, step.rmse, f"{step.rmse:.4f}") for step in evaluation.curve]
    lines = [Line(evaluation.model.name, "model", points)]
    return Plot(
        "The EM learning curve",
        "Error on ratings that the training keeps from itself, before calibration. "
        "These are not the ratings of the table, so the figures differ.",
        Axis.around("EM step", [point.x for point in points], whole=True),
        Axis.around("RMSE", _heights(lines)),
        lines,
    )


def _activity(evaluation: Evaluation) -> Plot:
    lines = _lines(
        evaluation,
        lambda result: [
            Point(place, g.rmse, f"{g.rmse:.3f} on {g.ratings:,} ratings by users with {g.fewest:,} to {g.most:,}")
            for place, g in enumerate(result.by_activity)
        ],
    )
    names = [f"{g.fewest}{'+' * (g.most > g.fewest)}" for g in evaluation.model.by_activity]
    return Plot(
        "Error against how much a user has rated",
        "Users in groups, by the ratings of theirs that were learnt from. Groups hold different people, "
        "so compare the lines within a group.",
        Axis.of_groups("Known ratings of the user", names),
        Axis.around("RMSE", _heights(lines)),
        lines,
    )
