"""Train each learner on what is known, and score all of them on the same held-out ratings and the same users."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from threadpoolctl import threadpool_limits

from priorly.model.data import Floats, Ints, ModelError, Strategy
from priorly.model.data.cases import Case, cases
from priorly.model.data.events import ratings_by_item
from priorly.model.data.splits import prediction_times
from priorly.model.evaluation.list_metrics import ListScores, lists_of, score_lists, unseen
from priorly.model.evaluation.results import Evaluation, HeldOutScorer, Result
from priorly.model.evaluation.split import TrainTestSplit
from priorly.model.learners import Estimates, Learner, SharedModel
from priorly.model.learners.hierarchical import Hierarchical
from priorly.model.lists.demand import Demand, PicksInMemory
from priorly.model.lists.trending import measure_pace
from priorly.model.model import Model
from priorly.model.numerics.top import top
from priorly.model.ratings.baseline import predict_baseline
from priorly.model.ratings.calibration.levels import Levels, Predictions
from priorly.model.ratings.training import Progress
from priorly.model.training import train

MODEL, BASELINE = "Priorly", "User and item means"
LIST_LENGTH = 10
MOST_LISTED_USERS = 10_000

_LEARNING, _PREDICTING = 0.8, 0.9
"""Where those stages end, in one learner's progress."""


def quiet(stage: str, done: float) -> None:
    pass


def evaluate(
    split: TrainTestSplit,
    learners: Sequence[Learner] = (),
    *,
    strategy: Strategy = Strategy.BEST,
    quick: bool = False,
    most_listed: int = MOST_LISTED_USERS,
    progress: Progress = quiet,
) -> Evaluation:
    """A learner that cannot learn from these ratings is skipped, with its reason."""
    evaluator = Evaluator(split, most_listed, strategy)

    def turn(place: int, name: str) -> Progress:
        return lambda stage, done: progress(f"{name}: {stage}", (place + done) / (len(learners) + 1))

    # Users are scored one at a time, on matrices too small to share among threads.
    with threadpool_limits(1):
        model, result = evaluator.run_model(quick, turn(0, MODEL))
        results, skipped = [], {}
        for place, learner in enumerate(learners, 1):
            try:
                results.append(evaluator.run_learner(learner, turn(place, learner.name)))
            except ModelError as error:
                skipped[learner.name] = str(error)
        return Evaluation(
            known_ratings=len(split.known.ratings),
            held_out_ratings=len(split.held_out),
            users=int(np.count_nonzero(evaluator.activity)),
            items=len(split.known.features),
            listed_users=min(evaluator.asked, most_listed),
            model=result,
            baseline=evaluator.run_baseline(),
            learners=results,
            skipped=skipped,
            curve=model.ratings.report.curve,
            strategy=strategy,
        )


@dataclass(frozen=True)
class Evaluator:
    """Runs one learner at a time. Lists are scored for the same sample of at most `most_listed` users."""

    split: TrainTestSplit
    most_listed: int = MOST_LISTED_USERS
    strategy: Strategy = Strategy.BEST

    def run_model(self, quick: bool, progress: Progress) -> tuple[Model, Result]:
        began = time.process_time()
        model = train(
            self.split.known,
            self.split.rest,
            quick=quick,
            progress=lambda stage, done: progress(stage, _LEARNING * done),
        )
        seconds = time.process_time() - began
        estimates = self._estimates(Hierarchical(model.ratings), progress)
        known, is_trending = self.split.known, self.strategy == Strategy.TRENDING
        demand = Demand(pace=measure_pace(PicksInMemory(known.ratings, known.interactions)) if is_trending else None)
        lists = self._lists(lists_of(model, LIST_LENGTH, self.strategy, demand=demand), progress)
        return model, self.scorer(MODEL, estimates, lists, seconds, {})

    def run_learner(self, learner: Learner, progress: Progress = quiet) -> Result:
        began = time.process_time()
        shared = learner.learn(self.split.known, partial(progress, "learning", 0))
        seconds = time.process_time() - began
        estimates = self._estimates(shared, progress)
        lists = self._lists(lambda case: _best(shared.fit_user(case.history).scores(case.at), case), progress)
        return self.scorer(learner.name, estimates, lists, seconds, shared.settings)

    def run_baseline(self) -> Result:
        """Its lists are the most rated items, which is the harder baseline: the highest means are obscure items."""
        known, held = self.split.known, self.split.held_out
        began = time.process_time()
        means = predict_baseline(
            known.ratings, known.scale, held.users, held.items, len(known.features), self.split.rest
        )
        seconds = time.process_time() - began
        popularity = self.split.rest.sum_with(known.events, partial(ratings_by_item, len(known.features))).astype(float)
        lists = self._lists(partial(_best, popularity), quiet)
        return self.scorer(BASELINE, Estimates.of_means(means, self.levels), lists, seconds, {})

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.split.known.ratings.values, self.split.known.scale)

    @cached_property
    def activity(self) -> Ints:
        return np.bincount(self.split.known.ratings.users, minlength=self.split.held_out.users.max() + 1)

    @cached_property
    def asked(self) -> int:
        return len(np.unique(self.split.held_out.users))

    @cached_property
    def scorer(self) -> HeldOutScorer:
        held = self.split.held_out
        return HeldOutScorer(
            held.values, self.activity[held.users], None if self.levels.continuous else self.levels.values
        )

    def _cases(self, most: int, advance: Callable[[float], None]) -> Iterator[Case]:
        known = self.split.known
        for done, case in enumerate(cases(known.ratings, self.split.held_out, known.interactions, most)):
            advance(done / min(self.asked, most))
            yield replace(case, history=replace(case.history, features=known.user_features.get(case.user, {})))

    def _estimates(self, shared: SharedModel, progress: Progress) -> Estimates:
        held = self.split.held_out
        times, start, parts = prediction_times(held, self.split.known.ratings), 0, []
        for case in self._cases(self.asked, _stage(progress, "predicting", _LEARNING, _PREDICTING)):
            rows = slice(start, start := start + len(case.held_out))
            parts.append(shared.fit_user(case.history).predict(held.items[rows], times[rows]))
        return _joined(parts)

    def _lists(self, lists: Callable[[Case], Ints], progress: Progress) -> ListScores:
        known, users = self.split.known, self._cases(self.most_listed, _stage(progress, "listing", _PREDICTING, 1))
        return score_lists(lists, users, known.scale, len(known.features), LIST_LENGTH)


def _stage(progress: Progress, name: str, start: float, end: float) -> Callable[[float], None]:
    return lambda done: progress(name, start + (end - start) * done)


def _best(scores: Floats, case: Case) -> Ints:
    allowed = np.flatnonzero(unseen(case.history, len(scores)))
    return allowed[top(scores[allowed], LIST_LENGTH)]


def _joined(parts: list[Estimates]) -> Estimates:
    ratings, medians, stated = zip(*parts, strict=True)
    confidence = None
    if stated[0] is not None:
        fields = [name for name, value in vars(stated[0]).items() if value is not None]
        confidence = Predictions(**{name: np.concatenate([getattr(part, name) for part in stated]) for name in fields})
    return Estimates(np.concatenate(ratings), np.concatenate(medians), confidence)
