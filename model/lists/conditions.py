"""The conditions of `where`: parsed from text, and tested on columns of values. docs/api.md has the rules."""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from priorly.model.data import Bools, Features, FeatureType, Floats, ModelError
from priorly.model.data.date_order import AmbiguousDates
from priorly.model.data.feature_dates import Span, is_date, read_dates, read_period, resolve_dates
from priorly.model.data.features import int_if_whole, read_number
from priorly.model.data.times import DAY, is_plainly_seconds
from priorly.model.lists.columns import Column, fold

MAX_ALTERNATIVES = 1_000
"""The most values in one `a|b`."""
USER = "user."
"""A value that begins so names a feature of the user."""

_SIGN = re.compile("!=|<=|>=|==|=|<|>")
_SIGNS_IN_A_NAME = 255
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# A URL turns + into a space. A capital M is refused, since elsewhere it means months.
_NOW = re.compile(r"(?i:now)(?:(\s*[+-]\s*|\s+)(\d{1,9}(?:\.\d+)?)\s*(m|(?i:[shdwy])))?", re.ASCII)
_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}
_BOOLEANS = ("true", "yes", "1"), ("false", "no", "0")
_DATE_EXAMPLES = "Write one as 2021-02-15, 2021-02-15T10:00:00Z, now or now-30d."


class AmbiguousLabels(ModelError):
    """The feature `name` cannot be compared as dates until it is given that type, and an order of day and month."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class Comparison(NamedTuple):
    """`value` is still text, since what it means depends on the column."""

    name: str
    sign: str
    value: str


class Disjunction(NamedTuple):
    conditions: tuple[Comparison | Disjunction, ...]


def parse(condition: str | Mapping[str, Any], names: Collection[str]) -> Comparison | Disjunction:
    """A text such as `year>=1980`, or `{"any": [...]}`. `names` are those of the features."""
    if not isinstance(condition, str):
        parts = condition.get("any") if isinstance(condition, Mapping) and len(condition) == 1 else None
        if not isinstance(parts, list | tuple) or not parts:
            raise ModelError(f'A condition is text, or {{"any": [...]}} with some in it, not {condition!r:.60}.')
        return Disjunction(tuple(parse(part, names) for part in parts))
    if not (signs := list(islice(_SIGN.finditer(condition), _SIGNS_IN_A_NAME + 1))):
        raise ModelError(
            f"The condition {condition!r:.60} needs a name, one of = != < <= > >=, and a value: year>=1980."
        )
    # A feature's name may itself hold such a sign.
    sign = next((sign for sign in signs if condition[: sign.start()].strip() in names), signs[0])
    check_known(name := condition[: sign.start()].strip(), names)
    return Comparison(name, sign[0].replace("==", "="), condition[sign.end() :].strip())


def check_known(name: str, names: Collection[str]) -> None:
    if name not in names:
        raise ModelError(f"No item has had a feature {name!r:.60}. Known features: {', '.join(names) or 'none'}.")


def comparisons(conditions: Sequence[Comparison | Disjunction]) -> Iterator[Comparison]:
    for condition in conditions:
        yield from comparisons(condition.conditions) if isinstance(condition, Disjunction) else [condition]


def passing(
    conditions: Sequence[Comparison | Disjunction],
    column_of: Callable[[str], Column],
    size: int,
    now: float,
    user: Features | None = None,
) -> Bools:
    """For each item below `size`, whether all conditions hold. An item without the feature passes only `!=`.

    No item passes a comparison with a feature that the `user` lacks, or whose value does not suit the column.
    """

    def holds(condition: Comparison | Disjunction) -> Bools:
        if isinstance(condition, Disjunction):
            return reduce(operator.or_, map(holds, condition.conditions))
        column, hits = column_of(condition.name), np.zeros(size, bool)
        if not condition.value.startswith(USER):
            entries = _Test(condition, column, now).entries()
        elif (own := _entries_for(user or {}, condition, column, now)) is not None:
            entries = own
        else:
            return hits
        items = column.items[entries]
        hits[items[items < size]] = True
        return ~hits if condition.sign == "!=" else hits

    return reduce(operator.and_, map(holds, conditions), np.ones(size, bool))


def _entries_for(user: Features, comparison: Comparison, column: Column, now: float) -> Bools | None:
    if (value := user.get(comparison.value.removeprefix(USER))) is None:
        return None
    values = [value] if isinstance(value, str | int | float) else value
    texts = [str(int_if_whole(one) if isinstance(one, float) else one) for one in values]
    if len(texts) != 1 and comparison.sign in _ORDERINGS:
        return None
    try:
        return _Test(comparison, column, now, texts).entries() if texts else np.zeros(len(column.items), bool)
    except ModelError:
        return None


class _Test:
    """One comparison on one column. `!=` is tested as `=`, and turned round by the caller."""

    def __init__(self, comparison: Comparison, column: Column, now: float, texts: list[str] | None = None) -> None:
        """`texts` stand in for the comparison's value, and are taken as they are."""
        self.name, self.sign, self.value = comparison
        self.column, self.now, self.texts = column, now, texts
        self.is_ordering = self.sign in _ORDERINGS

    def entries(self) -> Bools:
        """For each entry of the column, whether it passes."""
        if not self.column.has_labels:
            read = self._number if self.column.kind is FeatureType.NUMBER else self._time
            return self._compare(self.column.values, [read(text) for text in self._alternatives()])
        labels = self._ordered_labels() if self.is_ordering else self._equal_labels()
        return labels[self.column.values.astype(np.intp)]

    def _alternatives(self) -> list[str]:
        if self.texts:
            return self.texts
        if self.column.code(self.value) is not None:
            return [self.value]
        if len(texts := self.value.split("|", MAX_ALTERNATIVES)) > MAX_ALTERNATIVES:
            raise ModelError(f"A condition on {self.name!r} has more than {MAX_ALTERNATIVES:,} values, the limit.")
        if self.is_ordering and len(texts) > 1:
            raise ModelError(f"a|b goes only with = and !=, not with {self.name}{self.sign}.")
        return [text.strip() for text in texts]

    def _compare(self, values: Floats, spans: Sequence[Span]) -> Bools:
        """A day stands for all of it, so `<=` takes it in and `>` leaves it out. NaN passes nothing."""
        starts, ends = np.array(sorted(spans)).T
        if self.is_ordering:
            bound = starts[0] if self.sign in ("<", ">=") else ends[0]
            return np.asarray(values < bound if self.sign[0] == "<" else values >= bound)
        last = np.searchsorted(starts, values, "right") - 1
        return np.asarray((last >= 0) & (values < np.maximum.accumulate(ends)[last]))

    def _number(self, text: str) -> Span:
        try:
            if math.isfinite(number := float(text)):
                return Span.at(number)
        except ValueError:
            pass
        raise ModelError(f"{self.name!r} is a number, and {text!r:.60} is not.")

    def _time(self, text: str) -> Span:
        if span := self._read_time(text):
            return span
        if is_plainly_seconds(seconds := read_number(text)):
            return Span.at(seconds)
        raise ModelError(f"{self.name!r} is a date, and {text!r:.60} is not. {_DATE_EXAMPLES}")

    def _read_time(self, text: str) -> Span | None:
        try:
            return read_span(text, self.now)
        except AmbiguousDates as error:
            raise ModelError(f"In the condition on {self.name!r}, the date {error}. {_DATE_EXAMPLES}") from None

    def _equal_labels(self) -> Bools:
        column, hits = self.column, np.zeros_like(self.column.in_use)
        texts = self._alternatives()
        hits[[code for text in texts for code in self._codes(text)]] = True
        # A date also matches its other spellings. A label that is asked for as it is stored is never refused.
        dates = [text for text in texts if is_date(text) or self._is_period(text)]
        try:
            if spans := [span for text in dates if (span := self._read_time(text))]:
                hits |= self._compare(self._label_times(), spans)
        except ModelError:
            if any(column.code(text) is None for text in dates):
                raise
        return hits

    def _codes(self, text: str) -> list[int]:
        """The label's code. Where a feature is only ever true or false, any word for the same will do."""
        column, words = self.column, [text]
        if same := next((group for group in _BOOLEANS if fold(text) in group), None):
            booleans = sum(column.code(word) is not None for group in _BOOLEANS for word in group)
            words = list(same) if booleans == column.in_use.sum() else words
        return [code for word in words if (code := column.code(word)) is not None]

    def _ordered_labels(self) -> Bools:
        """The value says how to order: as numbers, as times or as text. A label of another sort does not pass."""
        labels, in_use = self.column.labels, self.column.in_use
        [text] = self._alternatives()
        if not in_use.any():
            return in_use
        numbers, number, span = labels.numbers(len(in_use)), read_number(text), self._read_time(text)
        is_number = in_use & ~np.isnan(numbers)
        if not math.isnan(number) and not self._is_period(text):
            return self._compare(numbers, [Span.at(number)]) if is_number.any() else self._refuse("numbers")
        if span:
            return self._compare(self._label_times(), [span]) if self._is_date().any() else self._refuse("dates")
        if self.column.kind is FeatureType.LABELS:
            raise ModelError(f"{self.name!r} is a list of labels: use = for 'contains' and != for 'does not contain'.")
        is_word = in_use & ~is_number & ~self._is_date()
        if 2 * is_word.sum() < in_use.sum():
            sort = "numbers" if 2 * is_number.sum() >= (in_use & ~is_word).sum() else "dates"
            raise ModelError(f"Most labels of {self.name!r} are {sort}, and {text!r:.60} is not one.")
        compare, bound = _ORDERINGS[self.sign], fold(text)
        return np.asarray(is_word & np.array([compare(label, bound) for label in labels.texts[: len(in_use)]], bool))

    def _is_period(self, text: str) -> bool:
        """2021 is a year only where some label is a date and no number."""
        numbers = self.column.labels.numbers
        return bool(read_period(text) and (self._is_date() & np.isnan(numbers(len(self.column.in_use)))).any())

    def _is_date(self) -> Bools:
        in_use = self.column.in_use
        return np.asarray(in_use & ~np.isnan(self.column.labels.dates(len(in_use))).all(axis=1))

    def _label_times(self) -> Floats:
        labels, in_use = self.column.labels, self.column.in_use
        try:
            return resolve_dates(labels.texts, np.where(in_use[:, None], labels.dates(len(in_use)), np.nan))
        except AmbiguousDates as error:
            raise AmbiguousLabels(self.name, f"{self.name!r} holds dates as labels, and {error}.") from None

    def _refuse(self, sort: str) -> Bools:
        example = self.column.labels.texts[int(np.argmax(self.column.in_use))]
        raise ModelError(
            f"{self.name!r} has labels such as {example!r:.60}, which cannot be ordered as {sort}. "
            f"Store {sort}, or name the labels that should pass: {self.name}=a|b."
        )


def read_span(text: str, now: float) -> Span | None:
    """The time that a condition's value stands for: a moment, or a whole day, month or year."""
    if match := _NOW.fullmatch(text):
        shift = float(match[2]) * _UNITS[match[3].lower()] if match[1] else 0
        return Span.at(now - shift if "-" in text else now + shift)
    if period := read_period(text):
        return period
    if math.isnan(seconds := read_dates([text])[0]):
        return None
    return Span.at(seconds) if ":" in text else Span(seconds, seconds + DAY)
