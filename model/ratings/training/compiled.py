"""The inner loops of training. They release the GIL, and call LAPACK directly. Serving never imports them."""

from typing import Any

import numba
import numpy as np
from llvmlite.binding import add_symbol
from numba.extending import get_cython_function_address

from priorly.model.numerics.compiled import compiled, unsigned
from priorly.model.ratings.time_kernel import SHIFT


def _lapack(name: str, arguments: int) -> Any:
    # Bound by name, not by address, so that the compiled code can be cached.
    add_symbol(f"priorly_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return numba.types.ExternalFunction(f"priorly_{name}", numba.void(*[numba.uintp] * arguments))


_potrf, _trtri, _lauum = _lapack("spotrf", 5), _lapack("strtri", 6), _lapack("slauum", 5)


@compiled
def paired_dots(starts: Any, items: Any, by_user: Any, by_item: Any, out: Any) -> None:
    """For each rating, its user's row of `by_user` times its item's row of `by_item`."""
    for user in range(len(starts) - 1):
        for rating in range(starts[user], starts[user + 1]):
            item, total = unsigned(items[rating]), np.float32(0)
            for column in range(by_item.shape[1]):
                total += by_user[user, column] * by_item[item, column]
            out[rating] = total


@compiled
def covariances(
    item: int, time: float, items: Any, times: Any, count: int, exact: Any, loadings: Any, table: Any, out: Any
) -> None:
    """The covariance of one rating with the first `count` of a block, whose anchors come first."""
    done = 0
    if item < len(exact):
        row = exact[item]
        while done < count and items[done] < len(exact):
            out[done] = row[unsigned(items[done])]
            done += 1
    for other in range(done, count):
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
    space: Any, vectors: Any, control: Any,
) -> int:  # fmt: skip
    """Equations (8) and (9) for each block; returns how many were not positive definite.

    A block's items ascend, so the anchors lead, and the leading part of its factor is that of the anchors alone.
    Only lower triangles are read and written.
    """
    row, white, part = vectors[0], vectors[1], vectors[2]
    upper = control.ctypes.data
    nonunit, size, stride, info = upper + unsigned(4), upper + unsigned(8), upper + unsigned(12), upper + unsigned(16)
    control[0], control[1], failures = 85, 78, 0  # "U", "N": LAPACK sees the transpose
    for block in range(len(starts) - 1):
        start, end = starts[block], starts[block + 1]
        count, anchors = end - start, 0
        own_items, own_times, own_residuals = items[start:end], times[start:end], residuals[start:end]
        own_alpha, own_precision = alpha[start:end], precision[start:end]
        for a in range(count):
            line = space[a * count :]
            covariances(own_items[a], own_times[a], own_items, own_times, a, exact, loadings, table, line)
            line[a] = variances[own_items[a]]
            anchors += own_items[a] < len(exact)
        control[2] = control[3] = count
        _potrf(upper, size, space.ctypes.data, stride, info)
        if control[4]:
            failures += 1
            continue
        _trtri(upper, nonunit, size, space.ctypes.data, stride, info)

        for a in range(count):
            line = space[a * count :]
            value, ones = np.float32(0), np.float32(0)
            for b in range(a + 1):
                value += line[b] * own_residuals[b]
                ones += line[b]
            white[a] = value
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
            covariances(test_items[test], test_times[test], own_items, own_times, count, exact, loadings, table, row)
            for b in range(count):
                predicted[test] += row[b] * own_alpha[b]

        if anchors:
            control[2] = anchors
            _lauum(upper, size, space.ctypes.data, stride, info)
            for a in range(anchors):
                line, target, scaled = space[a * count :], gradient[own_items[a]], part[a] * weights[block]
                for b in range(a + 1):
                    target[unsigned(own_items[b])] += scaled * part[b] - line[b]
    return failures
