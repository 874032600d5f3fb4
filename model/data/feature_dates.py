"""Dates as the values of features. They are kept as ISO 8601 text, and compared and learnt from as epoch seconds."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from priorly.model.data.date_order import DateOrder, infer_order, seconds_in_order
from priorly.model.data.spelled_dates import read_spelled_date
from priorly.model.data.times import DAY, epoch_seconds, format_time, year_first_seconds
from priorly.model.data.types import Floats, ModelError

_YEAR_OR_MONTH = re.compile(r"([12]\d{3})(?:-(0[1-9]|1[0-2]))?", re.ASCII)


class Span(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: float
    end: float

    @classmethod
    def at(cls, point: float) -> Span:
        return cls(point, math.nextafter(point, math.inf))


def format_date(seconds: float) -> str:
    """The ISO 8601 text that is stored for a date. Midnight is written as the day alone."""
    try:
        return format_time(seconds).removesuffix("" if seconds % DAY else "T00:00:00Z")
    except OverflowError:
        raise ModelError("a date lies between the years 1 and 9999") from None


def read_compact_day(text: str) -> float:
    """The epoch seconds of a day such as `20210215`, or NaN."""
    return year_first_seconds(text) if len(text) == len("20210215") else math.nan


def read_period(text: str) -> Span | None:
    """The year `2021`, the month `2021-02` or the day `20210215`. These are dates only where a date is expected."""
    if not math.isnan(start := read_compact_day(text)):
        return Span(start, start + DAY)
    if not (match := _YEAR_OR_MONTH.fullmatch(text)):
        return None
    year, month = int(match[1]), int(match[2] or 0)
    after = date(year, month + 1, 1) if 0 < month < 12 else date(year + 1, 1, 1)
    return Span(epoch_seconds(date(year, month or 1, 1)), epoch_seconds(after))


def is_date(text: str) -> bool:
    return not all(map(math.isnan, read_spelled_date(text)))


def read_both_orders(texts: Iterable[str]) -> Floats:
    """The `readings` that `date_order` describes."""
    return np.array([read_spelled_date(text) for text in texts], float).reshape(-1, 2)


def resolve_dates(texts: Sequence[str], readings: Floats, order: DateOrder | None = None) -> Floats:
    """Each text's seconds, from its row of `readings`, in the given order or else in the one that the texts show."""
    return seconds_in_order(readings, order or infer_order(readings, lambda row: repr(texts[row])))


def read_dates(texts: Sequence[str], order: DateOrder | None = None) -> Floats:
    """The seconds of the texts of one feature, NaN for any that is no date. Raises `AmbiguousDates`."""
    return resolve_dates(texts, read_both_orders(texts), order)
