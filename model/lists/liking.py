"""What the strategy `best` multiplies the chance to pick by."""

from typing import Any, NamedTuple

import numpy as np

from priorly.model.ratings.model import RatingModel

RATING_SHARE = 0.01
"""The expected rating's part in liking, which orders items that have no real chance of a like."""
LIKE_POWER = 2.25
"""The power of the chance to like. At 1 a list finds as many liked items, but holds a third more disliked ones."""


class LikingTerms(NamedTuple):
    rating_share: float
    zero: float
    step: float
    """A rating's height is how many of these it lies above `zero`."""

    @classmethod
    def of(cls, model: RatingModel) -> LikingTerms:
        scale = model.apparent_scale
        # Where the ratings do not fit their scale, no item has a real chance of a like.
        share = RATING_SHARE if scale == model.scale else 1.0
        if scale.low < scale.high:
            return cls(share, float(scale.low), float(scale.high - scale.low))
        return cls(share, -np.inf, 1.0)


def liking(terms: LikingTerms, p_like: Any, rating: Any) -> Any:
    """It is at most 1. It takes arrays, and numbers in a kernel."""
    height = np.minimum(np.maximum((rating - terms.zero) / terms.step, 1e-3), 1.0)
    return ((1 - terms.rating_share) * p_like + terms.rating_share * height) ** LIKE_POWER
