"""A training from start to end: fit the signals without some picks, the ranker to those, then the signals to all."""

from dataclasses import replace

import numpy as np

from priorly.model.data import Dataset, ModelError
from priorly.model.data.scale import apparent_scale
from priorly.model.features.tokens import ItemTokens
from priorly.model.numerics.threads import Heartbeat
from priorly.model.picks.events import Picks
from priorly.model.picks.model import PickModel
from priorly.model.picks.ranker import Ranker
from priorly.model.picks.report import PickReport
from priorly.model.picks.signals.popularity import tiers_of
from priorly.model.picks.training.embeddings import content_embeddings
from priorly.model.picks.training.lists import TrainingLists, held_out_lists, hold_out
from priorly.model.picks.training.matrix import PickMatrix
from priorly.model.picks.training.recipe import FULL, QUICK, PickRecipe
from priorly.model.picks.training.softmax import fit_network, log_loss

FEWEST_PICKS = 200
"""With fewer, nothing can be told from held-out picks, and popularity alone is the chance."""
TESTED_EVERY = 4
"""One held-out list in so many is kept from a first fit, to compare that fit with popularity."""
DISLIKED = 0.35
"""A rating this far up the scale, or less, is a dislike: two stars of five, or three points of ten."""
NEGLIGIBLE = 0.01
"""Where a smaller share of the picks was held out, the signals are not fitted again."""


def train_pick_model(
    dataset: Dataset, tokens: ItemTokens | None = None, *, quick: bool = False, heartbeat: Heartbeat = lambda: None
) -> PickModel:
    """The chances are the items' popularity unless the ranker beats that. `tokens` are built here unless given."""
    rng, recipe = np.random.default_rng(0), QUICK if quick else FULL
    picks = Picks.of(dataset.ratings, dataset.interactions).in_sequence(rng)
    counts = np.bincount(picks.items, minlength=len(dataset.features))
    popular = PickModel(counts.astype(np.float32), tiers_of(counts))
    if len(picks) < FEWEST_PICKS:
        return _fall_back(popular, f"there are fewer than {FEWEST_PICKS} ratings and interactions")
    tokens = (tokens or ItemTokens.of(dataset)) if recipe.reads_features else ItemTokens.empty(len(counts))
    try:
        return _with_ranker(popular, picks, tokens, _disliked(dataset), recipe, rng, heartbeat)
    except (ModelError, np.linalg.LinAlgError) as error:
        return _fall_back(popular, str(error))


def _with_ranker(
    popular: PickModel,
    picks: Picks,
    tokens: ItemTokens,
    disliked: float,
    recipe: PickRecipe,
    rng: np.random.Generator,
    heartbeat: Heartbeat,
) -> PickModel:
    size, users = len(popular), int(picks.users[-1]) + 1
    content = content_embeddings(tokens.matrix, popular.counts.astype(np.int64))
    penalty, found = 0.0, list[TrainingLists]()
    for seed in range(int(np.clip(recipe.lists // users, 1, recipe.most_folds))):
        heartbeat()
        fold = hold_out(picks, recipe.lists, seed)
        known = PickMatrix(picks[~fold.held], size, users, recipe)
        heartbeat()
        penalty = penalty or known.penalty(picks[fold.held])
        heartbeat()
        signals = known.signals(penalty, content, disliked)
        heartbeat()
        found += held_out_lists(signals, known.counts, picks, fold, rng)
    if len(found) < TESTED_EVERY:
        return _fall_back(popular, "too few users have picked more than one item")
    heartbeat()
    lists = TrainingLists.join(found)
    tested = np.arange(len(found)) % TESTED_EVERY == 0
    first_fit = fit_network(lists[~tested], recipe.steps // 2, np.random.default_rng(0))
    loss, popularity_loss = (log_loss(lists[tested], network) for network in (first_fit, None))
    if not loss < popularity_loss:
        finite = (figure if np.isfinite(figure) else None for figure in (loss, popularity_loss))
        return _fall_back(popular, "what was learnt did no better than that on held-out picks", *finite)
    network = fit_network(lists, recipe.steps, rng)
    heartbeat()
    if fold.held.mean() > NEGLIGIBLE:
        signals = PickMatrix(picks, size, users, recipe).signals(penalty, content, disliked)
    return replace(popular, ranker=Ranker(signals, network), report=PickReport(True, loss, popularity_loss))


def _fall_back(
    popular: PickModel, cause: str, loss: float | None = None, popularity_loss: float | None = None
) -> PickModel:
    note = f"The chance to pick is each item's popularity, since {cause}."
    return replace(popular, report=PickReport(False, loss, popularity_loss, note))


def _disliked(dataset: Dataset) -> float:
    """The highest rating that is a dislike. Where all ratings are the same, none is."""
    scale = apparent_scale(dataset.ratings.values, dataset.scale)
    return scale.low + DISLIKED * (scale.high - scale.low) if scale.low < scale.high else -np.inf
