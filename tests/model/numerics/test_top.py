import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from priorly.model.numerics.top import OUT, top


def by_sorting(values, n):
    order = np.argsort(-values, kind="stable")
    return order[values[order] > OUT][:n].tolist()


@given(st.lists(st.sampled_from([OUT, -1.0, 0.0, 0.5, 2.0]), max_size=30), st.integers(0, 35))
def test_the_top_is_that_of_a_stable_sort(values, n):
    values = np.array(values, np.float32)
    assert top(values, n).tolist() == by_sorting(values, n)


@pytest.mark.parametrize("distinct", [1, 50, 10**6])
@pytest.mark.parametrize("out", [0, 0.5, 0.9999])
@pytest.mark.parametrize("n", [1, 48, 5000])
def test_a_long_array_that_is_sampled_gives_the_same_top(distinct, out, n):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(100_000) < out, OUT, rng.integers(distinct, size=100_000))
    assert top(values, n).tolist() == by_sorting(values, n)
