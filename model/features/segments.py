"""What a user's features, such as their age or region, say of them while their own history says little.

A ridge regression gives each token of those features a vector, from the users who have it. A user's vector is the sum
over their features. How far to follow it, at each length of history, is measured on users whom the regression left out.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Features, FeatureType, Floats, Ints
from priorly.model.features.vocabulary import Vocabulary

LENGTHS = (0, 1, 2, 4, 8, 16, 32, 64)
"""The lengths of history at which a strength is kept. At the last it is zero."""
FEWEST_USERS, MOST_USERS, MOST_TRIED = 100, 20_000, 600
"""With features: that are needed, that are learnt from, and that strengths are measured on."""
_FEWEST_HOLDERS, _MOST_TOKENS = 5, 1500
_PENALTIES = np.geomspace(1, 1e5, 16)
_STRONGEST = 1.5
_BY_CHANCE = 2.0
"""A strength within so many standard errors of zero is zero."""

Trial = Callable[[int, int, Floats], tuple[float, float]]
"""From a user, a length to cut their history to, and their vector: the slope and the curvature, in the strength at
zero, of the log likelihood of what they did next."""


@dataclass(frozen=True)
class Segments:
    vocabulary: Vocabulary
    coefficients: Floats
    """(tokens, width). Over the users who have a feature, its part averages zero. A missing one has no part."""
    strengths: Floats
    """By `LENGTHS`."""

    def strength(self, length: int) -> float:
        return float(np.interp(length, LENGTHS, self.strengths))

    def vector(self, features: Features, length: int) -> Floats | None:
        """For a user with `length` ratings or picks. None where the features say nothing."""
        if not features or not (strength := self.strength(length)):
            return None
        columns, shares = _token_shares(self.vocabulary, features)
        return (strength * shares @ self.coefficients[columns]).astype(np.float32) if len(columns) else None


def _token_shares(vocabulary: Vocabulary, features: Features) -> tuple[Ints, Floats]:
    """Each feature's tokens share a weight of one."""
    columns = np.array(vocabulary.columns_of(features), np.intp)
    owners = vocabulary.owners[columns]
    return columns, 1 / np.bincount(owners)[owners]


def described_users(features: Mapping[int, Features], active: Ints) -> Ints:
    """A sample, in random order, of the `active` users who have features. It is empty if they are too few."""
    users = np.intersect1d(active, [user for user, held in features.items() if held]).astype(np.int64)
    return np.random.default_rng(0).permutation(users)[: MOST_USERS * (len(users) >= FEWEST_USERS)]


def fit_segments(
    features: Sequence[Features], kinds: Mapping[str, FeatureType], targets: Floats, trial: Trial, most_tried: int
) -> Segments | None:
    """From users in random order, each with a row of `targets`. None if the features tell nothing of them."""
    vocabulary = Vocabulary.of(features, kinds)
    columns, shares = zip(*(_token_shares(vocabulary, held) for held in features), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    design = csr_array(
        (np.concatenate(shares), np.concatenate(columns), starts), (len(features), len(vocabulary.owners))
    )
    tried = min(len(features) // 3, most_tried)
    vectors = design[:tried] @ _regress(design[tried:], vocabulary.owners, targets[tried:])
    if not vectors.any():
        return None
    strengths = [
        _strength(*np.array([trial(user, length, vector) for user, vector in enumerate(vectors)]).T)
        for length in LENGTHS[:-1]
    ]
    if not strengths[0]:
        return None
    # Features can only count for less as a history grows.
    falling = np.minimum.accumulate([*strengths, 0])
    return Segments(vocabulary, _regress(design, vocabulary.owners, targets).astype(np.float32), falling)


def _strength(slopes: Floats, curvatures: Floats) -> float:
    """One step of Newton's method from zero, shrunk by its standard error over the users."""
    total = curvatures.sum() + 1e-30
    best = slopes.sum() / total
    error = np.linalg.norm(slopes - best * curvatures) / total
    return float(min(best - error**2 / best, _STRONGEST)) if best > _BY_CHANCE * error else 0.0


def _regress(design: csr_array, owners: Ints, targets: Floats) -> Floats:
    """`Segments.coefficients`. Each column of the targets gets the penalty that makes it likeliest."""
    holders, coefficients = (
        np.bincount(design.indices, minlength=len(owners)),
        np.zeros((len(owners), targets.shape[1])),
    )
    used = np.argsort(-holders, kind="stable")[: min(np.count_nonzero(holders >= _FEWEST_HOLDERS), _MOST_TOKENS)]
    if not len(used):
        return coefficients
    # A token's input is its share less the mean share among the feature's holders. It is scaled so that a feature of
    # many tokens, such as a number with its bins, may have as large an effect as a label.
    sums = design.sum(axis=0)
    with_feature = np.bincount(owners, sums)[owners[used]]
    scales = np.sqrt(np.bincount(owners, holders)[owners[used]] / with_feature)
    to_inputs = (np.arange(len(owners))[:, None] == used) - (owners[:, None] == owners[used]) * (
        sums[used] / with_feature
    )
    to_inputs = to_inputs.astype(np.float32) * scales.astype(np.float32)
    centred = targets - targets.mean(axis=0)
    values, axes = np.linalg.eigh((to_inputs.T @ ((design.T @ design) @ to_inputs)).astype(float))
    projected, spectra = axes.T @ (to_inputs.T @ (design.T @ centred)), np.maximum(values, 0) + _PENALTIES[:, None]
    unexplained = np.maximum(np.square(centred).sum(axis=0) - (1 / spectra) @ projected**2, 1e-30)
    costs = len(targets) * np.log(unexplained) + np.log(spectra / _PENALTIES[:, None]).sum(axis=1, keepdims=True)
    return np.asarray(to_inputs @ (axes @ (projected / spectra[costs.argmin(axis=0)].T)))
