import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from priorly.model.data import Scale
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.calibration.distribution import FIRST_LEVEL, Calibration
from priorly.model.ratings.calibration.inputs import CalibrationInputs, Input
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.calibration.probabilities import tilt
from priorly.model.ratings.training.calibrate import calibrate, loss_slopes
from priorly.model.ratings.training.recipe import FULL
from tests.model.ratings import oracle


@given(st.integers(0, 10_000), st.integers(2, 25), st.sampled_from([0.1, 3, 1000]))
def test_the_tilt_reaches_any_mean_from_any_logits(seed, count, sharpness):
    rng = np.random.default_rng(seed)
    levels = np.cumsum(rng.uniform(0.05, 1, count))
    gaps = levels - np.interp(np.linspace(0.01, count - 1.01, 50), np.arange(count), levels)[:, None]
    probabilities = np.empty(gaps.shape)
    for row, out in zip(gaps, probabilities, strict=True):
        tilt(np.clip(sharpness * rng.standard_normal(count), -16, 0), row, 1e-4, out)
    assert (probabilities > 0).all()
    assert_allclose((probabilities * gaps).sum(1), 0, atol=2e-3)


def evidence_of(mean, signals, size, rng):
    count = len(mean)
    level_usage = rng.normal(0, 0.3, (count, 3, size)).astype(np.float32)
    ones = np.ones(count)
    return CalibrationInputs(
        mean,
        0.4 * ones,
        ones,
        0.7 * ones,
        signals.astype(np.float32),
        level_usage,
        ones,
        -ones,
        ones,
        np.zeros((count, size)),
    )


def test_the_slopes_are_the_log_losss_derivatives():
    rng, levels = np.random.default_rng(0), Levels.of(np.arange(1.0, 6), Scale(1, 5))
    calibration, inputs = Calibration(levels), evidence_of(rng.uniform(-0.6, 0.6, 20), np.zeros((20, 3)), 5, rng)
    outputs, targets = rng.normal(0, 0.15, (20, FIRST_LEVEL + 5)), np.eye(5)[rng.integers(5, size=20)]

    def loss(outputs):
        return -(targets * np.log(oracle.distribution(calibration, inputs, outputs))).sum(1)

    numeric = [(loss(outputs + step) - loss(outputs - step)) / 2e-5 for step in 1e-5 * np.eye(outputs.shape[1])]
    assert_allclose(loss_slopes(calibration, inputs, outputs, targets), np.transpose(numeric), rtol=0.1, atol=0.1)


def test_the_network_learns_a_spread_that_the_gaussian_missed_and_leaves_a_right_mean_alone():
    rng = np.random.default_rng(0)
    mean, signals = rng.normal(0, 0.7, 20_000), rng.standard_normal((20_000, Input.PICK_LIFT + 1))
    signals[:, Input.IS_FUTURE] = 0
    deviation = 0.6 * np.exp(0.3 * np.tanh(signals[:, 4]))
    truth = mean + deviation * rng.standard_normal(20_000)
    levels = Levels.of(truth, Scale(-10, 10))
    inputs = evidence_of((mean - levels.centre) / levels.unit, signals, len(levels), rng)
    with Threads.start() as threads:
        predictions = calibrate(
            levels, inputs, truth, np.zeros(20_000, bool), 1000, FULL, threads.heartbeat
        ).final.predictions(inputs)
    assert np.abs(predictions.rating - mean).mean() < 0.03
    assert np.abs(np.sqrt(predictions.variance) / deviation - 1).mean() < 0.08
    assert 0.88 < np.mean((predictions.low <= truth) & (truth <= predictions.high)) < 0.93
