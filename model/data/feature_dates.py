"""Dates as the values of features. They are kept as ISO 8601 text, and compared and learnt from as epoch seconds."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from priorly.model.data.types import Floats, ModelError

DateReader: TypeAlias = Callable[[str], tuple[float, float]]
"""A text's epoch seconds with the day first, and with the month first. Each is NaN where that gives no date."""

DAY = 86_400
EPOCH_SECONDS = 1e8, 1e11
"""The numbers that are taken for epoch seconds: 1973 to 5138. Others are more likely years or milliseconds."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?", re.ASCII)
_PERIOD = re.compile(r"([12]\d{3})(?:-(0[1-9]|1[0-2])|(\d\d)(\d\d))?", re.ASCII)


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class AmbiguousDates(ModelError):
    """Nothing settles whether the day or the month comes first. The message is a clause, for the caller to go on."""


class Span(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: float
    end: float

    @classmethod
    def at(cls, point: float) -> "Span":
        return cls(point, math.nextafter(point, math.inf))


def iso_seconds(text: str) -> float:
    """NaN unless the text is a date in ISO 8601, with dashes. A time with no zone is UTC."""
    try:
        moment = datetime.fromisoformat(text) if _ISO.fullmatch(text) else None
    except ValueError:
        return math.nan
    return math.nan if moment is None else (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def is_iso(text: str) -> bool:
    return not math.isnan(iso_seconds(text))


def read_iso(text: str) -> tuple[float, float]:
    """The `DateReader` that knows no other spelling."""
    return (iso_seconds(text.upper()),) * 2


def to_iso(seconds: float) -> str:
    """Midnight is written as the day alone."""
    try:
        moment = _EPOCH + timedelta(seconds=seconds)
    except OverflowError:
        raise ModelError("a date lies between the years 1 and 9999") from None
    return moment.isoformat().replace("+00:00", "Z") if seconds % DAY else moment.date().isoformat()


def read_period(text: str) -> Span | None:
    """The year `2021`, the month `2021-02` or the day `20210215`. These are dates only where a date is expected."""
    if not (match := _PERIOD.fullmatch(text)):
        return None
    year, month = int(match[1]), int(match[2] or 0)
    if match[3]:
        start = iso_seconds(f"{year}-{match[3]}-{match[4]}")
        return None if math.isnan(start) else Span(start, start + DAY)
    after = (year, month + 1) if 0 < month < 12 else (year + 1, 1)
    return Span(*(datetime(*first, 1, tzinfo=UTC).timestamp() for first in ((year, month or 1), after)))


def is_date(text: str, read: DateReader) -> bool:
    return not all(map(math.isnan, read(text)))


def settle(texts: Sequence[str], readings: Floats, order: DateOrder | None = None) -> Floats:
    """Each text's seconds, from its row of `readings`. One 13/02/2021 settles the order for every 01/02/2021."""
    if order:
        return readings[:, int(order is DateOrder.MONTH_FIRST)]
    valid = ~np.isnan(readings)
    day_first, month_first = (np.flatnonzero(valid[:, first] & ~valid[:, 1 - first]) for first in (0, 1))
    if len(day_first) and len(month_first):
        raise AmbiguousDates(f"{texts[day_first[0]]!r} has the day first, but {texts[month_first[0]]!r} the month")
    either = np.flatnonzero(valid.all(axis=1) & (readings[:, 0] != readings[:, 1]))
    if len(either) and not len(day_first) and not len(month_first):
        raise AmbiguousDates(f"{texts[either[0]]!r} could have the day or the month first")
    return readings[:, int(len(month_first) > 0)]


def read_dates(texts: Sequence[str], read: DateReader, order: DateOrder | None = None) -> Floats:
    """The seconds of the texts of one feature, NaN for any that is no date. Raises `AmbiguousDates`."""
    return settle(texts, np.array([read(text) for text in texts], float).reshape(-1, 2), order)
