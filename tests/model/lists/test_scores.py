"""A score is never negative and depends on no filter; `p_pick` is a share of what `seen` allows."""

from dataclasses import replace

import numpy as np
import pytest

from priorly.model.data import Scale, Seen, Strategy
from priorly.model.lists import rank
from priorly.model.lists.seen import eligible_rows
from priorly.model.model import Model
from priorly.model.training import train
from tests.model.shops import NOW, history, history_of, two_camps


@pytest.fixture(scope="module")
def models(aisles):
    data = two_camps()
    below_zero = replace(data, ratings=replace(data.ratings, values=data.ratings.values - 5), scale=Scale(-4, 0))
    return {
        "both": aisles,
        "picks": Model.of(Scale(-1, 1), picks=aisles.picks),
        "below 0": train(below_zero, quick=True),
    }


def listed(model, histories, allowed, **options):
    posteriors = [model.ratings.posterior(one) for one in histories]
    return rank(model, posteriors, allowed, len(model), at=NOW, seed=3, **options)


@pytest.mark.parametrize("strategy", Strategy)
@pytest.mark.parametrize("name", ["both", "picks", "below 0"])
@pytest.mark.parametrize("members", [1, 2])
def test_a_score_is_not_negative_and_is_the_same_under_any_filter(models, name, strategy, members):
    model = models[name].with_items([{}] * 5)
    group = [history({row: model.ratings.scale.high}, [row + 6], NOW - 60) for row in range(members)]
    everything, some = np.ones(len(model), bool), np.random.default_rng(0).random(len(model)) < 0.2
    whole, part = (
        listed(model, group, allowed, strategy=strategy, eligible=everything) for allowed in (everything, some)
    )
    places = np.argsort(whole.items)[part.items]
    np.testing.assert_allclose(part.scores, whole.scores[places], rtol=1e-3, atol=1e-7)
    np.testing.assert_allclose(part.p_pick, whole.p_pick[places])
    assert whole.scores.min() >= 0
    assert len(np.unique(whole.scores)) > 20
    spread = listed(model, group, everything, strategy=strategy, diversity=0.8).scores
    assert spread.min() >= 0
    assert (np.diff(spread) <= 0).all()


@pytest.mark.parametrize("seen", Seen)
def test_p_pick_adds_up_over_the_trained_rows_and_new_items_come_on_top(aisles, aisle_data, seen):
    model, own = aisles.with_items([{}] * 3), history_of(aisle_data.ratings, 4)
    eligible, chances = eligible_rows([own], seen, len(model)), model.picks.chances(own, NOW)
    found = listed(model, [own], eligible, strategy=Strategy.NEWEST)
    assert found.p_pick[found.items < 600].sum() == pytest.approx(1)
    np.testing.assert_allclose(found.p_pick, chances[found.items] / chances[:600][eligible[:600]].sum(), rtol=1e-4)


def test_where_only_new_items_are_left_p_pick_is_shared_among_them(aisles):
    model = aisles.with_items([{}] * 4)
    assert listed(model, [history()], np.arange(604) >= 600).p_pick == pytest.approx([0.25] * 4)


def test_a_groups_p_pick_is_the_mean_of_its_members(aisles, aisle_data):
    members, allowed = [history_of(aisle_data.ratings, user) for user in (0, 1)], np.arange(600) % 7 == 0
    first, second, both = (
        listed(aisles, group, allowed, strategy=Strategy.POPULAR).p_pick
        for group in (members[:1], members[1:], members)
    )
    np.testing.assert_allclose(both, (first + second) / 2)


def test_with_picks_alone_the_chance_orders_the_list_and_exploring_stays_personal(models, aisle_data):
    model, own, allowed = models["picks"], history_of(aisle_data.ratings, 2), np.ones(600, bool)
    for strategy in (Strategy.BEST, Strategy.RATING, Strategy.SAFE):
        assert (np.diff(listed(model, [own], allowed, strategy=strategy).p_pick) <= 0).all()
    posteriors = [model.ratings.posterior(own)]
    drawn = [rank(model, posteriors, allowed, 10, at=NOW, strategy="explore", seed=seed).items for seed in range(20)]
    assert len({tuple(items) for items in drawn}) == 20
    assert np.mean(np.array(drawn) % 6 == 2) > 0.5


def test_exploring_reaches_new_items_under_a_narrow_filter(aisles, aisle_data):
    model = aisles.with_items([{}] * 2_000)
    posteriors, allowed = [model.ratings.posterior(history_of(aisle_data.ratings, 0))], np.arange(2_600) % 11 == 0
    drawn = [rank(model, posteriors, allowed, 10, at=NOW, strategy="explore", seed=seed).items for seed in range(30)]
    assert 0.03 < np.mean(np.array(drawn) >= 600) < 0.6
