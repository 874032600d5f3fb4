"""Statistics that stay valid however often they are looked at: beta-binomial mixtures (Robbins 1970).

If two variants are equal, a user who reaches the goal is in either one by the odds of their shares, whenever they reach
it. The likelihood ratio against those odds, averaged over a prior, is then a martingale. By Ville's inequality,
the chance that it ever passes 1/α is at most α.
"""

import math
from collections.abc import Sequence

from scipy.optimize import brentq
from scipy.special import betaincc, betaln, xlog1py, xlogy

ALPHA = 0.05
_PRIOR_USERS = 100
"""The weight of the prior. Any value is valid, and this one is keenest for rates that differ by a fifth or so."""


def winner(reached: Sequence[int], users: Sequence[int], shares: Sequence[float]) -> int | None:
    """The variant that has the highest rate, and beats every other. The k variants share α between them."""
    if len(shares) < 2 or not all(users):
        return None
    best = max(range(len(shares)), key=lambda variant: reached[variant] / users[variant])
    bar = math.log(len(shares) / ALPHA)
    beats_all = all(
        _log_evidence(reached[best], reached[other], shares[best] / (shares[best] + shares[other])) >= bar
        for other in range(len(shares))
        if other != best
    )
    return best if beats_all else None


def _log_evidence(own: int, others: int, share: float) -> float:
    """That a variant has more than its `share` of the users who reached the goal. The prior lies above that share."""

    def log_mass_above(a: float, b: float) -> float:
        return float(betaln(a, b)) + math.log(max(float(betaincc(a, b, share)), 1e-300))

    if own <= share * (own + others):
        return -math.inf
    a, b = _PRIOR_USERS * share, _PRIOR_USERS * (1 - share)
    return log_mass_above(a + own, b + others) - log_mass_above(a, b) - _log_likelihood(own, others, share)


def interval(reached: int, users: int) -> tuple[float, float]:
    """The rates that the mixture with a uniform prior does not rule out."""
    if not users:
        return 0, 1
    bar = float(betaln(reached + 1, users - reached + 1)) + math.log(ALPHA)

    def margin(rate: float) -> float:
        return _log_likelihood(reached, users - reached, rate) - bar

    def end(limit: float) -> float:
        return (
            round(limit)
            if margin(limit) >= 0
            else float(brentq(margin, limit, min(max(reached / users, 1e-15), 1 - 1e-15)))
        )

    return end(1e-15), end(1 - 1e-15)


def _log_likelihood(hits: int, misses: int, chance: float) -> float:
    return float(xlogy(hits, chance) + xlog1py(misses, -chance))
