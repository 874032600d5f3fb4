"""One date or one time of day, as people spell it. Each function gives seconds, or NaN."""

import math
import re
import unicodedata
from datetime import date
from functools import lru_cache

from priorly.model.data.times import epoch_seconds, iso_seconds

_TIME_OF_DAY = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\b\.?)?"
CLOCK = rf"(?i)(?:T|\bat\s+)?({_TIME_OF_DAY}(?:\s*(?:Z|UTC|GMT|Uhr))?(?:\s*[+-]\d{{1,2}}(?::?\d\d)?\b)?)"
"""Finds the time of day, with its zone, in a longer text."""
ZONE = rf"(?i){_TIME_OF_DAY}(?:\s*Uhr)?\s*(?:Z|UTC|GMT|[+-]\d)"
"""Finds a time of day that has a zone."""
FURTHEST_ZONE = 14 * 3600
"""Seconds by which a local time can differ from UTC."""

_CLOCK_PARTS = re.compile(
    r"(\d+):(\d+)(?::([\d.,]+))?\s*(?:([ap])\.?m\.?)?\s*(?:z|utc|gmt|uhr)?\s*(?:([+-])(\d\d?):?(\d\d)?)?"
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b|[年月日년월일]")
_LONGEST = 80
_CLOCK = re.compile(CLOCK)
_DIGIT = re.compile(r"\d")
# 1.2.10 is more likely a version than a date, and 8-10-12 a range of sizes.
_SHORT_NUMBERS = re.compile(r"(?!\d\d\D\d\d\D\d\d$)\d\d?[., -]+\d\d?[., -]+\d\d?")


@lru_cache(2**17)
def read_clock(text: str) -> float:
    """A time of day as seconds since midnight in UTC. Its zone can make that negative, or more than a day."""
    if not (match := _CLOCK_PARTS.fullmatch(text.lower())):
        return math.nan
    hour, minute, second = int(match[1]), int(match[2]), float((match[3] or "0").replace(",", "."))
    offset = int(match[6] or 0) * 60 + int(match[7] or 0)
    if hour > (12 if match[4] else 23) or minute > 59 or second >= 61 or offset * 60 > FURTHEST_ZONE:
        return math.nan
    if match[4]:
        hour = hour % 12 + (12 if match[4] == "p" else 0)
    return (hour * 60 + minute + (offset if match[5] == "-" else -offset)) * 60 + second


def read_day(text: str) -> tuple[float, float]:
    """A day's epoch seconds with the day first, and with the month first. For most spellings they are the same."""
    parts = re.findall(r"[0-9]+|[^\W\d]+|[^\s,./-]", _FILLER.sub(" ", unicodedata.normalize("NFKC", text).lower()))
    numbers = [part for part in parts if part.isascii() and part.isdigit() and len(part) <= 4]
    months = [_MONTHS[part] for part in parts if part in _MONTHS]
    if len(parts) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
        return math.nan, math.nan
    if months:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return (_midnight(year, months[0], day),) * 2
    first, second, third = numbers
    if len(first) == 4:
        return (_midnight(first, second, third),) * 2
    return _midnight(third, second, first), _midnight(third, first, second)


def _midnight(year: str, month: str | int, day: str) -> float:
    # A two-digit year is 1969 to 2068, as in POSIX.
    century = {4: 0, 2: 2000 if int(year) < 69 else 1900}.get(len(year))
    try:
        return math.nan if century is None else epoch_seconds(date(century + int(year), int(month), int(day)))
    except ValueError:
        return math.nan


def read_spelled_date(text: str) -> tuple[float, float]:
    """A date in any spelling, perhaps with a time: its epoch seconds with the day first, and with the month first."""
    if len(text) > _LONGEST or not _DIGIT.search(text) or _SHORT_NUMBERS.fullmatch(text):
        return math.nan, math.nan
    if not math.isnan(seconds := iso_seconds(text.upper())):
        return seconds, seconds
    clock = read_clock(match[1]) if (match := _CLOCK.search(text)) else 0
    day_first, month_first = read_day(_CLOCK.sub(" ", text, count=1))
    return day_first + clock, month_first + clock
