"""The inner loops of training. They release the GIL. Serving never imports them."""

from typing import Any, NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.compiled import compiled, dot, inner, unsigned
from priorly.model.numerics.lapack import add_product, invert_cholesky, triangle_gram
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


class _Rated(NamedTuple):
    """Some ratings of one user, by ascending item, so that those of anchors come first."""

    items: Ints
    times: Floats
    anchors: int
    loadings: Floats


@inner
def _rated(items: Ints, times: Floats, anchor_count: int, loadings: Floats) -> _Rated:
    anchors, gathered = 0, np.empty((len(items), loadings.shape[1]), np.float32)
    for place, item in enumerate(items):
        anchors += item < anchor_count
        for column in range(loadings.shape[1]):
            gathered[place, column] = loadings[unsigned(item), column]
    return _Rated(items, times, anchors, gathered)


@inner
def _covariances(rows: _Rated, columns: _Rated, exact: Floats, table: Floats, is_square: bool) -> Floats:
    """(rows, columns). Of a square, only what lies below the diagonal is right."""
    found, first = np.zeros((len(rows.items), len(columns.items)), np.float32), rows.anchors * is_square
    add_product(rows.loadings[first:], columns.loadings, found[first:])
    items, times = columns.items, columns.times
    for row in range(len(found)):
        line, item, time = found[row], unsigned(rows.items[row]), rows.times[row]
        count = row if is_square else len(items)
        for column in range(min(count, columns.anchors) if row < rows.anchors else 0):
            line[column] = exact[item, unsigned(items[column])]
        for column in range(count if len(table) else 0):
            line[column] += table[np.float32(abs(time - times[column])).view(np.uint32) >> unsigned(SHIFT)]
    return found


@compiled
def solve_blocks(
    starts: Any, items: Any, times: Any, residuals: Any, weights: Any,
    test_starts: Any, test_ends: Any, test_items: Any, test_times: Any,
    exact: Any, loadings: Any, variances: Any, table: Any,
    alpha: Any, precision: Any, totals: Any, predicted: Any, gradient: Any,
) -> int:  # fmt: skip
    """Equations (8) and (9) for each block; returns how many were not positive definite.

    A block's items ascend, so the anchors lead, and the leading part of its factor is that of the anchors alone.
    Only lower triangles are read and written.
    """
    failures = 0
    for block in range(len(starts) - 1):
        start, end = starts[block], starts[block + 1]
        own, own_residuals = _rated(items[start:end], times[start:end], len(exact), loadings), residuals[start:end]
        own_alpha, own_precision = alpha[start:end], precision[start:end]
        count, anchors, matrix = end - start, own.anchors, _covariances(own, own, exact, table, True)
        for a in range(count):
            matrix[a, a] = variances[own.items[a]]
        if not invert_cholesky(matrix):
            failures += 1
            continue

        part = np.empty(anchors, np.float32)
        for a in range(count):
            line, value, ones = matrix[a], np.float32(0), np.float32(0)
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

        tests = slice(test_starts[block], test_ends[block])
        if tests.stop > tests.start:
            held = _rated(test_items[tests], test_times[tests], len(exact), loadings)
            for test, line in enumerate(_covariances(held, own, exact, table, False)):
                predicted[tests.start + test] += dot(line, own_alpha)

        triangle_gram(matrix, anchors)
        own_items = own.items
        for a in range(anchors):
            line, target, scaled = matrix[a], gradient[own_items[a]], part[a] * weights[block]
            for b in range(a + 1):
                target[unsigned(own_items[b])] += scaled * part[b] - line[b]
    return failures
