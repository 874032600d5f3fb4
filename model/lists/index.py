"""What lists need to know of the catalogue. The library and the service each have their own."""

from collections.abc import Collection, Sequence
from typing import Protocol

from priorly.model.data import Bools, Features, Ints
from priorly.model.data.ids import Id
from priorly.model.lists.columns import ListedLabels, RowColumn
from priorly.model.lists.spec import Where


class ItemIndex(Protocol):
    """Every array has an entry for each row of the model."""

    @property
    def listable(self) -> Bools:
        """The items that a list may have."""

    @property
    def arrivals(self) -> Ints:
        """Numbers that rise in the order in which the items came."""

    @property
    def feature_names(self) -> Collection[str]: ...

    def rows_of(self, items: Sequence[Id]) -> Ints:
        """`UNKNOWN_ITEM` for an id that is not in the catalogue."""

    def ids_at(self, rows: Ints) -> Sequence[Id]: ...

    def passing(self, where: Where, user: Features) -> Bools:
        """The items that meet all the conditions, for a user with these features."""

    def column(self, feature: str) -> RowColumn:
        """An unknown name is an error."""

    def listed_labels(self, feature: str) -> ListedLabels:
        """Of a known feature."""
