"""Learning a `PickModel` from ratings and interactions."""

from priorly.model.picks.training.fit import train_pick_model

__all__ = ["train_pick_model"]
