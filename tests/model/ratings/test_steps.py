import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from priorly.model.data import Scale
from priorly.model.data.scale import apparent_scale, scale_warning
from priorly.model.ratings.calibration.steps import Steps, usual_range

STARS = [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("ratings", "scale", "levels"),
    [
        ([], (1, 5), STARS),
        ([5] * 50, (1, 5), STARS),
        ([], (0.5, 5), np.arange(1, 11) / 2),
        ([*STARS * 20, 3.7], (0.5, 5), [0.5, *STARS]),
        ([3.7], (1, 5), STARS),
        ([*STARS * 20, 3.7], (1, 5), STARS),
        ([*STARS * 20, 3.5], (1, 5), STARS),
        (STARS * 20 + [3.7] * 15, (1, 5), STARS),
        ([4, 4.5, 3.5, 5], (1, 5), np.arange(2, 11) / 2),
        (STARS * 20, (1, 10), np.arange(1, 11)),
        ([1] * 40, (0, 1), [0, 1]),
        ([60, 80, 100] * 5 + [73], (0, 100), [0, 20, 40, 60, 80, 100]),
        ([0.1, 0.2, 0.3] * 5, (0, 1), np.arange(11) / 10),
        ([0, 0.33, 0.67, 1] * 5, (0, 1), [0, 0.33, 0.67, 1]),
    ],
)
def test_the_step_is_learnt_and_no_stray_value_upsets_it(ratings, scale, levels):
    steps = Steps.of(np.array(ratings, float), Scale(*scale))
    assert not steps.continuous
    assert_allclose(steps.values, levels)


def test_ratings_on_no_step_are_continuous():
    assert Steps.of(np.random.default_rng(0).uniform(1, 5, 200), Scale(1, 5)).continuous


@given(
    st.sampled_from([(1, 5), (0, 1), (0.1, 0.7), (0, 100), (-1e9, 1e9)]),
    st.lists(st.tuples(st.integers(0, 1000), st.integers(1, 200)), max_size=30),
    st.sampled_from([1, 1e-3]),
)
def test_the_steps_always_rise_from_one_end_of_the_scale_to_the_other(ends, given, part):
    low, high = ends
    ratings = np.array([low + (high - low) * part * (at / 1000) for at, count in given for _ in range(count)])
    values = Steps.of(ratings.clip(low, high), Scale(low, high)).values
    assert (values[0], values[-1]) == ends
    assert (np.diff(values) > 0).all()
    assert len(values) < 40


def test_a_far_value_is_outside_the_usual_range():
    usual = usual_range(np.array([*STARS * 100, 500.0]), Scale(0, 1000))
    assert (usual.low, usual.high) == (0, pytest.approx(9))


@pytest.mark.parametrize(
    ("ratings", "apparent", "words"),
    [([1, 2, 3] * 20 + [5], (1, 3), "from 1 to 3"), ([1] * 40, (1, 1), "such as 0 to 1")],
)
def test_ratings_that_do_not_fit_the_scale_are_named(ratings, apparent, words):
    assert apparent_scale(np.array(ratings, float), Scale(1, 5)) == Scale(*apparent)
    assert words in scale_warning(np.array(ratings, float), Scale(1, 5))


@pytest.mark.parametrize("ratings", [[5] * 100, [1, 2, 3], STARS * 20, [1, 2, 3] * 30 + [4] * 5])
def test_ratings_that_may_fit_the_scale_raise_no_warning(ratings):
    assert scale_warning(np.array(ratings, float), Scale(1, 5)) is None
