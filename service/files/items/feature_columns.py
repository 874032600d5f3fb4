"""Which columns of a table of items are features, under which names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple

from priorly.model.data import FeatureType
from priorly.model.data.text import quoted
from priorly.service import limits
from priorly.service.files.cells.markup import comma_list
from priorly.service.files.cells.text import is_missing
from priorly.service.files.formats.reader import as_text
from priorly.service.files.items.columns import Cells, ItemCells, is_blank
from priorly.service.files.items.features import flat_labels, is_nested, split_type
from priorly.service.files.items.variants import ProductRows
from priorly.service.files.layouts import names
from priorly.service.files.layouts.item_exports import SKUS
from priorly.service.files.layouts.known_export import ExportFeature, KnownExport, gather
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.names import normalise_name
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.values import RESERVED_NAMES

_YEAR_IN_TITLE = re.compile(r"\((\d{4})(?:[-–]\d*)?\)(?: \(V\))?\s*$")
_METAFIELD = re.compile(r" [(（]product\.metafields\..*", re.IGNORECASE)
_RECBOLE_TYPES = {"token": FeatureType.LABEL, "float": FeatureType.NUMBER, "token_seq": FeatureType.LABELS}
_RECBOLE_HEADER = re.compile(r"(.+):(token|float|token_seq|float_seq)")
_PROSE_NAMES = "description desc text review summary overview abstract plot about"


class FeatureCells(NamedTuple):
    """One feature's cells, at most one an item."""

    header: str
    cells: Cells
    kind: FeatureType | None = None
    """Its type, if the file's layout gives one."""
    as_sent: bool = False
    """Whether the cells are in the API's form."""
    filter_only: bool = False


class FeatureFinder:
    """A nested key, or a column that a known export ignores, is a feature only if the user gave it a type."""

    def __init__(self, layout: Layout, item_cells: ItemCells, rows: ProductRows, options: ImportOptions) -> None:
        self.layout, self.item_cells, self.rows = layout, item_cells, rows
        self.wanted = set(map(normalise_name, options.feature_types()))
        self.export = layout.export or KnownExport(name="", roles={})
        self.notes: list[str] = []
        self._taken = layout.used
        self._is_recbole = bool(layout.names) and all(map(_RECBOLE_HEADER.fullmatch, layout.names))

    def find(self, titles: Cells) -> list[FeatureCells]:
        found = list(self._of_export())
        attributes = self._attributes()
        if self.export.flags:
            found.append(self._flags(titles))
        others = list(self._other_columns())
        if self.layout.is_shop:
            # A shop's export must need no option, so a name that is taken already gets a word in front.
            for prefix, columns in (("option", attributes), ("other", others)):
                for column in columns:
                    taken = {normalise_name(name) for name in (*RESERVED_NAMES, *(other.header for other in found))}
                    is_taken = normalise_name(column.header) in taken
                    found.append(column._replace(header=f"{prefix} {column.header}") if is_taken else column)
            return found
        found += others
        headers = {normalise_name(split_type(column.header)[0]) for column in found}
        if self.export.year_in_title and "year" not in headers:
            years = {row: match[1] for row, title in titles.items() if (match := _YEAR_IN_TITLE.search(title or ""))}
            found.append(FeatureCells("year", years, FeatureType.NUMBER))
        skus = [column for column in self.layout.header.usual(names.SKUS) if column not in self.layout.used]
        if skus and SKUS.name not in headers and self.rows.disagreeing(self.item_cells[skus[0]]):
            found.append(self._feature(self.item_cells[skus[0]], SKUS))
        return found

    def _of_export(self) -> Iterator[FeatureCells]:
        for headers, feature in self.export.features.items():
            columns = self.layout.header.find_all(headers)
            self._taken.update(columns)
            plain = [column for column in columns if column not in self.item_cells.table.objects]
            if plain:
                yield self._feature(self.item_cells.first_filled(plain), feature)

    def _feature(self, cells: Cells, feature: ExportFeature) -> FeatureCells:
        def read(cell: Any) -> Any:
            if isinstance(cell, list):
                parts = [part for part in map(read, flat_labels(cell)) if not is_blank(part)]
                return (gather if feature.kind is FeatureType.LABELS else feature.join)(parts) if parts else None
            if is_blank(cell) or (feature.kind is FeatureType.NUMBER and is_missing(as_text(cell))):
                return None
            return feature.read(as_text(cell) or "")

        joined = self.rows.join({row: read(cell) for row, cell in cells.items()}, feature.join)
        if feature.filter_only and feature.join is gather:
            joined = {row: self._other_names(row, labels) for row, labels in joined.items()}
        cells = {row: None if is_blank(cell) else cell for row, cell in joined.items()}
        return FeatureCells(feature.name, cells, feature.kind, filter_only=feature.filter_only)

    def _other_names(self, row: int, labels: Sequence[str] | None) -> list[str]:
        """SKUs or addresses, as far as a list can hold them. The item's own id need not be among them."""
        kept = [label for label in labels or () if label != self.rows.ids[row] and len(label) <= limits.LABEL_LENGTH]
        if len(kept) > limits.LABELS_PER_FEATURE:
            self.notes.append(f"Of {quoted(self.rows.ids[row])}, only {limits.LABELS_PER_FEATURE:,} variants are kept.")
        return kept[: limits.LABELS_PER_FEATURE]

    def _attributes(self) -> list[FeatureCells]:
        """A feature for each name in pairs such as `Option1 Name` and `Option1 Value`, with all its values."""
        if not (pattern := self.export.attributes):
            return []
        pairs = ([*map(self.layout.header.find_all, (name.format(number) for name in pattern))] for number in count(1))
        values: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
        spellings: dict[str, str] = {}
        for (name_column, *_), (value_column, *_) in takewhile(all, pairs):
            self._taken |= {name_column, value_column}
            named, filled = self.item_cells[name_column], self.item_cells[value_column]
            for group in self.rows.rows.values():
                name = ""
                for row in group:
                    # Shopify names an option only in a product's first row, and calls the lack of options Title.
                    name = (as_text(named.get(row)) or name).lower()
                    if name not in ("", "title") and (text := as_text(filled.get(row))):
                        spelling = spellings.setdefault(normalise_name(name) or name, name)
                        values[spelling][group[0]].append(self.export.read_attribute(text))
        blanks = dict.fromkeys(self.rows.first_rows.values())
        return [
            FeatureCells(name, blanks | {row: gather(labels) for row, labels in cells.items()}, FeatureType.LABELS)
            for name, cells in values.items()
        ]

    def _flags(self, titles: Cells) -> FeatureCells:
        flags = {self.layout.names.index(flag): flag for flag in self.export.flags}
        self._taken.update(flags)
        genres = {
            row: "|".join(flag for column, flag in flags.items() if self.item_cells[column].get(row) == "1") or None
            for row in titles
        }
        return FeatureCells("genres", genres, FeatureType.LABELS)

    def _other_columns(self) -> Iterator[FeatureCells]:
        table, ignored = self.item_cells.table, []
        for column in sorted({*self.item_cells.columns, *table.nested} - self._taken):
            header = self.layout.names[column] if column < len(self.layout.names) else ""
            is_wanted = normalise_name(header) in self.wanted
            if header in names.BAD_ROW_COLUMNS or (column in table.nested and not is_wanted):
                continue
            cells = self.item_cells[column]
            is_filled = not all(map(is_blank, cells.values()))
            if self._is_ignored(header) and not is_wanted:
                ignored += [quoted(header)] * is_filled
            elif header == "features" and table.names and _is_api_form(cells):
                yield from self._as_sent(cells)
            elif table.names is not None and is_nested(list(cells.values())):
                inner = [self.layout.names[nested] for nested, (outer, _) in table.nested.items() if outer == column]
                advice = (
                    f" To keep one of its keys, give it a type, as in {quoted(inner[0] + '=label')}." if inner else ""
                )
                self.notes.append(f"{quoted(header)} holds objects, so it was left out.{advice}")
            elif self._is_recbole:
                yield from self._of_recbole(header, self.rows.join(cells))
            elif header:
                yield FeatureCells(_METAFIELD.sub("", header), self.rows.join(cells))
            elif is_filled and not self.layout.export:
                self.notes.append(f"Column {column + 1} has no name, so it was left out.")
        if ignored:
            more = f" and {len(ignored) - 8} more" if len(ignored) > 8 else ""
            self.notes.append(f"Not kept as features: {', '.join(ignored[:8])}{more}. To keep one, give it a type.")

    def _is_ignored(self, header: str) -> bool:
        return bool(self.export.ignored and re.match(self.export.ignored, normalise_name(header)))

    def _as_sent(self, cells: Cells) -> list[FeatureCells]:
        nested: dict[str, Cells] = defaultdict(dict)
        for row, cell in cells.items():
            for name, value in cell.items() if isinstance(cell, dict) else ():
                nested[name][row] = value
        self.item_cells.table.check_width(len(nested))
        return [FeatureCells(name, self.rows.join(values), as_sent=True) for name, values in nested.items()]

    def _of_recbole(self, header: str, cells: Cells) -> Iterator[FeatureCells]:
        name, _, type_ = header.rpartition(":")
        if type_ not in _RECBOLE_TYPES:
            self.notes.append(f"{quoted(header)} holds vectors, so it was left out.")
        elif type_ != "token_seq":
            yield FeatureCells(name, cells, _RECBOLE_TYPES[type_])
        elif names.is_among(name, _PROSE_NAMES):
            yield FeatureCells(name, cells, FeatureType.TEXT)
        else:
            # Spaces separate the tokens, but some of RecBole's own data sets use commas.
            split: Callable[[str], list[str]] = str.split
            split = comma_list if any(", " in (cell or "") for cell in cells.values()) else split
            lists = {row: cell and [label.strip("'\"") for label in split(cell)] for row, cell in cells.items()}
            yield FeatureCells(name, lists, FeatureType.LABELS)


def _is_api_form(cells: Cells) -> bool:
    """Whether a column named `features` holds them as objects. PHP writes an empty object as `[]`."""
    return any(isinstance(cell, dict) for cell in cells.values()) or all(map(is_blank, cells.values()))
