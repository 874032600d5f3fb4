"""Generated ratings whose truth is known."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Dataset, FeatureType, Ratings, Scale
from priorly.model.data.splits import histories_of, random_split

NOW = 1.8e9
KINDS = {"genre": FeatureType.LABEL, "year": FeatureType.NUMBER}


@dataclass
class World:
    dataset: Dataset
    test: Ratings
    mean: np.ndarray
    kernel: np.ndarray
    """With the noise on its diagonal."""

    @property
    def histories(self):
        return histories_of(self.dataset.ratings, self.dataset.ratings.users.max() + 1)

    def predict(self, predictor):
        at = np.nan_to_num(self.test.times, nan=NOW)
        return predictor.predict(self.histories, self.test.users, self.test.items, at, distribution=True)


def world(users=600, items=40, each=15, noise=0.3, mood=0.0, erratic=0.0, rate=None, scale=None, seed=0):
    """Users drawn from a Gaussian process over items of four genres. `rate` turns a draw into a rating.

    With a `mood`, each user rates in three sittings of that variance. `erratic` spreads the log of users' noise.
    """
    rng = np.random.default_rng(seed)
    genres = np.arange(items) % 4
    loadings = np.column_stack([np.full(items, 0.35), 0.5 * np.eye(4)[genres], rng.normal(0, 0.3, (items, 2))])
    mean = 0.25 * (genres - 1.5) + rng.normal(0, 0.3, items)
    rated = rng.random((users, items)).argsort(1)[:, :each]
    raters = np.repeat(np.arange(users), each).reshape(users, each)
    tastes = mean + rng.standard_normal((users, loadings.shape[1])) @ loadings.T
    spread = noise**0.5 * np.exp(erratic * rng.standard_normal((users, 1)))
    sitting = rng.integers(3, size=(users, each))
    values = tastes[raters, rated] + spread * rng.standard_normal((users, each))
    values += rng.normal(0, mood**0.5, (users, 3))[raters, sitting]
    times = 1.6e9 + 1e7 * sitting + rng.uniform(0, 300, sitting.shape) if mood else np.full(sitting.shape, np.nan)
    ratings = Ratings(raters.ravel(), rated.ravel(), (rate(values) if rate else values).ravel(), times.ravel())
    held = random_split(ratings, 0.2, seed)
    features = [{"genre": "abcd"[genre], "year": 1950 + item} for item, genre in enumerate(genres)]
    dataset = Dataset(ratings[~held], scale or Scale(-10, 10), features, KINDS)
    return World(dataset, ratings[held], mean, loadings @ loadings.T + noise * np.eye(items))


def stars(**options):
    return world(rate=lambda values: np.clip(np.rint(3.3 + values), 1, 5), scale=Scale(1, 5), **options)


def ratings_of(rows):
    """From (user, item, rating) rows."""
    users, items, values = np.array(rows, float).reshape(-1, 3).T
    return Ratings(users.astype(np.int32), items.astype(np.int32), values, np.full(len(values), np.nan))
