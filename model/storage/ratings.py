"""The keys of a stored rating model. The letters are those of docs/model.md."""

import numpy as np

from priorly.model.data import Floats, Scale
from priorly.model.numerics.arrays import GrowingArray
from priorly.model.numerics.network import Activation
from priorly.model.ratings.calibration.distribution import Calibration
from priorly.model.ratings.calibration.inputs import FEATURES
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.model import RatingModel
from priorly.model.ratings.prior import ColdStart, Covariates, ItemStat, Prior
from priorly.model.ratings.report import RatingReport
from priorly.model.ratings.time_kernel import TimeKernel
from priorly.model.storage.values import Arrays, Reader, json_array, network_arrays, segment_arrays, vocabulary_arrays

_STAT_NAMES = {
    ItemStat.ANCHOR_SLOT: "anchor_slot",
    ItemStat.OWN_VARIANCE: "own_variance",
    ItemStat.NOISE_VARIANCE: "noise_variance",
    ItemStat.RATING_COUNT: "rating_count",
    ItemStat.MEAN_VARIANCE: "mean_variance",
    ItemStat.LOG_ERROR_RATIO: "log_error_ratio",
    ItemStat.ERROR_SKEW: "error_skew",
    ItemStat.FIRST_RATED: "first_rated",
}
_STATS = [_STAT_NAMES[stat] for stat in sorted(ItemStat)]


def encode(model: RatingModel) -> Arrays:
    prior, calibration = model.prior, model.calibration
    cold_start, levels = prior.cold_start, calibration.levels
    arrays = {
        "ratings/report": json_array(model.report.to_json()),
        "ratings/trained_until": np.array(prior.latest_time),
        "ratings/loading_count": np.array(prior.rank),
        "ratings/stat_names": json_array(_STATS),
        "ratings/items/U_f0_W": prior.factors,
        "ratings/items/stats_z": prior.stats,
        "ratings/added_items/U_f0_W": np.roll(prior.added_factors.array, -1, 0),  # the unknown item is last
        "ratings/added_items/stats_z": np.roll(prior.added_stats.array, -1, 0),
        "ratings/anchors/item_rows": prior.anchors,
        "ratings/anchors/R": prior.anchor_residuals,
        "ratings/z/means": prior.covariates.centre,
        "ratings/z/inverse_deviations": prior.covariates.scale,
        "ratings/z/count_range": np.array([prior.covariates.fewest, prior.covariates.most]),
        "ratings/time/a": prior.time_kernel.weights,
        "ratings/new_items/P": cold_start.coefficients,
        "ratings/new_items/U_f0_W": cold_start.factors,
        "ratings/new_items/stats_z": cold_start.stats,
        **vocabulary_arrays("ratings/tokens", cold_start.vocabulary),
        "ratings/levels/v": levels.values,
        "ratings/levels/is_continuous": np.array(levels.continuous),
        "ratings/levels/frequencies": levels.shares,
        "ratings/levels/outlier_frequencies": levels.outlier_shares,
        "ratings/levels/like_weights": levels.liked,
        "ratings/levels/rating_count": np.array(levels.ratings),
        "ratings/calibration/variance_multiplier": np.array(calibration.variance_factor),
        "ratings/calibration/epsilon": np.array(calibration.outlier_share),
        "ratings/calibration/max_error_ratio": np.array(calibration.largest_error_ratio),
    }
    if prior.segments is not None:
        arrays |= segment_arrays("ratings/user_features", prior.segments)
    if calibration.spares_newcomers:
        arrays["ratings/calibration/spares_newcomers"] = np.array(True)
    if calibration.network is not None:
        arrays |= network_arrays("ratings/network", calibration.network, FEATURES)
    return arrays


def decode(stored: Reader, scale: Scale) -> RatingModel:
    return RatingModel(
        scale, _prior(stored), _calibration(stored), RatingReport.from_json(stored.json("ratings/report"))
    )


def _prior(stored: Reader) -> Prior:
    def stats(key: str) -> Floats:
        return stored.by_name(key, "ratings/stat_names", _STATS, axis=1)

    fewest, most = stored.array("ratings/z/count_range").tolist()
    return Prior(
        factors=stored.array("ratings/items/U_f0_W"),
        stats=stats("ratings/items/stats_z"),
        rank=int(stored.array("ratings/loading_count")),
        anchor_residuals=stored.array("ratings/anchors/R"),
        anchors=stored.array("ratings/anchors/item_rows"),
        covariates=Covariates(
            stored.array("ratings/z/means"), stored.array("ratings/z/inverse_deviations"), fewest, most
        ),
        time_kernel=TimeKernel(stored.array("ratings/time/a")),
        cold_start=ColdStart(
            vocabulary=stored.vocabulary("ratings/tokens"),
            coefficients=stored.array("ratings/new_items/P"),
            factors=stored.array("ratings/new_items/U_f0_W"),
            stats=stats("ratings/new_items/stats_z"),
        ),
        added_factors=GrowingArray(np.roll(stored.array("ratings/added_items/U_f0_W"), 1, 0)),
        added_stats=GrowingArray(np.roll(stats("ratings/added_items/stats_z"), 1, 0)),
        latest_time=float(stored.array("ratings/trained_until")),
        segments=stored.segments("ratings/user_features"),
    )


def _calibration(stored: Reader) -> Calibration:
    levels = Levels(
        values=stored.array("ratings/levels/v"),
        continuous=bool(stored.array("ratings/levels/is_continuous")),
        shares=stored.array("ratings/levels/frequencies"),
        liked=stored.array("ratings/levels/like_weights"),
        ratings=int(stored.array("ratings/levels/rating_count")),
        outlier_shares=stored.array("ratings/levels/outlier_frequencies"),
    )
    has_network = stored.has("ratings/network/")
    return Calibration(
        levels=levels,
        network=stored.network("ratings/network", Activation.TANH, FEATURES) if has_network else None,
        variance_factor=float(stored.array("ratings/calibration/variance_multiplier")),
        outlier_share=float(stored.array("ratings/calibration/epsilon")),
        largest_error_ratio=float(stored.array("ratings/calibration/max_error_ratio")),
        spares_newcomers=stored.has("ratings/calibration/spares_newcomers"),
    )
