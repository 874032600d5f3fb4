import pytest

from priorly.service.api.workload import RunOn, choose_executor
from priorly.service.schemas.lists import (
    AudienceQuery,
    ListQuery,
    ListRequest,
    ManyListsRequest,
    NarrowedQuery,
    QuestionsQuery,
)
from priorly.service.schemas.predictions import ExplanationQuery, PairBatch, PredictionQuery


@pytest.mark.parametrize(
    ("request_", "user_rows", "expected"),
    [
        (ListQuery(), [150], RunOn.EVENT_LOOP),
        (ListQuery(), [1_000], RunOn.READS),
        (ListQuery(), [5_000], RunOn.LARGE_READS),
        (ListQuery(n=1_000), [150], RunOn.LARGE_READS),
        (ListQuery(where=["year>1980"]), [150], RunOn.READS),
        (ListQuery(strategy="explore"), [150], RunOn.READS),
        (ListRequest(), [], RunOn.EVENT_LOOP),
        (ListRequest(ratings=[{"item_id": "a", "rating": 3}] * 5_000), [], RunOn.LARGE_READS),
        (ManyListsRequest(user_ids=[1]), [0], RunOn.READS),
        (ManyListsRequest(user_ids=list(range(100))), [0] * 100, RunOn.LARGE_READS),
        (NarrowedQuery(n=1_000), [], RunOn.READS),
        (QuestionsQuery(n=1_000), [0], RunOn.LARGE_READS),
        (PredictionQuery(item_id=["a"]), [150], RunOn.EVENT_LOOP),
        (PredictionQuery(all=True, limit=1_000), [150], RunOn.READS),
        (PairBatch(pairs=[{"user_id": 1, "item_id": 1}] * 10_000), [0], RunOn.LARGE_READS),
        (ExplanationQuery(), [150], RunOn.READS),
        (AudienceQuery(), [], RunOn.LARGE_READS),
        (ListRequest(interactions=[{"item_id": "a", "kind": "viewed"}] * 5_000), [], RunOn.LARGE_READS),
    ],
)
def test_work_runs_where_its_size_says(request_, user_rows, expected):
    assert choose_executor(request_, user_rows, 4_000, local_database=True) is expected


def test_the_event_loop_neither_waits_for_a_database_server_nor_scores_a_large_catalogue():
    assert choose_executor(ListQuery(), [0], 100, local_database=False) is RunOn.READS
    assert choose_executor(ListQuery(), [0], 100, local_database=True, has_model=False) is RunOn.READS
    assert choose_executor(ListRequest(), [], 1_000_000, local_database=True) is RunOn.LARGE_READS
