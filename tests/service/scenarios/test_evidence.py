import numpy as np
import pytest
from scipy import integrate, stats

from benchmarks.experiments import first_winners
from priorly.service.scenarios import evidence


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.1)])
def test_of_a_thousand_experiments_with_equal_variants_at_most_fifty_ever_name_a_winner(shares):
    assert first_winners((0.1, 0.1), shares, 1_000).count(None) >= 950


def test_a_variant_that_is_better_by_a_fifth_is_found():
    assert first_winners((0.1, 0.12, 0.08), (0.4, 0.4, 0.2), 2_000, experiments=100).count(1) >= 95


def test_the_evidence_is_the_likelihood_ratio_averaged_over_the_prior():
    prior = stats.beta(30, 70)
    expected = integrate.quad(lambda p: prior.pdf(p) * (p / 0.3) ** 25 * ((1 - p) / 0.7) ** 31, 0.3, 1)[0]
    assert np.exp(evidence._log_evidence(25, 31, 0.3)) == pytest.approx(expected / prior.sf(0.3))


def test_an_interval_holds_the_true_rate_at_every_look():
    reached = np.random.default_rng(0).binomial(50, 0.1, (100, 20)).cumsum(axis=1)
    intervals = np.array([[evidence.interval(count, 50 * day) for day, count in enumerate(row, 1)] for row in reached])
    assert ((intervals[..., 0] <= 0.1) & (intervals[..., 1] >= 0.1)).all(axis=1).mean() >= 0.95
    assert np.ptp(intervals[:, -1], axis=1).max() < 0.08
    assert (evidence.interval(0, 5)[0], evidence.interval(5, 5)[1], evidence.interval(0, 0)) == (0, 1, (0, 1))
