"""JSON Lines, and JSON documents that hold a list of records."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from pydantic_core import from_json

from priorly.service.errors import Invalid
from priorly.service.files import limits
from priorly.service.files.formats.archives import check_size
from priorly.service.files.formats.reader import ColumnChunk, Row, TableReader, text_column
from priorly.service.files.formats.text import TextFile, split_lines

_JSON = re.compile(r'\s*(?P<preamble>(?:(?:```|//).*[\r\n]\s*)*)(?:\{\s*["\'}]|\[\s*[\[{\]])')
_RECORDS_AT_ONCE = 20_000


class _InvalidJson(str):
    """Stands in for a line that is not JSON, and says why."""


class JsonReader(TableReader):
    names: list[str]

    def __init__(self, text: TextFile, document: list[Any] | None = None) -> None:
        self.text, self.name, self.notes, self.document = text, text.name, text.notes, document
        self.unit = "line" if document is None else "record"
        self.names, self._columns = [], dict[str, int]()
        self._find_nested(self.names, list(islice(self.rows(1, 0), limits.NESTED_ROWS)))

    def fraction_read(self) -> float:
        return self.text.fraction_read()

    def _parsed(self) -> Iterator[tuple[Sequence[int], list[Any]]]:
        """Line numbers and values, some at a time."""
        if self.document is not None:
            for start in range(0, len(self.document), _RECORDS_AT_ONCE):
                values = self.document[start : start + _RECORDS_AT_ONCE]
                yield range(start + 1, start + 1 + len(values)), values
            return
        first = 1
        for lines in map(split_lines, self.text.checked_blocks()):
            numbers = [number for number, line in enumerate(lines, first) if not line.isspace()]
            for start in range(0, len(numbers), _RECORDS_AT_ONCE):
                some = numbers[start : start + _RECORDS_AT_ONCE]
                yield some, [_parse(lines[number - first]) for number in some]
            first += len(lines)

    def _batches(self) -> Iterator[tuple[Sequence[int], list[dict[str, Any]], dict[int, str]]]:
        """Line numbers, records, and the faults of values that are not objects. Each new key becomes a column."""
        for lines, records in self._parsed():
            faults = {
                place: record if isinstance(record, _InvalidJson) else "it is not a JSON object"
                for place, record in enumerate(records)
                if type(record) is not dict
            }
            for place in faults:
                records[place] = {}
            for name in dict.fromkeys(chain.from_iterable(records)):
                if self._columns.setdefault(name, len(self.names)) == len(self.names):
                    self.names.append(name)
            self.check_width(len(self.names))
            yield lines, records, faults

    def rows(self, start: int, width: int) -> Iterator[Row]:
        for lines, records, faults in self._batches():
            for place, (line, record) in enumerate(zip(lines, records, strict=True)):
                yield Row(line, {self._columns[name]: value for name, value in record.items()}, faults.get(place))

    def chunks(self, start: int, width: int, columns: Sequence[int]) -> Iterator[ColumnChunk]:
        if self.nested.keys() & columns:
            yield from super().chunks(start, width, columns)
            return
        names = {column: self.names[column] for column in columns}
        for lines, records, faults in self._batches():
            texts = {
                column: text_column([record.get(name) for record in records], faults) for column, name in names.items()
            }
            yield ColumnChunk(np.array(lines, np.uint32), texts, faults)


def _parse(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        return _InvalidJson(f"it is not JSON: {error}".replace("at line 1 column", "at column"))


def _list_in(document: Any) -> list[Any] | None:
    """The records of `[...]`, or of a wrapper such as `{"count": 2, "ratings": [...]}`."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or {"item_id", "id", "asin", "parent_asin"} & document.keys():
        return None
    lists = [value for value in document.values() if value and type(value) is list and type(value[0]) is dict]
    return lists[0] if len(lists) == 1 else None


def open_json(text: TextFile) -> JsonReader | None:
    """None if the text is not JSON."""
    if not (match := _JSON.match(text.start)):
        return None
    if match["preamble"]:
        raise Invalid(f"{text.name} has a comment or a code fence above its JSON. Remove it.")
    first, *others = [line for line in split_lines(text.start) if not line.isspace()]
    # If the first line is damaged, the second can still show that the file is JSON Lines.
    lines = (first, others[0]) if others and first.lstrip().startswith("{") else ()
    if any(type(_parse(line)) is dict for line in lines):
        return JsonReader(text)
    if not others and type(record := _parse(first)) is dict and _list_in(record) is None:
        return JsonReader(text)
    if text.size > limits.DOCUMENT_BYTES:
        check_size(f"{text.name}, as one JSON document and not JSON Lines,", text.size, limit=limits.DOCUMENT_BYTES)
    document = _parse("".join(text.blocks()))
    if isinstance(document, _InvalidJson):
        if not others and "trailing characters" in document and first.startswith("{"):
            return JsonReader(text)
        raise Invalid(f"{text.name} cannot be read, since {document}.")
    records = _list_in(document)
    return JsonReader(text, [document] if records is None else records)
