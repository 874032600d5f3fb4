"""The scale that ratings are given on, and whether they fit it."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data.types import Floats

_STRAY_SHARE = 0.01
"""So many of the ratings, and always one, may lie off the step or far from the rest without being believed."""
_FEWEST_TO_DOUBT_THE_SCALE = 30


@dataclass(frozen=True)
class Scale:
    """The lowest and the highest rating that can be given."""

    low: float
    high: float

    @property
    def liked(self) -> float:
        """Where the top quarter of the scale begins."""
        return self.low + 0.75 * (self.high - self.low)

    @property
    def disliked(self) -> float:
        """Where the bottom quarter of the scale ends."""
        return self.low + 0.25 * (self.high - self.low)


def apparent_scale(ratings: Floats, scale: Scale) -> Scale:
    """`scale`, unless hardly any rating reaches its top quarter: then the range that the ratings do use.

    Both ends are the same where all the ratings are, as with thumbs that are sent as 1.
    """
    if len(ratings) < _FEWEST_TO_DOUBT_THE_SCALE:
        return scale
    low, high = range_without_strays(ratings)
    return scale if high >= scale.liked else Scale(low, high)


def scale_warning(ratings: Floats, scale: Scale) -> str | None:
    """What to tell an admin whose ratings plainly belong to another scale."""
    if (apparent := apparent_scale(ratings, scale)) == scale:
        return None
    said = f"The scale is {scale.low:g} to {scale.high:g}, but nearly all ratings are"
    if apparent.low == apparent.high:
        return (
            f"{said} {apparent.low:g}, so p_like is near 0 and lists follow what is picked. If these are likes, "
            f"set a scale that ends at {apparent.high:g}, such as {apparent.high - 1:g} to {apparent.high:g}."
        )
    return (
        f"{said} from {apparent.low:g} to {apparent.high:g}, so p_like is near 0 and lists go by the predicted "
        "rating. If that is the real scale, set it."
    )


def stray_count(ratings: int) -> int:
    return max(int(_STRAY_SHARE * ratings), 1)


def range_without_strays(ratings: Floats) -> tuple[float, float]:
    skipped = min(stray_count(len(ratings)), (len(ratings) - 1) // 4)
    places = [skipped, len(ratings) - 1 - skipped]
    low, high = np.partition(ratings, places)[places].tolist()
    return low, high
