"""Predictions of held-out ratings: what a training calibrates on, and reports from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorly.model import metrics
from priorly.model.baseline import predict_baseline
from priorly.model.calibration import Calibration
from priorly.model.data import Bools, Floats, Scale
from priorly.model.evidence import Evidence
from priorly.model.levels import Levels
from priorly.model.predictor import Predictor
from priorly.model.prior import Trait
from priorly.model.splits import histories_of, prediction_times
from priorly.model.training.em import Fit
from priorly.model.training.parallel import slices
from priorly.model.training.stored import Stored

_PRETEND_SHARE = 0.05
_FEWEST_TO_REPORT = 20
_PAIRS_A_PIECE = 2000


@dataclass(frozen=True)
class Trial:
    """One entry a held-out rating."""

    evidence: Evidence
    truth: Floats
    baseline: Floats
    pretended: Bools
    """Copies for which the item was made out to be new. Few items are new by chance, and only obscure ones."""

    @classmethod
    def of(cls, fit: Fit, stored: Stored, held: Bools, levels: Levels, scale: Scale) -> "Trial":
        setting, prior = fit.setting, stored.prior
        known, test = setting.ratings[~held], setting.ratings[held]
        # Making up the share, where chance has not already provided it.
        wanted = _PRETEND_SHARE * len(test) - (prior.traits[test.items, Trait.COUNT] == 0).sum()
        copies = np.flatnonzero(np.isin(test.items, stored.unseen))
        copies = np.random.default_rng(0).permutation(copies)[: max(int(wanted), 0)]
        prior = prior.with_rows(stored.blind.of_tokens(setting.tokens[test.items[copies]]))
        places = np.concatenate([np.arange(len(test)), copies])
        order = np.argsort(places, kind="stable")
        test, pretended = test[places[order]], order >= len(test)
        items = np.where(pretended, len(stored.prior) + order - int(held.sum()), test.items)

        users, asked = np.unique(test.users, return_inverse=True)
        theirs = known[np.isin(known.users, users)]
        histories = histories_of(replace(theirs, users=np.searchsorted(users, theirs.users)), len(users))
        predictor, at = Predictor(scale, prior, Calibration(levels)), prediction_times(test, setting.ratings)
        pieces = setting.threads.map(
            lambda rows: predictor.evidence(histories, asked[rows], items[rows], at[rows]),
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
