"""A column of an item file as a feature: its type is told from all its cells, and each is then read as that type."""

import ast
import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic_core import from_json

from priorly.model.data import Kind
from priorly.service import limits
from priorly.service.files import known
from priorly.service.files.cells import is_missing
from priorly.service.files.formats.table import as_text
from priorly.service.files.numbers import Numbers
from priorly.service.files.options import Options
from priorly.service.values import Value, check_feature, conform, infer_kind, quoted

_CODE_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|sku|ean|upc|gtin|zip|isbn\d*)|code)$|[a-z]I[dD]$")
_CODE = re.compile(r"0\d+|\d{16,}")
_NULLS = ("\\N", "NULL", "#N/A")


def split_type(header: str) -> tuple[str, Kind | None]:
    """`size:label` names a feature and states its type."""
    name, _, kind = header.rpartition(":")
    return (name, Kind(kind)) if name and kind in tuple(Kind) else (header, None)


class Column:
    """`cells` are text if they come from a grid, and otherwise typed. None is a blank.

    `exact` cells are as export wrote them, and are not tidied.
    """

    def __init__(
        self,
        name: str,
        cells: Sequence[Any],
        kind: Kind | None,
        options: Options,
        *,
        typed: bool,
        exact: bool = False,
        separator: str | None = None,
    ) -> None:
        self.name, self.typed, self.exact = name, typed, exact
        cells = [cell for cell in cells if cell is not None]
        self._texts = list(dict.fromkeys(cell for cell in cells if type(cell) is str))
        self._options, self._separator = options, separator
        self._is_list_by_name = not exact and name.lower() in known.LIST_NAMES
        has_bars = any("|" in text for text in self._texts)
        self._between = re.compile(r"[,;]" if self._is_list_by_name and not has_bars else r"\|")
        self._is_boolean = not typed and not exact and all(text.lower() in ("true", "false") for text in self._texts)
        self.kind = kind or self._infer(cells, has_bars)

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self._texts, self._options, self._separator)

    def _infer(self, cells: Sequence[Any], has_bars: bool) -> Kind:
        if self.typed:
            lists = [_labels(cell) for cell in cells if isinstance(cell, list)]
            if lists:
                return (
                    Kind.TEXT
                    if any(len(str(label)) > limits.LABEL_LENGTH for labels in lists for label in labels)
                    else Kind.LABELS
                )
            numeric, filled = (
                sum(map(_is_number, cells)),
                sum(not (type(cell) is str and is_missing(cell)) for cell in cells),
            )
        else:
            texts = [text for text in cells if not is_missing(text)]
            is_code = _CODE_NAME.search(self.name) or any(map(_CODE.fullmatch, self._texts))
            numeric, filled = (
                0 if is_code else sum(bool(self.numbers.readings[text].values) for text in texts),
                len(texts),
            )
            if texts and all(_bracketed(text) is not None for text in self._texts if not is_missing(text)):
                return Kind.LABELS
        # A stray word among numbers is a bad cell. It must not make labels of them all, since a type is for good.
        if numeric and 2 * numeric >= filled:
            return Kind.NUMBER
        texts = [as_text(cell) or "" for cell in cells] or [""]
        if has_bars or (self._is_list_by_name and not self.typed):
            pieces = [piece for text in texts for piece in self._between.split(text)]
            return Kind.LABELS if infer_kind(pieces) is Kind.LABEL else Kind.TEXT
        return infer_kind(texts)

    def read(self, cell: Any) -> Value | None:
        """Raises ValueError."""
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return None
        value = self._read_text(cell) if type(cell) is str else self._read_typed(cell)
        return None if value is None else conform(self.name, check_feature(value), self.kind)

    def _read_text(self, text: str) -> Any:
        if self.kind is Kind.NUMBER:
            if is_missing(text):
                return None
            number = (
                int(text)
                if text.isascii() and text.lstrip("-").isdigit() and len(text) < 100
                else self.numbers.value(text)
            )
            return int(number) if abs(number) < 2**53 and number == int(number) else number
        if not self.typed and not self.exact:
            if text in _NULLS:
                return None
            text = text.lower() if self._is_boolean else unicodedata.normalize("NFC", text).replace("\xa0", " ")
        if self.kind is not Kind.LABELS:
            return text
        if (labels := _bracketed(text)) is not None:
            return labels
        labels = [label for piece in self._between.split(text) if (label := piece.strip())]
        return None if text == known.NO_LABELS and not self.exact else list(dict.fromkeys(labels))

    def _read_typed(self, cell: Any) -> Any:
        if isinstance(cell, list):
            labels = _labels(cell)
            return " ".join(map(str, labels)) or None if self.kind is Kind.TEXT else labels
        if isinstance(cell, dict):
            raise ValueError(f"{quoted(cell)} is an object")
        if self.kind is Kind.NUMBER and _is_number(cell):
            return float(cell) if isinstance(cell, Decimal) else cell
        return as_text(cell)


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float, Decimal)


def _labels(cells: list[Any]) -> list[Any]:
    """Lists of lists are flattened, and an object stands for its name."""
    flat = [part for cell in cells for part in (cell if isinstance(cell, list) else [cell]) if part is not None]
    return [part.get("name", part) if isinstance(part, dict) else as_text(part) for part in flat]


def _bracketed(text: str) -> list[Any] | None:
    """The labels of a list that was written into a cell as JSON, or as Python prints it."""
    if not (text.startswith("[") and text.endswith("]")) or len(text) > limits.FEATURE_BYTES_PER_ITEM:
        return None
    for parse in (from_json, ast.literal_eval):
        try:
            return _labels(list(parse(text)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def is_nested(cells: Sequence[Any]) -> bool:
    """Whether a column holds objects, which are no feature."""
    parts = (part for cell in cells for part in (_labels(cell) if isinstance(cell, list) else [cell]))
    return any(isinstance(part, dict) for part in parts)
