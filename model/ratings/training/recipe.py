"""Which parts a training uses, how large they are, and every number that it starts from or holds fixed.

Variances are shares of the ratings' variance. `python -m benchmarks.sensitivity` halves and doubles each number.
"""

from dataclasses import dataclass, replace
from enum import StrEnum

_ITEM_BUDGET = 24_000_000
"""Items × columns of any one table with a row for each item."""
_FEW_RATINGS = 50_000
NEW_SHARE = 0.05
"""The share of predictions that are taken to be for new items."""


class ModelPart(StrEnum):
    CONTENT = "content"
    """Item features in the base kernel and the mean."""
    AUDIENCE = "audience"
    """Who rated an item, how many and how highly, in the base kernel and the mean."""
    CHOICES = "choices"
    """What a user chose to rate, in the mean."""
    TASTES = "tastes"
    """The singular vectors of the ratings themselves, in the base kernel. In sparse data EM is slow to find them."""
    TIME = "time"
    USER_WEIGHTS = "user weights"
    """Users whose ratings are erratic count for less."""
    SPARSITY = "sparsity"
    """A covariance of just two items is learnt only where the evidence for it is strong."""
    NETWORK = "network"
    """A network that corrects the Gaussian answer on held-out ratings."""


@dataclass(frozen=True)
class Recipe:
    parts: frozenset[ModelPart] = frozenset(ModelPart)

    # Sizes. More costs time, and gains little.
    anchors: int = 2048
    """The most rated items, on which K is exact."""
    always_anchors: int = 512
    anchor_ratings: int = 10
    """Beyond the first `always_anchors`, an item with fewer ratings has too few to learn an exact row of K from."""
    rank: int = 128
    """The loadings that tie every other item to them."""
    embedding: int = 256
    """The length of the vector for who rated an item."""
    coarse_embedding: int = 32
    """Its leading part, which gets kernels and a prior variance of its own."""
    content_embedding: int = 64
    """The length of the vector for an item's features, in the mean."""
    tastes: int = 16
    """The length of the vector for how an item was rated."""
    power_steps: int = 3
    """Of the subspace iteration that finds those vectors."""
    choices: int = 48
    """The length of z, the embedding of what a user rated. How much of it counts is learnt."""
    block: int = 256
    """The E-step splits a user's ratings into blocks of at most this many."""
    mean_passes: int = 3
    """Of the mean, before there is a kernel."""
    mean_steps: int = 4
    """Of conjugate gradients, in each pass and in each EM step."""
    sampled_items: int = 300
    sampled_raters: int = 400
    """The sample that the variances of W are learnt on: so many items, with at most so many ratings each."""
    weight_block: int = 48
    """The kernel's weights are learnt on blocks of at most this many ratings of one user."""
    weight_passes: int = 4
    weight_entries: int = 3_500_000
    """The size of the sample that the kernel's weights are learnt on, in matrix entries."""
    iterations: int = 6
    """The most EM steps; the held-out ratings may stop it sooner."""
    refit_iterations: int = 3
    """Further steps on all ratings, after the held-out ones have served."""
    held_out: int = 60_000
    """About the most ratings to hold out."""
    folds: int = 4
    """The most tenths of the ratings to hold out in turn, in order to have that many."""

    # Where learnt numbers start, and how firmly they stay there while there is little to learn from.
    strength: float = 400
    """τ: how many users the base kernel is worth."""
    strength_doubt: float = 0.7
    """The prior's standard deviation for 1 / (m + τ), over its first value."""
    own_w: float = 3e-4
    own_w_doubt: float = 1e-3
    """The variance of an item's own part of W, and the prior's standard deviation for that."""
    usual_f0: float = 0.05
    usual_w: float = 1e-4
    """The variances of f0's parts, and of W's regression on the descriptors."""
    first_noise: float = 0.55
    first_offset: float = 0.12
    first_shared: float = 0.16
    first_time: float = 0.012
    """The kernels' weights. `first_shared` is split among the other components, and each span gets `first_time`."""
    weight_precision: float = 30
    """Of the prior around those weights."""
    rough_noise: float = 0.7
    rough_offset: float = 0.15
    """The covariance that the mean is first fitted under."""
    user_prior_ratings: float = 10
    """The prior that a user's ratings are as noisy as anyone's is worth this many ratings."""

    # The shapes of the base kernel's components, whose weights are learnt.
    sharp_peak: float = 4
    mild_peak: float = 2
    """The rate in exp(rate · (cos − 1)): for features and the whole embedding, and for its coarse part."""
    damping: float = 3
    """Added to each count, or a few items rated by a few users of their own would take the leading directions."""
    popularity_spacing: float = 0.75
    """Between the basis functions of log popularity."""
    trusted_count: float = 20
    """With so many ratings, an item's mean and its tastes count half."""
    least_tastes: float = 0.08
    """Tastes of a smaller weight are left to EM where it runs, since the two would count the same ratings twice."""

    # The M-step, equation (13).
    lengthening: float = 0.9
    momentum: float = 0.45
    """The most that they reach. They only make EM converge sooner."""
    pair_shrinkage: float = 0.75
    pair_significance: float = 2.5
    """The share of C that is taken back, and the standard deviations at which that fades."""

    # The calibration. A penalty is the precision of a Gaussian prior around doing nothing.
    hidden_units: int = 48
    linear_penalty: float = 1500
    hidden_penalty: float = 5
    output_penalty: float = 300
    shift_penalty: float = 0.27
    shift_ratings: float = 20_000
    """The penalties' factor for the shift of the mean. It rises steeply below so many held-out ratings."""
    curve_penalty: float = 800
    """For the few inputs that move the mean on any amount of data."""
    newcomer_pull: float = 20
    """The precision with which each history that was cut short holds the mean to the Gaussian one."""
    smoothing_ratings: float = 600
    most_smoothing: float = 0.025
    """Label smoothing is worth so many ratings, up to this share of each."""

    # No account has more weight than a very active user. No history in the public data sets is cut.
    always_read: int = 1024
    heavy_user_factor: float = 3
    most_user_weight: float = 4

    def within(self, items: int) -> Recipe:
        """Narrower for a huge catalogue, to bound the model's size and the cost of scoring every item."""
        width = max(_ITEM_BUDGET // items, 32)
        return replace(
            self,
            rank=min(self.rank, width),
            embedding=min(self.embedding, width),
            choices=min(self.choices, width // 4),
        )


FULL = Recipe()
QUICK = Recipe(
    anchors=1536,
    rank=96,
    embedding=128,
    power_steps=2,
    choices=14,
    mean_passes=1,
    weight_passes=2,
    weight_entries=500_000,
    iterations=0,
    refit_iterations=0,
    held_out=5_000,
    folds=1,
)
PAPER = replace(FULL, parts=frozenset({ModelPart.CONTENT}), strength=800, iterations=12, folds=1)
"""The hierarchical Gaussian process of Yu and Tresp: f0 and K by EM, around a base kernel of item features."""


def quick_recipe(ratings: int) -> Recipe:
    """On few ratings EM costs little."""
    return replace(QUICK, anchors=512, iterations=3, refit_iterations=1) if ratings <= _FEW_RATINGS else QUICK
