"""Lists made from a model and users' posteriors, in the model's rows. docs/lists.md describes the methods."""

from priorly.model.lists.explanation import Attribution, explain
from priorly.model.lists.questionnaire import questions
from priorly.model.lists.ranking import Ranking, rank
from priorly.model.lists.similar import ScoredRows, similar
from priorly.model.lists.spec import ListSpec

__all__ = ["Attribution", "ListSpec", "Ranking", "ScoredRows", "explain", "questions", "rank", "similar"]
