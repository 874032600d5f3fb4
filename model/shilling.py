"""Find shilling attacks: many accounts of one size praise an item that raters with longer histories dislike."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Bools, Dataset, Events, Floats, Ints, Ratings
from priorly.model.data.events import user_lengths
from priorly.model.data.scale import apparent_scale
from priorly.model.numerics.shards import NO_SHARDS, Shards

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
_BANDS = 32 * _BANDS_A_DOUBLING


class Shilling(NamedTuple):
    """An account's size is its number of ratings, and like sizes form a band."""

    liked: float
    spans: Ints
    """(2, items): the first band whose likes of the item are not believed, and the band after the last."""
    ratings: int

    def covers(self, ratings: Ratings) -> Bools:
        bands, (first, stop) = _bands(ratings), self.spans[:, ratings.items]
        return np.asarray((ratings.values >= self.liked) & (first <= bands) & (bands < stop))

    def removed_from(self, events: Events) -> Events:
        return events._replace(ratings=events.ratings[~self.covers(events.ratings)])

    @property
    def note(self) -> str:
        return (
            f"{self.ratings:,} ratings of {np.count_nonzero(self.spans[1]):,} of the items were not "
            "learnt from: accounts of one size praise them, and raters with longer histories do not."
        )


def find_shilling(dataset: Dataset, rest: Shards[Events] = NO_SHARDS) -> Shilling | None:
    """Where `dataset` is a sample of the users, `rest` has the others."""
    values, size = dataset.ratings.values, len(dataset.features)
    if not len(values):
        return None
    scale, mean = apparent_scale(values, dataset.scale), float(values.mean())
    tables = rest.sum_with(dataset.events, partial(_tally, scale.liked, mean, size))
    totals, likes = (table.sum(axis=1) for table in tables[:2])
    suspects = np.flatnonzero((likes >= _FEWEST_PRAISING) & (totals >= _FEWEST_PRAISING + _FEWEST_OTHERS))
    if not len(suspects):
        return None
    # In some shops those who rate little are more generous, whatever the item.
    span, by_band = scale.high - scale.low, tables[0].sum(axis=0)
    generosity = (tables[2].sum(axis=0) / by_band.clip(1)).clip(-_GENEROSITY * span, _GENEROSITY * span)
    width = int(np.flatnonzero(by_band)[-1]) + 1
    counts, liked, sums = (table[suspects, :width].toarray() for table in tables)
    counts, liked, sums = (
        np.cumulative_sum(table, axis=1, include_initial=True)
        for table in (counts, liked, sums - counts * generosity[:width])
    )
    best = np.full(len(suspects), _BY_CHANCE * (values - generosity[_bands(dataset.ratings)]).std())
    spans, left_out = np.zeros((2, size), np.int8), np.zeros(len(suspects))
    # A group is all accounts up to a size, or those within a doubling. Only larger accounts can speak against it.
    for stop in range(1, width):
        for first in {0, max(stop - _BANDS_A_DOUBLING, 0), stop - 1}:
            inside, praising, total = (table[:, stop] - table[:, first] for table in (counts, liked, sums))
            evidence = _evidence(inside, total, counts[:, -1] - counts[:, stop], sums[:, -1] - sums[:, stop], span)
            is_better = (praising >= np.maximum(_UNANIMOUS * inside, _FEWEST_PRAISING)) & (evidence > best)
            best[is_better], left_out[is_better] = evidence[is_better], praising[is_better]
            spans[:, suspects[is_better]] = [[first], [stop]]
    return Shilling(scale.liked, spans, int(left_out.sum())) if spans.any() else None


def _bands(ratings: Ratings) -> Ints:
    return (_BANDS_A_DOUBLING * np.log2(user_lengths(ratings.users))).astype(np.int8)


def _tally(liked: float, mean: float, size: int, events: Events) -> tuple[csr_array, ...]:
    """By item and band: the ratings, the likes, and the sum of the ratings less the mean."""
    ratings = events.ratings
    bands = _bands(ratings)
    width = int(bands.max(initial=0)) + 1
    cells, tables = ratings.items.astype(np.intp) * width + bands, []
    for weights in (np.ones(len(cells)), ratings.values >= liked, ratings.values - mean):
        table = csr_array(np.bincount(cells, weights, size * width).reshape(size, width))
        tables.append(csr_array((table.data, table.indices, table.indptr), (size, _BANDS)))
    return tuple(tables)


def _evidence(count: Floats, total: Floats, other_count: Floats, other_total: Floats, scale_width: float) -> Floats:
    """The gap between two groups' means over its standard error, for ratings of variance one. 0 where it is small."""
    count, others = count.clip(1), other_count.clip(1)
    gap = total / count - other_total / others
    is_telling = (gap > _LEAST_GAP * scale_width) & (other_count >= _FEWEST_OTHERS)
    return np.asarray(is_telling * gap / np.sqrt(1 / count + 1 / others))
