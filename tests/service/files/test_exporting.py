import csv
import io
import json

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from priorly.model.data import InteractionKind
from priorly.service.files.cells.text import escape_cell, unescape_cell
from priorly.service.store import events, features, item_changes, item_writes
from priorly.service.store.events import Batch
from tests.service.files.service import Service
from tests.service.store.logs import write

FORMATS = ["jsonl", "csv", "parquet"]
IDS = ["007", "NA", "1e3", "=1+1", "+1", "-5", "@x", "'=x", "'", " a ", "a,b", 'a"b', '="7"', "Zoë", "# a", "a;b|c"]
FEATURES = {
    "year": [1999, -0.5, 1e30],
    "size": ["38", "40", "007"],
    "brand": ["a|b", " x ", "=cmd"],
    "Brand": ["", "NULL", "TRUE"],
    "genres": [["Crime, true"], [], ["a|b", ""]],
    "moods": [["x"], ["y"], ["[1]"]],
    "plot": ["a story\r\nof two lines, told at length " * 3, "short", "- and so on"],
    "movieId": ["x", "y", "z"],
    "odd:label": [1, 2, 3],
    "=name": ["a", "b", "c"],
    "added": ["2021-02-15", "1950-01-01", "2999-12-31"],
    "starts": ["2021-02-15T00:00:00Z", "2021-02-15T10:30:00.25+02:00", "2021-02-15 10:30"],
    "unsettled": ["01/02/2021", "03/04/2021", "05/06/2021"],
}


def kinds_of(service):
    with service.database.reading() as connection:
        return {name: feature.kind for name, feature in features.every(connection).items()}


@pytest.mark.parametrize("format", FORMATS)
def test_export_then_import_gives_the_same_data(database, new_service, format):
    times = [None, 1611914400.123456, 0, -86400.5]
    rows = [(id_, IDS[-row], 0.5 + row / 7, times[row % 4]) for row, id_ in enumerate(IDS)]
    changes = [
        item_changes.Change(id_, IDS[row - 3], {name: values[row % 3] for name, values in FEATURES.items()}, row == 2)
        for row, id_ in enumerate(IDS)
    ]
    with database.writing() as connection:
        item_writes.write(connection, [*changes, item_changes.Change("bare")])
        events.write_ratings(connection, Batch.of(rows))
        events.write_interactions(
            connection, Batch.of([("NA", "007", kind, times[kind - 1]) for kind in InteractionKind])
        )
    source, copy = Service(database), new_service()
    copy.load_items(source.export(format, items=True))
    assert copy.load(source.export(format)).interactions.created == 4
    assert copy.items() == source.items()
    assert kinds_of(copy) == kinds_of(source)
    assert copy.export() == source.export()
    again = source.load(source.export(format))
    assert (again.unchanged, again.interactions.unchanged) == (len(IDS), 4)
    assert source.load_items(source.export(format, items=True)).unchanged == len(IDS) + 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.text("a1 ,|'\"=[]\n\r.é", max_size=4), min_size=1, max_size=4), st.booleans())
def test_any_labels_and_titles_come_back_from_csv(new_service, texts, as_list):
    source, copy = new_service(), new_service()
    with source.database.writing() as connection:
        changes = [
            item_changes.Change(str(row), text, {"x": texts[row:] if as_list else text})
            for row, text in enumerate(texts)
        ]
        item_writes.write(connection, changes)
    copy.load_items(source.export("csv", items=True))
    assert copy.items() == source.items()


@settings(max_examples=500)
@given(st.text("a' \t=-\"", max_size=5))
def test_guarded_text_is_no_formula_and_comes_back(text):
    assert not escape_cell(text).startswith(("=", "-", "\t", " "))
    assert unescape_cell(escape_cell(text)) == text


def test_no_text_in_csv_would_run_as_a_formula(service):
    service.load_items(json.dumps({"item_id": "=1+1", "title": "@SUM(A1)", "features": {"+x": ["-a"], "n": -1}}))
    service.load("user,item,rating\n-u,=1+1,-1\n", scale="-1:1")
    assert list(csv.reader(io.StringIO(service.export("csv", items=True).decode()))) == [
        ["item_id", "title", "hidden", "'+x:labels", "n"],
        ["'=1+1", "'@SUM(A1)", "false", "'-a", "-1"],
    ]
    assert service.export("csv") == b"user_id,item_id,rating,rated_at,interaction\n'-u,'=1+1,-1.0,,\n"


@pytest.mark.parametrize(
    ("format", "read"), [("csv", pl.read_csv), ("jsonl", pl.read_ndjson), ("parquet", pl.read_parquet)]
)
def test_every_row_of_the_log_is_exported_with_its_amount(database, format, read):
    with database.writing() as connection:
        events.write_ratings(connection, Batch.of([("a", "b", 4, None)]))
        write(connection, [("a", "b", InteractionKind.WANTED, *rest) for rest in ((9, 0.5), (None, 3), (5, None))])
    frame = read(io.BytesIO(Service(database).export(format)))
    assert frame.select("interaction", "amount").rows() == [(None, None), *(("wanted", n) for n in (3, None, 0.5))]


def test_json_lines_have_exactly_these_keys(service):
    service.load("user,item,rating,time,interaction\na,b,4,1611914400,\na,c,,,Viewed\n")
    assert list(map(json.loads, service.export().splitlines())) == [
        {"user_id": "a", "item_id": "b", "rating": 4, "rated_at": "2021-01-29T10:00:00Z"},
        {"user_id": "a", "item_id": "c", "interaction": "viewed", "rated_at": None},
    ]
    assert "'zoomed' is not known" in service.refusal("user,item,interaction\na,b,zoomed\n")


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_empty_export_still_has_its_columns(service, format):
    assert service.load(service.export(format)).created == 0
    assert service.load_items(service.export(format, items=True)).created == 0
