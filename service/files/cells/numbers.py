"""Numbers as people write them. The decimal mark is decided once for a column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from priorly.model.data.text import quoted
from priorly.service.files.options import ImportOptions


def _spelling(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{groups} '’]\d{{3}})+|\d+"
    return re.compile(rf"(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_SPELLINGS = {"point": (".", _spelling(".", ",")), "comma": (",", _spelling(",", "."))}
_PLAIN = re.compile(r"[0-9]{1,15}\.[0-9]{1,2}")
_PARTS = re.compile(r"([+-]?)([$€£¥₹]?) ?([+-]?)([\d.,](?:[\d.,'’ eE+-]*[\d.])?)( ?[$€£¥₹%]| [A-Za-z]{1,4})?(-?)")


class ParsedNumber(NamedTuple):
    """A text's value under each decimal mark (point or comma) that fits it, and its currency or unit."""

    values: dict[str, float]
    unit: str = ""


def read(text: str) -> ParsedNumber:
    if _PLAIN.fullmatch(text):
        return ParsedNumber({"point": float(text)})
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    if len(text) > 60 or not (match := _PARTS.fullmatch(text)) or len(sign := match[1] + match[3] + match[6]) > 1:
        return ParsedNumber({})
    values = {
        mark: float(sign + re.sub(rf"[^\deE+\-{point}]", "", match[4]).replace(",", "."))
        for mark, (point, spelling) in _SPELLINGS.items()
        if spelling.fullmatch(match[4])
    }
    return ParsedNumber(values, match[2] + (match[5] or "").strip())


def is_number(text: str) -> bool:
    return bool(read(text).values)


class NumberColumn:
    """Parses the texts of one column. `grouped` is false where numbers are too small for a thousands separator."""

    def __init__(
        self, texts: Iterable[str], options: ImportOptions, separator: str | None, *, grouped: bool = True
    ) -> None:
        self.options, self.grouped = options, grouped
        self.readings = {text: read(text) for text in texts}
        readable = [reading for reading in self.readings.values() if reading.values]
        marks = {mark for reading in readable if len(reading.values) == 1 for mark in reading.values}
        self.shown = marks
        """The decimal marks that cells of this column leave no doubt about."""
        self.mark = options.decimal or (min(marks) if len(marks) == 1 else None)
        # With nothing to go by, 1.234 has a decimal point, except where semicolons suggest decimal commas.
        self.point_by_default = len(marks) < 2 and separator != ";"
        units = Counter(reading.unit for reading in readable if reading.unit)
        self.unit = max(units, key=units.__getitem__, default="")

    def value(self, text: str) -> float:
        values, unit = self.readings[text]
        if not values:
            raise ValueError(f"{quoted(text)} is not a number")
        if unit not in ("", self.unit):
            raise ValueError(f"{quoted(text)} is not in {self.unit}, as others in its column are")
        if not self.grouped or len(set(values.values())) == 1:
            return min(values.values(), key=abs)
        if self.mark:
            return values[self.mark]
        if self.point_by_default and "," not in text:
            return values["point"]
        low, high = sorted(values.values())
        raise ValueError(
            f"{quoted(text)} could be {low:g} or {high:g}: "
            f"say which with {self.options.flag('decimal', 'point')} or comma"
        )


def share_decimal_mark(columns: Sequence[NumberColumn]) -> None:
    """Columns that leave the mark open take the one that the file's others show, if those agree."""
    if len(shown := {mark for column in columns for mark in column.shown}) == 1:
        for column in columns:
            column.mark = column.mark or min(shown)
