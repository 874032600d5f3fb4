"""The spellings of a date that the service reads in a feature or a condition: those that it reads in a file."""

import math
import re

from priorly.model.feature_dates import read_iso
from priorly.service.files.dates import CLOCK, read_clock, read_date

_LONGEST = 80
_CLOCK = re.compile(CLOCK)
_DIGIT = re.compile(r"\d")
# 1.2.10 is more likely a version than a date, and 8-10-12 a range of sizes.
_SHORT_NUMBERS = re.compile(r"(?!\d\d\D\d\d\D\d\d$)\d\d?[., -]+\d\d?[., -]+\d\d?")


def read_spelled_date(text: str) -> tuple[float, float]:
    """A `DateReader`."""
    if len(text) > _LONGEST or not _DIGIT.search(text) or _SHORT_NUMBERS.fullmatch(text):
        return math.nan, math.nan
    if not math.isnan((iso := read_iso(text))[0]):
        return iso
    clock = read_clock(match[1]) if (match := _CLOCK.search(text)) else 0
    day_first, month_first = read_date(_CLOCK.sub(" ", text, count=1))
    return day_first + clock, month_first + clock
