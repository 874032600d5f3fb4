"""Find shilling attacks: many accounts of one size praise an item that raters with longer histories dislike."""

from dataclasses import replace

import numpy as np

from priorly.model.data import Bools, Dataset, Floats
from priorly.model.data.scale import apparent_scale

_FEWEST_PRAISING, _FEWEST_OTHERS = 6, 4
_UNANIMOUS = 0.8
"""The share of the accounts of that size that like the item."""
_LEAST_GAP = 0.3
"""Between their ratings and the others', as a share of the scale."""
_BY_CHANCE = 5.0
"""The same in standard errors. Of a million honest groups, fewer than one goes past this."""
_GENEROSITY = 0.075
"""How far the mean rating of accounts of one size may honestly lie from everyone's, as a share of the scale."""
_BANDS_A_DOUBLING = 2


def without_shilling(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """What a training should learn from, and a note if anything is left out."""
    if not len(dataset.ratings) or not (left_out := is_shilled(dataset)).any():
        return dataset, []
    note = (
        f"{left_out.sum():,} ratings of {len(np.unique(dataset.ratings.items[left_out])):,} of the items were not "
        "learnt from: accounts of one size praise them, and raters with longer histories do not."
    )
    return replace(dataset, ratings=dataset.ratings[~left_out]), [note]


def is_shilled(dataset: Dataset) -> Bools:
    """For each rating. An account's size is its number of ratings, and like sizes form a band."""
    ratings, scale = dataset.ratings, apparent_scale(dataset.ratings.values, dataset.scale)
    is_liked, found = ratings.values >= scale.liked, np.zeros(len(ratings), bool)
    likes, totals = (
        np.bincount(items, minlength=len(dataset.features)) for items in (ratings.items[is_liked], ratings.items)
    )
    is_suspect = (likes >= _FEWEST_PRAISING) & (totals >= _FEWEST_PRAISING + _FEWEST_OTHERS)
    if not is_suspect.any():
        return found
    bands = (_BANDS_A_DOUBLING * np.log2(np.bincount(ratings.users).clip(1))).astype(np.int8)[ratings.users]
    # In some shops those who rate little are more generous, whatever the item.
    span, residuals = scale.high - scale.low, ratings.values - ratings.values.mean()
    residuals -= (np.bincount(bands, residuals) / np.bincount(bands).clip(1)).clip(
        -_GENEROSITY * span, _GENEROSITY * span
    )[bands]
    suspects, width = int(is_suspect.sum()), int(bands.max()) + 1
    places = np.where(is_suspect, is_suspect.cumsum() - 1, suspects).astype(np.int32)[ratings.items]
    cells = places * width + bands
    counts, liked, sums = (
        np.cumulative_sum(
            np.bincount(cells, weights, (suspects + 1) * width).reshape(-1, width)[:-1],
            axis=1,
            dtype=float,
            include_initial=True,
        )
        for weights in (None, is_liked, residuals)
    )
    best, spans = np.full(suspects + 1, _BY_CHANCE * residuals.std()), np.zeros((2, suspects + 1), np.int8)
    # A group is all accounts up to a size, or those within a doubling. Only larger accounts can speak against it.
    for stop in range(1, width):
        for first in {0, max(stop - _BANDS_A_DOUBLING, 0), stop - 1}:
            inside, praising, total = (table[:, stop] - table[:, first] for table in (counts, liked, sums))
            evidence = _evidence(inside, total, counts[:, -1] - counts[:, stop], sums[:, -1] - sums[:, stop], span)
            is_better = (praising >= np.maximum(_UNANIMOUS * inside, _FEWEST_PRAISING)) & (evidence > best[:-1])
            best[:-1][is_better], spans[:, :-1][:, is_better] = evidence[is_better], [[first], [stop]]
    return np.asarray(is_liked & (spans[0, places] <= bands) & (bands < spans[1, places])) if spans.any() else found


def _evidence(count: Floats, total: Floats, other_count: Floats, other_total: Floats, scale_width: float) -> Floats:
    """The gap between two groups' means over its standard error, for ratings of variance one. 0 where it is small."""
    count, others = count.clip(1), other_count.clip(1)
    gap = total / count - other_total / others
    is_telling = (gap > _LEAST_GAP * scale_width) & (other_count >= _FEWEST_OTHERS)
    return np.asarray(is_telling * gap / np.sqrt(1 / count + 1 / others))
