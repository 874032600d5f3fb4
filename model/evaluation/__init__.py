"""Measure the model, and the learners that it is compared with, on ratings that none of them has seen."""

from priorly.model.evaluation.results import Evaluation, Result
from priorly.model.evaluation.running import Bench, evaluate
from priorly.model.evaluation.trial import Trial

__all__ = ["Bench", "Evaluation", "Result", "Trial", "evaluate"]
