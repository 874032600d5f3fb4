"""A table in which one row holds a whole order, as WooCommerce's plug-ins and the shops' APIs give it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from priorly.service.files.formats.reader import ReshapedTable, Row, TableReader
from priorly.service.files.layouts.finder import possible_headers
from priorly.service.files.layouts.header import Header
from priorly.service.files.layouts.names import normalise_name

_FIELDS = ("product_id", "sku", "name", "quantity")
_NUMBERED = re.compile(r"productitem(\d+)(id|sku|name|quantity)")
"""`Product Item 2 SKU`: a column for each field of each line."""
_PACKED = re.compile(r"lineitem\d+|lineitems")
"""`line_item_2` holds a line as `name:Apron|product_id:40|quantity:1`, and `line_items` holds a list of objects."""


def with_order_lines(table: TableReader) -> TableReader:
    """The table with a row for each line of each order, or the table itself if it holds no orders in that way."""
    for header in possible_headers(table, 3):
        if any(_NUMBERED.fullmatch(normalise_name(name)) for name in header.names) or _packed_columns(table, header):
            return _OrderLines(table, header)
    return table


def _packed_columns(table: TableReader, header: Header) -> list[int]:
    columns = [column for column, name in enumerate(header.names) if _PACKED.fullmatch(normalise_name(name))]
    has_lines = (column in table.objects or "quantity:" in "".join(header.sample(column)) for column in columns)
    return columns if any(has_lines) else []


class _OrderLines(ReshapedTable):
    """Each row has its order's columns, and then `line.product_id`, `line.sku`, `line.name` and `line.quantity`."""

    def __init__(self, source: TableReader, header: Header) -> None:
        self._numbered: dict[str, dict[str, int]] = defaultdict(dict)
        self._packed = _packed_columns(source, header)
        for column, name in enumerate(map(normalise_name, header.names)):
            if match := _NUMBERED.fullmatch(name):
                self._numbered[match[1]]["product_id" if match[2] == "id" else match[2]] = column
        of_lines = {*self._packed, *(column for fields in self._numbered.values() for column in fields.values())}
        self._of_order = [
            column
            for column in range(len(header.names))
            if column not in source.objects and source.nested.get(column, (column,))[0] not in of_lines
        ]
        names = [*(header.names[column] for column in self._of_order), *(f"line.{field}" for field in _FIELDS)]
        super().__init__(source, header.start, header.names, names)

    def rows(self, start: int, width: int) -> Iterator[Row]:
        for row in self.source_rows():
            order = [self.text(row, column) for column in self._of_order]
            # An order with no lines still gets a row, so that it is counted.
            for line in [line for line in self._lines(row) if any(line.values())] or [{}]:
                yield Row(row.line, dict(enumerate([*order, *map(line.get, _FIELDS)])), row.fault)

    def _lines(self, row: Row) -> Iterator[Mapping[str, Any]]:
        if self._numbered:
            for fields in self._numbered.values():
                yield {field: self.text(row, column) for field, column in fields.items()}
            return
        for column in self._packed:
            if isinstance(cell := row.cells.get(column), list):
                for record in (record for record in cell if isinstance(record, dict)):
                    # Shopify's `current_quantity` leaves out what was refunded or removed.
                    yield record | {"quantity": record.get("current_quantity", record.get("quantity"))}
            else:
                for line in re.split(";(?=(?:name|id|product_id):)", self.text(row, column) or ""):
                    pairs = (pair.partition(":") for pair in line.split("|"))
                    yield {key.strip().lower(): value.strip() for key, _, value in pairs}
