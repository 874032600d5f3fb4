"""Generated films, with ratings, views and purchases of them, to try the service on. None of it is real."""

import time
from itertools import product

import numpy as np

from priorly.model.data import Bools, Floats, InteractionKind, Scale
from priorly.service.store import events, item_changes, item_writes, state
from priorly.service.store.database import Database
from priorly.service.store.events import Batch

USER = "user-7"

_USERS = 1_500
_DAY = 86_400
_NOISE = 0.8
"""In stars: the part of a rating that no model can foresee. It is about this large in public sets of film ratings."""
_WORDS = {
    "mystery": ("Silent Missing Locked Midnight Crooked Hidden", "Witness Alibi Letter Staircase Verdict Passenger"),
    "science fiction": ("Distant Frozen Synthetic Outer Quantum Last", "Orbit Signal Colony Android Nebula Horizon"),
    "comedy": ("Accidental Worst Borrowed Clumsy Unlikely Spare", "Wedding Uncle Holiday Roommate Mayor Llama"),
    "romance": ("Summer Tender Second Unsent Secret Paris", "Waltz Promise Postcard Serenade Rendezvous Kiss"),
    "horror": ("Hollow Crawling Nameless Drowned Pale Hungry", "Cellar Doll Ritual Marsh Attic Whisper"),
    "western": ("Dusty Lawless Lone Copper Red Wanted", "Canyon Sheriff Saddle Stagecoach Prairie Outlaw"),
    "animation": ("Tiny Paper Flying Curious Clockwork Brave", "Dragon Penguin Teapot Robot Fox Balloon"),
    "documentary": ("Vanishing Living Deep Untold Working Wild", "Glacier Reef Archive Orchestra Harvest River"),
}


def fill(database: Database) -> tuple[int, int]:
    """Store the sample, the same each time but for its dates. Returns how many ratings and interactions it has."""
    rng = np.random.default_rng(0)
    genres = list(_WORDS)
    films = [
        (number, f"The {adjective} {noun}")
        for number, (adjectives, nouns) in enumerate(_WORDS.values())
        for adjective, noun in product(adjectives.split(), nouns.split())
    ]
    films = [films[index] for index in rng.permutation(len(films))]
    count = len(films)
    main = np.array([genre for genre, _ in films])
    second = np.where(rng.random(count) < 0.4, rng.integers(len(genres), size=count), main)
    years = rng.integers(1950, 2025, count)

    # A film's factors are its genres, its era and two that no feature shows. A user has a weight for each.
    membership = 0.7 * np.eye(len(genres))[main] + 0.3 * np.eye(len(genres))[second]
    traits = np.column_stack([membership, (years - 1987) / 75, rng.normal(0, 0.3, (count, 2))])
    appeal = rng.normal(0, 1, (_USERS, traits.shape[1])) @ traits.T
    quality = rng.normal(0, 0.3, count)
    stars = 3.2 + quality + rng.normal(0, 0.3, (_USERS, 1)) + 0.6 * appeal + rng.normal(0, _NOISE, appeal.shape)

    # People mostly watch what is popular, and what they expect to like.
    urge = rng.normal(0, 0.8, count) + quality + 0.8 * appeal
    is_rated = _chosen(rng, urge, np.clip(rng.lognormal(3.2, 0.6, _USERS), 3, count // 2))
    users, rated = np.nonzero(is_rated)
    names, now = [f"film-{number + 1}" for number in range(count)], time.time()
    times = np.round(now - rng.uniform(_DAY, 730 * _DAY, len(users)))
    values = np.clip(np.round(stars[users, rated]), 1, 5)
    ratings = Batch([f"user-{number + 1}" for number in range(_USERS)], names, users, rated, values, times)
    # On one visit, they mostly look at the genre that they are in the mood for.
    moods = membership[:, rng.integers(len(genres), size=_USERS)].T
    interactions = _visits(rng, np.where(is_rated, -np.inf, urge + 3 * moods), ratings, now)
    changes = [
        item_changes.Change(
            name, title, {"genres": sorted({genres[one], genres[other]}), "year": int(year), "source": "generated"}
        )
        for name, (one, title), other, year in zip(names, films, second, years, strict=True)
    ]
    with database.writing(alone=True) as connection:
        state.set_scale(connection, Scale(1, 5))
        item_writes.write(connection, changes)
        events.write_ratings(connection, ratings)
        events.write_interactions(connection, interactions)
    return len(ratings), len(interactions)


def _chosen(rng: np.random.Generator, urge: Floats, counts: Floats) -> Bools:
    """So many films for each user, drawn with chances in proportion to exp(urge)."""
    return np.asarray(np.argsort(np.argsort(-urge - rng.gumbel(size=urge.shape))) < counts[:, None])


def _visits(rng: np.random.Generator, urge: Floats, ratings: Batch, now: float) -> Batch:
    """A visit of each user in the last two months. Some views lead to the cart, and some of those to a purchase."""
    starts = now - _DAY / 4 - rng.uniform(0, 60 * _DAY, _USERS)
    # A few films have caught on in the last three days, so that something is trending.
    craze = 4.0 * np.outer(starts > now - 3 * _DAY, rng.random(urge.shape[1]) < 0.02)
    users, films = np.nonzero(_chosen(rng, urge + craze, rng.integers(1, 9, _USERS).astype(float)))
    times = np.round(starts[users] + rng.uniform(0, 1200, len(users)))
    lot = rng.random(len(users))
    funnel = ((InteractionKind.VIEWED, 1, 0), (InteractionKind.WANTED, 0.35, 60), (InteractionKind.CONSUMED, 0.2, 1300))
    return Batch.of(
        [
            (ratings.user_names[users[row]], ratings.item_names[films[row]], kind, times[row] + delay)
            for kind, share, delay in funnel
            for row in np.flatnonzero(lot < share)
        ]
    )
