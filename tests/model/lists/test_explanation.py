import numpy as np
import pytest

from priorly.model.data import UNKNOWN_ITEM
from priorly.model.lists import explain
from tests.model.shops import MUSICAL, NOIR, NOW, fan, history, history_of


def test_an_explanation_names_the_users_own_ratings(camps):
    own = fan(NOIR, MUSICAL)
    reasons = explain(camps.ratings.posterior(own), NOIR[20], NOW, 10)
    assert dict(zip(reasons.items, reasons.values, strict=True)) == dict(zip(own.items, own.values, strict=True))
    assert (reasons.effects > 0).all()
    assert reasons.effects.sum() > 0.5
    assert abs(reasons.other) < reasons.effects.sum() / 2


@pytest.mark.parametrize("n", [0, 3, 100])
@pytest.mark.parametrize("item", [0, 17, 599, UNKNOWN_ITEM])
def test_an_explanation_adds_up_to_the_prediction(aisles, aisle_data, item, n):
    known = aisles.ratings.posterior(history_of(aisle_data.ratings, 0))
    reasons = explain(known, item, NOW, n)
    assert reasons.rating == known.predict(np.array([item]), NOW).rating[0]
    assert reasons.baseline + reasons.effects.sum() + reasons.other == pytest.approx(reasons.rating, abs=1e-12)
    np.testing.assert_array_equal(reasons.effects, explain(known, item, NOW, 1000).effects[:n])
    assert (np.diff(np.abs(reasons.effects)) <= 0).all()


@pytest.mark.parametrize("item", [0, 17, 599])
def test_an_explanation_starts_from_a_strangers_prediction_and_its_ratings_carry_the_rest(aisles, aisle_data, item):
    known = aisles.ratings.posterior(history_of(aisle_data.ratings, 0))
    reasons = explain(known, item, NOW, 1000)
    assert reasons.baseline == aisles.ratings.posterior(history()).predict(np.array([item]), NOW).rating[0]
    gaussian = dict(zip(known.history.items, effects := known.effects(item, NOW).by_rating, strict=True))
    shift = abs(reasons.rating - reasons.baseline - effects.sum())
    assert abs(reasons.other) <= max(shift - np.abs(effects).sum(), 0) + 1e-5
    assert all(effect * gaussian[rated] > 0 for rated, effect in zip(reasons.items, reasons.effects, strict=True))


def test_a_user_without_ratings_has_no_reasons(camps):
    reasons = explain(camps.ratings.posterior(history(touched=[1, 2])), 5, NOW, 10)
    assert len(reasons.items) == 0
    assert reasons.baseline + reasons.other == pytest.approx(reasons.rating)
