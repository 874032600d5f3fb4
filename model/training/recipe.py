"""Which parts a training uses, and how large they are."""

from dataclasses import dataclass, replace
from enum import StrEnum


class Part(StrEnum):
    CONTENT = "content"
    """Item features in the base kernel and the mean."""
    AUDIENCE = "audience"
    """Who rated an item, and how many, in the base kernel and the mean."""
    CHOICES = "choices"
    """What a user chose to rate, in the mean."""
    TIME = "time"
    SPREAD = "spread"
    """Users whose ratings are erratic count for less."""
    CORRECTION = "correction"
    """A network that corrects the Gaussian answer on held-out ratings."""


@dataclass(frozen=True)
class Recipe:
    parts: frozenset[Part] = frozenset(Part)
    anchors: int = 2048
    """The most rated items, on which K is exact."""
    rank: int = 128
    """The loadings that tie every other item to them."""
    embedding: int = 128
    choices: int = 32
    """The length of z, the embedding of what a user rated."""
    block: int = 256
    """The E-step deals a user's ratings into blocks of at most this many."""
    strength: float = 1200
    """τ: how many users the base kernel is worth."""
    weight_passes: int = 10
    weight_ratings: int = 250_000
    iterations: int = 14
    """The most EM steps; the held-out ratings may stop it sooner."""
    refit_iterations: int = 3
    """EM steps on all ratings, after the held-out ones have served."""
    folds: int = 1
    held_out: int = 60_000
    """At most this many ratings are held out, and at most a tenth."""


FULL = Recipe()
QUICK = Recipe(
    anchors=768,
    rank=64,
    embedding=48,
    choices=8,
    block=64,
    weight_passes=5,
    weight_ratings=80_000,
    iterations=0,
    refit_iterations=0,
    held_out=5_000,
)
PAPER = replace(FULL, parts=frozenset({Part.CONTENT}))
"""The hierarchical Gaussian process of Yu and Tresp: f0 and K by EM, around a base kernel of item features."""
