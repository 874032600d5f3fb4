import csv
import gzip
import io
import json
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from priorly.service.files import limits
from priorly.service.files.formats.delimited import _LineSplitter
from priorly.service.files.formats.text import split_lines
from tests.service.files.service import json_lines, workbook, written, zipped

EXPECTED = {("ann", "007"): (4.5, "2021-01-29T00:00:00Z"), ("Zoë", "b12"): (2, "2021-02-13T00:00:00Z")}
CLEAN = "user_id,item_id,rating,rated_at\nann,007,4.5,2021-01-29\nZoë,b12,2,2021-02-13\n"
BODY = CLEAN.partition("\n")[2]
RECORDS = [row | {"rating": float(row["rating"])} for row in csv.DictReader(io.StringIO(CLEAN))]
CELLS = [
    ["User", "Item", "Rating", "Date"],
    ["ann", 7, 4.5, datetime(2021, 1, 29)],
    ["Zoë", "b12", 2, date(2021, 2, 13)],
]

SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"README.txt": "Hello", "__MACOSX/._x.csv": "\0", "a/x.csv": CLEAN, "links.csv": "a,b\n1,2\n"}),
    "gzip in zip": zipped({"x.csv.gz": gzip.compress(CLEAN.encode())}),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", "::", " ", "   ", ", ", " ; ")},
    **{f"headerless {mark!r}": BODY.replace(",", mark) for mark in (",", "\t", "::", " ")},
    **{f"line end {end!r}": CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n", " \n  \n")},
    "no last line end": CLEAN.rstrip(),
    "German": "Bewertungen 2021;;;\r\n\r\nUser ID;Item ID;Rating;Date\r\nann;007;4,5;29.01.2021\r\n;;;\r\n"
    "Zoë;b12;2;13.02.2021\r\n",
    "headerless decimal commas": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "title and comments": f"Ratings of the club, so far\n# Exported: today, by hand, twice\n\n{CLEAN}",
    "title above no header": f"Ratings of the club\n{BODY}",
    "header in a comment": "# item,user,rating,time\n007,ann,4.5,2021-01-29\nb12,Zoë,2,2021-02-13\n",
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header of two lines": CLEAN.replace("rating", '"Rating\n(1-5)"'),
    "order, spaces and extras": "Timestamp, STARS, note, movieId, userId\n1611878400, 4.5, fine, 007, ann \n"
    "1613174400, 2, , b12, Zoë\n",
    "reviews with quotes": 'user,item,text,rating,date\nann,007,"a, ""b""\nc",4.5,2021-01-29\n'
    '"Zoë" ,b12,12" vinyl,2,2021-02-13\n',
    "tabs and bare quotes": 'user\titem\ttext\trating\tdate\nann\t007\t"Wow\t4.5\t2021-01-29\n'
    'Zoë\tb12\t"So" so\t2\t2021-02-13\n',
    "average beside own": "user,item,Average Rating,My Rating,date\nann,007,3,4.5,2021-01-29\nZoë,b12,3,2,2021-02-13\n",
    "id kept by a formula": CLEAN.replace("007", '"=""007"""'),
    "full-width digits": CLEAN.replace("4.5", "４.５"),
    "blank and older": CLEAN + "ann,c3,,2021-03-01\nann,c4,n/a,\nann,007,1,2020-01-01\n",
    "JSON Lines": json_lines(*RECORDS),
    "JSON": json.dumps(RECORDS),
    "JSON, wrapped": json.dumps({"count": 2, "ratings": RECORDS}),
    "JSON, wrapped and indented": json.dumps({"ratings": RECORDS}, indent=2).encode("utf-16"),
    "Parquet": written(pl.DataFrame(RECORDS).with_columns(pl.col("rated_at").str.to_date()).write_parquet),
    "Parquet, zoned": written(
        pl.DataFrame(RECORDS)
        .with_columns(pl.col("rated_at").str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Kolkata"))
        .write_parquet
    ),
    "xlsx": workbook({"B4": "000"}, Notes=[["Read me"]], Data=[["Club"], [], *CELLS]),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_same_as_a_clean_one(service, name):
    service.load(SAME[name])
    assert service.ratings() == EXPECTED


@pytest.mark.parametrize(
    ("name", "encoding"), [("Иван Петров", "cp1251"), ("山田太郎さん", "cp932"), ("José", "cp1252")]
)
def test_an_old_code_page_is_recognised_far_down_and_named(service, name, encoding):
    summary = service.load(("user,item,rating\n" + "a,b,1\n" * 30_000 + f"{name},b,2\n").encode(encoding))
    assert (name, "b") in service.ratings()
    assert "--encoding" in summary.notes[0]


def test_an_encoding_can_be_named(service):
    content = "user,item,rating\nWałęsa,b,2\n".encode("cp1250")
    assert "--encoding" in service.refusal(content, encoding="utf-8")
    assert "no encoding" in service.refusal(content, encoding="hex")
    service.load(content, encoding="cp1250")
    assert list(service.ratings()) == [("Wałęsa", "b")]


def test_ids_stay_the_text_they_were(service):
    ids = ["007", "7", "NA", "null", "1e3", "1000", "7.0", "true", "#1", "12345678901234567890123"]
    summary = service.load("user,item,rating\n" + "".join(f"{id_},{id_},3\n" for id_ in ids))
    assert list(service.ratings()) == [(id_, id_) for id_ in ids]
    assert "'7.0' was kept" in " ".join(summary.notes)


def test_a_typed_whole_number_is_the_id_with_its_digits(service):
    service.load(json_lines({"user": 12345678901234567890123, "item": 7.0, "rating": "4"}))
    service.load(
        written(pl.DataFrame({"user": [1], "item": [7.0], "rating": pl.Series([4.1], dtype=pl.Float32)}).write_parquet)
    )
    assert service.ratings() == {("12345678901234567890123", "7"): (4, None), ("1", "7"): (4.1, None)}


def test_a_key_that_first_appears_far_down_is_read(service):
    rows = [{"user": "a", "item": item, "rating": 3} for item in range(20_001)]
    service.load(json_lines(*rows, {"user": "b", "item": "x", "rating": 3, "date": "2021-01-29"}))
    assert service.ratings()["b", "x"] == (3, "2021-01-29T00:00:00Z")


def test_lines_are_counted_across_blocks_and_quoted_line_ends(service, monkeypatch):
    monkeypatch.setattr(limits, "LINE_LENGTH", 64)
    rows = [f'u{row},i,3,"{"a line," + chr(10) if row % 7 == 0 else ""}x"\n' for row in range(200)]
    text = "user,item,rating,note\n" + "".join(rows) + "last,i,bad,\n"
    assert f"line {text.count(chr(10))}: the rating 'bad'" in service.refusal(text)
    assert service.load(text, skip_bad=True).created == 200


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(["a", "é", " ", ",", ",", '"', '"b,"', "\n", "\r\n", "#"]), min_size=1),
    st.sampled_from(", "),
)
def test_the_quick_parser_agrees_with_the_careful_one_or_declines(pieces, separator):
    block, splitter = "".join(pieces), _LineSplitter(separator)
    if (frame := splitter.frame(block, 4)) is not None:
        rows = list(splitter.rows(split_lines(block), 1, 4, iter(())))
        assert not any(row.fault for row in rows)
        careful = [[row.cells.get(column, "").strip() for column in range(4)] for row in rows]
        assert [[(cell or "").strip() for cell in row] for row in frame.rows()] == careful


def test_the_quick_parser_takes_ordinary_lines():
    assert _LineSplitter(",").frame('a,"b,""c""",1\r\n\r\n', 3).rows() == [("a", 'b,"c"', "1"), (None, None, None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (SAME["zip"][:-30], "cut short"),
        (SAME["Parquet"][:-30], "Parquet"),
        (zipped({"[Content_Types].xml": "<"}), "workbook"),
        (zipped({}), "not text"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "Save it as .xlsx"),
        (bytes(range(256)) * 9, "file "),
        (json.dumps(RECORDS, indent=1)[:-9], "not JSON"),
        (json_lines(*RECORDS)[:-9], "line 2: it is not JSON"),
        ("[" * 10_000, "not JSON"),
        (json_lines({"user": ["a"], "item": "b", "rating": 3}), "a list or an object"),
        (CLEAN + 'cy,"a,3,2021-03-01\ndi,a,3,2021-03-01\n', "line 4: a quote is opened"),
        (CLEAN + "cy,a,3,5,2021-03-01\n", "line 4: it has 5 cells, not 4"),
        (CLEAN + "cy;a;3;2021-03-01\n", "line 4: the item is missing"),
        (CLEAN + "..,a,3,\n", "cannot be ids"),
        ("a,b,4\nc,d,3,5\n", "line 2: it has 4 cells"),
        (",b,4\nc,d,3\n", "line 1: the user is missing"),
        ("a,b,4,5\nc,d,3,5\n", "--columns"),
        ("user,item,rating,Rating\na,b,1,2\n".replace("rating", "RATING"), "more than one column"),
        (zipped({"train.csv": CLEAN, "test.csv": CLEAN}), "--part"),
        (workbook(May=CELLS, June=CELLS), "'May', 'June'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 35 else "",
)
def test_a_file_that_cannot_be_read_says_why(service, content, cause):
    assert cause in service.refusal(content)


def test_a_part_can_be_chosen(service):
    service.load(zipped({"a/train.csv": CLEAN, "a/test.csv": CLEAN + "x,y,1,\n"}), part="train.csv")
    assert service.ratings() == EXPECTED
    assert "'May'" in service.refusal(workbook(May=CELLS), part="June")


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Wann,Was,Wer,Wie\n", "user=Wer,item=was,rating=Wie,time=Wann"),
        ("Wann,Was,Wer,Wie\n", "Wer,Was,Wie,Wann"),
        *(
            (header, columns)
            for header in ("Wann,Was,Wer,Wie\n", "")
            for columns in ("user=3,item=2,rating=4,time=1", "time,item,user,rating")
        ),
    ],
)
def test_columns_can_be_named(service, header, columns):
    content = header + "2021-01-29,007,ann,4.5\n2021-02-13,b12,Zoë,2\n"
    message = service.refusal(content)
    assert "--columns" in message
    assert repr(content.partition(",")[0]) in message
    service.load(content, columns=columns)
    assert service.ratings() == EXPECTED


def test_the_limits_hold_after_decompression_too(service, monkeypatch):
    assert "line of more than" in service.refusal(CLEAN + "x" * (limits.LINE_LENGTH + 1) + "\na,b,1\n")
    assert "300 times" in service.refusal(zipped({"x.csv": bytes(65 * 2**20)}))
    monkeypatch.setattr(limits, "RATINGS", 1)
    for content in (CLEAN, SAME["Parquet"]):
        assert "more than 1 rows" in service.refusal(content)
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    large = CLEAN.encode() * 20_000
    assert "has more than 1 MiB" in service.refusal(large)
    for content in (gzip.compress(large), zipped({"x.csv": large})):
        assert "unpacks to more than 1 MiB" in service.refusal(content)
