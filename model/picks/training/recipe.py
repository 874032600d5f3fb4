"""How large the parts of a pick model are, and how long they are trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PickRecipe:
    head: int = 3072
    """The most picked items, which EASE and the ridge regression cover. Their cost grows as its cube."""
    neighbours: int = 256
    """The most that an item keeps of those picked by the same users. The graphs of order keep a quarter as many."""
    audience_width: int = 128
    sequence_width: int = 64
    power_steps: int = 2
    """Of the SVDs for the embeddings."""
    lists: int = 40_000
    """The most held-out lists that the ranker is fitted to."""
    most_folds: int = 8
    """The most times to hold picks out, where once gives few lists."""
    fold_picks: int = 3_000_000
    """The most picks that all folds together may fit signals to, which bounds their time on large data."""
    hidden: int = 64
    epochs: int = 8
    steps: int = 600
    """Of Adam, for the linear ranker. The network gets at least as many. Very little data gets fewer."""


FULL = PickRecipe()
QUICK = PickRecipe(
    head=750, neighbours=64, audience_width=32, sequence_width=16, power_steps=1, lists=1500, most_folds=1, hidden=0,
    epochs=4, steps=150,
)  # fmt: skip
