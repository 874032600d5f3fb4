"""Small generated shops whose users' habits are known."""

import numpy as np

from priorly.model.data import Dataset, FeatureType, History, InteractionKind, Interactions, Ratings, Scale

SCALE = Scale(1, 5)
NOW = 1.75e9
NOIR, MUSICAL = range(30), range(30, 60)
AISLES, DAY = ("tea", "garden", "camping"), 86_400


def views(users, items, times, kind=InteractionKind.VIEWED):
    return Interactions(
        np.array(users, np.int32), np.array(items, np.int32), np.full(len(items), kind), np.array(times)
    )


def history(ratings=None, touched=(), time=np.nan):
    """`ratings` maps rows to values."""
    ratings = ratings or {}
    return History(
        np.array(list(ratings), np.int32),
        np.array(list(ratings.values()), float),
        np.full(len(ratings), time),
        views(np.zeros(len(touched)), touched, np.full(len(touched), time)),
    )


def fan(likes, dislikes):
    return history(dict.fromkeys(likes[:3], 5) | dict.fromkeys(dislikes[:3], 1))


def dataset(rows, features, **more):
    """`rows` are (user, item, rating, time)."""
    users, items, values, times = np.array(rows, float).T
    ratings = Ratings(users.astype(np.int32), items.astype(np.int32), values, times)
    return Dataset(ratings, SCALE, features, {"genres": FeatureType.LABELS, "year": FeatureType.NUMBER}, **more)


def logged(rows, items):
    """A shop with purchases alone. `rows` are (user, item, time)."""
    purchases = views(*zip(*rows, strict=True), InteractionKind.CONSUMED)
    return Dataset(Ratings(), SCALE, [{}] * items, interactions=purchases)


def two_camps(more_rows=(), more_items=0):
    """Even users like noir and dislike musicals, odd users the reverse. Everyone picks at random."""
    rng = np.random.default_rng(0)
    rows = [
        (user, item, rng.choice((3, 4, 5, 5) if (item in NOIR) == (user % 2 == 0) else (1, 1, 2, 3)), 1.7e9 + time)
        for user in range(300)
        for item, time in zip(rng.choice(60, 20, replace=False), rng.integers(10**7, size=20), strict=True)
    ]
    features = [{"genres": ["noir" if item in NOIR else "musical"], "year": 1940 + item % 30} for item in range(60)]
    return dataset([*rows, *more_rows], features + [{}] * more_items)


def aisles(users=500, items=600, picks=25):
    """Users pick mostly in aisle `user % 6`, which holds the items with that `item % 6`. Low rows are popular.

    What they think of an item has nothing to do with the aisle. The last ten items are never picked.
    """
    rng = np.random.default_rng(1)
    rows_ = np.arange(items)
    quality, traits = rng.normal(0, 0.5, items), rng.normal(0, 0.45, (items, 3))
    rows = []
    for user in range(users):
        weights = np.where(rows_ % 6 == user % 6, 20, 1) / (rows_ + 30) ** 1.3 * (rows_ < items - 10)
        chosen = rng.choice(items, picks, replace=False, p=weights / weights.sum())
        values = 3.4 + quality[chosen] + traits[chosen] @ rng.normal(size=3) + rng.normal(0, 0.5, picks)
        rows += [(user, item, value, np.nan) for item, value in zip(chosen, values.round().clip(1, 5), strict=True)]
    return dataset(rows, [{}] * items)


def history_of(ratings, user):
    own = ratings[ratings.users == user]
    return History(own.items, own.values, own.times)


def grocery_log():
    """A table with no ratings. User u keeps to aisle `u % 3`, and buys its first item, `AISLE-0`, every fortnight."""
    rng = np.random.default_rng(0)
    rows = [
        (user, f"{AISLES[user % 3]}-{number}", kind, NOW - 100 * DAY + int(day) * DAY + int(rng.integers(3600)))
        for user in range(240)
        for number, kind, day in [(0, "consumed", day) for day in range(user % 14, 98, 14)]
        + [
            (number, str(rng.choice(("viewed", "wanted", "consumed"))), rng.integers(98))
            for number in rng.choice(np.arange(1, 20), 6, replace=False)
        ]
    ]
    return dict(zip(("user_id", "item_id", "kind", "at"), map(list, zip(*rows, strict=True)), strict=True))
