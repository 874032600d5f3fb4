"""Items that have several rows, such as a product with its variants and images."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from priorly.service.files.bad_rows import BadRows, counted
from priorly.service.files.formats.reader import as_text
from priorly.service.files.items.columns import Cells, ItemCells, is_blank
from priorly.service.files.layouts.known_export import first
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.names import SKUS


class ProductRows:
    """Which rows make up each item. A variant that names its parent is one more row of that product."""

    def __init__(self, ids: dict[int, str], layout: Layout, item_cells: ItemCells) -> None:
        parents = _find_parents(layout, item_cells) if "parent" in layout.roles else {}
        self.variants = set(parents)
        self.orphans = {row for row, parent in parents.items() if parent not in ids or parent in parents}
        """Variants whose product the file lacks."""
        self.ids = {row: id_ for row, id_ in ids.items() if row not in parents} if parents else ids
        self.ids |= {row: ids[parent] for row, parent in parents.items() if row not in self.orphans}
        self.first_rows = dict(zip(self.ids.values(), self.ids, strict=True))
        """For each item, the product's own row. Every list by item has this order."""
        self.joined: list[list[int]] = []
        """The rows of each item that has several."""
        if len(self.first_rows) < len(self.ids):
            self.first_rows = {id_: group[0] for id_, group in self.rows.items()}
            self.joined = [group for group in self.rows.values() if len(group) > 1]

    @cached_property
    def rows(self) -> dict[str, list[int]]:
        """Each item's rows, with the product's own first."""
        rows: dict[str, list[int]] = defaultdict(list)
        for row, id_ in self.ids.items():
            rows[id_].append(row)
        return dict(rows)

    @cached_property
    def _places(self) -> dict[int, int]:
        """For each row, the position of its item."""
        if not self.joined:
            return dict(zip(self.ids, range(len(self.ids)), strict=True))
        return {row: place for place, group in enumerate(self.rows.values()) for row in group}

    def paired[T](self, entries: Sequence[T], cells: Cells) -> Iterator[tuple[T, Any]]:
        """Each of the joined cells, behind its item's entry in a list by item."""
        return zip(map(entries.__getitem__, map(self._places.__getitem__, cells)), cells.values(), strict=True)

    def by_item(self, cells: Cells, absent: Any = None) -> list[Any]:
        """The joined cells as a list by item."""
        listed = [absent] * len(self.first_rows)
        for place, cell in self.paired(range(len(listed)), cells):
            listed[place] = cell
        return listed

    def join(self, cells: Cells, join: Callable[[Sequence[Any]], Any] = first) -> Cells:
        """Leave each item one cell of a column, made of those that are not blank. It stays in the first such row."""
        if join is first and not self.joined and cells.keys() <= self.ids.keys():
            return cells
        joined = {row: cell for row, cell in cells.items() if row in self.ids}
        for group in self.joined if join is first else self.rows.values():
            present = {row: joined.pop(row) for row in group if row in joined}
            if filled := {row: cell for row, cell in present.items() if not is_blank(cell)}:
                joined[next(iter(filled))] = join(list(filled.values()))
            elif present:
                joined[min(present)] = present[min(present)]
        return joined

    def are_good(self, bad_rows: BadRows, noun: str) -> list[bool]:
        """By item, whether all its rows are good. If not, all become bad, or they would remove what a bad one has."""
        spoiled = (row for group in self.joined if bad_rows.mask[group].any() for row in group)
        bad_rows.add_each(dict.fromkeys(spoiled, f"another row of its {noun} is bad"))
        good: list[bool] = (~bad_rows.mask[list(self.first_rows.values())]).tolist()
        return good

    def notes(self, noun: str) -> list[str]:
        notes = []
        if joined := sum(len(group) - 1 for group in self.joined):
            notes.append(
                f"{counted(joined, 'row')} joined another of the same {noun}, whose first value of each column won."
            )
        if self.orphans:
            notes.append(f"Variants whose product is not in the file were left out: {len(self.orphans):,}.")
        return notes

    def disagreeing(self, cells: Cells) -> list[list[int]]:
        """For each item whose own rows differ in a column, a row for each value."""
        found = []
        for group in self.joined:
            filled = (row for row in group if row not in self.variants and not is_blank(cells.get(row)))
            if len(rows := {as_text(cells[row]): row for row in filled}) > 1:
                found.append(list(rows.values()))
        return found


def _find_parents(layout: Layout, item_cells: ItemCells) -> dict[int, int]:
    """For each variant's row that of its parent, or -1. WooCommerce names a parent by its SKU, or as `id:44`."""
    ids, skus = (
        {as_text(cell): row for row, cell in item_cells.first_filled(columns).items() if not is_blank(cell)}
        for columns in (
            layout.header.find_all("ID") or layout.columns["item"],
            layout.header.usual(SKUS, "artikelnummer ugs"),
        )
    )
    named = {row: as_text(cell) for row, cell in item_cells[layout.roles["parent"]].items()}
    return {
        row: skus.get(name, ids.get(name.removeprefix("id:"), -1))
        for row, name in named.items()
        if name and name != "0"
    }
