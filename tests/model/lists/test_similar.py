import numpy as np

from priorly.model.lists import similar
from tests.model.shops import MUSICAL, NOIR


def test_similar_items_are_those_that_the_same_people_like(camps):
    items, scores = similar(camps, MUSICAL[4], np.ones(60, bool), 100)
    assert set(items[:29]) == set(MUSICAL) - {MUSICAL[4]}
    assert len(items) == 59
    assert (np.diff(scores) <= 0).all()
    assert 1 == scores[0] > scores[28] > 2 * scores[29] > 0


def test_a_new_item_is_placed_by_its_features_and_can_be_found(camps):
    model = camps.with_items([{"genres": ["noir"], "year": 1950}])
    assert set(similar(model, 60, np.ones(61, bool), 5)[0]) <= set(NOIR)
    assert 60 in similar(model, NOIR[0], np.ones(61, bool), 30)[0]


def test_similar_items_are_those_that_the_same_people_pick(aisles):
    for item in (3, 100):
        assert np.mean(similar(aisles, item, np.ones(600, bool), 10).rows % 6 == item % 6) >= 0.8


def test_a_score_does_not_depend_on_what_is_allowed(aisles):
    rows, scores = similar(aisles, 3, np.ones(600, bool), 600)
    narrow = similar(aisles, 3, np.arange(600) >= 300, 5)
    np.testing.assert_array_equal(narrow.scores, scores[rows >= 300][:5])


def test_only_allowed_items_are_similar(camps):
    assert set(similar(camps, 0, np.arange(60) >= 57, 10)[0]) == {57, 58, 59}


def test_a_crowd_of_unrated_lookalikes_does_not_fill_the_top(camps):
    model = camps.with_items([{"genres": ["noir"], "year": 1940}] * 500)
    assert set(similar(model, NOIR[0], np.ones(560, bool), 10)[0]) <= set(NOIR)


def test_likeness_is_the_correlation_of_ratings_less_the_users_average(aisles):
    prior, counts, rows = aisles.ratings.prior, aisles.ratings.item_counts, np.arange(600)
    loadings = prior.take(rows).factors[:, : prior.rank].astype(float)
    centred = loadings - np.average(loadings, axis=0, weights=counts)
    covariance = prior.covariance(rows, rows) - loadings @ loadings.T + centred @ centred.T
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

    np.testing.assert_allclose(aisles.ratings.correlation.among(rows), correlation, atol=1e-4)
    np.testing.assert_allclose(aisles.ratings.correlation.to(7), correlation[7], atol=1e-4)
