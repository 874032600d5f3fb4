"""Simulated experiments, looked at every day: how often a winner is named. `python -m benchmarks.experiments`."""

from collections.abc import Sequence

import numpy as np

from priorly.service.scenarios.evidence import winner

DAYS = 30
SAME_DAY = 0.5
"""Of the users who have yet to reach the goal and ever will, this share does so each day."""


def first_winners(
    rates: Sequence[float], shares: Sequence[float], users_a_day: int, experiments: int = 1_000, seed: int = 0
) -> list[int | None]:
    """For each experiment, the first variant that any day's look names."""
    rng, named = np.random.default_rng(seed), list[int | None]()
    for _ in range(experiments):
        users, pending, reached = (np.zeros(len(rates), int) for _ in range(3))
        found = None
        for new in rng.multinomial(users_a_day, shares, DAYS):
            users, pending = users + new, pending + rng.binomial(new, rates)
            today = rng.binomial(pending, SAME_DAY)
            pending, reached = pending - today, reached + today
            if (found := winner(reached.tolist(), users.tolist(), shares)) is not None:
                break
        named.append(found)
    return named


def main() -> None:
    print("| Rates | Shares | New users a day | A winner is named | It is a worse one |\n|---|---|---|---|---|")
    for rates, shares, users in [
        ((0.1, 0.1), (0.5, 0.5), 1_000),
        ((0.1, 0.1), (0.9, 0.1), 1_000),
        ((0.02, 0.02), (0.5, 0.5), 10_000),
        ((0.1, 0.1, 0.1), (0.4, 0.3, 0.3), 1_000),
        ((0.1, 0.11), (0.5, 0.5), 1_000),
        ((0.1, 0.12), (0.5, 0.5), 1_000),
        ((0.1, 0.15), (0.5, 0.5), 100),
        ((0.02, 0.022), (0.5, 0.5), 10_000),
    ]:
        named = [variant for variant in first_winners(rates, shares, users) if variant is not None]
        worse = sum(rates[variant] < max(rates) for variant in named)
        columns = (", ".join(f"{100 * part:g}%" for part in parts) for parts in (rates, shares))
        print(f"| {' | '.join(columns)} | {users:,} | {len(named) / 1_000:.1%} | {worse / 1_000:.1%} |")


if __name__ == "__main__":
    main()
