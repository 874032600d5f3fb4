"""The inner loops of training. They release the GIL. Serving never imports them."""

from typing import Any

import numpy as np

from priorly.model.numerics.compiled import compiled, inner, unsigned
from priorly.model.numerics.lapack import invert_cholesky, triangle_gram
from priorly.model.ratings.time_kernel import SHIFT


@compiled
def paired_dots(starts: Any, items: Any, by_user: Any, by_item: Any, out: Any) -> None:
    """For each rating, its user's row of `by_user` times its item's row of `by_item`."""
    for user in range(len(starts) - 1):
        for rating in range(starts[user], starts[user + 1]):
            item, total = unsigned(items[rating]), np.float32(0)
            for column in range(by_item.shape[1]):
                total += by_user[user, column] * by_item[item, column]
            out[rating] = total


@inner
def covariances(
    item: int, time: float, items: Any, times: Any, count: int, anchors: int, exact: Any, loadings: Any, table: Any,
    out: Any,
) -> None:  # fmt: skip
    """The covariance of one rating with the first `count` of a block, which begins with so many `anchors`."""
    done = min(count, anchors) if item < len(exact) else 0
    for other in range(done):
        out[other] = exact[unsigned(item), unsigned(items[other])]
    for other in range(unsigned(done), unsigned(count)):
        total, left, right = np.float32(0), unsigned(item), unsigned(items[other])
        for column in range(loadings.shape[1]):
            total += loadings[left, column] * loadings[right, column]
        out[other] = total
    if len(table):
        for other in range(count):
            out[other] += table[np.float32(abs(time - times[other])).view(np.uint32) >> unsigned(SHIFT)]


@compiled
def solve_blocks(
    starts: Any, items: Any, times: Any, residuals: Any, weights: Any,
    test_starts: Any, test_ends: Any, test_items: Any, test_times: Any,
    exact: Any, loadings: Any, variances: Any, table: Any,
    alpha: Any, precision: Any, totals: Any, predicted: Any, gradient: Any,
    space: Any, vectors: Any,
) -> int:  # fmt: skip
    """Equations (8) and (9) for each block; returns how many were not positive definite.

    A block's items ascend, so the anchors lead, and the leading part of its factor is that of the anchors alone.
    Only lower triangles are read and written.
    """
    row, part, failures = vectors[0], vectors[1], 0
    for block in range(len(starts) - 1):
        start, end = starts[block], starts[block + 1]
        own_items, own_times, own_residuals = items[start:end], times[start:end], residuals[start:end]
        own_alpha, own_precision = alpha[start:end], precision[start:end]
        count, anchors = end - start, 0
        for item in own_items:
            anchors += item < len(exact)
        for a in range(count):
            line = space[a * count :]
            covariances(own_items[a], own_times[a], own_items, own_times, a, anchors, exact, loadings, table, line)
            line[a] = variances[own_items[a]]
        if not invert_cholesky(space, count):
            failures += 1
            continue

        for a in range(count):
            line = space[a * count :]
            value, ones = np.float32(0), np.float32(0)
            for b in range(a + 1):
                value += line[b] * own_residuals[b]
                ones += line[b]
            totals[block, 0] += value * value
            totals[block, 1] += ones * ones
            totals[block, 2] -= 2 * np.log(line[a])
            for b in range(a + 1):
                own_alpha[b] += line[b] * value
                own_precision[b] += line[b] * line[b]
            if a + 1 == anchors:
                for b in range(anchors):
                    part[b] = own_alpha[b]

        for test in range(test_starts[block], test_ends[block]):
            item, time = test_items[test], test_times[test]
            covariances(item, time, own_items, own_times, count, anchors, exact, loadings, table, row)
            for b in range(count):
                predicted[test] += row[b] * own_alpha[b]

        triangle_gram(space, count, anchors)
        for a in range(anchors):
            line, target, scaled = space[a * count :], gradient[own_items[a]], part[a] * weights[block]
            for b in range(a + 1):
                target[unsigned(own_items[b])] += scaled * part[b] - line[b]
    return failures
