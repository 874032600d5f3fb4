import csv
import io
import json

import pytest

from tests.service.files.service import json_lines, workbook

WIDE = {("Ann", "Salt Road"): 5, ("Ann", "1984"): 2, ("Bo", "Salt Road"): 3.5}


@pytest.mark.parametrize(
    "content",
    [
        "Name,Salt Road,Paper Moons,1984\nAnn,5,,2\nBo,3.5,-,\n",
        "Film club;;\n;Salt Road;1984;Average;Comments\nAnn;5;2;3,5;fun\nBo;3,5;;3,5;\nAverage;4,25;2;;\n",
        "Film,Year,Ann,Bo\nSalt Road,1999,5,3.5\n1984,1984,2,\n",
        "Timestamp,Your name,Salt Road,1984\n2024-03-01 10:00,Ann,5,2\n2024-03-02 10:00,Bo,3.5,\n",
        workbook(Sheet=[[None, 1984, "Salt Road"], ["Ann", 2, 5], ["Bo", None, 3.5]]),
        json_lines({"user": "Ann", "Salt Road": 5, "1984": 2}, {"user": "Bo", "Salt Road": 3.5}),
    ],
    ids=["plain", "totals", "by item", "form", "xlsx", "JSON"],
)
def test_a_wide_sheet_gives_a_rating_for_each_cell(service, content):
    assert "--wide" in service.refusal(content)
    service.load(content, wide=True)
    assert {pair: value for pair, (value, _) in service.ratings().items()} == WIDE


def test_a_wide_sheet_of_ticks_gives_interactions(service):
    service.load("who,a,b,c\nAnn,x,0,3\n", wide=True, kind="consumed")
    assert service.interactions() == [("Ann", "a", "consumed", None, None), ("Ann", "c", "consumed", None, 3)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Name,a,b\nAnn,5,4\nAnn,1,2\n", "line 3: 'Ann' has an earlier row"),
        ("Name,a,a\nAnn,5,4\n", "two columns named 'a'"),
        ("Name,a,b\nAnn,5,4\nBo,good,2\n", "line 3: the rating 'good'"),
        ("Name\nAnn\n", "no row of names"),
    ],
)
def test_a_bad_wide_sheet_says_why(service, content, cause):
    assert cause in service.refusal(content, wide=True)


def test_a_nested_key_can_be_named(service):
    content = json.dumps([{"rating": 4, "movie": {"title": "Salt Road", "ids": {"imdb": "tt05", "slug": "salt"}}}])
    assert "'movie.ids.slug'" in service.refusal(content, user="ann", columns="item=movie.ids.imbd")
    service.load(content, user="ann", columns="item=movie.ids.slug")
    assert list(service.ratings()) == [("ann", "salt")]


@pytest.mark.parametrize("separator", ["\t", "|"])
@pytest.mark.parametrize(
    "texts",
    [
        [('"Great oven', "x"), ("Fine", "x"), ('Under 12"', "x")],
        [("x", '"Great oven'), ('Under 12"', "x"), ("Fine", "x")],
        [('"Great oven', 'Under 12"'), ("Fine", "x"), ("Fine", "x")],
        [('"Really\nquoted"', "x"), ("x", '"Also\nquoted"'), ("Fine", "x")],
    ],
)
def test_quotes_that_are_only_text_swallow_nothing(service, texts, separator):
    rows = [
        ("user", "item", "headline", "text", "rating"),
        *((f"u{n}", "i", *pair, "4") for n, pair in enumerate(texts)),
    ]
    assert service.load("".join(separator.join(row) + "\n" for row in rows)).created == 3


def test_a_stray_quote_among_commas_is_a_bad_row(service):
    content = 'user,item,rating,text\na,i,4,"Great\nb,i,4,Fine\nc,i,4,Under 12"\n'
    assert "line 2: a quote is opened" in service.refusal(content)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\x89PNG\r\n\x1a\n" + bytes(99), "an image"), (b"RIFF" + bytes(range(32)) * 9, "not text")]
)
def test_a_binary_file_is_refused_without_its_bytes(service, content, cause):
    assert cause in (message := service.refusal(content))
    assert "\\x" not in message


def test_every_bad_row_is_listed_and_can_be_imported_once_mended(service):
    listed = []
    options = {"write_bad_rows": lambda pieces: listed.append(b"".join(pieces).decode())}
    content = "Club\nuser,item,rating\na,b,3\n" + "".join(f'=u{n},"x,y",great\n' for n in range(9))
    service.refusal(content, **options)
    header, *rows = csv.reader(io.StringIO(listed[0]))
    assert header == ["bad_line", "bad_reason", "user", "item", "rating"]
    assert rows == [[str(n + 4), "the rating 'great' is not a number", f"'=u{n}", "x,y", "great"] for n in range(9)]
    assert service.load(listed[0].replace(",great", ",4")).created == 9
    assert ("=u8", "x,y") in service.ratings()

    service.load_items(json_lines({"id": "a", "year": 1}, {"id": "b", "year": "soon"}), skip_bad=True, **options)
    service.load_items(listed[1].replace(",soon", ",2"))
    assert service.items()["b"]["features"] == {"year": 2}
