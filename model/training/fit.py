"""A training from start to end: hold ratings out, learn, stop, calibrate, and learn from the held-out ratings too."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from priorly.model import metrics
from priorly.model.baseline import predict_baseline
from priorly.model.calibration import Calibration
from priorly.model.content import Vocabulary
from priorly.model.data import Bools, Dataset, Floats, ModelError, Ratings
from priorly.model.drift import SPANS
from priorly.model.evidence import Evidence
from priorly.model.levels import Levels
from priorly.model.predictor import Predictor
from priorly.model.splits import histories_of, prediction_times
from priorly.model.training.calibrate import calibrate, widened
from priorly.model.training.em import Fit, Setting
from priorly.model.training.estep import Wanted
from priorly.model.training.holdout import folds
from priorly.model.training.parallel import Executor, Threads
from priorly.model.training.recipe import FULL, QUICK, Part, Recipe
from priorly.model.training.stored import Catalogue, stored_prior
from priorly.model.training.table import Table

Progress: TypeAlias = Callable[[str, float], None]
DEBUG = {}


def fit_predictor(
    dataset: Dataset,
    *,
    quick: bool = False,
    progress: Progress | None = None,
    executor: Executor | None = None,
    recipe: Recipe | None = None,
) -> Predictor:
    recipe = recipe or (QUICK if quick else FULL)
    ratings = dataset.ratings
    if not len(ratings):
        raise ModelError("There are no ratings to learn from.")
    with Threads.start(lambda: progress("Learning", 0.5) if progress else None) as threads:
        counts = np.bincount(ratings.items, minlength=len(dataset.features))
        rows = np.argsort(-counts, kind="stable").astype(np.int32)
        items = np.argsort(rows).astype(np.int32)[ratings.items]
        order = np.argsort(ratings.users.astype(np.int64) * len(rows) + items)
        users = ratings.users[order]
        starts = np.concatenate([[0], np.flatnonzero(np.diff(users)) + 1, [len(users)]])
        centre = float(ratings.values.mean())
        unit = float(
            np.sqrt(
                (((ratings.values - centre) ** 2).sum() + (dataset.scale.high - dataset.scale.low) ** 2 / 4)
                / (len(ratings) + 3)
            )
        )
        table = Table(
            starts,
            items[order],
            ((ratings.values[order] - centre) / unit).astype(np.float32),
            ratings.times[order].astype(float),
            int(np.count_nonzero(counts)),
        )
        ratings = replace(ratings[order], users=table.each(np.arange(table.user_count, dtype=np.int32)))
        vocabulary = Vocabulary.of(
            [dataset.features[row] for row in rows] if Part.CONTENT in recipe.parts else [], dataset.kinds
        )
        catalogue = Catalogue(rows[: table.item_count], vocabulary.encode(dataset.features), centre, unit)
        setting = Setting.of(
            recipe, vocabulary, catalogue.tokens[catalogue.rows], len(rows), threads, executor or threads
        )
        levels = Levels.of(ratings.values, dataset.scale)
        curve, evidence, truth, weights = [], [], [], None
        for fold, held in enumerate(folds(table, recipe)):
            fit = Fit(setting, table.where(~held), table.where(held), weights)
            weights = fit.weights
            for step in range(max(len(curve) if fold else recipe.iterations, 1)):
                sums = fit.expect(Wanted.GRADIENT if recipe.iterations else Wanted.NONE)
                fit.maximise(sums)
                if fold == 0 and held.any():
                    curve.append(float(np.sqrt(np.mean(sums.errors**2))) * unit)
                    if len(curve) > 2 and curve[-1] > curve[-2] * (1 - 1e-4):
                        break
            predictor = Predictor(dataset.scale, stored_prior(fit, sums, catalogue), Calibration(levels))
            test = ratings[held]
            evidence.append(
                predictor.evidence(
                    histories_of(ratings[~held], table.user_count),
                    test.users,
                    test.items,
                    prediction_times(test, ratings),
                )
            )
            truth.append(test.values)
        joined = Evidence(*map(np.concatenate, zip(*evidence)))
        DEBUG.update(evidence=joined, truth=np.concatenate(truth))
        calibration = calibrate(levels, joined, np.concatenate(truth), threads.pulse)
        if recipe.refit_iterations:
            fit = Fit(setting, table, table.where(np.zeros(len(table), bool)), weights, fit)
            for _ in range(recipe.refit_iterations):
                sums = fit.expect()
                fit.maximise(sums)
        report = {
            "held_out": None,
            "baseline": None,
            "curve": [{"iteration": i, "rmse": v} for i, v in enumerate(curve)],
            "calibration": [],
            "weights": dict(
                zip([*fit.kernel.names, *SPANS], [*fit.weights.kernel.tolist(), *weights.drift.weights.tolist()])
            ),
        }
        return Predictor(dataset.scale, stored_prior(fit, sums, catalogue), calibration, report)
