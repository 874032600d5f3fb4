"""Which parts a training uses, and how large they are."""

from dataclasses import dataclass, replace
from enum import StrEnum

_ITEM_BUDGET = 24_000_000
"""Items × columns of any one table with a row for each item."""
_FEW_RATINGS = 50_000


class ModelPart(StrEnum):
    CONTENT = "content"
    """Item features in the base kernel and the mean."""
    AUDIENCE = "audience"
    """Who rated an item, how many and how highly, in the base kernel and the mean."""
    CHOICES = "choices"
    """What a user chose to rate, in the mean."""
    TIME = "time"
    USER_WEIGHTS = "user weights"
    """Users whose ratings are erratic count for less."""
    SPARSITY = "sparsity"
    """A covariance of just two items is learnt only where the evidence for it is strong."""
    NETWORK = "network"
    """A network that corrects the Gaussian answer on held-out ratings."""


@dataclass(frozen=True)
class Recipe:
    parts: frozenset[ModelPart] = frozenset(ModelPart)
    anchors: int = 2048
    """The most rated items, on which K is exact."""
    rank: int = 128
    """The loadings that tie every other item to them."""
    embedding: int = 256
    """The length of the vector for who rated an item."""
    power_steps: int = 3
    """Of the subspace iteration that finds those vectors."""
    choices: int = 48
    """The length of z, the embedding of what a user rated."""
    block: int = 256
    """The E-step splits a user's ratings into blocks of at most this many."""
    strength: float = 400
    """τ: how many users the base kernel is worth."""
    mean_passes: int = 3
    """Of the mean, before there is a kernel."""
    weight_passes: int = 4
    weight_entries: int = 3_500_000
    """The size of the sample that the kernel's weights are learnt on, in matrix entries."""
    iterations: int = 6
    """The most EM steps; the held-out ratings may stop it sooner."""
    refit_iterations: int = 3
    """Further steps on all ratings, after the held-out ones have served."""
    held_out: int = 60_000
    """About the most ratings to hold out."""
    folds: int = 4
    """The most tenths of the ratings to hold out in turn, in order to have that many."""

    def within(self, items: int) -> Recipe:
        """Narrower for a huge catalogue, to bound the model's size and the cost of scoring every item."""
        width = max(_ITEM_BUDGET // items, 32)
        return replace(
            self,
            rank=min(self.rank, width),
            embedding=min(self.embedding, width),
            choices=min(self.choices, width // 4),
        )


FULL = Recipe()
QUICK = Recipe(
    anchors=1536,
    rank=96,
    embedding=128,
    power_steps=2,
    choices=14,
    mean_passes=1,
    weight_passes=2,
    weight_entries=500_000,
    iterations=0,
    refit_iterations=0,
    held_out=5_000,
    folds=1,
)
PAPER = replace(FULL, parts=frozenset({ModelPart.CONTENT}), strength=800, iterations=12, folds=1)
"""The hierarchical Gaussian process of Yu and Tresp: f0 and K by EM, around a base kernel of item features."""


def quick_recipe(ratings: int) -> Recipe:
    """Only EM finds preferences that show neither in features nor in who rated what. On few ratings it costs little."""
    return replace(QUICK, anchors=512, iterations=3, refit_iterations=1) if ratings <= _FEW_RATINGS else QUICK
