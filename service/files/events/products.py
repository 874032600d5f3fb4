"""Which stored product a row means, where it names a variant's SKU, or the product in several ways."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, reduce

from priorly.model.data.text import quoted
from priorly.service.files.bad_rows import counted
from priorly.service.files.cells.spooled import Mask
from priorly.service.files.events.columns import EventColumns
from priorly.service.files.events.encoded import EncodedColumn
from priorly.service.files.layouts import names
from priorly.service.files.layouts.item_exports import OTHER_IDS, SKUS
from priorly.service.files.layouts.known_export import gather
from priorly.service.store import features, items
from priorly.service.store.database import Database


def _unambiguous(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, set[str]] = defaultdict(set)
    for key, item in pairs:
        found[key].add(item)
    return {key: min(named) for key, named in found.items() if len(named) == 1}


class StoredProducts:
    """Finds stored items by their other names. Each index is read from the database when it is first needed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        with database.reading() as connection:
            self._features = list(features.every(connection))
        self.has_aliases = not {SKUS.name, OTHER_IDS.name}.isdisjoint(self._features)

    @cached_property
    def _titles(self) -> dict[str, str]:
        """An item with no title may be one that an earlier order created, so it is not taken for a product."""
        with self._database.reading() as connection:
            return {name: title for _, name, title, *_ in items.changed_since(connection, 0) if name and title}

    @cached_property
    def _by_title(self) -> dict[str, str]:
        return _unambiguous((title.casefold(), name) for name, title in self._titles.items())

    @cached_property
    def _by_sku(self) -> dict[str, str]:
        return self._by_feature(name for name in self._features if names.is_among(name, SKUS.name, names.SKUS))

    @cached_property
    def _by_other_id(self) -> dict[str, str]:
        return self._by_feature(name for name in self._features if name == OTHER_IDS.name)

    def _by_feature(self, feature_names: Iterable[str]) -> dict[str, str]:
        with self._database.reading() as connection:
            return _unambiguous(
                (str(label), item.name)
                for feature in feature_names
                for item in items.having(connection, feature)
                for label in gather([item.features[feature]])
            )

    def finder(self, header: str) -> Callable[[str], str | None]:
        """What finds a product by a cell of that column."""
        if names.is_among(header, names.SKUS):
            return lambda sku: self._by_sku.get(sku.removeprefix("'")) or (sku if sku in self._titles else None)
        if names.stem(header).endswith(("name", "title")):
            return self._find_by_title
        if names.stem(header).endswith(("url", "link")):
            return lambda url: self._find_by_id(url.partition("?")[0].rstrip("/").rpartition("/")[2])
        return self._find_by_id

    def _find_by_id(self, id_: str) -> str | None:
        if id_ in self._titles:
            return id_
        # Digits are more likely another product's id than this one's SKU.
        return self._by_other_id.get(id_) or (None if id_.isdigit() else self._by_sku.get(id_))

    def _find_by_title(self, title: str) -> str | None:
        """An order's line puts the variant behind the title, as in `Apron - Large`."""
        if title in self._titles:
            return title
        while title and title.casefold() not in self._by_title:
            title = title.rpartition(" - ")[0]
        return self._by_title.get(title.casefold())


class ItemColumn:
    """Each row's item: the stored product that one of its columns names, or else the first that is not blank."""

    def __init__(self, columns: EventColumns, products: StoredProducts | None) -> None:
        layout = self._layout = columns.layout
        chosen = {layout.names[column]: columns[column] for column in layout.columns["item"]}
        # Google Analytics writes "(not set)" in an event that concerns no item.
        nothing = "0" if layout.is_shop else None if layout.header.is_own else "(not set)"
        chosen = {name: column.map(lambda text: None if text == nothing else text) for name, column in chosen.items()}
        self._written = self.ids = reduce(EncodedColumn.or_else, chosen.values())
        self._found: EncodedColumn | None = None
        is_product = (
            layout.is_shop
            or "order" in layout.roles
            or any(names.is_among(name, names.SECOND_ITEM_IDS) for name in chosen)
        )
        is_as_stored = layout.header.is_own or (layout.export and not layout.is_shop)
        if products and (is_product or products.has_aliases) and not is_as_stored:
            found = (column.map(products.finder(name)) for name, column in chosen.items())
            self._found = reduce(EncodedColumn.or_else, found)
            self.ids = self._found.or_else(self._written)

    def notes(self, rows: Mask) -> list[str]:
        if self._found is None:
            return []
        notes, is_found = [], self._found.where(bool)
        written = set(self._written.texts)
        if (renamed := rows & self._found.where(lambda id_: id_ is not None and id_ not in written)).any():
            row = renamed.first()
            notes.append(
                "A row that names a variant, or a product in another way, counts for the stored product: "
                f"{quoted(self._written[row])} for {quoted(self._found[row])}."
            )
        if self._layout.is_shop and (unknown := rows & ~is_found).any():
            notes.append(
                f"No stored product fits {counted(unknown.count(), 'row')}, such as "
                f"{quoted(self._written[unknown.first()])}, so each of those names is an item of its own. "
                "Import the products first, so that a variant counts for its product."
            )
        return notes
