"""What a user would choose: the chance that they pick each item next, whatever they would then think of it."""

from priorly.model.picks.model import PickModel

__all__ = ["PickModel"]
