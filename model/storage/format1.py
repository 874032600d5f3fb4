"""From format 1, which release 0.1.0 wrote, to format 2.

Format 1 named each array by its path through that release's classes, and kept each class's other fields as JSON.
What its rating model lacks is filled in with values that change no answer. The names of columns are written out here,
since they describe that release and must not follow the code.
"""

import numpy as np

from priorly.model.storage import picks
from priorly.model.storage.format1_picks import migrate_picks
from priorly.model.storage.values import Arrays, Reader, json_array

_RATINGS = {
    "ratings/items/U_f0_W": "predictor.prior.factors",
    "ratings/items/stats_z": "predictor.prior.traits",
    "ratings/added_items/U_f0_W": "predictor.prior.added_factors",
    "ratings/added_items/stats_z": "predictor.prior.added_traits",
    "ratings/anchors/item_rows": "predictor.prior.anchors",
    "ratings/anchors/R": "predictor.prior.rest",
    "ratings/z/means": "predictor.prior.covariates.centre",
    "ratings/z/inverse_deviations": "predictor.prior.covariates.scale",
    "ratings/time/a": "predictor.prior.drift.weights",
    "ratings/new_items/P": "predictor.prior.placement.coefficients",
    "ratings/new_items/U_f0_W": "predictor.prior.placement.factors",
    "ratings/new_items/stats_z": "predictor.prior.placement.traits",
    "ratings/tokens/blake2b": "predictor.prior.placement.vocabulary.hashes",
    "ratings/tokens/feature_places": "predictor.prior.placement.vocabulary.owners",
    "ratings/tokens/idf": "predictor.prior.placement.vocabulary.rarity",
    "ratings/levels/v": "predictor.calibration.levels.values",
    "ratings/levels/frequencies": "predictor.calibration.levels.shares",
    "ratings/levels/like_weights": "predictor.calibration.levels.liked",
}
_CALIBRATION_NETWORK = {
    "ratings/network/input_min": "predictor.calibration.network.low",
    "ratings/network/input_max": "predictor.calibration.network.high",
    "ratings/network/input_weights": "predictor.calibration.network.first",
    "ratings/network/biases": "predictor.calibration.network.bias",
    "ratings/network/output_weights": "predictor.calibration.network.second",
}

_STAT_NAMES = """
    anchor_slot own_variance noise_variance rating_count mean_variance log_error_ratio error_skew first_rated
"""
_CALIBRATION_INPUTS = """
    mean mean_squared mean_cubed is_future prior_mean max_covariance time_effect item_log_error_ratio item_error_skew
    item_is_new residual_sum mean_covariance mean_rating/all mean_rating/similar_items mean_rating/near_in_time
    mean_residual/all mean_residual/similar_items mean_residual/near_in_time lowest_level_share highest_level_share
    log_variance log_error_ratio log_alpha_squares log_item_ratings log_item_mean_variance log_item_noise
    log_minutes_idle log_user_age log_item_age log_ratings/all log_ratings/similar_items log_ratings/near_in_time
    log_rating_variance/all log_rating_variance/similar_items log_rating_variance/near_in_time
    log_residual_variance/all log_residual_variance/similar_items log_residual_variance/near_in_time
"""


def migrate(old: Reader) -> Arrays:
    """No large array of the rating model is copied."""
    scale = old.json("predictor.scale.:json")
    return {
        "scale": np.array([scale["low"], scale["high"]], float),
        "item_count": np.array(len(old.array("picks.counts")) + old.json("picks.:json")["added"]),
        **_ratings(old),
        **picks.encode(migrate_picks(old)),
    }


def _ratings(old: Reader) -> Arrays:
    prior, covariates = old.json("predictor.prior.:json"), old.json("predictor.prior.covariates.:json")
    vocabulary = old.json("predictor.prior.placement.vocabulary.:json")
    calibration, levels = old.json("predictor.calibration.:json"), old.json("predictor.calibration.levels.:json")
    level_count = len(old.array("predictor.calibration.levels.values"))
    arrays = _renamed(old, _RATINGS) | {
        "ratings/report": json_array({"notes": []} | old.json("predictor.:json")["report"]),
        "ratings/trained_until": np.array(prior["horizon"]),
        "ratings/loading_count": np.array(prior["rank"]),
        "ratings/stat_names": json_array(_STAT_NAMES.split()),
        "ratings/z/count_range": np.array([covariates["fewest"], covariates["most"]]),
        "ratings/tokens/feature_names": json_array(vocabulary["names"]),
        "ratings/tokens/feature_types": json_array(vocabulary["kinds"]),
        "ratings/tokens/bin_edges": json_array(vocabulary["knots"]),
        "ratings/levels/is_continuous": np.array(levels["continuous"]),
        "ratings/levels/rating_count": np.array(levels["ratings"]),
        "ratings/levels/outlier_frequencies": np.full(level_count, 1 / level_count),
        "ratings/calibration/variance_multiplier": np.array(calibration["widening"]),
        "ratings/calibration/epsilon": np.array(0.0),
        "ratings/calibration/max_error_ratio": np.array(np.inf),
    }
    if old.has("predictor.calibration.network."):
        arrays |= _renamed(old, _CALIBRATION_NETWORK)
        arrays["ratings/network/input_names"] = json_array([*_CALIBRATION_INPUTS.split(), "pick_lift"])
        # Format 1's network lacks that input, so it gets no weight.
        for key in ("input_min", "input_max", "input_weights"):
            known = arrays[f"ratings/network/{key}"]
            arrays[f"ratings/network/{key}"] = np.concatenate([known, np.zeros_like(known[:1])])
    return arrays


def _renamed(old: Reader, keys: dict[str, str]) -> Arrays:
    return {new: old.array(key) for new, key in keys.items()}
