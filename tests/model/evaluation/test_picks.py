from dataclasses import replace

import numpy as np
import pytest

from priorly.model.data import Dataset, InteractionKind, ModelError, Ratings, Strategy, pair_keys
from priorly.model.evaluation import PickSplit, evaluate_picks
from tests.model.shops import NOW, SCALE, views


def shop(times=None, users=400, picks=4_000, items=30):
    """Everyone picks at random by the same chances, so popularity is the true model."""
    rng, weights = np.random.default_rng(0), 1 / np.arange(1, items + 1)
    chosen = rng.choice(items, picks, p=weights / weights.sum())
    times = NOW + 60.0 * np.arange(picks) if times is None else np.full(picks, times)
    return Dataset(Ratings(), SCALE, [{}] * items, {}, views(rng.integers(users, size=picks), chosen, times))


def test_by_time_nothing_later_is_trained_on_or_in_a_history():
    data = shop()
    split, log = PickSplit.of(data, 0.2), data.interactions
    assert len(split.held_out.times) == 800
    assert split.known.interactions.times.max() < split.held_out.times.min()
    cases = split.cases(100)
    assert len({case.user for case in cases}) == 100
    for case in cases:
        own = log.times[log.users == case.user]
        assert sorted(case.history.interactions.times) == sorted(own[own < case.at])
        assert sorted(case.times) == sorted(own[own >= case.at]) != []


@pytest.mark.parametrize("time", [np.nan, NOW])
def test_without_different_times_whole_pairs_are_held_out_at_random(time):
    split = PickSplit.of(shop(time), 0.1)
    assert split.description == "a random 10%"
    assert not np.isin(pair_keys(split.held_out), pair_keys(split.known.interactions)).any()
    with pytest.raises(ModelError, match="split at random"):
        PickSplit.of(shop(time), 0.1, by_time=True)


def test_the_figures_are_those_of_a_plain_count():
    data = shop()
    data = replace(data, interactions=replace(data.interactions, kinds=np.full(4_000, InteractionKind.CONSUMED)))
    split = PickSplit.of(data, 0.2)
    found = evaluate_picks(split, Strategy.NEWEST, quick=True)
    newest, cases = list(range(29, 19, -1)), split.cases(1_000)
    assert found.with_repeats.listed_users == len(cases) > found.new_items.listed_users
    result = found.with_repeats.model
    assert result.hit_rate == pytest.approx(np.mean([case.items[case.times.argmin()] in newest for case in cases]))
    assert result.recall == pytest.approx(np.mean([np.isin(np.unique(case.items), newest).mean() for case in cases]))
    assert result.catalogue_coverage == 1 / 3
    groups = found.with_repeats.by_chance
    stated, real = (sum(group.entries * getattr(group, name) for group in groups) for name in ("stated", "real"))
    assert (real, result.pick_ratio) == pytest.approx((result.hit_rate * len(cases), real / stated))


def test_trends_know_of_earlier_held_out_picks_and_of_no_later_ones():
    data = shop()
    rush = views(1_000 + np.arange(300), [29] * 300, NOW + 60 * 4_000 + np.arange(300.0))
    split = PickSplit.of(replace(data, interactions=data.interactions.joined(rush)), 300 / 4_300)
    found = evaluate_picks(split, Strategy.TRENDING, quick=True).new_items
    assert found.popular.hit_rate < 0.02
    assert 0.7 < found.model.hit_rate < 0.99
