"""Generated ratings with the skew of real ones: a few users and a few items have most of them."""

from pathlib import Path

import numpy as np
import polars as pl

_GENRES, _TRAITS, _CHUNK = 20, 12, 1_000_000


def _pairs(rng: np.random.Generator, ratings: int, users: int, genre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct pairs. Activity is log-normal, popularity follows Zipf's law, and each user prefers one genre."""
    activity = rng.lognormal(0, 1.1, users)
    popularity = np.cumsum(1 / (np.arange(len(genre)) + 50.0) ** 1.1)
    keys = rng.permutation(len(genre))[: min(50_000, len(genre) // 2)]  # user 0 has rated a very great deal
    while len(keys) < ratings:
        count = int(1.3 * (ratings - len(keys))) + 1000
        who = np.repeat(np.arange(users), rng.multinomial(count, activity / activity.sum()))
        item = np.searchsorted(popularity, rng.random(count) * popularity[-1])
        favourite = np.minimum(item - genre[item] + who % _GENRES, len(genre) - 1)
        keys = np.union1d(keys, who << 32 | np.where(rng.random(count) < 0.2, favourite, item))
    keys = keys[np.sort(rng.permutation(len(keys))[:ratings])]
    return keys >> 32, keys & 0xFFFFFFFF


def _ratings(rng: np.random.Generator, ratings: int, users: int, genre: np.ndarray) -> pl.DataFrame:
    """Ratings of 1 to 5, sorted by user. `genre` has each item's."""
    items = len(genre)
    who, item = _pairs(rng, ratings, users, genre)
    fixed = np.random.default_rng(1)  # The items are the same in every call.
    traits = fixed.normal(0, 0.1, (_GENRES, _TRAITS))[genre] + fixed.normal(0, 0.1, (items, _TRAITS))
    tastes = rng.normal(0, 1, (users, _TRAITS))
    stars = 3.6 + rng.normal(0, 0.4, users)[who] + fixed.normal(0, 0.45, items)[item] + rng.normal(0, 0.75, len(who))
    for part in (slice(start, start + _CHUNK) for start in range(0, len(who), _CHUNK)):
        stars[part] += np.einsum("ij,ij->i", tastes[who[part]], traits[item[part]])
    return pl.DataFrame({"user_id": who, "item_id": item, "rating": np.clip(np.round(stars), 1, 5).astype(np.int8)})


def write_timed_ratings(file: Path, ratings: int, users: int, items: int, *, shuffled: bool) -> None:
    """A CSV file with times, sorted by user as published data sets are, or shuffled as a log is."""
    rng = np.random.default_rng(0)
    table = _ratings(rng, ratings, users, np.arange(items) % _GENRES)
    table = table.with_columns(rated_at=rng.integers(10**9, 16 * 10**8, ratings))
    (table[rng.permutation(ratings)] if shuffled else table).write_csv(file)


def _timed(rng: np.random.Generator, table: pl.DataFrame, users: int, interactions: bool) -> pl.DataFrame:
    """Each user is active for four months. As `interactions`, a rating of five is a purchase, and any other a view."""
    times = rng.integers(15 * 10**8, 16 * 10**8, users)[table["user_id"]] + rng.integers(10**7, size=len(table))
    if not interactions:
        return table.with_columns(rated_at=times)
    kind = pl.when(pl.col("rating") == 5).then(pl.lit("consumed")).otherwise(pl.lit("viewed"))
    return table.select("user_id", "item_id", interaction=kind, at=times)


def write_millions(file: Path, millions: int, *, interactions: bool) -> None:
    """A CSV file with times, made a million rows at a time: 20,000 items, and 50 rows a user."""
    rng, users = np.random.default_rng(0), _CHUNK // 50
    with file.open("wb") as out:
        for part in range(millions):
            table = _timed(rng, _ratings(rng, _CHUNK, users, np.arange(20_000) % _GENRES), users, interactions)
            table.with_columns(pl.col("user_id") + part * users).write_csv(out, include_header=not part)


def write_site(folder: Path, rows: int, users: int, items: int, *, interactions: bool) -> None:
    """rows.csv with that many ratings or interactions, items.csv and users.csv. Ids are numbers from 0."""
    rng, genre = np.random.default_rng(0), np.arange(items) % _GENRES
    _timed(rng, _ratings(rng, rows, users, genre), users, interactions).write_csv(folder / "rows.csv")
    catalogue = {
        "item_id": np.arange(items),
        "title": [f"Generated item {number}" for number in range(items)],
        "genres": [
            f"genre {one}|genre {other}" for one, other in zip(genre, rng.integers(_GENRES, size=items), strict=True)
        ],
        "year": rng.integers(1940, 2026, items),
    }
    pl.DataFrame(catalogue).write_csv(folder / "items.csv")
    pl.DataFrame({"user_id": np.arange(users), "age": rng.integers(18, 80, users)}).write_csv(folder / "users.csv")
