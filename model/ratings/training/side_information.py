"""What is known of items and users before any rating's value is read: features, and who rated what."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics.shards import Shards
from priorly.model.numerics.svd import unit_rows
from priorly.model.ratings.prior import Covariates
from priorly.model.ratings.training.data import TrainingData
from priorly.model.ratings.training.embedding import AudienceEmbedding, popularity_basis
from priorly.model.ratings.training.kernels import BaseKernel, Component, Linear, Peaked
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import ModelPart
from priorly.model.ratings.training.sharded import ShardedRatings
from priorly.model.ratings.training.weights import NOISE, OFFSET


@dataclass(frozen=True)
class SideInformation:
    kernel: BaseKernel
    descriptors: list[Floats]
    """What the mean is regressed on, in groups that share a prior variance."""
    z_embeddings: Floats
    """Each item's part in z."""
    covariates: Covariates
    user_covariates: Shards[Floats]
    """For each of the ratings' shards."""
    sample_covariates: Floats
    """Those of the sample's users."""

    @classmethod
    def of(cls, data: TrainingData, ratings: ShardedRatings) -> SideInformation:
        recipe, anchors = data.recipe, data.anchors
        ones = np.ones((ratings.item_count, 1), np.float32)
        shared: dict[str, Component] = {OFFSET: Linear(ones, anchors), **data.content}
        independent: dict[str, Floats] = {NOISE: ones[:, 0]}
        descriptors, z_embeddings = [ones, data.content_vectors], ones[:, :0]
        if {ModelPart.AUDIENCE, ModelPart.CHOICES} & recipe.parts:
            audience = AudienceEmbedding.of(ratings, recipe, data.threads)
        if ModelPart.CHOICES in recipe.parts:
            z_embeddings = np.ascontiguousarray(audience.z_embeddings[:, : recipe.choices])
        if ModelPart.AUDIENCE in recipe.parts:
            popularity, split = (
                popularity_basis(ratings.popularity, recipe.popularity_spacing),
                min(recipe.coarse_embedding, recipe.embedding // 3),
            )
            coarse, fine = (Linear(unit_rows(audience.vectors[:, :width]), anchors) for width in (split, None))
            shared |= {
                "audience, coarse": coarse,
                "audience, coarse and peaked": Peaked(coarse, recipe.mild_peak),
                "audience, fine": fine,
                "audience, fine and peaked": Peaked(fine, recipe.sharp_peak),
                "popularity": Linear(popularity, anchors),
            }
            independent["rarity"] = recipe.damping / (ratings.popularity + recipe.damping)
            descriptors += [popularity, fine.vectors[:, :split], fine.vectors[:, split:]]
        sums, lengths = ratings.sample.sparse() @ z_embeddings, ratings.sample.lengths
        covariates = Covariates.of(sums, lengths, ModelPart.CHOICES in recipe.parts)
        of_sample, rest = covariates(sums, lengths), ratings.rest
        return cls(
            BaseKernel(shared, independent, anchors),
            [group for group in descriptors if group.shape[1]],
            z_embeddings,
            covariates,
            rest.like([of_sample[cut] for cut in ratings.cuts])
            + rest.map(partial(_of_users, covariates, z_embeddings)),
            of_sample,
        )


def _of_users(covariates: Covariates, z_embeddings: Floats, ratings: RatingMatrix) -> Floats:
    return covariates(ratings.sparse() @ z_embeddings, ratings.lengths)
