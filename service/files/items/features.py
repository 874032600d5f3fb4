"""A column of an item file as a feature: its type is inferred from all its cells, and each is read as that type."""

import ast
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic_core import from_json

from priorly.model.data import FeatureType
from priorly.model.data.feature_dates import is_date
from priorly.model.data.features import FeatureConverter, Value, int_if_whole, is_text
from priorly.model.data.text import quoted
from priorly.service import limits
from priorly.service.files.cells.markup import has_tags, html_to_text
from priorly.service.files.cells.numbers import NumberColumn
from priorly.service.files.cells.text import is_missing, is_no_date
from priorly.service.files.formats.reader import as_text
from priorly.service.files.layouts.item_exports import NO_LABELS
from priorly.service.files.layouts.names import LIST_NAMES
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.values import check_feature

_CODE_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|sku|ean|upc|gtin|zip|isbn\d*)|code)$|[a-z]I[dD]$")
_CODE = re.compile(r"0\d+|\d{16,}")
_INTEGER = re.compile(r"-?[0-9]{1,99}")
_MIDNIGHT = re.compile(r"[T ]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?$")
_NULLS = ("\\N", "NULL", "#N/A", NO_LABELS)


def split_type(header: str) -> tuple[str, FeatureType | None]:
    """`size:label` names a feature and states its type."""
    name, _, kind = header.rpartition(":")
    return (name, FeatureType(kind)) if name and kind in tuple(FeatureType) else (header, None)


class FeatureColumn:
    """`cells` are `typed` if they come from JSON or Parquet, and otherwise text. None is a blank.

    `exact` cells are as export wrote them or as the API takes them: they are not tidied, and text is not retyped.
    In a `lenient` column no cell is bad for its type: a word among numbers makes labels of them all.
    """

    def __init__(
        self,
        name: str,
        cells: Sequence[Any],
        kind: FeatureType | None,
        options: ImportOptions,
        *,
        typed: bool,
        exact: bool = False,
        lenient: bool = False,
        separator: str | None = None,
    ) -> None:
        self.name, self.typed, self.exact, self._lenient = name, typed, exact, lenient
        counted = _counted(cells)
        self._texts = list(dict.fromkeys(cell for cell, _ in counted if type(cell) is str))
        self._values: dict[str, Value | None] = {}
        self._options, self._separator = options, separator
        self._is_list_by_name = not exact and name.lower() in LIST_NAMES
        has_bars = any("|" in text for text in self._texts)
        self._between = re.compile(r"[,;]" if self._is_list_by_name and not has_bars else r"\|")
        self._is_boolean = not typed and not exact and all(text.lower() in ("true", "false") for text in self._texts)
        self.not_a_date: str | None = None
        """A cell that kept a column of mostly dates from having that type."""
        self.kind = kind or self._infer(counted, has_bars)
        self._converter = FeatureConverter(name, self.kind)

    @cached_property
    def numbers(self) -> NumberColumn:
        return NumberColumn(self._texts, self._options, self._separator)

    def _infer(self, counted: Sequence[tuple[Any, int]], has_bars: bool) -> FeatureType:
        cells = [cell for cell, _ in counted]
        if lists := [flat_labels(cell) for cell in cells if isinstance(cell, list)]:
            is_long = any(len(str(label)) > limits.LABEL_LENGTH for labels in lists for label in labels)
            return FeatureType.TEXT if is_long else FeatureType.LABELS
        filled = [(cell, count) for cell, count in counted if not (type(cell) is str and is_missing(cell))]
        if self._holds_dates(cells):
            return FeatureType.DATE
        numeric = sum(count for cell, count in filled if _is_number(cell))
        if not self.exact:
            if any(map(has_tags, self._texts)):
                return FeatureType.TEXT
            if filled and all(type(cell) is str and _bracketed(cell) is not None for cell, _ in filled):
                return FeatureType.LABELS
            if _CODE_NAME.search(self.name) or any(map(_CODE.fullmatch, self._texts)):
                numeric = 0
            else:
                numeric += sum(
                    count for cell, count in filled if type(cell) is str and self.numbers.readings[cell].values
                )
        # A stray word among numbers is a bad cell. It must not make labels of them all.
        if numeric and numeric >= sum(count for _, count in filled) / (1 if self._lenient else 2):
            return FeatureType.NUMBER
        texts = [as_text(cell) or "" for cell in cells] or [""]
        if not self.exact and (has_bars or self._is_list_by_name):
            pieces = [piece for text in texts for piece in self._between.split(text)]
            return FeatureType.TEXT if is_text(pieces) else FeatureType.LABELS
        return FeatureType.TEXT if is_text(texts) else FeatureType.LABEL

    def _holds_dates(self, cells: Sequence[Any]) -> bool:
        if not self.exact and _CODE_NAME.search(self.name):
            return False
        texts = dict.fromkeys(as_text(cell) or "" for cell in cells)
        filled = [text for text in texts if self.exact or not is_no_date(text)]
        # If none of the first cells is a date, the rest need not be parsed.
        if not any(is_date(text) for text in filled[:20]):
            return False
        others = [text for text in filled if not is_date(text)]
        if others and 2 * len(others) <= len(filled):
            self.not_a_date = others[0]
        return not others

    def read(self, cell: Any) -> Value | None:
        """A cell's value as it is stored, or a ValueError. A date must have been rewritten as ISO 8601 already."""
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return None
        if type(cell) is not str:
            return self._checked(self._read_typed(cell))
        if cell not in self._values:
            self._values[cell] = self._checked(self._read_text(cell))
        return self._values[cell]

    def _checked(self, value: Any) -> Value | None:
        return None if value is None else self._converter.conform(check_feature(value))

    def _read_text(self, text: str) -> Any:
        if self.kind is FeatureType.NUMBER:
            if is_missing(text):
                return None
            return int(text) if _INTEGER.fullmatch(text) else int_if_whole(self.numbers.value(text))
        if self.kind is FeatureType.DATE:
            if is_no_date(text):
                return None
            # A spreadsheet or a database writes a day as its midnight.
            return text if self.exact else _MIDNIGHT.sub("", text.strip())
        if not self.exact:
            if not (text := _tidy(text)) or text in _NULLS:
                return None
            text = text.lower() if self._is_boolean else text
        if self.kind is not FeatureType.LABELS or (self.exact and self.typed):
            return text
        if (labels := _bracketed(text)) is not None:
            return labels
        return list(dict.fromkeys(label for piece in self._between.split(text) if (label := piece.strip())))

    def _read_typed(self, cell: Any) -> Any:
        if isinstance(cell, list):
            labels = flat_labels(cell)
            labels = labels if self.exact else [_tidy(label) if type(label) is str else label for label in labels]
            if self._lenient and self.kind is FeatureType.LABEL:
                return ", ".join(map(str, labels)) or None
            return " ".join(map(str, labels)) or None if self.kind is FeatureType.TEXT else labels
        if isinstance(cell, dict):
            raise ValueError(f"{quoted(cell)} is an object")
        if self.kind is FeatureType.NUMBER and _is_number(cell):
            return cell if type(cell) is int else int_if_whole(float(cell))
        return self._read_text(as_text(cell) or "") if self.kind is FeatureType.DATE else as_text(cell)


def _counted(cells: Sequence[Any]) -> list[tuple[Any, int]]:
    """The cells that are not blank, each with how often it comes. Only in a column of texts are repeats counted."""
    if set(map(type, cells)) <= {str, type(None)}:
        return [pair for pair in Counter(cells).items() if pair[0] is not None]
    return [(cell, 1) for cell in cells if cell is not None]


def _tidy(text: str) -> str:
    """Normalise accents and spaces, so that labels which look the same are equal. HTML becomes text."""
    text = html_to_text(text) if has_tags(text) else text
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float, Decimal)


def flat_labels(cells: list[Any]) -> list[Any]:
    """Lists of lists are flattened, and an object stands for its name."""
    flat = [part for cell in cells for part in (cell if isinstance(cell, list) else [cell]) if part is not None]
    return [part.get("name", part) if isinstance(part, dict) else as_text(part) for part in flat]


def _bracketed(text: str) -> list[Any] | None:
    """The labels of a list that was written into a cell as JSON, or as Python prints it."""
    if not (text.startswith("[") and text.endswith("]")) or len(text) > limits.FEATURE_BYTES_PER_ITEM:
        return None
    for parse in (from_json, ast.literal_eval):
        try:
            return flat_labels(list(parse(text)))
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
    return None


def is_nested(cells: Sequence[Any]) -> bool:
    """Whether a column holds objects, which cannot be a feature."""
    parts = (part for cell in cells for part in (flat_labels(cell) if isinstance(cell, list) else [cell]))
    return any(isinstance(part, dict) for part in parts)
