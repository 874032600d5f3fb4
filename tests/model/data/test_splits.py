import numpy as np
import pytest

from priorly.model.data.splits import validation_folds

RNG = np.random.default_rng(0)
USERS = RNG.permutation(np.repeat(np.arange(400), RNG.integers(20, 200, 400)))
TIMES = np.where(USERS % 10 == 0, np.nan, RNG.random(len(USERS)))


@pytest.mark.parametrize("folds", [1, 4])
def test_each_fold_holds_its_own_tenth_of_the_share_of_users(folds):
    masks = np.array([fold.held for fold in validation_folds(USERS, TIMES, 0.5, folds)])
    assert masks.sum(0).max() == 1
    assert masks.mean(1) == pytest.approx(0.05, abs=0.006)
    assert len(np.unique(USERS[masks.any(0)])) == pytest.approx(200, abs=3)


@pytest.mark.parametrize("most_each", [None, 5])
def test_half_of_the_users_with_times_give_up_their_latest(most_each):
    (fold,) = validation_folds(USERS, TIMES, 1, most_each=most_each)
    assert not fold.by_time[::10].any()
    assert fold.by_time.sum() == pytest.approx(180, abs=30)
    for user in np.flatnonzero(fold.by_time):
        assert TIMES[fold.held & (user == USERS)].min() > TIMES[~fold.held & (user == USERS)].max()
    assert (np.bincount(USERS[fold.held]).max() == 5) == (most_each == 5)
