import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from priorly.model.data import Dataset, ModelError, Ratings, Strategy
from priorly.model.lists import explain, questions, rank, similar
from priorly.model.model import Model
from priorly.model.storage import FORMAT, decode, encode
from priorly.model.training import train
from tests.model.shops import NOW, SCALE, dataset, history, two_camps, views

NEW_ITEMS = [{"genres": ["noir"]}, {}, {"colour": "red"}]


@pytest.fixture(scope="module")
def trained():
    return train(two_camps(), quick=True)


@pytest.fixture(scope="module", params=["untrained", "three ratings", "nothing liked", "trained"])
def model(request, trained):
    values = {"three ratings": (5, 2, 4), "nothing liked": (1, 2, 2)}.get(request.param)
    if values:
        return train(dataset([(0, 0, values[0], NOW), (0, 1, values[1], NOW), (1, 0, values[2], NOW)], [{}, {}]))
    return trained if request.param == "trained" else Model.of(SCALE)


def answers(model):
    """Of every kind of list, for a user who has rated and touched appended items."""
    size = len(model.picks)
    known, allowed = model.ratings.posterior(history({size - 1: 5}, [size - 2], NOW)), np.ones(size, bool)
    lists = [
        rank(model, [known] * members, allowed, 3, at=NOW, strategy=strategy, diversity=diversity, seed=0)
        for strategy in Strategy
        for members, diversity in ((1, 0), (2, 0.5))
    ]
    pairs = [(one.items, one.scores) for one in lists]
    pairs += [similar(model, size - 3, allowed, 2), questions(model, known, allowed, 3)]
    return np.concatenate([*(np.concatenate(pair) for pair in pairs), [explain(known, 0, NOW, 3).other]])


def test_every_kind_of_list_works_on_any_model(model):
    found = answers(model.with_items(NEW_ITEMS))
    assert len(found) == 2 * (2 * len(Strategy) * 3 + 2 + 3) + 1
    assert np.isfinite(found).all()


def test_a_model_read_from_shared_read_only_files_gives_the_same_answers(model, tmp_path):
    arrays = encode(model)
    for number, array in enumerate(arrays.values()):
        np.save(tmp_path / f"{number}.npy", array, allow_pickle=False)
    mapped = {name: np.load(tmp_path / f"{number}.npy", mmap_mode="r") for number, name in enumerate(arrays)}
    restored = decode(mapped, FORMAT)
    np.testing.assert_allclose(answers(restored.with_items(NEW_ITEMS)), answers(model.with_items(NEW_ITEMS)), atol=1e-5)


def test_items_can_be_appended_in_steps_without_copying_the_model(trained):
    grown = trained.with_items(NEW_ITEMS[:1]).with_items(NEW_ITEMS[1:])
    assert (len(trained.picks), len(grown.picks), len(grown.ratings.item_counts)) == (60, 63, 63)
    assert grown.picks.ranker is trained.picks.ranker
    np.testing.assert_array_equal(answers(grown), answers(trained.with_items(NEW_ITEMS)))


def test_training_is_repeatable(trained):
    again = train(two_camps(), quick=True)
    np.testing.assert_array_equal(answers(again.with_items(NEW_ITEMS)), answers(trained.with_items(NEW_ITEMS)))


def test_progress_rises_to_one_in_the_callers_thread():
    calls = []
    train(two_camps(), quick=True, progress=lambda stage, done: calls.append((threading.get_ident(), done)))
    threads, fractions = zip(*calls, strict=True)
    assert set(threads) == {threading.get_ident()}
    assert list(fractions) == sorted(fractions)
    assert (fractions[0] < 0.5, fractions[-1]) == (True, 1)


def test_progress_can_cancel_and_leaves_no_thread_behind():
    def cancel(stage, done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(two_camps(), progress=cancel)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("priorly-picks")]


def test_interactions_alone_give_a_model_of_picks_whose_predictions_come_from_the_scale(aisle_data):
    rated = aisle_data.ratings
    model = train(replace(aisle_data, ratings=Ratings(), interactions=views(rated.users, rated.items, rated.times)))
    past = history(touched=range(2, 60, 6))
    listed = rank(model, [model.ratings.posterior(past)], np.arange(600) >= 60, 10, at=NOW)
    assert (listed.items % 6 == 2).sum() >= 8
    np.testing.assert_allclose(listed.predictions.rating, 3, atol=1e-3)
    assert not model.ratings.is_trained
    assert (model.report["picks"]["personal"], model.report["held_out"]["rmse"]) == (True, None)


@pytest.mark.parametrize(
    ("items", "message"), [([], "no ratings or interactions"), ([1], "Every interaction must be of one of the 1 items")]
)
def test_interactions_that_cannot_be_learnt_from_are_refused_with_the_cause(items, message):
    with pytest.raises(ModelError, match=message):
        train(Dataset(Ratings(), SCALE, [{}], interactions=views(items, items, items)))


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("storage", r"\.training|numba"), ("ratings.training", r"model\.picks"), ("picks.training", r"model\.ratings")],
)
def test_serving_imports_no_training_and_neither_model_imports_the_other(module, unwanted):
    script = f"import priorly.model.{module}, re, sys; print(*filter(re.compile({unwanted!r}).search, sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.split() == []
