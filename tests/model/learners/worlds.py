"""Generated users whose tastes are known: a shared liking for some genres, their own, and a trait no feature shows."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Dataset, FeatureType, History, Ratings, Scale

GENRES = 4


class World(NamedTuple):
    dataset: Dataset
    ratings: np.ndarray
    """(users, items), for users who were learnt from and for as many strangers."""
    rated: np.ndarray

    @property
    def strangers(self):
        return range(len(self.ratings) // 2, len(self.ratings))

    def history(self, user):
        items = np.flatnonzero(self.rated[user])
        return History(items, self.ratings[user, items], np.full(len(items), np.nan))

    def error(self, shared, users):
        """The RMSE on all that these users have not rated."""
        errors = []
        for user in users:
            items = np.flatnonzero(~self.rated[user])
            errors.append(predict(shared, self.history(user), items).rating - self.ratings[user, items])
        return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def world(users=120, items=32, density=0.45, common=0.5, personal=0.7, hidden=0.3, noise=0.35, stars=True):
    rng = np.random.default_rng(1)
    genres = np.arange(items) % GENRES
    tastes = common * np.linspace(-1.4, 1.4, GENRES) + rng.normal(0, personal, (2 * users, GENRES))
    ratings = 3 + tastes[:, genres] + hidden * np.outer(rng.normal(size=2 * users), rng.choice([-1, 1], items))
    ratings += rng.normal(0, noise, ratings.shape)
    ratings = np.clip(np.round(ratings), 1, 5) if stars else ratings
    return world_of(ratings, rng.random(ratings.shape) < density, genres, Scale(1, 5) if stars else Scale(-9, 15))


def world_of(ratings, rated, genres, scale):
    users, items = (side.astype(np.int32) for side in np.nonzero(rated[: len(rated) // 2]))
    known = Ratings(users, items, ratings[users, items], np.full(len(users), np.nan))
    features = [{"genre": f"genre-{genre}"} for genre in genres]
    return World(Dataset(known, scale, features, {"genre": FeatureType.LABEL}), ratings, rated)


def predict(shared, history, items):
    return shared.fit_user(history).predict(np.asarray(items), np.zeros(len(items)))


def history(items, values):
    return History(np.array(items, np.int32), np.array(values, float), np.full(len(items), np.nan))


def quiet():
    pass
