"""Lists made from a model and users' histories. docs/lists.md describes the methods."""

from priorly.model.lists.explanation import Explanation, explain
from priorly.model.lists.questionnaire import questions
from priorly.model.lists.ranking import Ranking, rank
from priorly.model.lists.similar import similar
from priorly.model.lists.strategies import Strategy
from priorly.model.lists.tastes import Taste, taste

__all__ = ["Explanation", "Ranking", "Strategy", "Taste", "explain", "questions", "rank", "similar", "taste"]
