"""The stored form of a model.

format-1.npz is `Recommender.save` of release 0.1.0 on generated ratings, with one item added after the training.
format-1.json has that release's answers for three histories, after one more item was added.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from priorly.model.data import UNKNOWN_ITEM, History, ModelError, Ratings, Scale
from priorly.model.model import Model
from priorly.model.storage import FORMAT, decode, encode
from priorly.model.storage.values import json_array
from priorly.model.training import train
from tests.model.shops import NOW, history, views

HERE = Path(__file__).parent
PAST = history({0: 5, 3: 2, 7: 4}, [9], NOW)


def keys(prefix, names):
    return {prefix + name for name in names.split()}


NETWORK = "input_names input_min input_max input_weights biases output_weights"
COMMON_KEYS = {"scale", "item_count"}
RATING_KEYS = keys("ratings/network/", NETWORK) | keys(
    "ratings/",
    """report trained_until loading_count stat_names items/U_f0_W items/stats_z added_items/U_f0_W added_items/stats_z
    anchors/item_rows anchors/R z/means z/inverse_deviations z/count_range time/a new_items/P new_items/U_f0_W
    new_items/stats_z tokens/feature_names tokens/feature_types tokens/bin_edges tokens/blake2b tokens/feature_places
    tokens/idf levels/v levels/is_continuous levels/frequencies levels/outlier_frequencies levels/like_weights
    levels/rating_count calibration/variance_multiplier calibration/epsilon calibration/max_error_ratio
    calibration/spares_newcomers""",
)
PICK_KEYS = keys("picks/network/", NETWORK) | keys(
    "picks/",
    """report fallback_note item_counts row_by_rank rank_by_row repeat_rates audience_activities kind_weights
    highest_dislike has_repeats memory_seconds new_items/log_chances tail/input_names tail/weights trends/period_ends
    trends/log_lifts trends/leaders tokens/feature_names tokens/feature_types tokens/bin_edges tokens/blake2b
    tokens/feature_places tokens/idf tokens/weights""",
)
for table in [
    "together",
    "after",
    "before",
    "next",
    "items/tokens",
    "items/postings",
    "added_items/tokens",
]:
    PICK_KEYS |= keys(f"picks/{table}/", "indptr indices data")
for table in ("ease", "ridge", "audience", "sequence"):
    PICK_KEYS |= keys(f"picks/{table}/", "quantised row_scales")


def answers(model, past=PAST, at=NOW):
    predictions = model.ratings.posterior(past).predict(np.arange(UNKNOWN_ITEM, len(model)), at)
    found = {name: getattr(predictions, name) for name in ("rating", "variance", "p_like")}
    return found | {"chances": model.picks.chances(past, at)}


def assert_alike(found, expected, tolerance=0.0):
    for name, values in found.items():
        assert_allclose(values, expected[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.fixture
def format_1():
    with np.load(HERE / "format-1.npz") as file:
        return {name.removeprefix("model."): file[name] for name in file if name.startswith("model.")}


def test_the_keys_are_those_of_format_2(aisles):
    """Other keys need another `FORMAT`, and a migration."""
    assert FORMAT == 2
    assert set(encode(aisles)) == COMMON_KEYS | RATING_KEYS | PICK_KEYS


def test_the_report_keeps_its_keys(aisles):
    report = json.loads(json.dumps(aisles.report, allow_nan=False))
    assert list(report) == ["held_out", "baseline", "calibration", "curve", "weights", "notes", "picks"]
    assert list(report["held_out"]) == ["rmse", "mae", "ratings", "nmae", "log_loss", "variance_ratio", "coverage"]
    assert list(report["baseline"]) == ["rmse", "mae", "ratings"]
    assert list(report["calibration"][0]) == ["predicted_rmse", "rmse", "ratings"]
    assert list(report["curve"][0]) == ["iteration", "rmse"]
    assert list(report["picks"]) == [
        "personal",
        "log_loss",
        "popularity_log_loss",
        "hit_rate",
        "popularity_hit_rate",
        "tested_lists",
        "kind_weights",
    ]


def test_a_model_answers_alike_from_read_only_memory_maps_and_copies_nothing_large(camps, tmp_path):
    model, mapped = camps.with_items([{"genres": ["noir"]}]), {}
    for number, (name, array) in enumerate(encode(model).items()):
        np.save(tmp_path / f"{number}.npy", array, allow_pickle=False)
        mapped[name] = np.load(tmp_path / f"{number}.npy", mmap_mode="r")
    restored, new = decode(mapped, FORMAT), [{"genres": ["musical"], "year": 1950}]
    assert_alike(answers(restored.with_items(new)), answers(model.with_items(new)), 1e-6)
    assert restored.report == model.report
    for name, array in encode(restored).items():
        assert_array_equal(array, mapped[name], name)
        is_small = array.size <= 2 or name.startswith("ratings/added_items")
        assert array.dtype == np.uint8 or is_small or np.shares_memory(array, mapped[name]), name


def test_a_part_that_is_absent_is_left_out(aisles, aisle_data):
    rated = aisle_data.ratings
    picks_alone = train(
        replace(aisle_data, ratings=Ratings(), interactions=views(rated.users, rated.items, rated.times)), quick=True
    )
    for model, expected in (
        (picks_alone, PICK_KEYS),
        (Model.of(aisle_data.scale, aisles.ratings), RATING_KEYS),
        (Model.of(Scale(0, 10)).with_items([{}] * 20), set()),
    ):
        longer = model.with_items([{}])
        assert set(encode(longer)) == COMMON_KEYS | expected
        restored = decode(encode(longer), FORMAT)
        assert_alike(answers(restored), answers(longer))
        assert restored.report == longer.report


def test_features_and_item_statistics_are_read_by_their_names(aisles):
    arrays = encode(aisles)
    for names, axis, named in (
        ("ratings/network/input_names", 0, keys("ratings/network/input_", "min max weights")),
        ("picks/network/input_names", 0, keys("picks/network/input_", "min max weights")),
        ("ratings/stat_names", 1, keys("ratings/", "items/stats_z added_items/stats_z new_items/stats_z")),
    ):
        backward = json.loads(arrays[names].tobytes())[::-1]
        arrays[names] = json_array(backward)
        for key in named:
            order = np.arange(arrays[key].shape[axis])
            order[: len(backward)] = np.arange(len(backward))[::-1]
            arrays[key] = arrays[key].take(order, axis)
    assert_alike(answers(decode(arrays, FORMAT)), answers(aisles), 1e-6)
    with pytest.raises(ModelError, match=r"differ in 'picks/network/input_names'.*weather"):
        decode(arrays | {"picks/network/input_names": json_array(["weather"])}, FORMAT)


def test_a_model_of_format_1_gives_the_predictions_that_its_release_gave(format_1):
    migrated = decode(format_1, 1)
    assert np.shares_memory(migrated.ratings.prior.factors, format_1["predictor.prior.factors"])
    assert set(encode(migrated)) == (COMMON_KEYS | RATING_KEYS | PICK_KEYS) - {"ratings/calibration/spares_newcomers"}
    recorded = json.loads(format_1["predictor.:json"].tobytes())["report"]
    assert migrated.report == recorded | {"notes": [], "picks": {"personal": True}}
    for model in (migrated, decode(encode(migrated), FORMAT)):
        for case in json.loads((HERE / "format-1.json").read_text()):
            past = History(np.array(case["items"], int), np.array(case["values"], float), np.array(case["times"]))
            found = answers(model.with_items([{"genre": "b", "year": 1955}]), past, case["at"])
            # The chances to pick come from the stored signals, but not from the stored network.
            unseen = np.setdiff1d(np.arange(len(case["chances"])), past.items)
            assert np.corrcoef(np.log([found.pop("chances"), case["chances"]])[:, unseen])[0, 1] > 0.7
            assert_alike(found, case, 5e-5)


def test_a_model_of_format_1_that_had_too_little_data_for_its_networks_opens(format_1):
    networks = "picks.blend.", "picks.evidence.", "predictor.calibration.network."
    model = decode({name: array for name, array in format_1.items() if not name.startswith(networks)}, 1)
    found = answers(model)
    assert_allclose(
        found["chances"], model.picks.popularity() / model.picks.popularity()[: model.picks.trained].sum(), 1e-6
    )
    assert np.corrcoef(found["rating"], answers(decode(format_1, 1))["rating"])[0, 1] > 0.95


@pytest.mark.parametrize("format", [0, FORMAT + 1])
def test_an_unknown_format_is_refused(aisles, format):
    with pytest.raises(ModelError, match=f"stored in format {format}"):
        decode(encode(aisles), format)


def test_a_missing_array_is_named(aisles):
    arrays = encode(aisles)
    del arrays["ratings/anchors/R"]
    with pytest.raises(ModelError, match="has no 'ratings/anchors/R'"):
        decode(arrays, FORMAT)
