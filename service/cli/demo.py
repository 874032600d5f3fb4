"""A generated catalogue of films and generated ratings of them, to try the service on. None of it is real."""

import time
from itertools import product

import numpy as np

from priorly.model.data import Scale
from priorly.service.store import events, items, state
from priorly.service.store.database import Database
from priorly.service.store.events import Batch

USER = "user-7"

_USERS = 1_500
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


def fill(database: Database) -> int:
    """Store the sample, the same each time but for its dates. Returns the number of ratings."""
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
    quality = rng.normal(0, 0.4, count)
    stars = 3.3 + quality + rng.normal(0, 0.3, (_USERS, 1)) + appeal + rng.normal(0, 0.45, appeal.shape)

    # People mostly watch what is popular, and what they expect to like.
    urge = rng.normal(0, 0.8, count) + quality + 0.8 * appeal + rng.gumbel(size=appeal.shape)
    watched = np.clip(rng.lognormal(3.2, 0.6, (_USERS, 1)), 3, count // 2)
    users, rated = np.nonzero(np.argsort(np.argsort(-urge)) < watched)
    names = [f"film-{number + 1}" for number in range(count)]
    batch = Batch(
        [f"user-{number + 1}" for number in range(_USERS)],
        names,
        users,
        rated,
        np.clip(np.round(stars[users, rated]), 1, 5),
        np.round(time.time() - rng.uniform(86400, 730 * 86400, len(users))),
    )
    changes = [
        items.Change(
            name, title, {"genres": sorted({genres[one], genres[other]}), "year": int(year), "source": "generated"}
        )
        for name, (one, title), other, year in zip(names, films, second, years, strict=True)
    ]
    with database.writing(alone=True) as connection:
        state.set_scale(connection, Scale(1, 5))
        items.write(connection, changes)
        events.write_ratings(connection, batch)
    return len(batch)
