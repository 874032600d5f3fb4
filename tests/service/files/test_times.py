import time
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest

from priorly.service.store import events
from tests.service.files.service import Service, written


def with_times(*times):
    return "user\titem\trating\tdate\n" + "".join(f"u\t{row}\t3\t{time}\n" for row, time in enumerate(times))


def times_of(service):
    return [time for _, time in service.ratings().values()]


@pytest.mark.parametrize(
    "text",
    [
        *("2021-01-29T15:04:05Z", "2021-01-29 15:04:05", "2021-01-29T20:34:05+05:30", "2021-01-29 10:04:05-0500"),
        *("2021-01-29 16:04:05+01", "2021-01-29 15:04:05 UTC", "2021/01/29 15:04:05", "2021年1月29日 15:04:05"),
        *("29/01/2021 15:04:05", "1/29/2021 3:04:05 PM", "1/29/21, 3:04:05 p.m.", "29.01.2021, 15:04:05 Uhr"),
        *("29-Jan-21 15:04:05", "January 29th, 2021 at 3:04:05pm", "Fri, 29 Jan 2021 15:04:05 GMT"),
        *("Fri Jan 29 15:04:05 +0000 2021", "1611932645", "1611932645000", "1611932645000000", "1.611932645E9"),
        *("1611932645000000000", "20210129150405", "44225.62783565", "44225,62783565", " 1611932645 "),
    ],
)
def test_the_usual_spellings_give_the_same_moment(service, text):
    service.load(with_times(text, "", "NULL"))
    assert times_of(service) == ["2021-01-29T15:04:05Z", None, None]


def test_spellings_may_be_mixed_where_each_is_clear(service):
    service.load(with_times("2021-01-29T15:04:05.250Z", "2021-01-30", "1611932645", "12/31/1999 12:00 AM"))
    assert times_of(service) == [
        "2021-01-29T15:04:05.250Z",
        "2021-01-30T00:00:00Z",
        "2021-01-29T15:04:05Z",
        "1999-12-31T00:00:00Z",
    ]


@pytest.mark.parametrize(("telling", "day"), [("13/02/2021", "2021-02-01"), ("02/13/2021", "2021-01-02")])
def test_one_date_far_down_decides_the_order_for_all(service, telling, day):
    service.load(with_times(*["01/02/2021"] * 300, telling))
    assert times_of(service)[0].startswith(day)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (("01/02/2021", "03/04/2021"), "'01/02/2021' (line 2) could have the day or the month first"),
        (("13/02/2021", "02/13/2021"), "'02/13/2021' (line 3) the month"),
        (("2019", "2021"), "years or epoch seconds"),
        (("201901", "202112"), "dates or epoch seconds"),
        (("05012021", "25012021"), "dates or epoch seconds"),
    ],
)
def test_a_column_that_could_be_read_both_ways_is_refused_even_when_skipping(service, times, cause):
    message = service.refusal(with_times(*times), skip_bad=True)
    assert cause in message
    assert "--date-format" in message


@pytest.mark.parametrize(
    ("text", "date_format", "expected"),
    [
        ("01/02/2021", "day-first", "2021-02-01T00:00:00Z"),
        ("01/02/2021", "month-first", "2021-01-02T00:00:00Z"),
        ("01/02/2021", "%d/%m/%Y", "2021-02-01T00:00:00Z"),
        ("01/02/2021 10:30", "%m/%d/%Y", "2021-01-02T10:30:00Z"),
        ("01/02/2021 10h30", "%d/%m/%Y %Hh%M", "2021-02-01T10:30:00Z"),
        ("21.02.01", "YY.MM.DD", "2021-02-01T00:00:00Z"),
        ("2019", "%Y", "2019-01-01T00:00:00Z"),
        ("201902", "%Y%m", "2019-02-01T00:00:00Z"),
        ("05012021", "%d%m%Y", "2021-01-05T00:00:00Z"),
        ("20190201", "seconds", "1970-08-22T16:23:21Z"),
        ("2019", "seconds", "1970-01-01T00:33:39Z"),
        ("86400000", "milliseconds", "1970-01-02T00:00:00Z"),
    ],
)
def test_a_format_can_be_given(service, text, date_format, expected):
    service.load(with_times(text, ""), date_format=date_format)
    assert times_of(service) == [expected, None]


@pytest.mark.parametrize("date_format", ["soon", "%Q", "%H", "%Y %H", "%"])
def test_a_format_that_makes_no_sense_is_refused(service, date_format):
    assert "--date-format" in service.refusal(with_times("01/02/2021"), date_format=date_format)


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        *(("2021-01-29", bad, "cannot be read") for bad in ("2021-02-30", "yesterday", "2021-01-29 25:00", "10:30")),
        ("2021-01-29", "2021-01-29 10:00 EST", "cannot be read"),
        ("2021-01-29", "2999-01-01", "in the future"),
        ("1611932645000", "1611932645", "not in milliseconds"),
        ("1611932645", "1611932645000", "not in seconds"),
        ("20210129", "20211329", "could be a date"),
        ("20210129", "20210230", "no such day"),
        ("20210129", "1611932645", "not in yyyymmdd"),
        ("1611932645", "2021", "could be a date"),
        ("1611932645", "202101", "could be a date"),
        ("1611932645", "-inf", "not between the years"),
    ],
)
def test_a_time_that_does_not_fit_is_a_bad_row(service, good, bad, cause):
    message = service.refusal(with_times(good, good, bad))
    assert "line 4" in message
    assert cause in message


def test_a_time_that_does_not_fit_the_given_pattern_is_a_bad_row(service):
    assert "'13/02/2021' cannot be read" in service.refusal(with_times("13/02/2021"), date_format="%m/%d/%Y")
    assert "'01/02/21'" in service.refusal(with_times("01/02/21"), date_format="%d-%m-%Y")


def test_a_date_in_digits_is_that_date_among_other_spellings(service):
    service.load(with_times(*["1611932645"] * 4, "20210130", "202101301504", "20210130150405"))
    assert times_of(service)[4:] == ["2021-01-30T00:00:00Z", "2021-01-30T15:04:00Z", "2021-01-30T15:04:05Z"]


def ahead(hours, spelling="%Y-%m-%d %H:%M"):
    return format(datetime.now(UTC) + timedelta(hours=hours), spelling)


@pytest.mark.parametrize(
    ("spelling", "date_format"),
    [
        *((spelling, None) for spelling in ("%Y-%m-%dT%H:%M:%S.%f", "%H:%M %Y-%m-%d", "%d %b %Y %I:%M %p")),
        ("%Y%m%d%H%M%S", None),
        ("%d/%m/%Y %Hh%M", "%d/%m/%Y %Hh%M"),
    ],
)
def test_a_local_time_ahead_of_utc_is_stored_as_now(service, spelling, date_format):
    before = time.time()
    summary = service.load(with_times(ahead(1, spelling), ahead(14, spelling)), date_format=date_format)
    assert "stored as now" in " ".join(summary.notes)
    first, second = (datetime.fromisoformat(stored).timestamp() for stored in times_of(service))
    assert before - 1 <= first == second <= time.time() + 1


@pytest.mark.parametrize("zone", ["Z", "+00:00", " -0100", " UTC"])
def test_a_time_ahead_is_refused_if_it_has_a_zone(service, zone):
    assert "in the future" in service.refusal(with_times(ahead(2, "%Y-%m-%d %H:%M:%S") + zone))


def test_a_time_ahead_is_refused_if_no_zone_could_explain_it(service):
    moment = datetime.now(timezone(timedelta(hours=13))) + timedelta(hours=2)
    frame = pl.DataFrame({"user": ["u"], "item": ["a"], "rating": [3], "date": [moment]})
    for content in (with_times(ahead(15)), with_times(int(moment.timestamp())), written(frame.write_parquet)):
        assert "in the future" in service.refusal(content)


def test_importing_local_times_again_changes_nothing(database):
    service = Service(database)
    content = (
        "user,item,rating,interaction,date\n"
        f"u,a,4,,{ahead(13)}\nu,a,1,,{ahead(12)}\nu,b,4,,{ahead(13)}\nu,c,,viewed,{ahead(13)}\n"
    )
    service.load(content)
    with database.writing() as connection:
        events.write_ratings(connection, events.Batch.of([("u", "b", 2, time.time() + 1)]))
    before = service.export()
    again = service.load(content)
    assert (again.unchanged, again.interactions.unchanged, service.export()) == (2, 1, before)
    assert [rating for rating, _ in service.ratings().values()] == [4, 2]
