"""The chance that a user picks each item next, whatever they would then think of it."""

from priorly.model.picks.fitting import train_pick_model
from priorly.model.picks.model import PickModel

__all__ = ["PickModel", "train_pick_model"]
