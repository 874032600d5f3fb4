"""A training from start to end: hold ratings out, learn, stop, calibrate, and learn from the held-out ratings too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from priorly.model.data import Dataset
from priorly.model.data.scale import scale_warning
from priorly.model.numerics.threads import Executor, Threads
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.model import RatingModel
from priorly.model.ratings.time_kernel import SPANS
from priorly.model.ratings.training.calibrate import calibrate
from priorly.model.ratings.training.em import Fit
from priorly.model.ratings.training.holdout import folds
from priorly.model.ratings.training.recipe import FULL, Part, Recipe, quick_recipe
from priorly.model.ratings.training.setting import Setting
from priorly.model.ratings.training.stored import stored
from priorly.model.ratings.training.trial import Trial

Progress: TypeAlias = Callable[[str, float], None]
"""Told the stage and the fraction done, at least every second or two. It may raise to cancel the training."""

_NEGLIGIBLE = 0.02
"""A quick training does not go back for held-out ratings that are less than this share."""


@dataclass
class _Meter:
    progress: Progress | None
    stage: str = "Reading the ratings"
    fraction: float = 0

    def __call__(self, stage: str | None = None, fraction: float = 0) -> None:
        self.stage, self.fraction = stage or self.stage, max(self.fraction, fraction)
        if self.progress:
            self.progress(self.stage, self.fraction)


def train_rating_model(
    dataset: Dataset,
    *,
    quick: bool = False,
    progress: Progress | None = None,
    executor: Executor | None = None,
    recipe: Recipe | None = None,
) -> RatingModel:
    """Learn a predictor with one row for each entry of `dataset.features`. The same data gives the same model.

    `quick` makes a rougher one for a fraction of the work; a `recipe` says exactly what to make.
    The E-step runs on `executor`, or else on a thread for each core.
    """
    meter = _Meter(progress)
    with Threads.start(meter) as threads:
        recipe = recipe or (quick_recipe(len(dataset.ratings)) if quick else FULL)
        setting = Setting.of(dataset, recipe, threads, executor or threads)
        recipe, levels = setting.recipe, Levels.of(dataset.ratings.values, dataset.scale)
        first, *others = folds(setting.table, recipe)
        meter("Learning the base kernel", 0.03)
        fit = Fit(setting, first)
        # Every fold and the final fit must be alike, or the calibration would not carry over. The less data there
        # is, the more folds it gets, and the fewer steps it needs.
        most = max(recipe.iterations - len(others), min(recipe.iterations, 1))
        curve = _iterate(fit, most, meter, 0.15, 0.25 if others else 0.55)
        steps, weights, result = fit.steps, fit.weights, stored(fit)

        meter("Predicting held-out ratings")
        trials = [Trial.of(setting, result, first, levels, dataset.scale)]
        for place, held in enumerate(others):
            meter(fraction=0.3 + 0.4 * place / len(others))
            other = Fit(setting, held, weights)
            _iterate(other, steps, None, 0, 0)
            trials.append(Trial.of(setting, stored(other), held, levels, dataset.scale))
        trial = Trial.join(trials)
        meter("Calibrating", 0.7)
        users = setting.table.user_count
        calibrated = calibrate(levels, trial.evidence, trial.truth, users, Part.CORRECTION in recipe.parts, meter)

        if first.mean() > (0 if recipe.iterations else _NEGLIGIBLE):
            meter("Learning from every rating", 0.75)
            final = Fit(setting, np.zeros_like(first), weights)
            if steps and steps == recipe.iterations:
                final.resume(fit)
                steps = recipe.refit_iterations
            del fit, result
            _iterate(final, steps, meter, 0.8, 0.97)
            fit, result = final, stored(final)

        report = trial.report(calibrated.untested, calibrated.test) | _learning(fit, curve)
        report["notes"] = [note] if (note := scale_warning(dataset.ratings.values, dataset.scale)) else []
        meter("Done", 1)
        return RatingModel(dataset.scale, result.prior, calibrated.final, report)


def _iterate(fit: Fit, steps: int, meter: _Meter | None, start: float, end: float) -> list[float]:
    """Take EM steps until the held-out ratings, if any, gain no more. Returns their error before each step."""
    curve: list[float] = []
    for step in range(steps):
        if meter:
            meter("Learning the prior" if start < 0.5 else None, start + (end - start) * step / steps)
        sums = fit.expect()
        if len(sums.errors):
            curve.append(float(np.sqrt(np.mean(np.square(sums.errors), dtype=float))) * fit.setting.unit)
        stop = len(curve) > 2 and curve[-1] > curve[-3]
        fit.maximise(sums, last=stop or step == steps - 1)
        if stop:
            break
    return curve


def _learning(fit: Fit, curve: list[float]) -> dict[str, Any]:
    weights = dict(zip(fit.kernel.names, fit.weights.kernel.tolist(), strict=True))
    if fit.weights.drift.variance:
        weights |= {f"time: {span}": w for span, w in zip(SPANS, fit.weights.drift.weights.tolist(), strict=True)}
    return {"curve": [{"iteration": step, "rmse": rmse} for step, rmse in enumerate(curve)], "weights": weights}
