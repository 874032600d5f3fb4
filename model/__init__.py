"""The recommender as a plain library. `Recommender` speaks in your own ids; the modules beneath it, in row numbers."""

from typing import TYPE_CHECKING

from priorly.model.data import ModelError

if TYPE_CHECKING:
    from priorly.model.library import FrameRecommender as Recommender

__all__ = ["ModelError", "Recommender"]


def __getattr__(name: str) -> object:
    # Lazy, so that importing `priorly.model.data` loads no more than NumPy.
    if name == "Recommender":
        from priorly.model.library import FrameRecommender

        return FrameRecommender
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
