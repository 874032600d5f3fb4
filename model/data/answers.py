"""The fixed words that describe a list and a prediction."""

from enum import StrEnum

LARGEST_BOOST = 1e9
"""A boost is from one over this to this."""


class Basis(StrEnum):
    """What a prediction rests on: the first that applies."""

    NO_MODEL = "no_model"
    UNKNOWN_ITEM = "unknown_item"
    NEW_ITEM = "new_item"
    NEW_USER = "new_user"
    PERSONAL = "personal"


class Strategy(StrEnum):
    """How a list is ordered."""

    BEST = "best"
    SAFE = "safe"
    EXPLORE = "explore"
    RATING = "rating"
    POPULAR = "popular"
    NEWEST = "newest"
    TRENDING = "trending"


class Seen(StrEnum):
    """What a list does with the items that its user has rated or consumed."""

    EXCLUDE = "exclude"
    INCLUDE = "include"
    ONLY = "only"
