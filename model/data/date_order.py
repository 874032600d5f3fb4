"""Whether dates such as 01/02/2021 have the day or the month first. That is decided once for all dates of a column.

`readings` has the shape (texts, 2): each text's epoch seconds with the day first, and with the month first. A reading
that gives no date is NaN.
"""

from collections.abc import Callable
from enum import StrEnum

import numpy as np

from priorly.model.data.types import Floats, ModelError


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class AmbiguousDates(ModelError):
    """Nothing settles whether the day or the month comes first. The message is a clause for the caller's sentence."""


class MixedDateOrders(AmbiguousDates):
    """One date can only have the day first, and another only the month."""


def infer_order(readings: Floats, describe: Callable[[int], str]) -> DateOrder | None:
    """One 13/02/2021 settles the order for every 01/02/2021. Returns None if the order makes no difference.

    Raises `AmbiguousDates`, in whose message `describe` names a row of `readings`.
    """
    valid = ~np.isnan(readings)
    day_first, month_first = (np.flatnonzero(valid[:, first] & ~valid[:, 1 - first]) for first in (0, 1))
    if len(day_first) and len(month_first):
        raise MixedDateOrders(f"{describe(day_first[0])} has the day first, but {describe(month_first[0])} the month")
    if len(day_first) or len(month_first):
        return DateOrder.DAY_FIRST if len(day_first) else DateOrder.MONTH_FIRST
    if len(either := np.flatnonzero(valid.all(axis=1) & (readings[:, 0] != readings[:, 1]))):
        raise AmbiguousDates(f"{describe(either[0])} could have the day or the month first")
    return None


def seconds_in_order(readings: Floats, order: DateOrder | None) -> Floats:
    """Each text's epoch seconds, when it is read in that order."""
    return readings[:, int(order is DateOrder.MONTH_FIRST)]
