"""Boosts, pins, caps and rows, held to a search that scores every item."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from priorly.model.data import Strategy
from priorly.model.data.ids import Ids
from priorly.model.library.items import ItemTable
from priorly.model.lists import ListSpec, ranking
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand
from priorly.model.lists.spec import BoostRule, CapRule, PinRule
from priorly.model.lists.strategies import scorer_for
from priorly.model.recommender import Profile, Recommender
from tests.model.shops import NOW, history_of

FEATURES = [
    {"aisle": f"a{row % 6}", "price": row % 50} | ({"tags": [f"t{row % 7}", f"t{row % 11}"]} if row % 9 else {})
    for row in range(600)
]


@pytest.fixture(scope="module")
def recommender(aisles):
    return Recommender(aisles, ItemTable(Ids(tuple(range(600))), FEATURES, {}, np.ones(600, bool), np.arange(600) + 1))


@pytest.fixture
def user(aisle_data):
    return Profile(history_of(aisle_data.ratings, 0))


def random_case(seed, strategy, aisle_data):
    """A group, a spec, and the same filters and boosts as plain Python."""
    rng = np.random.default_rng(seed)
    group = [Profile(history_of(aisle_data.ratings, user)) for user in rng.choice(500, rng.choice([1, 2]))]
    most_price, aisle, least_price, least_ratings = rng.choice([2, 30, 50]), rng.integers(6), rng.integers(50), seed % 3
    by = rng.choice([0.01, 0.9, 1.1, 3, 1e6], 2)
    spec = ListSpec(
        int(rng.choice([1, 8, 25])),
        [f"price<{most_price}"],
        strategy=strategy,
        seed=1,
        min_ratings=least_ratings,
        boost=[BoostRule([f"aisle=a{aisle}"], by[0]), BoostRule([f"price>={least_price}"], by[1])],
        pin=[
            PinRule(int(row), int(place))
            for row, place in zip(rng.choice(600, 4, replace=False), rng.choice(30, 4, replace=False) + 1, strict=True)
        ],
        cap=[CapRule(name, int(rng.integers(1, 6))) for name in ("aisle", "tags", "price") if rng.random() < 0.5],
    )
    rows, counts = np.arange(600), np.bincount(aisle_data.ratings.items, minlength=600)
    allowed = (rows % 50 < most_price) & (counts >= least_ratings)
    allowed[np.concatenate([user.history.items for user in group])] = False
    return group, spec, allowed, np.where(rows % 6 == aisle, by[0], 1) * np.where(rows % 50 >= least_price, by[1], 1)


def every_score(model, group, strategy, allowed):
    posteriors, rows = [model.ratings.posterior(user.history) for user in group], np.flatnonzero(allowed)
    chances = Chances.of(model, Demand(), [user.history for user in group], NOW)
    scorer = scorer_for(strategy, model, posteriors, chances, NOW, demand=Demand(), seed=1, arrivals=np.arange(600) + 1)
    scores = np.zeros(600)
    scores[rows] = scorer.scores(rows, [posterior.predict(rows, NOW) for posterior in posteriors])
    return scores


def fits(row, page, caps):
    def values(row, name):
        return set(np.atleast_1d(FEATURES[row].get(name, [])).tolist())

    return all(
        sum(value in values(other, name) for other in page) < most for name, most in caps for value in values(row, name)
    )


def plain_page(scores, allowed, spec):
    pins = {row: place for row, place in sorted(spec.pin, key=lambda pin: pin.place) if allowed[row]}
    due, page = [row for row, place in pins.items() if place <= spec.n], []
    others = [row for row in np.argsort(-scores, kind="stable").tolist() if allowed[row] and row not in pins]
    for row in others + [row for row in pins if row not in due]:
        if len(page) + len(due) < spec.n and fits(row, page + due, spec.cap):
            page.append(row)
    for row in due:
        page.insert(pins[row] - 1, row)
    return page


@pytest.mark.parametrize("strategy", Strategy)
def test_a_list_under_rules_is_what_scoring_every_item_gives(recommender, aisle_data, strategy):
    for seed in range(15):
        group, spec, allowed, boosts = random_case(seed, strategy, aisle_data)
        scores = every_score(recommender.model, group, strategy, allowed) * boosts
        expected = plain_page(scores, allowed, spec)

        found = recommender.recommend(group, spec, NOW)

        # Items are compared by their scores, since rounding may swap two that tie.
        np.testing.assert_allclose(scores[found.predicted.rows], scores[expected], rtol=1e-4)
        np.testing.assert_allclose(found.scores, scores[expected], rtol=1e-4)
        assert found.has_more == (allowed.sum() > len(expected))


@pytest.mark.parametrize("diversity", [0, 0.5])
def test_pages_under_rules_are_full_within_the_caps_and_reach_every_item_once(recommender, aisle_data, diversity):
    for seed in range(8):
        group, spec, allowed, _ = random_case(seed, Strategy.BEST, aisle_data)
        allowed[90:] = False
        spec, shown, has_more = replace(spec, n=8, candidates=range(90), diversity=diversity), [], True
        pinned = {row for row, _ in spec.pin}
        while has_more:
            found = recommender.recommend(group, replace(spec, exclude=shown, offset=len(shown)), NOW)
            page, has_more = found.predicted.rows.tolist(), found.has_more
            shown = shown + page
            assert all(row in pinned or fits(row, set(page) - {row}, spec.cap) for row in page)
            left = set(np.flatnonzero(allowed).tolist()) - set(shown)
            assert len(page) == 8 or not any(fits(row, page, spec.cap) for row in left)
        assert sorted(shown) == np.flatnonzero(allowed).tolist()


def test_a_pin_waits_for_its_page(recommender, user):
    [best] = recommender.recommend([user], ListSpec(1), NOW).predicted.items
    spec = ListSpec(5, pin=[PinRule(best, 7)])
    first = recommender.recommend([user], spec, NOW).predicted.items
    second = recommender.recommend([user], replace(spec, exclude=first, offset=5), NOW).predicted.items
    assert [*first, *second].index(best) == 6


def test_rules_that_change_nothing_score_no_more_items(recommender, user, monkeypatch):
    scored, score = [], ranking._score
    monkeypatch.setattr(ranking, "_score", lambda *given: scored.append(len(given[1])) or score(*given))

    def work(**rules):
        scored.clear()
        return recommender.recommend([user], ListSpec(**rules), NOW).predicted.items, list(scored)

    idle = {"boost": [BoostRule(["price>99"], 5)], "cap": [CapRule("aisle", 10)], "pin": [PinRule("unknown", 1)]}
    assert work(**idle) == work()
    assert work(**idle, strategy=Strategy.RATING) == work(strategy=Strategy.RATING)


def test_each_row_is_its_own_list_without_the_rows_above_and_the_pins_below(recommender, user, monkeypatch):
    [best] = recommender.recommend([user], ListSpec(1), NOW).predicted.items
    specs = [
        ListSpec(5),
        ListSpec(7, strategy=Strategy.POPULAR),
        ListSpec(4, similar_to=6),
        ListSpec(3, pin=[PinRule(best, 2)]),
    ]
    calls, of = Counter(), Chances.of
    monkeypatch.setattr(Chances, "of", lambda *given: calls.update(["chances"]) or of(*given))

    first, second, third, last = (list(row.predicted.items) for row in recommender.rows([user], specs, NOW))

    assert calls["chances"] == 1
    assert (len({*first, *second, *third, *last}), last[1]) == (19, best)
    alone = recommender.recommend([user], replace(specs[1], exclude=[best, *first]), NOW)
    assert second == list(alone.predicted.items)
    assert third == list(recommender.similar(6, ListSpec(4, exclude=[best, *first, *second]), user).items)


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"where": ["aisle=a1|b2"]}, "No item has 'b2' as its 'aisle'."),
        ({"boost": [BoostRule([{"any": ["tags=t99"]}], 2)]}, "'t99'"),
        ({"candidates": [599, "gone"]}, "candidates are unknown, or cannot be listed: 'gone'."),
        ({"pin": [PinRule(599, 1)], "where": ["price<3"]}, "pins are left out"),
        ({"cap": [CapRule("aisle", 1)]}, "only 6 of 10"),
        ({"min_ratings": 10_000}, "10,000 or more"),
        ({"where": ["price<user.budget"]}, "no feature 'budget'"),
    ],
)
def test_a_likely_mistake_gets_one_note(recommender, user, options, note):
    [given] = recommender.recommend([user], ListSpec(**options), NOW).notes
    assert note in given


def test_a_sound_request_gets_no_note(recommender, user):
    spec = ListSpec(where=["aisle=A1|a5", "price!=77"], pin=[PinRule(599, 2)], cap=[CapRule("aisle", 9)])
    assert not recommender.recommend([user], spec, NOW).notes
