"""The users × items matrix of picks, and the signals that are fitted to it."""

import numpy as np
from scipy import sparse

from priorly.model.data import Floats, Ints
from priorly.model.picks.events import Picks
from priorly.model.picks.signals.ease import Ease, choose_penalty, gram_matrix
from priorly.model.picks.signals.features import Signals
from priorly.model.picks.signals.neighbours import Neighbours
from priorly.model.picks.signals.popularity import log_popularity, tier_popularity
from priorly.model.picks.signals.trends import Trends, recent_counts
from priorly.model.picks.training.embeddings import MOST_EMBEDDED, audience_embeddings
from priorly.model.picks.training.recipe import PickRecipe

PENALTY_USERS = 1000
"""EASE's penalty is chosen on the held-out picks of this many users."""
RECENT_WEIGHT = 5
"""What a recent pick adds to an item's rank, so that a rising item soon joins the head."""


class PickMatrix:
    """Picks with their items numbered by rank of popularity, and the matrices made of them."""

    def __init__(self, picks: Picks, size: int, users: int, recipe: PickRecipe) -> None:
        self.picks, self.recipe = picks, recipe
        self.counts = np.bincount(picks.items, minlength=size)
        scores = self.counts + RECENT_WEIGHT * recent_counts(picks.items, picks.times, size)
        self.rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(self.counts)].astype(np.int32)
        self.ranks = np.full(size + 1, len(self.rows), np.int32)
        self.ranks[self.rows] = np.arange(len(self.rows))
        self.head = min(recipe.head, len(self.rows))
        self.picked = self._matrix(picks, users)
        self.gram = gram_matrix(self._weighted_head(self.picked))

    def penalty(self, held_out: Picks) -> float:
        """EASE's."""
        guess = float(15 * np.sqrt(np.average(self.counts, weights=self.counts)) + 100)
        if not self.recipe.tunes_penalty:
            return guess
        users = np.unique(held_out.users)[:PENALTY_USERS]
        wanted = self._matrix(held_out, self.picked.shape[0])
        return choose_penalty(self.gram, self.picked[users][:, : self.head], wanted[users][:, : self.head], guess)

    def signals(self, penalty: float, content: Floats, disliked: float) -> Signals:
        ranks, counts = self.ranks[self.picks.items], self.counts[self.rows]
        embedded = self.rows[:MOST_EMBEDDED]
        audience = audience_embeddings(self.picked[:, : len(embedded)], self.recipe.power_steps)
        return Signals(
            rows=self.rows,
            ranks=self.ranks,
            popularity=log_popularity(counts, len(ranks)),
            tier_popularity=tier_popularity(counts),
            ease=Ease.solve(self.gram, penalty),
            neighbours=Neighbours.find(self.picks.users, ranks, counts, self.recipe.window),
            embeddings=np.hstack([audience, content[embedded]]),
            trends=Trends.follow(ranks, self.picks.times, self.head),
            disliked=disliked,
        )

    def _matrix(self, picks: Picks, users: int) -> sparse.csr_array:
        """Users × ranks, with a last column for the items that have no rank."""
        starts: Ints = np.append(0, np.bincount(picks.users, minlength=users).cumsum()).astype(np.int32)
        ones = np.ones(len(picks), np.float32)
        return sparse.csr_array((ones, self.ranks[picks.items], starts), (users, len(self.rows) + 1))

    def _weighted_head(self, picked: sparse.csr_array) -> sparse.csr_array:
        """The head's columns, with each user's part in XᵀX divided by the root of their picks."""
        lengths = np.diff(picked.indptr)
        weights: Floats = 1 / np.sqrt(lengths + 5)
        weights /= np.average(weights, weights=lengths)
        head = picked[:, : self.head]
        head.data *= np.repeat(np.sqrt(weights, dtype=np.float32), np.diff(head.indptr))
        return head
