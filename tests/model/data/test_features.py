import pytest

from priorly.model.data import FeatureType, ModelError
from priorly.model.data.date_order import DateOrder
from priorly.model.data.features import FeatureConverter, infer_kind, outgrows_labels

PROSE = "A detective walks the wet streets of a city"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 2.5], "number"),
        (["film noir"], "label"),
        (["a", ("b",)], "labels"),
        (["a b c d e f"], "text"),
        (["Coming soon"] * 50 + [f"{PROSE} {n}" for n in range(3)], "text"),
        (["2021-02-15", "2021-02-15T10:00:00Z"], "date"),
        (["2/15/2021", "1/2/2021"], "date"),
        (["1/2/2021"], "label"),
        (["2/15/2021", "15/2/2021"], "label"),
        (["2021-02-15", "TBA"], "label"),
        (["2021-02-30"], "label"),
        (["2021", "20210215"], "label"),
        (["1.13.10"], "label"),
    ],
)
def test_a_features_kind_follows_from_its_values(values, kind):
    assert infer_kind(values) == kind


def test_one_long_name_among_many_short_ones_makes_no_text():
    assert outgrows_labels([PROSE], ["Coming soon"] * 500 + ["TBA"])
    assert not outgrows_labels([PROSE], [f"Brand {n}" for n in range(20)])


@pytest.mark.parametrize(
    ("kind", "value", "converted"),
    [
        ("number", "12", 12),
        ("number", ["-2.50"], -2.5),
        ("number", "9007199254740993", 9007199254740993),
        ("label", 38.0, "38"),
        ("label", [], None),
        ("labels", "a | b|a", ["a", "b"]),
        ("labels", 7, ["7"]),
        ("text", ["a", "b"], "a, b"),
        ("date", "2021-02-15T10:00+01:00", "2021-02-15T10:00+01:00"),
        ("date", "15 Feb 2021 3:30 PM", "2021-02-15T15:30:00Z"),
        ("date", "01/02/2021", "2021-02-01"),
        ("date", 20210215, "2021-02-15"),
        ("date", 1613347200, "2021-02-15"),
    ],
)
def test_a_stored_value_converts(kind, value, converted):
    found = FeatureConverter("x", FeatureType(kind), order=DateOrder.DAY_FIRST).convert(value)
    assert (found, type(found)) == (converted, type(converted))


@pytest.mark.parametrize(
    ("kind", "value"),
    [("number", "XL"), ("number", "nan"), ("label", ["a", "b"]), ("labels", "x" * 256), ("date", 2021), ("date", "")],
)
def test_a_value_that_would_lose_its_meaning_does_not_convert(kind, value):
    with pytest.raises(ModelError):
        FeatureConverter("x", FeatureType(kind)).convert(value)
