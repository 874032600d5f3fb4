"""How large the parts of a pick model are, and how long they are trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PickRecipe:
    head: int = 2000
    """The most picked items, which EASE and the trends cover."""
    window: int = 10
    """Two picks of a user are neighbours within this many places."""
    power_steps: int = 2
    """Of the SVD for the audience embeddings."""
    lists: int = 5000
    """About how many users' held-out picks the ranker is fitted to."""
    most_folds: int = 3
    """The most times to hold picks out, in order to have that many."""
    steps: int = 1000
    """Of Adam."""
    tunes_penalty: bool = True
    """Whether EASE's penalty is chosen on held-out picks."""
    reads_features: bool = True


FULL = PickRecipe()
QUICK = PickRecipe(
    head=750, window=2, power_steps=1, lists=300, most_folds=1, steps=80, tunes_penalty=False, reads_features=False
)
