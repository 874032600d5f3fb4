from datetime import UTC, datetime

import numpy as np
import pytest

from priorly.model import ModelError
from priorly.model.data.times import read_time
from priorly.model.library.frames import read_times

NOW = 1_704_456_000


def forms(digits):
    return [digits, int(digits), float(digits), f"{digits}.0"]


@pytest.mark.parametrize(
    ("digits", "parts"),
    [
        ("20240105", (2024, 1, 5)),
        ("18991231", (1899, 12, 31)),
        ("202401051230", (2024, 1, 5, 12, 30)),
        ("20240105123045", (2024, 1, 5, 12, 30, 45)),
    ],
)
def test_digits_with_the_year_first_are_that_date(digits, parts):
    expected = datetime(*parts, tzinfo=UTC).timestamp()
    for value in forms(digits):
        assert read_time(value) == expected
        np.testing.assert_array_equal(read_times([NOW, NOW, value, None]), [NOW, NOW, expected, np.nan])
        assert read_times(np.array([value])).tolist() == [expected]


@pytest.mark.parametrize(
    "digits",
    [
        *("2024", "1999", "202401", "122024", "240105", "2024005", "25012024", "01252024", "05012024"),
        *("20241301", "20240230", "20240105250000", "20240105120000123", "240105120000", "1704456000000"),
    ],
)
def test_digits_that_would_need_a_guess_are_refused(digits):
    for value in forms(digits):
        with pytest.raises(ValueError, match=r"date|milliseconds"):
            read_time(value)
        with pytest.raises(ModelError, match="Row 1"):
            read_times([NOW, value])


@pytest.mark.parametrize(
    "seconds", [0, 1, 1000, 86_400, 10**6, 2 * 10**7, -86_400, 874_724_710, 2_024_010_512, NOW + 0.25]
)
def test_epoch_seconds_stay_what_they_are(seconds):
    assert read_time(seconds) == read_time(str(seconds)) == read_times([seconds])[0] == seconds


@pytest.mark.parametrize(
    "value", [True, None, [], "", "soon", 20240105.5, 10**400, np.inf, np.nan, "0001-01-01"], ids=range(10)
)
def test_what_is_no_time_is_refused(value):
    with pytest.raises(ValueError, match=r"^(is|could) "):
        read_time(value)


def test_a_column_that_counts_from_zero_is_seconds_even_where_one_looks_like_a_date():
    for column in (np.arange(5_000), np.arange(20_240_105, 10**8, 9_973)):
        np.testing.assert_array_equal(read_times(column), column)
