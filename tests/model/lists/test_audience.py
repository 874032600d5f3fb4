import numpy as np

from priorly.model.data import Ratings
from priorly.model.lists import ScoredRows, audience
from priorly.model.lists.demand import PicksInMemory
from tests.model.shops import NOW, views


def test_those_who_picked_the_item_or_its_neighbours_come_first_and_then_the_latest_active(monkeypatch):
    times = [NOW - 50, NOW - 40, NOW - 30, NOW - 20, NOW - 10, np.nan]
    source = PicksInMemory(Ratings(), views(range(6), [8, 7, 5, 1, 2, 3], times))
    neighbours = ScoredRows(np.array([7, 8, 1]), np.array([0.9, 0.5, -0.2]))
    assert audience.candidate_users(source, 5, neighbours, 1).tolist() == [2, 1, 0, 4, 3, 5]
    monkeypatch.setattr(audience, "FEWEST_SCORED", 1)
    monkeypatch.setattr(audience, "READ_A_SCORED", 1)
    assert audience.candidate_users(source, 5, neighbours, 1).tolist() == [2, 1, 0]
