"""The lines of an order, of which only the first may have the customer and the time."""

import numpy as np

from priorly.model.data import Bools, Ints
from priorly.service.files.cells.spooled import Mask, Spooled, either
from priorly.service.files.cells.text import is_missing
from priorly.service.files.events.encoded import EncodedColumn


class Orders:
    """An order's lines need not follow each other."""

    def __init__(self, orders: EncodedColumn) -> None:
        self._orders, self._has_order = orders, ~orders.where(is_missing)
        is_seen = np.zeros(len(orders.texts), bool)

        def first_lines(codes: Ints) -> Bools:
            distinct, first = np.unique(codes, return_index=True)
            is_first = np.zeros(len(codes), bool)
            is_first[first], is_seen[distinct] = ~is_seen[distinct], True
            return is_first

        self._is_first = Spooled(map(first_lines, orders.codes.blocks())) & self._has_order

    def of_first_line(self, values: Spooled) -> Spooled:
        """For each row, the value in the first line of its order. A row with no order keeps its own."""
        if not self._is_first.any():
            return values
        by_order = np.zeros(len(self._orders.texts), values.block(0, 0, 0).dtype)
        for orders, firsts in zip(
            self._orders.codes.select(self._is_first), values.select(self._is_first), strict=True
        ):
            by_order[orders] = firsts
        return either(self._has_order, self._orders.codes.look_up(by_order), values)

    def with_first_lines(self, rows: Mask) -> Mask:
        return rows | (self._is_first & self._orders.codes.look_up(self._orders.in_use(rows)))
