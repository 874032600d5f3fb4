"""Measure the model, and the learners that it is compared with, on ratings that none of them has seen."""

from priorly.model.evaluation.results import Evaluation, Result
from priorly.model.evaluation.running import Evaluator, evaluate
from priorly.model.evaluation.split import TrainTestSplit

__all__ = ["Evaluation", "Evaluator", "Result", "TrainTestSplit", "evaluate"]
