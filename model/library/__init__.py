"""Fit and ask a model with your own ids and tables, without the service. docs/python.md shows how."""

from priorly.model.library.answers import Explained, Listed, ListedUsers, Predicted, Similar
from priorly.model.library.recommender import FrameRecommender

__all__ = ["Explained", "FrameRecommender", "Listed", "ListedUsers", "Predicted", "Similar"]
