"""How the export of a shop, a site or a data set is described. The modules `*_exports` list them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from priorly.model.data import FeatureType, Scale
from priorly.service.files.layouts.words import StatusRule


def first(values: Sequence[Any]) -> Any:
    return values[0]


def gather(values: Sequence[Any]) -> list[Any]:
    """All the values, and the labels of those that are lists, each once."""
    return list(dict.fromkeys(label for value in values for label in (value if isinstance(value, list) else [value])))


class ExportFeature(NamedTuple):
    """The feature that a column becomes."""

    name: str
    kind: FeatureType | None = None
    read: Callable[[str], Any] = str
    """Rewrites a cell's text."""
    join: Callable[[Sequence[Any]], Any] = first
    """Makes one value of those that are not blank in an item's rows."""
    filter_only: bool = False


@dataclass(frozen=True, kw_only=True)
class KnownExport:
    """Wherever a column is named, `a|b` gives several names, of which a file needs only one."""

    name: str
    roles: Mapping[str, str]
    """The columns of each role. Where the first is blank, the next serves. Other roles go by their usual names."""
    marks: tuple[str, ...] = ()
    """More columns by which it is recognised."""
    refusal: str | None = None
    """Why this file cannot be imported, if it cannot."""
    is_shop: bool = False
    """Then the id 0 is no id, a row with no user is a guest's, and one with no product is left out."""
    statuses: tuple[StatusRule, ...] = ()
    """The rows to leave out, beyond `STATUS_RULES`. In a file of items, those to hide."""

    scale: Scale | None = None
    unrated: str | None = None
    """The value that means no rating."""

    features: Mapping[str, ExportFeature] = field(default_factory=dict)
    attributes: tuple[str, str] | None = None
    """Numbered pairs of columns, with a feature's name and its values. `{0}` stands for the number."""
    read_attribute: Callable[[str], Any] = str
    ignored: str | None = None
    """A pattern for the start of the normalised names of columns that say nothing about what an item is."""

    header: tuple[str, ...] = ()
    """The names of the columns, for a file that has none. Then it is recognised by `first_row`."""
    first_row: str = ""
    """A pattern for the filled cells of the first row, joined by the separator."""
    flags: tuple[str, ...] = ()
    """Columns of 0 and 1 that together make the list `genres`."""
    year_in_title: bool = False

    def translated(self, others: Mapping[str, str]) -> KnownExport:
        """The same export where columns may have these other names. Any column that it does not know is ignored."""

        def widen(names: str) -> str:
            return "|".join([names, *(others[name] for name in names.split("|") if name in others)])

        return replace(
            self,
            roles={role: widen(names) for role, names in self.roles.items()},
            marks=tuple(map(widen, self.marks)),
            statuses=tuple(rule._replace(columns=widen(rule.columns)) for rule in self.statuses),
            features={widen(names): feature for names, feature in self.features.items()},
            attributes=self.attributes and (widen(self.attributes[0]), widen(self.attributes[1])),
            ignored=".",
        )
