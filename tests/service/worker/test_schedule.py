import pytest

from priorly.service.schemas.enums import Status
from priorly.service.store.state import DataCounts
from priorly.service.store.trainings import TrainingRow
from priorly.service.worker.schedule import due_training

HOUR = 3600
THEN = DataCounts(users=10, items=100, ratings=1000, editions=100, revision=500, scale_low=1, scale_high=5)
CHANGED = THEN._replace(ratings=1001, revision=501)
GROWN = THEN._replace(ratings=1200, revision=600)


def ended(status=Status.SUCCEEDED, quick=False):
    return TrainingRow(1, status, "", quick, 0, 0, 1, None, 1, None, 7 if status is Status.SUCCEEDED else None, 1, THEN)


@pytest.mark.parametrize(
    ("data_counts", "last", "live", "now", "reason"),
    [
        (THEN._replace(ratings=0), None, None, 0, None),
        (THEN, None, None, 0, "there is no model"),
        (GROWN, ended(Status.RUNNING), None, 9 * HOUR, None),
        (THEN, ended(quick=True), 7, 2, "the live model is a quick one"),
        (THEN, ended(), 7, 9 * HOUR, None),
        (THEN, ended(), 6, 9 * HOUR, None),
        (CHANGED, ended(), 7, HOUR / 2, None),
        (CHANGED, ended(), 7, HOUR + 1, "the data changed"),
        (GROWN, ended(), 7, 2, "the data has grown"),
        (THEN._replace(ratings=0, interactions=1), None, None, 0, "there is no model"),
        (THEN._replace(interactions=200, revision=501), ended(), 7, 2, "the data has grown"),
        (THEN._replace(interactions=199, revision=501), ended(), 7, 2, None),
        (THEN._replace(interactions=1, revision=501), ended(), 7, HOUR + 1, "the data changed"),
        (THEN._replace(editions=150, revision=550), ended(), 7, 2, "the data has grown"),
        (THEN._replace(scale_high=10), ended(), 7, 2, "the scale changed"),
        (THEN, ended(Status.FAILED), None, 60, None),
        (CHANGED, ended(Status.FAILED), None, 2, None),
        (CHANGED, ended(Status.FAILED), None, 60, "there is no model"),
        (CHANGED, ended(Status.CANCELLED), 6, 60, None),
        (THEN, ended(Status.FAILED), 6, HOUR + 1, "the last training did not finish"),
    ],
)
def test_a_training_is_due_when_it_should_be(data_counts, last, live, now, reason):
    found = due_training(data_counts, last, live, now, HOUR)
    assert (found and found.reason) == reason
    assert not found or found.quick == (live is None)


def test_a_live_model_from_before_an_erasure_is_replaced_after_the_interval():
    assert due_training(THEN, ended(), 6, HOUR / 2, HOUR, predates_erasure=True) is None
    assert (
        due_training(THEN, ended(), 6, HOUR + 1, HOUR, predates_erasure=True).reason
        == "the live model predates an erasure"
    )


@pytest.mark.parametrize("status", [Status.SUCCEEDED, Status.FAILED, Status.CANCELLED])
def test_a_model_in_an_older_format_is_replaced_at_once_but_not_over_and_over(status):
    due = due_training(THEN, ended(status), 6, 60, HOUR, has_older_format=True)
    assert due == ("the live model is stored in an older format", False)
    tried = ended(status)._replace(reason=due.reason)
    assert due_training(THEN, tried, 6, 60, HOUR, has_older_format=True) is None
    assert due_training(THEN, tried, 6, HOUR + 1, HOUR, has_older_format=True) == due
