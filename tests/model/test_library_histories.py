"""The library's stored histories after more rows, against dictionaries."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from priorly.model.data import Interactions, Ratings
from priorly.model.data.events import interaction_order
from priorly.model.library.histories import with_interactions, with_ratings

BATCHES = st.lists(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(1, 3), st.integers(1, 9)), max_size=8),
    max_size=4,
)


def columns(batch):
    users, items, times, numbers = np.array(batch, np.int32).reshape(-1, 4).T
    return users, items, times.astype(float), numbers.astype(float)


@given(st.integers(0, 1000), st.sampled_from([0, 3, 499, 500, 3000]))
def test_interactions_are_ordered_as_by_a_plain_sort(seed, count):
    rng = np.random.default_rng(seed)
    users, items = rng.choice([0, 1, 7, 2**31 - 1], (2, count)).astype(np.int32)
    times, kinds = rng.choice([np.nan, -5, 0, 1.5e9, 1.5e9 + 0.001], count), rng.integers(1, 5, count, np.int8)
    plain = np.lexsort((kinds, items, np.nan_to_num(times, nan=-1e18), users))
    assert interaction_order(users, times, items, kinds).tolist() == plain.tolist()


@given(BATCHES)
def test_the_latest_rating_of_each_pair_stands(batches):
    stored, expected = Ratings(), {}
    for batch in batches:
        users, items, times, values = columns(batch)
        stored = with_ratings(stored, Ratings(users, items, values, times))
        for user, item, time, value in batch:
            if time >= expected.get((user, item), (0, 0))[0]:
                expected[user, item] = time, value
    found = list(zip(stored.users, stored.items, stored.times, stored.values, strict=True))
    assert found == [(*pair, *rating) for pair, rating in sorted(expected.items())]


@given(BATCHES)
def test_amounts_add_up_within_a_batch_and_replace_earlier_ones(batches):
    stored, expected = Interactions(), {}
    for batch in filter(None, batches):
        users, items, times, amounts = columns(batch)
        stored = with_interactions(stored, Interactions(users, items, np.ones_like(users), times, amounts))
        for user, item, time, _ in batch:
            expected[user, time, item] = sum(row[3] for row in batch if row[:3] == (user, item, time))
    found = list(zip(stored.users, stored.times, stored.items, stored.amounts if expected else (), strict=True))
    assert found == [(*key, amount) for key, amount in sorted(expected.items())]
