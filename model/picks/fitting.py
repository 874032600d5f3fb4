"""Fit the chance to pick: gather evidence without some picks, fit the blend on those, then gather it from all."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from priorly.model.data import Dataset, Floats, Ints, ModelError, Ratings
from priorly.model.data.scale import apparent_scale
from priorly.model.picks.blend import Examples, fit_blend
from priorly.model.picks.ease import Ease, choose_penalty, gram_matrix
from priorly.model.picks.events import all_picks, run_starts
from priorly.model.picks.examples import HoldOut, held_out_lists
from priorly.model.picks.model import PickModel
from priorly.model.picks.neighbours import Neighbours
from priorly.model.picks.profiles import CONTENT_WIDTH, PROFILED, audience_profiles, content_profiles
from priorly.model.picks.signals import Evidence, popularity_of, tier_popularity, tiers_of
from priorly.model.picks.trends import Trends, recent_counts

FEWEST_PICKS = 200
"""With fewer, nothing can be told from held-out picks, and popularity alone is the chance."""
CHECKED_EVERY = 4
"""One held-out list in so many is kept from a first fit, to compare that with popularity."""
DISLIKED = 0.35
"""A rating this far up the scale, or less, is a dislike: two stars of five, or three points of ten."""
PENALTY_USERS = 1000
RECENT_WEIGHT = 5
"""What a recent pick adds to an item's rank, so that a rising item soon joins the head."""
NEGLIGIBLE = 0.01
"""Where a smaller share of the picks was held out, the evidence is not gathered again."""


@dataclass(frozen=True)
class Effort:
    """The items in the head, the neighbours' window, the SVD's passes, the held-out lists wanted, and Adam's steps."""

    head: int
    window: int
    passes: int
    lists: int
    most_folds: int
    steps: int
    tunes_penalty: bool
    reads_features: bool


FULL = Effort(
    head=2000, window=10, passes=3, lists=5000, most_folds=3, steps=1000, tunes_penalty=True, reads_features=True
)
QUICK = Effort(
    head=750, window=2, passes=1, lists=300, most_folds=1, steps=80, tunes_penalty=False, reads_features=False
)


def train_pick_model(
    dataset: Dataset, *, quick: bool = False, checkpoint: Callable[[], None] = lambda: None
) -> PickModel:
    """`checkpoint` is called between steps, and may raise to cancel. Popularity stands unless it is beaten."""
    rng = np.random.default_rng(0)
    picks = all_picks(dataset, rng)
    counts = np.bincount(picks.items, minlength=len(dataset.features))
    popular = PickModel(counts.astype(np.float32), tiers_of(counts))
    try:
        return _personal(popular, dataset, picks, QUICK if quick else FULL, rng, checkpoint)
    except (ModelError, np.linalg.LinAlgError) as error:
        return _giving_way(popular, str(error))


def _giving_way(popular: PickModel, cause: str, **figures: float) -> PickModel:
    note = f"The chance to pick is each item's popularity, since {cause}."
    return replace(popular, report={"personal": False, "note": note, **figures})


def _personal(
    popular: PickModel, dataset: Dataset, picks: Ratings, effort: Effort, rng: np.random.Generator,
    checkpoint: Callable[[], None],
) -> PickModel:  # fmt: skip
    size, counts = len(popular), popular.counts.astype(np.int64)
    if len(picks) < FEWEST_PICKS:
        return _giving_way(popular, f"there are fewer than {FEWEST_PICKS} ratings and interactions")
    starts = run_starts(picks.users)
    folds = int(np.clip(effort.lists // (len(starts) - 1), 1, effort.most_folds))
    content = (
        content_profiles(dataset, counts) if effort.reads_features else np.zeros((size, CONTENT_WIDTH), np.float32)
    )
    penalty, scale = None, apparent_scale(dataset.ratings.values, dataset.scale)
    disliked = scale.low + DISLIKED * (scale.high - scale.low) if scale.low < scale.high else -np.inf
    lists: list[tuple[Floats, Floats, Floats]] = []
    for _ in range(folds):
        checkpoint()
        hold_out = HoldOut.draw(picks, starts, effort.lists, rng)
        known = Census(picks[~hold_out.held], size, len(starts) - 1, effort)
        checkpoint()
        penalty = penalty or known.penalty(picks[hold_out.held])
        checkpoint()
        evidence = known.evidence(penalty, content, disliked)
        checkpoint()
        lists += held_out_lists(evidence, known.counts, picks, starts, hold_out, rng)
    if len(lists) < CHECKED_EVERY or penalty is None:
        return _giving_way(popular, "too few users have picked more than one item")
    checkpoint()
    examples = Examples(*map(np.stack, zip(*lists, strict=True)))
    checked = np.arange(len(lists)) % CHECKED_EVERY == 0
    untested = fit_blend(examples[~checked], effort.steps // 2, np.random.default_rng(0))
    figures = {
        "log_loss": examples[checked].log_loss(untested),
        "popularity_log_loss": examples[checked].log_loss(None),
    }
    if not figures["log_loss"] < figures["popularity_log_loss"]:
        finite = {name: figure for name, figure in figures.items() if np.isfinite(figure)}
        return _giving_way(popular, "what was learnt did no better than that on held-out picks", **finite)
    blend = fit_blend(examples, effort.steps, rng)
    checkpoint()
    if hold_out.held.mean() > NEGLIGIBLE:
        evidence = Census(picks, size, len(starts) - 1, effort).evidence(penalty, content, disliked)
    return PickModel(popular.counts, popular.tiers, evidence, blend, report={"personal": True, "note": None, **figures})


class Census:
    """Picks with their items numbered by rank of popularity, and the matrices made of them."""

    def __init__(self, picks: Ratings, size: int, users: int, effort: Effort) -> None:
        self.picks, self.effort = picks, effort
        self.counts = np.bincount(picks.items, minlength=size)
        prominence = self.counts + RECENT_WEIGHT * recent_counts(picks.items, picks.times, size)
        self.rows = np.argsort(-prominence, kind="stable")[: np.count_nonzero(self.counts)].astype(np.int32)
        self.ranks = np.full(size + 1, len(self.rows), np.int32)
        self.ranks[self.rows] = np.arange(len(self.rows))
        self.head = min(effort.head, len(self.rows))
        self.picked = self._matrix(picks, users)
        self.gram = gram_matrix(self._evened(self.picked))

    def penalty(self, held_out: Ratings) -> float:
        guess = float(15 * np.sqrt(np.average(self.counts, weights=self.counts)) + 100)
        if not self.effort.tunes_penalty:
            return guess
        users = np.unique(held_out.users)[:PENALTY_USERS]
        wanted = self._matrix(held_out, self.picked.shape[0])
        return choose_penalty(self.gram, self.picked[users][:, : self.head], wanted[users][:, : self.head], guess)

    def evidence(self, penalty: float, content: Floats, disliked: float) -> Evidence:
        ranks, counts = self.ranks[self.picks.items], self.counts[self.rows]
        profiled = self.rows[:PROFILED]
        audience = audience_profiles(self.picked[:, : len(profiled)], self.effort.passes)
        return Evidence(
            rows=self.rows,
            ranks=self.ranks,
            popularity=popularity_of(counts, len(ranks)),
            tier_popularity=tier_popularity(counts),
            ease=Ease.solve(self.gram, penalty),
            neighbours=Neighbours.find(self.picks.users, ranks, counts, self.effort.window),
            profiles=np.hstack([audience, content[profiled]]),
            trends=Trends.follow(ranks, self.picks.times, self.head),
            disliked=disliked,
        )

    def _matrix(self, picks: Ratings, users: int) -> sparse.csr_array:
        """Users x ranks, with a last column for the items that have no rank."""
        starts: Ints = np.append(0, np.bincount(picks.users, minlength=users).cumsum()).astype(np.int32)
        ones = np.ones(len(picks), np.float32)
        return sparse.csr_array((ones, self.ranks[picks.items], starts), (users, len(self.rows) + 1))

    def _evened(self, picked: sparse.csr_array) -> sparse.csr_array:
        """The head's columns, with each user's part in XᵀX divided by the root of their picks."""
        lengths = np.diff(picked.indptr)
        weights: Floats = 1 / np.sqrt(lengths + 5)
        weights /= np.average(weights, weights=lengths)
        head = picked[:, : self.head]
        head.data *= np.repeat(np.sqrt(weights, dtype=np.float32), np.diff(head.indptr))
        return head
