import pytest

from priorly.model.data import Scale
from priorly.service.serving.rounding import on_scale, significant


@pytest.mark.parametrize(
    ("scale", "value", "rounded"),
    [
        ((1, 5), 4.989999999998449, 4.99),
        ((0, 1), 0.123456, 0.1235),
        ((-10, 10), -3.14159, -3.14),
        ((0, 1e6), 123456.7, 123457),
    ],
)
def test_a_rating_keeps_the_decimals_that_its_scale_calls_for(scale, value, rounded):
    assert on_scale([value], Scale(*scale)).tolist() == [rounded]


def test_a_small_number_keeps_four_digits_and_a_whole_one_all():
    assert significant([0.33333333, 1.23456e-9, 0, 1, 1234567]).tolist() == [0.3333, 1.235e-9, 0, 1, 1234567]
