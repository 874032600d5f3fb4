"""Predictions of held-out ratings: what a training calibrates on, and reports from."""

from dataclasses import dataclass, replace

import numpy as np

from priorly.model.data import Bools, Floats, History, Ints, Scale
from priorly.model.data.splits import histories_of, prediction_times
from priorly.model.numerics.threads import slices
from priorly.model.ratings import metrics
from priorly.model.ratings.baseline import predict_baseline
from priorly.model.ratings.calibration.distribution import Calibration
from priorly.model.ratings.calibration.inputs import CalibrationInputs
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.model import RatingModel
from priorly.model.ratings.prior import ItemStat
from priorly.model.ratings.report import RatingReport
from priorly.model.ratings.training.data import TrainingData
from priorly.model.ratings.training.export import ExportedPrior
from priorly.model.ratings.training.recipe import NEW_SHARE

_SHORT_LENGTHS = 0, 1, 2, 5, 10
_RATINGS_A_SHORT_HISTORY, _ENOUGH_SHORT_RATINGS = 4, 400
_SHORTEST_SHARE = 0.05
_FEWEST_TO_REPORT = 20
_PAIRS_A_PIECE = 2000


@dataclass(frozen=True)
class ValidationSet:
    """One entry a held-out rating."""

    inputs: CalibrationInputs
    truth: Floats
    baseline: Floats
    users: Ints
    simulated: Bools
    """Marks extra copies whose item or user is treated as new, since a random split has few cold starts."""
    cut_short: Bools
    """Those of them whose history was cut to fewer ratings than nearly every real user has."""

    @classmethod
    def of(
        cls, data: TrainingData, exported: ExportedPrior, held: Bools, levels: Levels, scale: Scale
    ) -> ValidationSet:
        known, test, rng = data.ratings[~held], data.ratings[held], np.random.default_rng(0)
        users, asked = np.unique(test.users, return_inverse=True)
        theirs = known[np.isin(known.users, users)]
        histories = histories_of(replace(theirs, users=np.searchsorted(users, theirs.users)), len(users))
        wanted = int(NEW_SHARE * len(test))

        new_by_chance = int((exported.prior.stats[test.items, ItemStat.RATING_COUNT] == 0).sum())
        new_items = rng.permutation(np.flatnonzero(np.isin(test.items, exported.unseen)))[
            : max(wanted - new_by_chance, 0)
        ]
        prior = exported.prior.with_rows(exported.without_unseen.of_tokens(data.tokens.matrix[test.items[new_items]]))
        wanted = max(wanted, min(len(test) // 4, _ENOUGH_SHORT_RATINGS))
        new_users, short_histories, owners = _short_histories(
            histories, asked, exported.prior.column(ItemStat.RATING_COUNT), wanted, rng
        )

        sources = np.concatenate([np.arange(len(test)), new_items, new_users])
        askers = np.concatenate([asked, asked[new_items], len(histories) + owners])
        items = np.concatenate([test.items, np.arange(len(exported.prior), len(prior)), test.items[new_users]])
        order = np.argsort(askers, kind="stable")
        test, askers, items, simulated = test[sources[order]], askers[order], items[order], order >= len(test)
        histories += short_histories

        model, at = RatingModel(scale, prior, Calibration(levels)), prediction_times(test, data.ratings)
        pieces = data.threads.map(
            lambda rows: model.calibration_inputs(histories, askers[rows], items[rows], at[rows]),
            slices(len(test), _PAIRS_A_PIECE),
        )
        inputs = CalibrationInputs.join(list(pieces))
        baseline = predict_baseline(known, scale, test.users, test.items, len(exported.prior), data.rest)
        lengths = np.array([len(history.items) for history in histories])
        shortest = np.quantile(lengths[: len(users)], _SHORTEST_SHARE, method="lower") if len(users) else 0
        cut_short = (askers >= len(users)) & (lengths[askers] < shortest)
        return cls(inputs, test.values, baseline, test.users, simulated, cut_short)

    @classmethod
    def join(cls, sets: list[ValidationSet]) -> ValidationSet:
        parts = [
            np.concatenate([getattr(one, name) for one in sets])
            for name in ("truth", "baseline", "users", "simulated", "cut_short")
        ]
        return cls(CalibrationInputs.join([one.inputs for one in sets]), *parts)

    def report(self, calibration: Calibration, rows: Bools) -> RatingReport:
        """The figures on some rows, which `calibration` must not have been fitted to."""
        chosen = np.flatnonzero(rows & ~self.simulated)
        chosen = chosen[np.argsort(self.users[chosen], kind="stable")]
        users = self.users[chosen]
        # One account gives at most a hundredth of the ratings, or a few times the average account's part.
        most = len(chosen) * max(0.01, 5 / max(len(np.unique(users)), 1))
        chosen = chosen[np.arange(len(chosen)) - np.searchsorted(users, users) < most]
        if len(chosen) < _FEWEST_TO_REPORT:
            return RatingReport()
        truth, levels = self.truth[chosen], calibration.levels
        predictions = calibration.predictions(self.inputs.rows(chosen), distribution=True)
        return RatingReport(
            metrics.score(truth, predictions, levels.values),
            metrics.score_means(truth, self.baseline[chosen]),
            metrics.error_by_confidence(truth, predictions, min(10, len(chosen) // _FEWEST_TO_REPORT)),
        )


def _short_histories(
    histories: list[History], asked: Ints, counts: Floats, wanted: int, rng: np.random.Generator
) -> tuple[Ints, list[History], Ints]:
    """About `wanted` held-out ratings, histories of their users that are cut short, and which goes with each.

    `asked` is the user of each held-out rating, and ascends. Some histories keep their latest ratings. Others keep
    their best known items and lose their times, as a visitor's answers to a questionnaire would.
    """
    starts = np.searchsorted(asked, np.arange(len(histories) + 1))
    rows: list[int] = []
    short: list[History] = []
    owners: list[int] = []
    for user in rng.permutation(len(histories)):
        history, length = histories[user], _SHORT_LENGTHS[len(short) % len(_SHORT_LENGTHS)]
        if len(rows) >= wanted:
            break
        if len(history.items) > length:
            visitor = len(short) % 2
            keys = counts[history.items] * rng.random(len(history.items)) if visitor else history.times
            kept = np.lexsort((rng.random(len(keys)), -keys))[:length]
            times = np.full(length, np.nan) if visitor else history.times[kept]
            chosen = rng.permutation(np.arange(starts[user], starts[user + 1]))[:_RATINGS_A_SHORT_HISTORY].tolist()
            rows += chosen
            owners += [len(short)] * len(chosen)
            short.append(History(history.items[kept], history.values[kept], times))
    return np.array(rows, int), short, np.array(owners, int)
