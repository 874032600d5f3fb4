"""The chance that a user picks each item next, whatever they would then think of it."""

from priorly.model.lists.picks.chances import Picks
from priorly.model.lists.picks.fitting import fit_picks

__all__ = ["Picks", "fit_picks"]
