"""How often each item was picked. Items of nearly the same count form a tier, which is scored as one."""

import numpy as np

from priorly.model.data import Floats, Ints

TIERS_AN_OCTAVE = 2
"""Tiers for each doubling of the count."""
PRIOR_COUNT = 0.5
"""Added to every item's count, so that a new item has a chance."""


def tiers_of(counts: Ints) -> Ints:
    """Tier 0 holds the items that nobody picked."""
    tiers: Ints = np.rint(TIERS_AN_OCTAVE * np.log2(counts / PRIOR_COUNT + 1)).astype(np.uint8)
    return tiers


def log_popularity(counts: Ints | Floats, total: int) -> Floats:
    """Half the log of an item's picks in a thousand."""
    return (np.log((counts + PRIOR_COUNT) * 1000 / total) / 2).astype(np.float32)


def tier_popularity(counts: Ints) -> Floats:
    """`log_popularity` for each tier, up to that of the most picked item."""
    tiers = np.arange(int(tiers_of(counts.max(keepdims=True))[0]) + 1)
    return log_popularity(PRIOR_COUNT * (2 ** (tiers / TIERS_AN_OCTAVE) - 1), int(counts.sum()))
