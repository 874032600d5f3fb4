"""The splits leak nothing, and the figures are those of the model that a user would be served."""

from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import pytest

from priorly.model.data import UNKNOWN_ITEM, ModelError, Ratings
from priorly.model.data.splits import histories_of
from priorly.model.evaluation import Evaluator, TrainTestSplit, evaluate
from priorly.model.learners import LEARNERS, Estimates, Learner
from priorly.model.ratings import metrics
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.training import train
from tests.model import shops
from tests.model.learners.worlds import world

WORLD = world(users=300)
UNTIMED = WORLD.dataset
TIMES = 1e9 + 1e4 * np.random.default_rng(0).permutation(len(UNTIMED.ratings))
TIMED = replace(UNTIMED, ratings=replace(UNTIMED.ratings, times=TIMES))
TRIAL = TrainTestSplit.at_random(TIMED, 0.2)


def pairs(events):
    return set(zip(events.users.tolist(), events.items.tolist(), strict=True))


class Oracle:
    """Knows every rating of the world, and tells users apart by their histories."""

    settings = {"secret": 1}

    def __init__(self, dataset, heartbeat):
        self.levels = Levels.of(dataset.ratings.values, dataset.scale)
        self.users = {self._key(known): user for user, known in enumerate(histories_of(dataset.ratings, 300))}
        self.held = np.zeros(WORLD.ratings.shape)
        self.held[TRIAL.held_out.users, TRIAL.held_out.items] = TRIAL.held_out.values

    def _key(self, history):
        return frozenset(zip(history.items.tolist(), history.times.tolist(), strict=True))

    def fit_user(self, history):
        self.user = self.users[self._key(history)]
        return self

    def predict(self, items, at):
        return Estimates.of_means(WORLD.ratings[self.user, items], self.levels)

    def scores(self, at):
        return self.held[self.user]


@pytest.fixture(scope="module")
def found():
    return evaluate(TRIAL, quick=True)


@pytest.mark.parametrize("split", [TrainTestSplit.at_random, TrainTestSplit.by_time])
def test_a_split_parts_the_ratings_and_is_fixed_by_its_seed(split):
    trial = split(TIMED, 0.2, seed=1)
    assert pairs(trial.known.ratings) | pairs(trial.held_out) == pairs(TIMED.ratings)
    assert not pairs(trial.known.ratings) & pairs(trial.held_out)
    assert len(trial.held_out) == pytest.approx(0.2 * len(TIMED.ratings), rel=0.05)
    assert pairs(split(TIMED, 0.2, seed=1).held_out) == pairs(trial.held_out) != pairs(split(TIMED, 0.2, 2).held_out)


def test_a_split_by_time_knows_nothing_of_a_user_from_their_first_held_out_rating_on():
    ratings = TIMED.ratings
    views = shops.views(ratings.users, ratings.items + 32, ratings.times + 1)
    trial = TrainTestSplit.by_time(replace(TIMED, interactions=views), 0.2)
    assert len(trial.known.interactions.users) == len(trial.known.ratings)
    for user in np.unique(trial.held_out.users):
        first = trial.held_out.times[trial.held_out.users == user].min()
        for known in (trial.known.ratings, trial.known.interactions):
            assert known.times[known.users == user].max() < first


def test_having_viewed_a_held_out_item_is_held_out_too():
    ratings = UNTIMED.ratings
    trial = TrainTestSplit.at_random(
        replace(UNTIMED, interactions=shops.views(ratings.users, ratings.items, ratings.times)), 0.2
    )
    assert pairs(trial.known.interactions) == pairs(trial.known.ratings)


@pytest.mark.parametrize("timed", [0, 5])
def test_a_split_by_time_says_so_when_times_are_lacking(timed):
    times = np.where(np.arange(len(TIMES)) < timed, TIMES, np.nan)
    with pytest.raises(ModelError, match=f"needs ratings with times, and {len(TIMES) - timed:,} of"):
        TrainTestSplit.by_time(replace(TIMED, ratings=replace(TIMED.ratings, times=times)), 0.1)


@pytest.mark.parametrize("split", [TrainTestSplit.at_random, TrainTestSplit.by_time])
@pytest.mark.parametrize(("count", "share"), [(0, 0.1), (60, 0.1), (60, 0.5)])
def test_too_few_ratings_on_either_side_are_an_error(split, count, share):
    with pytest.raises(ModelError, match="too few ratings"):
        split(replace(TIMED, ratings=TIMED.ratings[:count]), share)


def test_the_figures_are_those_of_the_served_predictions(found):
    held, model = TRIAL.held_out, train(TRIAL.known, quick=True).ratings
    served = model.predict(
        histories_of(TRIAL.known.ratings, 300), held.users, held.items, held.times, distribution=True
    )
    expected = metrics.score(held.values, served, model.levels)
    for figure in ("rmse", "mae", "nmae", "log_loss", "variance_ratio", "coverage"):
        assert getattr(found.model, figure) == pytest.approx(getattr(expected, figure), abs=2e-3)
    assert found.model.rmse < 0.8 * found.baseline.rmse
    assert (found.known_ratings, found.held_out_ratings) == (len(TRIAL.known.ratings), len(held))


def test_groups_hold_every_rating_once_and_add_up_to_the_whole(found):
    for groups in (found.model.by_confidence, found.model.by_activity):
        counts = [group.ratings for group in groups]
        assert len(groups) > 1
        assert min(counts) >= 30
        assert sum(counts) == found.held_out_ratings
        assert np.average([group.rmse**2 for group in groups], weights=counts) == pytest.approx(found.model.rmse**2)
    assert all(a.predicted_rmse <= b.predicted_rmse for a, b in pairwise(found.model.by_confidence))
    assert all(a.most < b.fewest for a, b in pairwise(found.model.by_activity))
    assert all(0.9 <= group.stated_coverage <= 1 + 1e-6 for group in found.model.by_confidence)


def test_a_learner_that_knows_the_answers_gets_perfect_figures():
    result = Evaluator(TRIAL).run_learner(Learner("Oracle", Oracle))
    assert (result.rmse, result.nmae, result.ndcg, result.recall) == (0, 0, pytest.approx(1), 1)
    assert (result.variance_ratio, result.log_loss, result.by_confidence) == (None, None, [])
    assert result.settings == {"secret": 1}


def test_lists_are_scored_for_a_bounded_sample_of_users(monkeypatch):
    listed, scores = [], Oracle.scores
    monkeypatch.setattr(Oracle, "scores", lambda self, at: listed.append(self.user) or scores(self, at))
    found = evaluate(TRIAL, [Learner("Oracle", Oracle)], quick=True, most_listed=25)
    assert found.listed_users == len(listed) == len(set(listed)) == 25
    assert found.held_out_ratings == len(TRIAL.held_out)


def test_strangers_and_unknown_items_are_scored():
    users = np.repeat([0, 500, 501], 12)
    held = Ratings(users, np.tile([*range(11), UNKNOWN_ITEM], 3), np.full(36, 3.0), np.full(36, np.nan))
    found = evaluate(TrainTestSplit.against(UNTIMED, held), LEARNERS[-2:], quick=True)
    assert found.held_out_ratings == 36
    assert all(0 < result.rmse < 1.5 for result in (found.model, found.baseline, *found.learners))
    assert found.model.ndcg is None


def test_a_learner_that_needs_features_is_skipped_with_its_reason_and_progress_only_rises():
    bare, done = replace(TRIAL.known, features=[{}] * 32, kinds={}), []
    learners = [learner for learner in LEARNERS if learner.name in ("Single-task", "Trace-norm kernel")]
    found = evaluate(
        TrainTestSplit(bare, TRIAL.held_out), learners, quick=True, progress=lambda stage, part: done.append(part)
    )
    assert [result.name for result in found.learners] == ["Trace-norm kernel"]
    assert "features are needed" in found.skipped["Single-task"]
    assert done == sorted(done)
    assert 0.6 < done[-1] <= 1


def test_a_continuous_scale_has_no_figures_that_need_levels():
    model = asdict(evaluate(TrainTestSplit.at_random(world(stars=False).dataset, 0.2), quick=True).model)
    assert [name for name, value in model.items() if value is None] == ["nmae", "log_loss", "ndcg", "recall"]
