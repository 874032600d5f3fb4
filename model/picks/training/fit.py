"""A training from start to end: fit the signals without some picks, the ranker to those, then the signals to all."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.model.data import Dataset, Events, Floats, Ints, ModelError, pair_keys
from priorly.model.data.events import RECENT_INTERACTIONS
from priorly.model.data.scale import apparent_scale
from priorly.model.features.tokens import ItemTokens
from priorly.model.numerics.network import Network
from priorly.model.numerics.shards import NO_SHARDS, Shards
from priorly.model.numerics.threads import Heartbeat, Threads
from priorly.model.picks.events import KINDS, NO_TIME, Picks
from priorly.model.picks.model import PickModel
from priorly.model.picks.ranker import Ranker, usual_curve
from priorly.model.picks.report import PickReport
from priorly.model.picks.signals.tables import TokenIndex
from priorly.model.picks.training import new_items, softmax, weights
from priorly.model.picks.training.folds import folds
from priorly.model.picks.training.hit_rate import HitTest
from priorly.model.picks.training.lists import ByteCoding, FoldPart, ListMaker, TrainingLists
from priorly.model.picks.training.recipe import FULL, QUICK
from priorly.model.picks.training.segments import with_segments
from priorly.model.picks.training.tables import TableFitter

FEWEST_PICKS, FEWEST_LISTS = 200, 20
"""With fewer, nothing can be told from held-out picks, and popularity alone is the chance."""
TESTED_LISTS = 2500
"""So many lists, or those of a quarter of the users, are kept from the fit, to choose and calibrate a ranker."""
FEWEST_REPEATS = 0.005
"""With a smaller share of repeats among the picks, the ranker learns nothing about them."""
DISLIKED = 0.35
"""A rating this far up the scale, or less, is a dislike: two stars of five, or three points of ten."""
MEMORY = 0.12
"""The share of the picks' span of time in which a pick's weight by time falls by a factor of e."""
NEGLIGIBLE = 0.005
"""On large data, the signals are not fitted again for hidden picks that are less than this share of all."""


class _HeldOut(NamedTuple):
    lists: FoldPart
    """What all folds give."""
    coding: ByteCoding
    test: HitTest
    """On the first fold."""


def train_pick_model(
    dataset: Dataset, tokens: ItemTokens | None = None, *, rest: Shards[Events] = NO_SHARDS, quick: bool = False,
    heartbeat: Heartbeat = lambda: None,
) -> PickModel:  # fmt: skip
    """The chances are the items' popularity unless a ranker beats that. `tokens` are built here unless given.

    Where `dataset` is a sample of the users, `rest` has the others.
    """
    rng, recipe, size = np.random.default_rng(0), QUICK if quick else FULL, len(dataset.features)
    picks, own = _picks(size, dataset.events, rng)
    others, (counts, total) = rest.beating(heartbeat).map_and_sum(partial(_picks, size), own)
    others = others.take(np.flatnonzero(list(others.each(len))))
    if not len(picks):
        return PickModel(counts, report=_popularity_report("nothing was picked"))
    tokens = tokens or ItemTokens.of(dataset)
    with Threads.start(heartbeat) as threads:
        content = weights.token_weights(tokens, picks, rng)
        index, by_kind = TokenIndex.of(content.weigh(tokens.matrix)), weights.kind_weights(picks, size, threads, rng)
        has_repeats = bool(1 - counts.sum() / total > FEWEST_REPEATS)
        fitter = TableFitter(
            index, content.is_word, by_kind, _disliked(dataset), _memory(picks), has_repeats, recipe, threads, others
        )
        try:
            found = _held_out_lists(picks, total, fitter, rng) if len(picks) >= FEWEST_PICKS else None
            ranker, report = _fit_ranker(picks, counts, found, fitter, rng)
            is_whole = found and len(others) and len(picks) - len(found.test.fold.known) < NEGLIGIBLE * total
            tables = found.test.tables if found and is_whole else None
            del found
            tables = tables or fitter.fit(picks)
        except (ModelError, np.linalg.LinAlgError) as error:
            return PickModel(counts, report=_popularity_report(str(error)))
    used = {name: round(float(by_kind[kind]), 2) for name, kind in KINDS.items() if (picks.kinds == kind).any()}
    model = PickModel(tables.counts, tables, content, ranker, report=replace(report, kind_weights=used))
    return with_segments(model, dataset, heartbeat)


def _picks(size: int, events: Events, rng: np.random.Generator | None = None) -> tuple[Picks, tuple[Floats, int]]:
    """By user and time, with how many users picked each item, and their own number."""
    # No more of a user is learnt from than an answer reads, which also bounds the weight of a bot.
    picks = Picks.of(*events).in_sequence(rng or np.random.default_rng(0)).latest(RECENT_INTERACTIONS)
    pairs = np.sort(pair_keys(picks))
    counts = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] & 0xFFFFFFFF, minlength=size)
    return picks, (counts.astype(np.float32), len(picks))


def _fit_ranker(
    picks: Picks, counts: Floats, found: _HeldOut | None, fitter: TableFitter, rng: np.random.Generator
) -> tuple[Ranker | None, PickReport]:
    """Choose among popularity, a linear ranker and a network, on lists that none of them was fitted to."""
    recipe, threads = fitter.recipe, fitter.threads
    if len(picks) < FEWEST_PICKS:
        return None, _popularity_report(f"there are fewer than {FEWEST_PICKS} ratings and interactions")
    if found is None:
        return None, _popularity_report("too few users have picked more than one item")
    (lists, tail_lists, new_item_tallies), coding, hit_test = found
    is_tested = rng.random(picks.users[-1] + 1)[lists.users] < min(TESTED_LISTS / len(lists), 0.25)
    if is_tested.all() or not is_tested.any():
        is_tested = np.arange(len(lists)) % 4 == 0
    tested = lists[is_tested]

    def fit(hidden: int, chosen: Ints) -> Network:
        batches = len(chosen) / softmax.BATCH
        fewest = min(recipe.steps, 50 + 15 * batches, 150 + len(picks) / 50)
        steps = int(max(recipe.epochs * batches, fewest) if hidden else fewest)
        return softmax.fit_network(lists, chosen, coding, hidden, steps, threads.heartbeat)

    tried = []
    for hidden in sorted({0, recipe.hidden}):
        network = fit(hidden, np.flatnonzero(~is_tested))
        factors = softmax.log_factors(network, tested, coding)
        if np.isfinite(factors).all():
            scale, shift = softmax.calibration(tested, factors)
            tried.append((softmax.log_loss(tested, scale * factors + shift), hidden, network, scale, shift))
    popularity_loss = softmax.log_loss(tested)
    if not tried or not min(tried)[0] < popularity_loss:
        cause = "what was learnt did no better than that on held-out picks"
        return None, _popularity_report(cause, min(tried)[0] if tried else None, popularity_loss)
    loss, hidden, network, scale, shift = min(tried)
    curve = new_items.fit_curve(new_item_tallies, usual_curve(counts))
    ranker = Ranker(softmax.rescaled(network, scale, shift), softmax.fit_tail(tail_lists), curve)
    report = PickReport(True, loss, popularity_loss)
    if hits := hit_test.run(ranker, tested.users):
        report = replace(report, hit_rate=hits.model, popularity_hit_rate=hits.popularity, tested_lists=hits.lists)
    if is_tested.mean() > 0.2:
        ranker = replace(ranker, network=softmax.rescaled(fit(hidden, np.arange(len(lists))), scale, shift))
    return ranker, report


def _held_out_lists(picks: Picks, total: int, fitter: TableFitter, rng: np.random.Generator) -> _HeldOut | None:
    """`total` is the number of all picks, in the sample or not. None if there are too few lists."""
    parts: list[FoldPart] = []
    coding = hit_test = None
    for fold in folds(picks, total, fitter.recipe, rng):
        maker = ListMaker(tables := fitter.fit(fold.known), fold)
        hit_test = hit_test or HitTest(fold, tables)
        more, coding = maker.lists(coding, fitter.threads)
        parts += more
    if coding is None or hit_test is None or sum(len(part.lists) for part in parts) < FEWEST_LISTS:
        return None
    lists, tail_lists, tallies = zip(*parts, strict=True)
    return _HeldOut(
        FoldPart(TrainingLists.join(lists), TrainingLists.join(tail_lists), np.sum(tallies, axis=0)),
        coding,
        hit_test,
    )


def _popularity_report(cause: str, loss: float | None = None, popularity_loss: float | None = None) -> PickReport:
    note = f"The chance to pick is each item's popularity, since {cause}."
    return PickReport(False, loss, popularity_loss, note=note)


def _disliked(dataset: Dataset) -> float:
    """The highest rating that is a dislike. Where all ratings are the same, none is."""
    scale = apparent_scale(dataset.ratings.values, dataset.scale)
    return float(scale.low + DISLIKED * (scale.high - scale.low)) if scale.low < scale.high else -np.inf


def _memory(picks: Picks) -> float:
    times = picks.times[picks.times > NO_TIME]
    return max(MEMORY * float(np.ptp(np.quantile(times, [0.05, 0.95]))), 1.0) if len(times) else 1.0
