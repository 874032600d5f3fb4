"""Maximum-margin matrix factorisation (Rennie and Srebro 2005).

    min of  Σ hinge(U_i · V_j)  +  λ (‖U‖² + ‖V‖²)

The items' U is shared, and a user is the row V_j. It is the norms that bound the fit, not the rank.
"""

import numpy as np

from priorly.model.data import Dataset, Floats
from priorly.model.learners.data import LearnerData
from priorly.model.learners.descent import minimise, square
from priorly.model.learners.margins import MOST_ITEMS, OWN_PENALTY, MarginLoss, MarginModel, loss_for
from priorly.model.numerics.threads import Heartbeat

RANK = 64


def learn(dataset: Dataset, heartbeat: Heartbeat) -> MarginModel:
    data = LearnerData.of(dataset, heartbeat)
    return data.choose(fit, first=noise_norm(data), factor=2**0.5)


def noise_norm(data: LearnerData) -> float:
    """About the largest singular value that ratings of pure noise would have. A λ above it leaves such noise unfit."""
    ratings = data.ratings
    return sum(float(np.sqrt(len(ratings) / len(np.unique(side)))) for side in (ratings.users, ratings.items))


def fit(
    data: LearnerData, penalty: float, start: MarginModel | None = None, rank: int = RANK, steps: int = 150
) -> MarginModel:
    loss, (rows, matrix) = loss_for(data.catalogue.levels), data.matrix(MOST_ITEMS)
    count = len(loss.cuts)

    def objective(items: Floats, users: Floats, common: Floats, own: Floats) -> tuple[float, list[Floats]]:
        total = MarginLoss.of(loss, matrix, matrix.dots(users, items), common, own)
        slopes = matrix.sparse(total.scores)
        return total.value + penalty * (square(items) + square(users)), [
            slopes.T @ users.astype(np.float32) + 2 * penalty * items,
            slopes @ items.astype(np.float32) + 2 * penalty * users,
            total.common * (not loss.levels.continuous),  # there the ratings are centred already
            total.own,
        ]

    # A column that a larger λ drove to zero would stay there without the noise.
    items: Floats = np.random.default_rng(0).normal(0, 0.02, (len(rows), rank)) + (start.vectors[rows] if start else 0)
    users, own = np.zeros((matrix.user_count, rank)), np.zeros((count, matrix.user_count))
    by_item, by_user = (penalty + counts[:, None] / 8 for counts in (matrix.popularity, matrix.lengths))
    items, _, common, _ = minimise(
        objective,
        [items, users, start.common if start else loss.cuts, own],
        [by_item, by_user, len(matrix) / count, matrix.lengths / count + OWN_PENALTY],
        steps,
        data.heartbeat,
    )
    vectors = np.zeros((len(data.catalogue) + 1, rank), np.float32)
    vectors[rows] = items
    return MarginModel(loss, np.zeros(len(vectors), np.float32), vectors, common, penalty)
