"""The compiled search and the shortlist, against scoring every item."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from priorly.model.data import FeatureType, History, InteractionKind, Interactions, Seen
from priorly.model.lists import ListSpec
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand
from priorly.model.lists.liking import LikingTerms, liking
from priorly.model.lists.rules import PageRules
from priorly.model.lists.seen import eligible_rows
from priorly.model.lists.selection import Selection
from priorly.model.lists.shortlist import search
from priorly.model.model import Model
from priorly.model.picks.training import train_pick_model
from tests.model.shops import NOW


def described(item):
    return {"title": f"aisle{item // 60} word{item % 11}"}


@pytest.fixture(scope="module")
def models(aisles, aisle_data):
    data = replace(aisle_data, features=list(map(described, range(600))), kinds={"title": FeatureType.TEXT})
    picks = train_pick_model(data, quick=True)
    return Model(aisles.ratings, picks), Model.of(aisles.ratings.scale, picks=picks)


def new_items(rng):
    return [described(item) for item in rng.integers(600, size=rng.integers(4))]


def random_history(rng, size):
    rated, logged = rng.choice([0, 3, 20, 150]), rng.choice([0, 0, 5])
    items = rng.permutation(size if rated > 100 else 120)[:rated]
    kinds = rng.choice(list(InteractionKind), logged)
    log = Interactions(np.zeros(logged, int), rng.integers(size, size=logged), kinds, NOW - rng.uniform(0, 1e5, logged))
    return History(items, rng.integers(2, 6, rated).astype(float), NOW - rng.uniform(0, 1e7, rated), log)


def random_selection(rng, size):
    allowed, excluded = (
        rng.random(size) < rng.choice([1, 1, 0.5, 0.1, 0.01]),
        rng.integers(size, size=rng.choice([0, 2, 9])),
    )
    boosts = [(rng.random(size) < 0.3, rng.choice([0.1, 1.5, 50]))] * (rng.random() < 0.3)
    return Selection([allowed], excluded.tolist(), boosts, PageRules())


def assert_exact(page, model, history, spec, selection):
    rows, eligible = np.arange(len(model)), eligible_rows([history], spec.seen, len(model))
    chances, predicted = (
        Chances.of(model, Demand(), [history], NOW),
        model.ratings.posterior(history).predict(rows, NOW),
    )
    scores = chances.joint().astype(float) * selection.boosts_at(rows)
    if model.ratings.is_trained:
        scores *= liking(LikingTerms.of(model.ratings), predicted.p_like, predicted.rating)
    qualified = eligible & selection.allowed
    assert qualified[page.items].all()
    assert len(set(page.items)) == len(page.items)
    assert page.has_more == (qualified.sum() > spec.n)
    assert_allclose(page.scores, np.sort(scores[qualified])[::-1][: spec.n], rtol=1e-3)
    assert_allclose(page.scores, scores[page.items], rtol=1e-3)
    assert_allclose(page.p_pick, chances.p_pick(page.items, eligible), rtol=1e-4)
    for name in ("rating", "variance", "noise_variance", "p_like"):
        assert_allclose(getattr(page.predictions, name), getattr(predicted, name)[page.items], atol=2e-4)


def test_a_searched_list_and_every_list_that_its_shortlist_tells_are_the_exact_top(models):
    told = refused = 0
    for seed in range(80):
        rng = np.random.default_rng(seed)
        model = models[seed % 2].with_items(new_items(rng))
        history, spec = (
            random_history(rng, len(model)),
            ListSpec(rng.choice([1, 10, 150]), seen=rng.choice([Seen.EXCLUDE, Seen.INCLUDE])),
        )
        page, shortlist = search(model, history, NOW, spec, selection := random_selection(rng, len(model)), 112)
        assert page or selection.boost_rules
        if page:
            assert_exact(page, model, history, spec, selection)
        for n in (1, 5, 30):
            model = model.with_items(new_items(rng))
            if page := shortlist.page(model, selection := random_selection(rng, len(model)), n):
                assert_exact(page, model, history, replace(spec, n=n), selection)
            told, refused = told + bool(page), refused + (not page)
    assert told > 60
    assert refused > 60


def test_a_later_item_changes_no_other_items_chance(models):
    picks, history = models[0].picks, random_history(np.random.default_rng(3), 600)
    first, both = picks.with_items([described(1)]), picks.with_items([described(1), *[described(2)] * 50])
    assert (both.chances(history, NOW)[:601] == first.chances(history, NOW)).all()
    assert (first.chances(history, NOW)[:600] == picks.chances(history, NOW)).all()
