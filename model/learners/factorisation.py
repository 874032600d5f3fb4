"""Maximum-margin matrix factorisation (Rennie and Srebro 2005).

    min of  Σ hinge(U_i · V_j)  +  λ (‖U‖² + ‖V‖²)

The items' U is shared, and a user is the row V_j. It is the norms that bound the fit, not the rank.
"""

import numpy as np

from priorly.model.data import Dataset, Floats
from priorly.model.learners.descent import minimise, square
from priorly.model.learners.margins import MOST_ITEMS, OWN_PENALTY, Margins, Misfit, loss_for
from priorly.model.learners.sample import Sample
from priorly.model.numerics.threads import Pulse

RANK = 64


def learn(dataset: Dataset, pulse: Pulse) -> Margins:
    sample = Sample.of(dataset, pulse)
    return sample.choose(fit, first=noise_norm(sample), factor=2**0.5)


def noise_norm(sample: Sample) -> float:
    """About the largest singular value that ratings of pure noise would have. A λ above it leaves such noise unfit."""
    ratings = sample.ratings
    return sum(float(np.sqrt(len(ratings) / len(np.unique(side)))) for side in (ratings.users, ratings.items))


def fit(sample: Sample, penalty: float, start: Margins | None = None, rank: int = RANK, steps: int = 150) -> Margins:
    loss, (rows, table) = loss_for(sample.catalogue.levels), sample.table(MOST_ITEMS)
    count = len(loss.cuts)

    def objective(items: Floats, users: Floats, common: Floats, own: Floats) -> tuple[float, list[Floats]]:
        misfit = Misfit.of(loss, table, table.dots(users, items), common, own)
        slopes = table.matrix(misfit.scores)
        return misfit.value + penalty * (square(items) + square(users)), [
            slopes.T @ users.astype(np.float32) + 2 * penalty * items,
            slopes @ items.astype(np.float32) + 2 * penalty * users,
            misfit.common * (not loss.levels.continuous),  # there the ratings are centred already
            misfit.own,
        ]

    # A column that a larger λ drove to zero would stay there without the noise.
    items: Floats = np.random.default_rng(0).normal(0, 0.02, (len(rows), rank)) + (start.vectors[rows] if start else 0)
    users, own = np.zeros((table.user_count, rank)), np.zeros((count, table.user_count))
    by_item, by_user = (penalty + counts[:, None] / 8 for counts in (table.popularity, table.lengths))
    items, _, common, _ = minimise(
        objective,
        [items, users, start.common if start else loss.cuts, own],
        [by_item, by_user, len(table) / count, table.lengths / count + OWN_PENALTY],
        steps,
        sample.pulse,
    )
    vectors = np.zeros((len(sample.catalogue) + 1, rank), np.float32)
    vectors[rows] = items
    return Margins(loss, np.zeros(len(vectors), np.float32), vectors, common, penalty)
