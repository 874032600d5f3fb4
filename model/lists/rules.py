"""Fill a page under pins and caps.

The pins take their places first. Every other place goes to the best item that no cap keeps out.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools
from priorly.model.lists.columns import RowColumn

_LARGEST_ROUND = 2_048


class PageRules(NamedTuple):
    pins: Mapping[int, int] = {}
    """From a row to its place, counted from 0 at the top of this page, in the order of the places."""
    caps: Sequence[tuple[RowColumn, int]] = ()
    """Each feature, with the most entries that may share a value of it."""


class _CapCounts:
    """How often each value of a capped feature is on the page so far."""

    def __init__(self, caps: Sequence[tuple[RowColumn, int]]) -> None:
        self._caps = [(column, most, Counter[float]()) for column, most in caps]

    def admits(self, row: int) -> bool:
        return all(counts[value] < most for column, most, counts in self._caps for value in column.values_of(row))

    def add(self, row: int) -> None:
        for column, _, counts in self._caps:
            counts.update(column.values_of(row))

    def strike_out(self, allowed: Bools) -> None:
        for column, most, counts in self._caps:
            allowed[column.rows_with([value for value, count in counts.items() if count >= most])] = False


def within_caps(rows: Sequence[int], caps: Sequence[tuple[RowColumn, int]], n: int) -> list[int]:
    """The places of the first n rows that no cap keeps out."""
    counts, places = _CapCounts(caps), list[int]()
    for place, row in enumerate(rows):
        if len(places) == n:
            break
        if counts.admits(row):
            counts.add(row)
            places.append(place)
    return places


def fill_page(
    best: Callable[[Bools, int], list[int]], allowed: Bools, n: int, rules: PageRules
) -> tuple[list[int], bool]:
    """The rows of a page, and whether any that qualifies is left over.

    `best(allowed, count)` gives the best so many, in order. All of `rules.pins` must qualify.
    """
    due: dict[int, int] = {}
    place = -1
    for row, wanted in rules.pins.items():
        if (place := max(wanted, place + 1)) < n:
            due[row] = place
    counts, page, free = _CapCounts(rules.caps), list[int](), n - len(due)
    for row in due:
        counts.add(row)

    def take_from(rows: Sequence[int]) -> None:
        for row in rows:
            if len(page) < free and counts.admits(row):
                counts.add(row)
                page.append(row)

    allowed, size, found = allowed.copy(), n + 1, 0
    allowed[np.array(list(rules.pins), np.intp)] = False
    while True:
        take_from(rows := best(allowed, size))
        found += len(rows)
        if len(page) == free or len(rows) < size:
            break
        # The next round searches only what the caps still admit, so it gains at least one entry.
        allowed[rows] = False
        counts.strike_out(allowed)
        size = max(size, min(2 * size, _LARGEST_ROUND))
    # Rather than leave the page short, pins of later pages move up.
    take_from([row for row in rules.pins if row not in due])
    for row, place in due.items():
        page.insert(place, row)
    return page, found + len(rules.pins) > len(page)
