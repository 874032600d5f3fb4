"""The type of a feature: inferred from its first values, enforced on later ones, and converted to another.

An error's message is a clause, to which the caller adds the item that it is about.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum

from priorly.model.data.date_order import AmbiguousDates, DateOrder, infer_order
from priorly.model.data.feature_dates import format_date, is_date, read_both_orders, read_compact_day, read_dates
from priorly.model.data.times import is_iso, is_plainly_seconds
from priorly.model.data.types import ModelError

type FeatureValue = float | str | Sequence[str]
type Features = Mapping[str, FeatureValue]

type Value = int | float | str | list[str]
"""A feature's value as it is stored. A date is ISO 8601 text."""

LABEL_LENGTH = 255
"""The most characters in a label; anything longer is text."""


class FeatureType(StrEnum):
    """The type of a feature."""

    NUMBER = "number"
    LABEL = "label"
    LABELS = "labels"
    TEXT = "text"
    DATE = "date"


_WORDS_OF_A_TEXT = 6
_SHARE_OF_TEXTS = 0.2
"""The share of a feature's distinct labels that must be long for it to become text. One long brand is too few."""
_NUMBER = re.compile(r"[+-]?(?:\d{1,99}(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d\d?)?", re.ASCII)
_STORED_AS: dict[FeatureType, tuple[type, ...]] = {FeatureType.NUMBER: (int, float), FeatureType.LABELS: (list,)}
_HOLDS = {
    FeatureType.NUMBER: "numbers",
    FeatureType.LABEL: "one label an item",
    FeatureType.LABELS: "lists of labels",
    FeatureType.TEXT: "text",
    FeatureType.DATE: "dates such as 2021-02-15",
}


class FeatureTypeMismatch(ModelError):
    """A value is not of its feature's type."""


def read_number(text: str) -> float:
    """NaN unless the text is a plain number."""
    return float(text) if _NUMBER.fullmatch(text) else math.nan


def int_if_whole(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def is_text(texts: Iterable[str]) -> bool:
    """Whether these are too long for labels. Each counts once, so a much-used "Coming soon" does not decide."""
    distinct = set(texts)
    if any(len(text) > LABEL_LENGTH for text in distinct):
        return True
    return bool(distinct) and sum(len(text.split()) for text in distinct) >= _WORDS_OF_A_TEXT * len(distinct)


def outgrows_labels(new: Iterable[str], held: Iterable[str]) -> bool:
    """Whether a feature that holds labels becomes text, now that the `new` texts come."""
    distinct = {*new, *held}
    return is_text(distinct) or sum(is_text([text]) for text in distinct) >= _SHARE_OF_TEXTS * len(distinct)


def infer_kind(values: Sequence[FeatureValue]) -> FeatureType:
    """The type of a feature, from all the values that it comes with. Ambiguous dates stay labels."""
    if not all(isinstance(value, str | int | float) for value in values):
        return FeatureType.LABELS
    if not isinstance(values[0], str):
        return FeatureType.NUMBER
    texts = list(dict.fromkeys(map(str, values)))
    if all(is_date(text) for text in texts):
        with suppress(AmbiguousDates):
            read_dates(texts)
            return FeatureType.DATE
    return FeatureType.TEXT if is_text(texts) else FeatureType.LABEL


class FeatureConverter:
    """Checks values against the type of their feature, or converts them to it.

    Pass all the `values` that it will be given: the order of day and month is decided once, from all of them.
    """

    def __init__(
        self, name: str, kind: FeatureType, values: Iterable[Value] = (), order: DateOrder | None = None
    ) -> None:
        self.name, self.kind, self._order = name, kind, order
        if kind is FeatureType.DATE and order is None:
            texts = distinct_texts(values)
            # With no order, only a date that needs one is refused, when it is converted.
            with suppress(AmbiguousDates):
                self._order = infer_order(read_both_orders(texts), texts.__getitem__)

    def conform(self, value: Value) -> Value:
        """A new value in its stored form. It must have the type already, though a lone label becomes a list of one."""
        if self.kind is FeatureType.DATE:
            return self._date(value)
        if self.kind is FeatureType.LABELS and isinstance(value, str):
            return self._labels([value])
        if not isinstance(value, _STORED_AS.get(self.kind, (str,))):
            raise self._mismatch(value)
        return value

    def convert(self, value: Value) -> Value | None:
        """Convert a value that was stored under another type. An empty list becomes no value."""
        if isinstance(value, list):
            if self.kind is FeatureType.LABELS:
                return value
            if not value:
                return None
            if len(value) > 1 and self.kind is not FeatureType.TEXT:
                raise self._mismatch(value)
            value = ", ".join(value)
        text = str(int_if_whole(value) if isinstance(value, float) else value)
        if self.kind is FeatureType.LABELS:
            return self._labels(list(dict.fromkeys(label for part in text.split("|") if (label := part.strip()))))
        if self.kind is not FeatureType.NUMBER:
            return self.conform(text)
        if not abs(number := read_number(text.strip())) < 1e100:
            raise self._mismatch(value)
        return int(text) if text.lstrip("-").isdigit() else int_if_whole(number)

    def _labels(self, labels: list[str]) -> list[str]:
        if (longest := max(map(len, labels), default=0)) > LABEL_LENGTH:
            raise ModelError(f"a label has at most {LABEL_LENGTH} characters, not {longest:,}")
        return labels

    def _date(self, value: Value) -> str:
        if isinstance(value, list):
            raise self._mismatch(value)
        if is_iso(text := str(value).strip()):
            return text
        if not math.isnan(seconds := read_compact_day(text)) or is_plainly_seconds(seconds := read_number(text)):
            return format_date(seconds)
        if math.isnan(seconds := read_dates([text], self._order)[0]):
            raise self._mismatch(value)
        return format_date(seconds)

    def _mismatch(self, value: Value) -> FeatureTypeMismatch:
        return FeatureTypeMismatch(f"the feature {self.name!r} holds {_HOLDS[self.kind]}, not {value!r:.60}")


def distinct_texts(values: Iterable[Value]) -> list[str]:
    """The values as text, with each label of a list on its own, sorted."""
    return sorted({text for value in values for text in (value if isinstance(value, list) else [str(value)])})
