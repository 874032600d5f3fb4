from datetime import date, datetime

import polars as pl
import pytest

from priorly.service.store import item_writes
from tests.service.files.service import Service, json_lines, workbook, written

PROSE = "She moves to the city and changes the lives of others"


def with_column(name, *cells, separator=","):
    return f"id{separator}{name}\n" + "".join(f'i{row}{separator}"{cell}"\n' for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("name", "cells", "kind", "values"),
    [
        ("year", ["1999", "", "n/a", "2001.0"], "number", [1999, None, None, 2001]),
        ("price", ["1,234.50", "1,000", "(3)"], "number", [1234.5, 1000, -3]),
        ("price", ["1.234,50 €", "1.000 €", "1\xa0000,5"], "number", [1234.5, 1000, 1000.5]),
        ("price", ["$4.99", "-$1"], "number", [4.99, -1]),
        ("weight", ["1.234", "2 kg"], "number", [1.234, 2]),
        ("area", ["01234", "90210"], "label", ["01234", "90210"]),
        ("shop_id", ["12", "13"], "label", ["12", "13"]),
        ("country", ["NA", "DE", "\\N"], "label", ["NA", "DE", None]),
        ("brand", ["Cafe\u0301", "Café"], "label", ["Café", "Café"]),
        ("in_stock", ["TRUE", "False"], "label", ["true", "false"]),
        ("moods", ["a | b|a", "c"], "labels", [["a", "b"], ["c"]]),
        ("moods", ["['a', 'b']", "[]"], "labels", [["a", "b"], []]),
        ("genres", ["Crime, Drama", "War"], "labels", [["Crime", "Drama"], ["War"]]),
        ("added", ["2/15/2021", "1/2/21", "n/a", "0000-00-00"], "date", ["2021-02-15", "2021-01-02", None, None]),
        ("added", ["15.02.2021 10:30", "1 Feb 2999"], "date", ["2021-02-15T10:30:00Z", "2999-02-01"]),
        ("added", ["2021-02-15 00:00:00", "2021-02-15T10:00+01:00"], "date", ["2021-02-15", "2021-02-15T10:00+01:00"]),
        ("added", ["2021-02-15", "TBA"], "label", ["2021-02-15", "TBA"]),
        ("version", ["1.2.10", "2.13.11"], "label", ["1.2.10", "2.13.11"]),
        ("plot", [PROSE, f"{PROSE} | {PROSE}"], "text", [PROSE, f"{PROSE} | {PROSE}"]),
    ],
)
def test_a_columns_type_is_told_from_its_cells(service, name, cells, kind, values):
    assert service.load_items(with_column(name, *cells)).features == {name: kind}
    assert service.feature(name) == values


@pytest.mark.parametrize(
    "content",
    [
        "Catalogue, 2021\n\nName;SKU;genres;year\nOne;007;a|b;1999\n",
        json_lines({"id": "007", "title": "One", "genres": ["a", " b"], "year": "1999", "images": [{"url": "x"}]}),
        json_lines({"item_id": "007", "title": "One", "features": {"genres": ["a", "b"], "year": 1999}}),
        json_lines({"id": "007", "title": "One", "genres": [{"name": "a"}, {"name": "b"}], "year": 1999.0}),
        written(pl.DataFrame({"id": ["007"], "title": ["One"], "genres": [["a", "b"]], "year": [1999]}).write_parquet),
        workbook(Sheet=[[None, "Product ID", "Title", "genres", "year"], [None, "007", "One", "a|b", 1999]]),
    ],
    ids=range(6),
)
def test_every_format_gives_the_same_item(service, content):
    service.load_items(content)
    assert service.items() == {
        "007": {"title": "One", "hidden": False, "features": {"genres": ["a", "b"], "year": 1999}}
    }


def test_a_word_among_numbers_is_a_bad_row_unless_the_column_is_called_labels(service):
    content = with_column("size", "38", "40", "XL")
    message = service.refusal(content, items=True)
    assert "line 4: in 'size', 'XL' is not a number" in message
    assert "--types size=label" in message
    service.load_items(content, types="size=label")
    assert service.feature("size") == ["38", "40", "XL"]


@pytest.mark.parametrize(("cell", "separator", "mark"), [("1,234", ",", "point"), ("1.234", ";", "comma")])
def test_a_number_that_could_be_read_both_ways_is_not_guessed(service, cell, separator, mark):
    content = with_column("pages", cell, "300", separator=separator)
    assert "could be 1.234 or 1234" in service.refusal(content, items=True)
    service.load_items(content, decimal=mark)
    assert service.feature("pages") == [1234, 300]


def test_a_column_keeps_the_name_and_type_that_its_feature_has(database):
    service = Service(database)
    service.load_items("id,size,moods,year\na,XL,x|y,1999\n")
    service.load_items("id,Size,MOODS\nb,38,x\n")
    assert service.items()["b"]["features"] == {"size": "38", "moods": ["x"]}
    assert "'soon' is not a number" in service.refusal("id,year\nc,soon\n", items=True)
    assert 'PATCH /v1/admin/features/year {"type": "label"}' in service.refusal(
        "id,year\nc,1\n", items=True, types="year=label"
    )


@pytest.mark.parametrize(
    "content",
    [
        written(pl.DataFrame({"id": ["a"], "added": [date(2021, 2, 1)]}).write_parquet),
        written(pl.DataFrame({"id": ["a"], "added": [datetime(2021, 2, 1)]}).write_parquet),
        workbook(Sheet=[["id", "added"], ["a", date(2021, 2, 1)]]),
        json_lines({"id": "a", "added": "February 1st, 2021"}),
        json_lines({"id": "a", "features": {"added": "1 Feb 2021"}}),
        "id,added:date\na,20210201\n",
        "id,added:date\na,1612137600000\n",
    ],
    ids=range(7),
)
def test_every_format_gives_the_same_date(service, content):
    assert service.load_items(content).features == {"added": "date"}
    assert service.feature("added") == ["2021-02-01"]


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"date_format": "day-first"}, "2021-02-01"),
        ({"date_format": "%m/%d/%Y"}, "2021-01-02"),
        ({"types": "added=label"}, "01/02/2021"),
    ],
)
def test_dates_that_could_be_read_both_ways_are_not_guessed(service, options, value):
    content = with_column("added", "01/02/2021", "2021-03-04")
    message = service.refusal(content, items=True)
    assert all(part in message for part in ("'added'", "line 2", "--date-format day-first", "--types added=label"))
    service.load_items(content, **options)
    assert service.feature("added:label" if "types" in options else "added") == [value, "2021-03-04"]


@pytest.mark.parametrize("stray", ["TBA", "5", "31/02/2021"])
def test_a_stray_cell_among_dates_is_noted_and_is_a_bad_row_if_they_must_be_dates(service, stray):
    content = with_column("added", "2021-02-15", "16/02/2021", stray)
    assert f"'{stray}' is none" in service.load_items(content, dry_run=True).notes[0]
    assert "line 4" in service.refusal(content, items=True, types="added=date")


@pytest.mark.parametrize(("types", "kind"), [(None, "text"), ("blurb=label", "label")])
def test_a_short_first_text_gives_way_to_longer_ones_unless_the_type_was_stated(database, types, kind):
    service = Service(database)
    assert service.load_items("id,blurb\na,Coming soon\n", types=types).features == {"blurb": "label"}
    assert service.load_items(f"id,blurb\nb,{PROSE}\nc,Coming soon\n").features == {"blurb": kind}
    assert service.feature("blurb:label" if types else "blurb") == ["Coming soon", PROSE, "Coming soon"]


def test_items_merge_by_feature_and_a_blank_removes_one(service):
    service.load_items("id,title,year,price,brand\na,A,1999,3,x\nb,B,2000,4,y\n")
    summary = service.load_items("id,price,brand\na,,z\nb,4\nc,1,x\nc,2,x\n")
    assert (summary.created, summary.updated, summary.unchanged, summary.repeated) == (1, 1, 1, 1)
    assert service.items()["a"] == {"title": "A", "hidden": False, "features": {"year": 1999, "brand": "z"}}
    assert service.feature("price") == [None, 4, 1]


def test_a_nightly_sync_hides_what_is_missing_and_shows_only_what_it_hid(database):
    service = Service(database)

    def hidden():
        return [name for name, item in service.items().items() if item["hidden"]]

    service.load_items("id,year,hidden\na,1,\nb,2,no\nc,3,\nd,4,yes\n")
    assert service.load_items("id,year\na,1\nc,bad\n", hide_missing=True, skip_bad=True).hidden == 1
    service.load_items("id,year\nb,2\n")
    assert hidden() == ["b", "d"]
    assert service.load_items("id\na\nb\nd\n", hide_missing=True).updated == 1
    assert hidden() == ["c", "d"]
    with database.writing() as connection:
        item_writes.hide(connection, "c")
    service.load_items("id\na\nb\nc\nd\n", hide_missing=True)
    assert hidden() == ["c", "d"]
    for content in ("id,year\n", "id,year\na,1\nb,2,3\n"):
        assert "could hide too much" in service.refusal(content, items=True, hide_missing=True, skip_bad=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,title,price\na,A,1\nTotal,,1\n", "row of totals"),
        ("id,title\na,A\nThree items in all\n", "1 cell"),
        ("id,price\na,$1\nb,$2\nc,3 €\n", "not in $"),
        ("id,hidden\na,maybe\n", "true or false"),
        ("id,size,size\na,1,2\n", "two columns"),
        ("id,title\na," + "x" * 1001, "at most 1,000"),
        ("colour,size\nred,1\n", "Found: 'colour', 'size'"),
    ],
    ids=range(7),
)
def test_a_bad_item_file_says_why(service, content, cause):
    assert cause in service.refusal(content, items=True)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Nr,Text,year\n1,One,1999\n", "item=Nr,title=Text"),
        ("Nr,Text,year\n1,One,1999\n", "item=1,title=2"),
        ("1,One,1999,x\n", "id,title,year,-"),
    ],
)
def test_item_columns_can_be_named(service, content, columns):
    service.load_items(content, columns=columns)
    assert service.items() == {"1": {"title": "One", "hidden": False, "features": {"year": 1999}}}
