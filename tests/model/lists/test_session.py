import numpy as np
import pytest

from priorly.model.data import UNKNOWN_ITEM, History
from priorly.model.lists.session import with_session
from tests.model.shops import NOW, history, views


@pytest.mark.parametrize("latest", [NOW - 1e6, NOW - 0.01])
def test_rows_with_no_time_follow_the_stored_ones_in_the_order_given_and_end_at_the_time_of_the_list(latest):
    items = [9, 3, UNKNOWN_ITEM, 9, *range(5_000)]
    found = with_session(history({1: 4}, [2], latest), history(touched=items), NOW).interactions
    assert found.items.tolist() == [2, 9, 3, 9, *range(5_000)]
    assert (np.diff(found.times) > 0).all()
    assert found.times[-1] == NOW


def test_ratings_come_before_interactions_and_the_last_rating_of_an_item_stands():
    session = History(
        np.array([5, 2, 5]), np.array([1.0, 3.0, 4.0]), np.full(3, np.nan), views([0, 0], [7, 8], [np.nan, 100.0])
    )
    found = with_session(History(), session, NOW)
    assert (found.items.tolist(), found.values.tolist()) == ([2, 5], [3, 4])
    assert found.times[0] < found.times[1] < found.interactions.times[0] == NOW
    assert found.interactions.times[1] == 100


def test_a_row_that_is_stored_already_counts_once():
    stored = history(touched=[2, 3], time=NOW - 5)
    assert with_session(stored, history(touched=[3, 4], time=NOW - 5), NOW).interactions.items.tolist() == [2, 3, 4]
