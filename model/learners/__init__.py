"""The family of multi-task learners in Yu and Tresp's paper, behind one interface. docs/learners.md describes them."""

from priorly.model.learners import hierarchical
from priorly.model.learners.interface import Estimates, Learner, NeedsFeatures, Personal, Shared

__all__ = ["LEARNERS", "Estimates", "Learner", "NeedsFeatures", "Personal", "Shared"]

LEARNERS = (Learner("Hierarchical GP", hierarchical.learn),)
