"""A column of times. The unit of its numbers, and the order of day and month, are decided once, from all of it."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from priorly.model.data import Bools, Floats
from priorly.model.data.date_order import AmbiguousDates, DateOrder, MixedDateOrders, infer_order, seconds_in_order
from priorly.model.data.spelled_dates import CLOCK, FURTHEST_ZONE, ZONE, read_clock, read_day
from priorly.model.data.text import quoted
from priorly.model.data.times import (
    DAY,
    EARLIEST,
    ISO_8601,
    LARGEST_SECONDS,
    LATEST,
    SMALLEST_SECONDS,
    date_like_rows,
    format_time,
    is_year_first,
    looks_like_date,
    read_time,
)
from priorly.service.errors import Invalid
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.categorical import CategoryEncoder
from priorly.service.files.cells.spooled import Mask, Spooled, SpoolWriter, blockwise, either
from priorly.service.files.cells.text import is_no_date
from priorly.service.files.options import ImportOptions
from priorly.service.limits import CLOCK_SKEW

_ORDERS = tuple(DateOrder)
_PER_SECOND = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_SPREADSHEET, _DIGITS = "spreadsheet", "yyyymmdd"
_SPREADSHEET_EPOCH = 25_569
"""The number that spreadsheets give to 1 January 1970."""
_EPOCH = "1970-01-01"
_GO_ZERO_TIME = -62_135_596_800
"""The start of the year 1, which programs in Go write where they have no time."""
_ZONE_NAME = r"(\d [+-]\d{4}) (?:[A-Z]{3,5}|[+-]\d{2,4})$"
"""Go writes a zone's name after its offset."""
_SAMPLE = 10_000
_ZONED_PATTERN = re.compile(r"%[:#]*z|%[s+]|Z|UTC|GMT")


class TimeColumn:
    """Collects cells in chunks, each split into the text of a day and the seconds to add. A number has no day."""

    def __init__(self, options: ImportOptions) -> None:
        self.options, self.format = options, options.date_format
        self.pattern = self.format if self.format and "%" in self.format else None
        self.notes: list[str] = []
        self.ahead: Mask = Spooled()
        self._dates, self._seconds, self._has_zone = CategoryEncoder(), SpoolWriter(np.float64), SpoolWriter(bool)
        if self.format and not self.pattern and self.format not in (*_ORDERS, *_PER_SECOND, _SPREADSHEET):
            self.pattern = _as_pattern(self.format)
        try:
            if self.pattern:
                _strptime(pl.Series([_EPOCH]), self.pattern)
        except pl.exceptions.PolarsError:
            self.pattern = ""
        if self.pattern is not None and not re.search("%[YyFDs+]", self.pattern):
            raise Invalid(
                f"{options.flag('date_format')} is one of {', '.join((*_ORDERS, *_PER_SECOND, _SPREADSHEET))}, "
                f"or a pattern such as %d/%m/%Y, not {quoted(self.format)}."
            )

    def add(self, texts: pl.Series) -> None:
        numbers = texts.cast(pl.Float64, strict=False)
        if not self.pattern and numbers.null_count() == texts.null_count():
            dates, seconds = texts.clear(len(texts)), numbers
            self._has_zone.add(np.zeros(len(texts), bool))
        else:
            dates, seconds = self._split(texts.str.strip_chars())
            self._has_zone.add(texts.str.contains(ZONE).fill_null(False).to_numpy())
        self._dates.add(dates)
        self._seconds.add(seconds.to_numpy())

    def _split(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        pattern = self.pattern or _iso_pattern(texts)
        whole = _strptime(texts, pattern) if pattern else pl.Series(dtype=pl.Float64).clear(len(texts))
        frame = pl.DataFrame({"text": texts, "seconds": whole})
        text, seconds = pl.col("text"), pl.col("seconds")
        frame = frame.with_columns(date=pl.when(seconds.is_not_null()).then(pl.lit(_EPOCH)).otherwise(text))
        if whole.null_count() == texts.null_count():
            return frame["date"], whole
        rest = pl.when(seconds.is_null()).then(text.str.replace(_ZONE_NAME, "$1"))
        frame = frame.with_columns(
            clock=rest.str.extract(CLOCK),
            day=rest.str.replace(CLOCK, " "),
            number=None
            if self.pattern
            else rest.str.replace(r"^(\d{5,}),(\d+)$", "$1.$2").cast(pl.Float64, strict=False),
        )
        clocks = {clock: read_clock(clock) for clock in frame["clock"].drop_nulls().unique()}
        clock = pl.col("clock").replace_strict(clocks, default=None, return_dtype=pl.Float64).fill_nan(None)
        if self.pattern:
            # If the pattern fits only the date, the time of day is read as usual. If it does not fit, seconds are null.
            days = _strptime(frame["day"].str.strip_chars(" ,"), self.pattern)
            frame = frame.with_columns(seconds=seconds.fill_null(clock + days))
            dates = frame.select(pl.when(seconds.is_null()).then(text).otherwise(pl.lit(_EPOCH))).to_series()
            return dates, frame["seconds"]
        is_number = pl.col("number").is_not_null()
        frame = frame.select(
            date=pl.when(is_number).then(None).when(clock.is_not_null()).then(pl.col("day") + " ").otherwise("date"),
            seconds=pl.coalesce(seconds, "number", clock, pl.when(pl.col("clock").is_null() & (text != "")).then(0.0)),
        )
        return frame["date"], frame["seconds"]

    def finish(self, wanted: Mask, bad_rows: BadRows, now: float) -> Spooled:
        """Epoch seconds, NaN where there is none. Only `wanted` rows can be bad or decide the format.

        A time with no zone that lies ahead of `now` may be a local time east of UTC. Its row is marked in `ahead`, and
        is given the earliest time that it can mean.
        """
        codes, dates = self._dates.finish()
        seconds = self._seconds.finish()
        has_date = codes.look_up(np.array([date.isspace() or not is_no_date(date) for date in dates], bool))
        is_number = codes.look_up(np.array([not date for date in dates], bool)) & ~seconds.is_nan()
        advice = f"If the times are spelled in another way, describe it with {self.options.flag('date_format')}."
        has_zone = self._has_zone.finish() | bool(_ZONED_PATTERN.search(self.pattern or ""))
        if (is_number & wanted).any():
            seconds, is_epoch_time = self._convert_numbers(seconds, is_number & wanted, bad_rows, advice)
            has_zone |= is_epoch_time
        if has_date.any():
            readings = np.array([read_day(date) for date in dates])
            in_use = codes.histogram(has_date & wanted, len(dates)) > 0

            def describe(code: int) -> str:
                row = (wanted & (codes == code)).first()
                return f"{quoted(dates[code].strip())} ({bad_rows.table.unit} {bad_rows.lines[row]})"

            order = self._order(np.where(in_use[:, None], readings, np.nan), describe)
            seconds = either(has_date, seconds + codes.look_up(seconds_in_order(readings, order)), seconds)
            unread = wanted & has_date & seconds.is_nan()
            bad_rows.add(unread, lambda row: f"the time {quoted(dates[codes[row]].strip())} cannot be read", advice)
        seconds = either(~(has_date | is_number) | (seconds == _GO_ZERO_TIME), np.nan, seconds)
        impossible = wanted & ((seconds < EARLIEST) | (seconds > LATEST))
        bad_rows.add(impossible, lambda row: "the time is not between the years 1000 and 9999", advice)
        future = wanted & (seconds > now + CLOCK_SKEW)
        self.ahead = future & ~has_zone & (seconds <= now + FURTHEST_ZONE + CLOCK_SKEW)
        bad_rows.add(future & ~self.ahead, lambda row: f"the time {format_time(seconds[row])} is in the future")
        if count := self.ahead.count():
            seconds = either(self.ahead, blockwise(np.floor, seconds) - FURTHEST_ZONE - CLOCK_SKEW, seconds)
            self.notes.append(
                f"Times with no zone that lie ahead of UTC ({count:,} here) are taken for local times, "
                "and stored as now at the latest. Such a row does not replace a stored one that may be later."
            )
        return seconds

    def _order(self, readings: Floats, describe: Callable[[int], str]) -> DateOrder | None:
        if self.format in _ORDERS:
            return DateOrder(self.format)
        try:
            return None if self.pattern else infer_order(readings, describe)
        except AmbiguousDates as error:
            opening, flag = "The date" if isinstance(error, MixedDateOrders) else "Dates such as", self.options.flag
            raise Invalid(
                f"{opening} {error}, so nothing was stored. "
                f"Say which with {flag('date_format', 'day-first')} or {flag('date_format', 'month-first')}."
            ) from None

    def _convert_numbers(self, seconds: Spooled, rows: Mask, bad_rows: BadRows, advice: str) -> tuple[Spooled, Mask]:
        """Convert those rows' numbers to epoch seconds. Also returns the rows that were epoch times, so not local."""
        unit = self.format if self.format in (*_PER_SECOND, _SPREADSHEET) else self._unit(seconds, rows)
        odd = is_date = Spooled.full(len(rows), False)
        if unit == _DIGITS:
            is_date = _map_distinct(looks_like_date, seconds, rows) == 1
            odd = rows & ~is_date
        elif unit != self.format and unit in _PER_SECOND:
            if unit == "seconds":
                is_date = _dates_among_seconds(seconds, rows)
            # A stray number in a smaller unit would pass for January 1970.
            low = LARGEST_SECONDS * _PER_SECOND[unit] / 1e3 if unit != "seconds" else -np.inf
            is_outside = ((seconds < low) & (seconds != 0)) | (seconds >= LARGEST_SECONDS * _PER_SECOND[unit])
            odd = rows & ~is_date & is_outside
        bad_rows.add(
            odd, lambda row: f"the time {seconds[row]:.16g} is not in {unit}, as most in its column are", advice
        )
        converted = _read_digits(seconds, is_date, bad_rows, advice)
        if unit == _SPREADSHEET:
            converted = either(rows, blockwise(np.round, (converted - _SPREADSHEET_EPOCH) * DAY), converted)
            self.notes.append("The times were read as a spreadsheet's day numbers.")
        elif unit not in ("seconds", _DIGITS):
            converted = either(rows, converted / _PER_SECOND[unit], converted)
        return converted, rows & ~is_date & (unit in _PER_SECOND)

    def _unit(self, seconds: Spooled, rows: Mask) -> str:
        sample = np.sort(seconds.sample(rows & (seconds != 0), _SAMPLE))
        typical = float(sample[len(sample) // 2]) if len(sample) else 0
        # Day numbers and dates in digits stand out: read as epoch times, they would lie in 1970 or centuries ahead.
        if _SPREADSHEET_EPOCH <= typical < 3 * _SPREADSHEET_EPOCH:
            return _SPREADSHEET
        if not looks_like_date(typical):
            return next((unit for unit, per in _PER_SECOND.items() if typical < LARGEST_SECONDS * per), "seconds")
        if is_year_first(typical):
            return _DIGITS
        meaning, pattern = ("years", "%Y") if typical < 1e4 else ("dates", "%Y%m" if typical < 1e6 else "%d%m%Y")
        flag = self.options.flag
        raise Invalid(
            f"Times such as {typical:.0f} could be {meaning} or epoch seconds, so nothing was stored. "
            f"Say which with a pattern such as {flag('date_format', pattern)}, or {flag('date_format', 'seconds')}."
        )


def _map_distinct(function: Callable[[float], float], numbers: Spooled, rows: Mask) -> Spooled:
    """The function's value in those rows, worked out once for numbers that repeat. It is NaN in the others."""

    def apply(block: Floats, chosen: Bools) -> Floats:
        distinct, places = np.unique(block[chosen], return_inverse=True)
        values = np.full(len(block), np.nan)
        values[chosen] = np.array([function(number) for number in distinct.tolist()], np.float64)[places]
        return values

    return blockwise(apply, numbers, rows) if rows.any() else Spooled.full(len(rows), np.nan)


def _dates_among_seconds(seconds: Spooled, rows: Mask) -> Mask:
    """`date_like_rows`, with a sample of the short numbers deciding for all of them."""
    is_short = rows & (seconds > 0) & (seconds < SMALLEST_SECONDS)
    are_dates = bool(date_like_rows(seconds.sample(is_short, _SAMPLE)).any())
    suspects = (is_short & are_dates) | (rows & (seconds >= LARGEST_SECONDS))
    is_date: Mask = _map_distinct(looks_like_date, seconds, suspects) == 1
    return is_date


def _read_digits(seconds: Spooled, rows: Mask, bad_rows: BadRows, advice: str) -> Spooled:
    """Read those rows' numbers as dates."""
    causes: dict[float, str] = {}

    def read(number: float) -> float:
        try:
            return read_time(number)
        except ValueError as error:
            causes[number] = f"the time {number:.16g} {error}"
            return np.nan

    converted = _map_distinct(read, seconds, rows)
    bad_rows.add(rows & converted.is_nan(), lambda row: causes[seconds[row]], advice)
    return either(rows, converted, seconds)


def _strptime(texts: pl.Series, pattern: str) -> pl.Series:
    # Python's %f follows a point; Polars' includes it.
    times = texts.str.to_datetime(pattern.replace(".%f", "%.f"), time_unit="us", strict=False, cache=False)
    # NumPy divides exactly, where Polars would multiply by the reciprocal.
    return pl.Series(times.dt.epoch("us").to_numpy() / 1e6, nan_to_null=True)


def _iso_pattern(texts: pl.Series) -> str | None:
    """The pattern of the first text, if it is ISO 8601. Polars parses all rows with that pattern quickly."""
    match = ISO_8601.fullmatch(next(iter(texts.drop_nulls().head(1)), ""))
    if not match or not match["seconds"]:
        return None
    zone = {None: "", "Z": "Z"}.get(match["zone"], "%z")
    return f"%Y-%m-%d{match['separator']}%H:%M:%S%.f{zone}"


def _as_pattern(spelling: str) -> str:
    """DD/MM/YYYY as %d/%m/%Y."""
    codes = {"YYYY": "%Y", "YY": "%y", "MMM": "%b", "MM": "%m", "M": "%m", "DD": "%d", "D": "%d"}
    return re.sub("|".join(codes), lambda match: codes[match[0]], spelling.upper())
