import numpy as np
import pytest

from priorly.model.data import InteractionKind, Interactions, Ratings
from priorly.model.lists import trending
from priorly.model.lists.demand import PickSample, PicksInMemory
from tests.model.shops import DAY, NOW, views

SIZE, RARE = 200, 199


def steady(picks, days, seed=0):
    """Low rows are popular, at the same pace throughout. Nobody picks `RARE`."""
    rng, weights = np.random.default_rng(seed), 1 / (np.arange(SIZE - 1) + 2)
    items = rng.choice(SIZE - 1, picks, p=weights / weights.sum())
    return views(rng.integers(picks, size=picks), items, NOW - rng.random(picks) * days * DAY)


def rush(item, users, kind=InteractionKind.VIEWED):
    return views(10**6 + np.array(users), [item] * len(users), np.full(len(users), NOW), kind)


def order(interactions, ratings=None, trained_on=None):
    ratings = ratings or Ratings()
    picks = PickSample.of(ratings, interactions if trained_on is None else trained_on)
    pace = trending.measure_pace(PicksInMemory(ratings, interactions))
    scores = trending.trending_scores(pace, np.bincount(picks.distinct_items(), minlength=SIZE) + 0.5)
    assert (scores > 0).all()
    return np.argsort(-scores, kind="stable").tolist()


@pytest.mark.parametrize(("picks", "days", "rushed"), [(300, 365, 10), (20_000, 60, 40), (3_000, 0.1, 80)])
def test_a_rush_leads_on_a_quiet_a_busy_and_a_young_shop_and_two_picks_do_not(picks, days, rushed):
    usual = steady(picks, days)
    assert order(usual.joined(rush(RARE, range(rushed))))[0] == RARE
    assert RARE not in order(usual.joined(rush(RARE, range(2))), trained_on=usual)[:20]


def test_a_shop_that_is_busier_than_the_sample_compares_with_earlier_days(monkeypatch):
    monkeypatch.setattr(trending, "SAMPLE", 1_000)
    for_hours = views(range(3_000), [RARE] * 3_000, NOW - np.linspace(0, DAY, 3_000))
    assert order(steady(100_000, 10).joined(for_hours))[0] == RARE


def test_a_bot_that_fills_the_sample_hides_no_trend(monkeypatch):
    monkeypatch.setattr(trending, "SAMPLE", 2_000)
    monkeypatch.setattr(trending, "MOST_OF_A_USER", 20)
    bot = views([7] * 3_000, np.arange(3_000) % 150, NOW + 1 + np.arange(3_000))
    assert order(steady(20_000, 60).joined(rush(RARE, range(40))).joined(bot))[0] == RARE


def test_one_user_and_dismissals_make_no_trend():
    usual = steady(5_000, 60)
    again = views([7] * 100, [RARE] * 100, NOW - np.arange(100))
    assert RARE not in order(usual.joined(again).joined(rush(RARE, range(100), InteractionKind.DISMISSED)))[:50]


def test_ratings_count_as_picks():
    rated = Ratings(np.arange(40), np.full(40, RARE), np.full(40, 4.0), np.full(40, NOW))
    assert order(steady(5_000, 60), rated)[0] == RARE


def test_what_the_same_users_buy_every_week_is_no_trend():
    users, weeks = np.divmod(np.arange(70 * 20), 20)
    staple = views(users, [RARE] * len(users), NOW - (7 * weeks + users / 10) * DAY)
    assert RARE not in order(steady(20_000, 140).joined(staple))[:20]


def test_with_no_trend_or_no_times_the_order_is_that_of_popularity():
    usual = steady(20_000, 60)
    assert 0 in order(usual)[:2]
    assert order(views(usual.users, usual.items, np.full(len(usual), np.nan)))[:4] == [0, 1, 2, 3]
    assert order(Interactions())[:3] == [0, 1, 2]
