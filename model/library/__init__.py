"""Fit and ask a model with your own ids and tables, without the service. docs/python.md shows how."""

from priorly.model.library.recommender import Explained, FrameRecommender, Predicted, Similar

__all__ = ["Explained", "FrameRecommender", "Predicted", "Similar"]
