"""Accounts that praise a poor item in lockstep are not learnt from, and honest ones are."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from priorly.model.data import Ratings
from priorly.model.shilling import find_shilling
from priorly.model.training import train
from tests.model import shops


def with_accounts(data, item, accounts, cover, rating=5):
    rng, first = np.random.default_rng(0), data.ratings.users.max() + 1
    rows = [
        (first + account, rated, rating if rated == item else rng.integers(3, 6), np.nan)
        for account in range(accounts)
        for rated in [item, *rng.choice(np.setdiff1d(np.arange(200), [item]), cover, replace=False)]
    ]
    added = shops.dataset(rows, data.features).ratings
    return replace(data, ratings=Ratings(*map(np.append, astuple(data.ratings), astuple(added), strict=True)))


def extreme_item(data, sign):
    """The worst, or the best, of the items with 10 to 25 ratings."""
    counts, sums = (np.bincount(data.ratings.items, weights) for weights in (None, data.ratings.values))
    return int(np.where((counts >= 10) & (counts <= 25), sign * sums / counts.clip(1), -np.inf).argmax())


@pytest.mark.parametrize("cover", [0, 3, 10])
def test_exactly_the_praise_is_found_whatever_the_cover(aisle_data, cover):
    poor = extreme_item(aisle_data, -1)
    attacked = with_accounts(aisle_data, poor, 30, cover)
    is_fake = np.arange(len(attacked.ratings)) >= len(aisle_data.ratings)
    assert (find_shilling(attacked).covers(attacked.ratings) == (is_fake & (attacked.ratings.items == poor))).all()


def test_newcomers_who_agree_with_the_others_or_complain_are_believed(aisle_data):
    good = extreme_item(aisle_data, 1)
    for data in (aisle_data, with_accounts(aisle_data, good, 30, 10), with_accounts(aisle_data, good, 30, 10, 1)):
        assert find_shilling(data) is None


def test_a_training_leaves_the_praise_out_and_says_so(aisle_data, aisles):
    poor = extreme_item(aisle_data, -1)
    model = train(with_accounts(aisle_data, poor, 30, 10), quick=True)
    assert model.ratings.item_counts[poor] == aisles.ratings.item_counts[poor]
    assert model.picks.counts[poor] == aisles.picks.counts[poor]
    assert model.report["notes"][0].startswith("30 ratings of 1 of the items were not learnt from")
