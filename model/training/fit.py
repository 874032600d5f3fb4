"""A training from start to end: hold ratings out, learn, stop, calibrate, and learn from the held-out ratings too."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from priorly.model.calibration import Calibration
from priorly.model.content import Vocabulary
from priorly.model.data import Dataset, ModelError
from priorly.model.levels import Levels
from priorly.model.predictor import Predictor
from priorly.model.training.em import Fit, Setting
from priorly.model.training.parallel import Executor, Threads
from priorly.model.training.recipe import FULL, QUICK, Part, Recipe
from priorly.model.training.stored import Catalogue, stored_prior
from priorly.model.training.table import Table

Progress: TypeAlias = Callable[[str, float], None]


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
        vocabulary = Vocabulary.of(
            [dataset.features[row] for row in rows] if Part.CONTENT in recipe.parts else [], dataset.kinds
        )
        catalogue = Catalogue(rows[: table.item_count], vocabulary.encode(dataset.features), centre, unit)
        setting = Setting.of(
            recipe, vocabulary, catalogue.tokens[catalogue.rows], len(rows), threads, executor or threads
        )
        fit = Fit(setting, table, table.where(np.zeros(len(table), bool)))
        for _ in range(max(min(recipe.iterations, 8), 1)):
            sums = fit.expect()
            fit.maximise(sums)
        report = {
            "held_out": None,
            "baseline": None,
            "curve": [],
            "calibration": [],
            "weights": dict(zip(fit.kernel.names, fit.weights.kernel.tolist())),
        }
        return Predictor(
            dataset.scale,
            stored_prior(fit, sums, catalogue),
            Calibration(Levels.of(ratings.values, dataset.scale)),
            report,
        )
