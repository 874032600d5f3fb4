import numpy as np
import pytest

from priorly.model.data import FeatureType, ModelError
from priorly.model.data.times import iso_seconds
from priorly.model.lists.columns import Column
from priorly.model.lists.conditions import parse, passing

NOW = iso_seconds("2024-02-10T12:00:00Z")
FEATURES = {
    "year": ("number", [1999, 2001, 2.5, None]),
    "brand": ("label", ["Acme", "Cafe\u0301", "a|b", "a"]),
    "genres": ("labels", [["Horror", "Drama"], ["drama"], [], ["War"]]),
    "sizes": ("labels", [["8", "40"], ["9"], ["XL"], None]),
    "stock": ("label", ["true", "false", "true", None]),
    "cert": ("label", ["6", "12", "18", "PG"]),
    "plus": ("label", ["6+", "12+", "18+", None]),
    "blurb": ("text", ["Coming soon", "A long story", None, None]),
    "added": ("date", ["2024-01-31T15:00:00Z", "2024-02-01T00:30+02:00", "2024-02-10", "1950-06-01"]),
    "old": ("label", ["2/15/2021", "11/15/2024", "9/1/2020", "TBA"]),
    "mixed": ("label", ["2020", "2021-03", "2021-03-04T10:00:00Z", None]),
    "open": ("label", ["01/02/2021", "03/04/2021", None, None]),
    "unused": ("label", [None] * 4),
}
COLUMNS = {
    name: Column.empty(FeatureType(kind)).updated(enumerate(values)) for name, (kind, values) in FEATURES.items()
}


def passed(*where, columns=COLUMNS):
    mask = passing([parse(condition, columns) for condition in where], columns.__getitem__, 4, NOW)
    return "".join("abcd"[item] for item in np.flatnonzero(mask))


@pytest.mark.parametrize(
    ("condition", "items"),
    [
        ("year==1999", "a"),
        ("year=2001|2.5", "bc"),
        ("year!=2001|2.5", "ad"),
        ("year<=1999", "ac"),
        ("year>1999", "b"),
        ("brand == ACME", "a"),
        ("brand=CAFÉ | acme", "ab"),
        ("brand=A|B", "c"),
        ("brand=b|a", "d"),
        ("brand>=B", "b"),
        ("genres!=horror", "bcd"),
        ("genres!=horror|war", "bc"),
        ("genres=nior", ""),
        ("sizes>=10", "a"),
        ("stock!=FALSE", "acd"),
        ("stock!=0", "acd"),
        ("stock=yes", "ac"),
        ("cert<=7", "a"),
        ("cert>=12", "bc"),
        ("cert=12.0", ""),
        ("blurb=coming soon", "a"),
        ("added=2024-01-31", "ab"),
        ("added<=2024-01-31", "abd"),
        ("added>2024-01-31", "c"),
        ("added>2024-01-31T15:00:00Z", "bc"),
        ("added>=1/31/2024", "abc"),
        ("added=2024-02|1950", "cd"),
        ("added<2024", "d"),
        ("added<=now", "abcd"),
        ("added>=now-1d", "c"),
        ("added>=NOW - 30D", "abc"),
        ("added>now-1h", ""),
        ("added<now+1w", "abcd"),
        ("added>now 1m", ""),
        ("old>=2024-01-01", "b"),
        ("old<2021", "c"),
        ("old>now-1y", "b"),
        ("old=2020-09-01|tba", "cd"),
        ("old=2021-02", "a"),
        ("mixed>=2021", "bc"),
        ("mixed<2021-03-02", "ab"),
        ("open=01/02/2021", "a"),
        ("unused<=5", ""),
        ("unused!=5", "abcd"),
        ({"any": ["genres=war", {"any": ["year<3", "cert=6"]}]}, "acd"),
    ],
)
def test_a_condition_reads_its_value_as_people_write_it(condition, items):
    assert passed(condition) == items


def test_all_conditions_must_hold():
    assert passed() == "abcd"
    assert passed("genres=drama", {"any": ["year>2000", "stock=maybe"]}) == "b"


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("year=1999|x", "'x' is not"),
        ("cert<6|12", "only with = and !="),
        ("cert<=PG", "are numbers"),
        ("plus<=7", "cannot be ordered as numbers"),
        ("brand>2021-01-01", "cannot be ordered as dates"),
        ("added>yesterday", "is a date"),
        ("added>now-1M", "is a date"),
        ("added>01/02/2024", "day or the month"),
        ("old>last week", "are dates"),
        ("open>2021-01-01", "holds dates as labels"),
        ("open=2021-02-01", "holds dates as labels"),
        ("year=" + "1|" * 1_000, "1,000"),
        ({"any": []}, "some in it"),
        ({"all": ["year=1"]}, "A condition is text"),
    ],
)
def test_a_condition_that_could_only_be_guessed_at_is_refused(condition, cause):
    with pytest.raises(ModelError, match=cause):
        passed(condition)


def test_labels_that_no_item_has_any_more_decide_nothing():
    column = Column.empty(FeatureType.LABEL).updated(enumerate(["a|b", "a", "13/1/2021", "1/13/2021"]))
    assert passed("x=a|b", columns={"x": column}) == "a"
    changed = column.updated([(0, None), (2, "2/1/2021")])
    assert passed("x=a|b", columns={"x": changed}) == "b"
    assert passed("x>2021-01-31", columns={"x": changed}) == "c"
