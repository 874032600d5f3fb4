"""The one reading of a time, for the API, the client, files and the library. Times are epoch seconds."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np

from priorly.model.data.types import Bools, Floats

DAY = 86_400
EARLIEST = datetime(1000, 1, 1, tzinfo=UTC).timestamp()
LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
LARGEST_SECONDS = 1e11
"""This is the year 5138 in seconds and 1973 in milliseconds, so a number's size tells its unit."""
SMALLEST_SECONDS = 1e8
"""This is March 1973. A smaller number has up to eight digits, and may be a year or a date."""
ISO_8601 = re.compile(
    r"\d{4}-\d\d-\d\d"
    r"(?:(?P<separator>[T ])\d\d:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<zone>Z|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
"""The usual form, with dashes. No other kind of value looks like it."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_YEAR_FIRST = re.compile(rf"[12]\d{{3}}{_MONTH}{_DAY}|{_YEAR}{_MONTH}{_DAY}\d{{4}}(?:\d\d)?", re.ASCII)
"""20240105, 202401051200 and 20240105120000."""
_DATE_LIKE = re.compile(
    "|".join(
        [
            rf"{_YEAR}(?:{_MONTH}|[0-3]\d\d(?<!000)|\d{{4}}(?<!0000))?",  # 2024, 202401, 2024005, 20241301
            rf"(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})(?:{_YEAR}|\d\d)",  # 25012024, 01252024, 250124
            rf"[1-9](?:{_DAY}|{_MONTH}){_YEAR}",  # 5012024, which has lost its first zero
            rf"{_MONTH}{_YEAR}|\d\d{_MONTH}{_DAY}",  # 122024, 240105
            _YEAR_FIRST.pattern,
        ]
    )
)


def read_time(value: object) -> float:
    """Epoch seconds from a date, ISO 8601 text or epoch seconds. A time with no zone is UTC.

    Digits that look like a date are that date or are refused, whether they come as text or as a number.
    The message of a ValueError is the rest of a sentence that begins with the value.
    """
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return _read_number(float(value), value.partition(".")[0])
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        # An integer can be too large for a float.
        number = float(max(min(value, 10**20), -(10**20)) if isinstance(value, int) else value)
        return _read_number(number, _digits(number))
    if isinstance(value, str):
        if math.isnan(seconds := _parse_iso(value)):
            raise ValueError("is neither ISO 8601 nor epoch seconds")
    elif isinstance(value, date):
        seconds = epoch_seconds(value)
    else:
        raise ValueError("is neither ISO 8601 text nor epoch seconds")
    if not EARLIEST <= seconds <= LATEST:
        raise ValueError("is not between the years 1000 and 9999")
    return seconds


def epoch_seconds(moment: date) -> float:
    """A date counts from its midnight, and a time with no zone is UTC."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def format_time(seconds: float) -> str:
    """As ISO 8601 in UTC. Raises OverflowError outside the years 1 to 9999."""
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def iso_seconds(text: str) -> float:
    """NaN unless the text is a date in ISO 8601, with dashes. A time with no zone is UTC."""
    return _parse_iso(text) if ISO_8601.fullmatch(text) else math.nan


def is_iso(text: str) -> bool:
    return not math.isnan(iso_seconds(text))


def year_first_seconds(digits: str) -> float:
    """The epoch seconds of digits such as 20240105 or 202401051200, or NaN."""
    return _parse_iso(f"{digits[:8]}T{digits[8:] or '00'}") if _YEAR_FIRST.fullmatch(digits) else math.nan


def is_plainly_seconds(number: float) -> bool:
    """Whether a number is too large for a year or a day in digits, and too small for epoch milliseconds."""
    return SMALLEST_SECONDS <= number < LARGEST_SECONDS


def looks_like_date(number: float) -> bool:
    return bool(_DATE_LIKE.fullmatch(_digits(number)))


def is_year_first(number: float) -> bool:
    """Whether it has the year, month and day in that order, the only one that can be read without a guess."""
    return bool(_YEAR_FIRST.fullmatch(_digits(number)))


def date_like_rows(numbers: Floats) -> Bools:
    """The rows of a column of epoch seconds that look like dates, and so are for `read_time` to read or refuse.

    If most short numbers look like no date, the column is seconds from zero, and the rest look like one by chance.
    """
    is_short = (numbers > 0) & (numbers < SMALLEST_SECONDS)
    short = numbers[is_short]
    sample = short[:: len(short) // 1_000 + 1].tolist()
    rows: Bools = numbers >= LARGEST_SECONDS
    if 2 * sum(map(looks_like_date, sample)) >= len(sample):
        rows |= is_short
    distinct, places = np.unique(numbers[rows], return_inverse=True)
    rows[rows] = np.array([looks_like_date(number) for number in distinct.tolist()], bool)[places]
    return rows


def _parse_iso(text: str) -> float:
    try:
        return epoch_seconds(datetime.fromisoformat(text))
    except ValueError:
        return math.nan


def _digits(number: float) -> str:
    return str(int(number)) if math.isfinite(number) else ""


def _read_number(number: float, digits: str) -> float:
    """`digits` are those before the point, as they were written."""
    if is_plainly_seconds(number):
        return number
    if number.is_integer() and _YEAR_FIRST.fullmatch(digits):
        if math.isnan(seconds := year_first_seconds(digits)):
            raise ValueError("looks like a date, but the calendar has no such day or time")
        return seconds
    if _DATE_LIKE.fullmatch(digits):
        raise ValueError("could be a date or epoch seconds: write it in full, as in 2024-01-05")
    if not EARLIEST <= number < LARGEST_SECONDS:
        raise ValueError("is not between the years 1000 and 5138 as epoch seconds, so may be in milliseconds")
    return number
