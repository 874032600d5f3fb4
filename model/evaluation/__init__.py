"""Measure the model, and what it is compared with, on ratings or picks that none of them has seen."""

from priorly.model.evaluation.pick_split import PickSplit
from priorly.model.evaluation.picks import PickEvaluation, evaluate_picks
from priorly.model.evaluation.results import Evaluation, Result
from priorly.model.evaluation.running import Evaluator, evaluate
from priorly.model.evaluation.split import TrainTestSplit

__all__ = [
    "Evaluation",
    "Evaluator",
    "PickEvaluation",
    "PickSplit",
    "Result",
    "TrainTestSplit",
    "evaluate",
    "evaluate_picks",
]
