"""Predictions of held-out ratings: what a training calibrates on, and reports from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorly.model.data import Bools, Floats, History, Ints, Scale
from priorly.model.data.splits import histories_of, prediction_times
from priorly.model.numerics.threads import slices
from priorly.model.ratings import metrics
from priorly.model.ratings.baseline import predict_baseline
from priorly.model.ratings.calibration.distribution import Calibration
from priorly.model.ratings.calibration.inputs import Evidence
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.model import RatingModel
from priorly.model.ratings.prior import Trait
from priorly.model.ratings.training.placement import NEW_SHARE
from priorly.model.ratings.training.setting import Setting
from priorly.model.ratings.training.stored import Stored

_SHORT_LENGTHS = 0, 1, 2, 5, 10
_ASKED_OF_A_BEGINNER, _ENOUGH_BEGINNINGS = 4, 400
_FEWEST_TO_REPORT = 20
_PAIRS_A_PIECE = 2000


@dataclass(frozen=True)
class Trial:
    """One entry a held-out rating."""

    evidence: Evidence
    truth: Floats
    baseline: Floats
    pretended: Bools
    """Copies in which the item or the user was made out to be new, since chance may hold out few such."""

    @classmethod
    def of(cls, setting: Setting, stored: Stored, held: Bools, levels: Levels, scale: Scale) -> "Trial":
        known, test, rng = setting.ratings[~held], setting.ratings[held], np.random.default_rng(0)
        users, asked = np.unique(test.users, return_inverse=True)
        theirs = known[np.isin(known.users, users)]
        histories = histories_of(replace(theirs, users=np.searchsorted(users, theirs.users)), len(users))
        wanted = int(NEW_SHARE * len(test))

        new_by_chance = int((stored.prior.traits[test.items, Trait.COUNT] == 0).sum())
        new_items = rng.permutation(np.flatnonzero(np.isin(test.items, stored.unseen)))[
            : max(wanted - new_by_chance, 0)
        ]
        prior = stored.prior.with_rows(stored.blind.of_tokens(setting.tokens[test.items[new_items]]))
        wanted = max(wanted, min(len(test) // 4, _ENOUGH_BEGINNINGS))
        new_users, beginnings, began = _beginnings(histories, asked, stored.prior.column(Trait.COUNT), wanted, rng)

        sources = np.concatenate([np.arange(len(test)), new_items, new_users])
        askers = np.concatenate([asked, asked[new_items], len(histories) + began])
        items = np.concatenate([test.items, np.arange(len(stored.prior), len(prior)), test.items[new_users]])
        order = np.argsort(askers, kind="stable")
        test, askers, items, pretended = test[sources[order]], askers[order], items[order], order >= len(test)
        histories += beginnings

        predictor, at = RatingModel(scale, prior, Calibration(levels)), prediction_times(test, setting.ratings)
        pieces = setting.threads.map(
            lambda rows: predictor.evidence(histories, askers[rows], items[rows], at[rows]),
            slices(len(test), _PAIRS_A_PIECE),
        )
        evidence = Evidence.join(list(pieces))
        baseline = setting.threads.call(lambda: predict_baseline(known, scale, test.users, test.items))
        return cls(evidence, test.values, baseline, pretended)

    @classmethod
    def join(cls, trials: "list[Trial]") -> "Trial":
        parts = [np.concatenate([getattr(t, name) for t in trials]) for name in ("truth", "baseline", "pretended")]
        return cls(Evidence.join([trial.evidence for trial in trials]), *parts)

    def report(self, calibration: Calibration, rows: Bools) -> dict[str, Any]:
        """The figures on some rows, which `calibration` must not have been fitted to."""
        chosen = np.flatnonzero(rows & ~self.pretended)
        if len(chosen) < _FEWEST_TO_REPORT:
            nothing = dict.fromkeys(("rmse", "mae"), None) | {"ratings": 0}
            more = dict.fromkeys(("nmae", "log_loss", "variance_ratio", "coverage"))
            return {"held_out": nothing | more, "baseline": nothing, "calibration": []}
        truth, levels = self.truth[chosen], calibration.levels
        predictions = calibration.predictions(self.evidence.rows(chosen), distribution=True)
        return {
            "held_out": metrics.score(truth, predictions, levels.values),
            "baseline": metrics.score_means(truth, self.baseline[chosen]),
            "calibration": metrics.error_by_confidence(truth, predictions, min(10, len(chosen) // _FEWEST_TO_REPORT)),
        }


def _beginnings(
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
            chosen = rng.permutation(np.arange(starts[user], starts[user + 1]))[:_ASKED_OF_A_BEGINNER].tolist()
            rows += chosen
            owners += [len(short)] * len(chosen)
            short.append(History(history.items[kept], history.values[kept], times))
    return np.array(rows, int), short, np.array(owners, int)
