"""What is known of items and users before any rating's value is read: features, and who rated what."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.ratings.prior import Covariates
from priorly.model.ratings.training.embedding import Audience, popularity_basis, unit_rows
from priorly.model.ratings.training.kernels import BaseKernel, Component, Linear, Peaked
from priorly.model.ratings.training.recipe import Part
from priorly.model.ratings.training.setting import Setting
from priorly.model.ratings.training.table import Table
from priorly.model.ratings.training.weights import NOISE, OFFSET

_COARSE = 32
_TRUSTED_COUNT = 20


@dataclass(frozen=True)
class Description:
    kernel: BaseKernel
    descriptors: list[Floats]
    """What the mean is regressed on, in groups that share a prior variance."""
    contributions: Floats
    """Each item's part in z."""
    covariates: Covariates
    by_user: Floats
    """Each user's covariates."""

    @classmethod
    def of(cls, setting: Setting, ratings: Table) -> "Description":
        recipe, anchors = setting.recipe, setting.anchors
        ones = np.ones((ratings.item_count, 1), np.float32)
        shared: dict[str, Component] = {OFFSET: Linear(ones, anchors), **setting.content}
        independent: dict[str, Floats] = {NOISE: ones[:, 0]}
        descriptors, contributions = [ones, setting.content_vectors], ones[:, :0]
        if {Part.AUDIENCE, Part.CHOICES} & recipe.parts:
            audience = Audience.of(ratings, recipe.embedding, recipe.power_steps, setting.threads)
        if Part.CHOICES in recipe.parts:
            contributions = np.ascontiguousarray(audience.contributions[:, : recipe.choices])
        if Part.AUDIENCE in recipe.parts:
            popularity, split = popularity_basis(ratings), min(_COARSE, recipe.embedding // 3)
            coarse, fine = (Linear(unit_rows(audience.vectors[:, :width]), anchors) for width in (split, None))
            shared |= {
                "audience, coarse": coarse,
                "audience, coarse and peaked": Peaked(coarse, 2),
                "audience, fine": fine,
                "audience, fine and peaked": Peaked(fine, 4),
                "popularity": Linear(popularity, anchors),
            }
            independent["rarity"] = 3 / (ratings.popularity + 3)
            descriptors += [popularity, fine.vectors[:, :split], fine.vectors[:, split:]]
        sums = ratings.matrix() @ contributions
        covariates = Covariates.of(sums, ratings.lengths, Part.CHOICES in recipe.parts)
        return cls(
            BaseKernel(shared, independent, anchors),
            [group for group in descriptors if group.shape[1]],
            contributions,
            covariates,
            covariates(sums, ratings.lengths),
        )


def with_quality(kernel: BaseKernel, means: Floats, counts: Ints) -> BaseKernel:
    """Add f0 f0ᵀ, for users who follow the crowd more or less than others.

    A rare item's mean largely repeats its raters' own ratings, so it is left out by degrees.
    """
    quality = 2 * (means - np.average(means, weights=counts)) * counts / (counts + _TRUSTED_COUNT)
    component = Linear(quality.astype(np.float32)[:, None], kernel.anchors)
    return BaseKernel({**kernel.shared, "quality": component}, kernel.independent, kernel.anchors)
