"""The layout that one header gives: the columns that the user named, then a known export's, then the usual names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from priorly.service.files.layouts import names
from priorly.service.files.layouts.event_exports import EVENT_EXPORTS
from priorly.service.files.layouts.guesses import Roles, guess_event_roles
from priorly.service.files.layouts.header import Header
from priorly.service.files.layouts.item_exports import ITEM_EXPORTS
from priorly.service.files.layouts.known_export import KnownExport
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.user_exports import USER_EXPORTS
from priorly.service.files.layouts.words import DRAFT_RULE, STATUS_RULES
from priorly.service.files.options import ImportOptions


@dataclass(frozen=True)
class TableKind:
    """What a table should hold, and how its columns are recognised."""

    noun: str
    roles: Mapping[str, str]
    """The roles that a user can name, each with its usual names."""
    needed: tuple[str, ...]
    exports: Sequence[KnownExport]
    files: Sequence[str]
    example: str


EVENTS = TableKind(
    "ratings",
    names.EVENT_ROLES,
    ("user", "item", "rating"),
    EVENT_EXPORTS,
    names.EVENT_FILES,
    "user=NAME,item=NAME,rating=NAME,time=NAME",
)
ITEMS = TableKind("items", names.ITEM_ROLES, ("item",), ITEM_EXPORTS, names.ITEM_FILES, "item=NAME,title=NAME")
USERS = TableKind("users", names.USER_ROLES, ("user",), USER_EXPORTS, names.USER_FILES, "user=NAME")


def recognise(
    header: Header,
    kind: TableKind,
    options: ImportOptions,
    given: Mapping[str, str],
    export: KnownExport | None = None,
) -> Layout:
    """`given` has the name or the number of a column for some roles."""
    roles = Roles()
    for role, name in given.items():
        column = int(name) - 1 if name.isdecimal() and 0 < int(name) <= len(header.names) else header.find(name)
        roles[role] = [] if column is None else [column]
    export = export or _export_of(header, kind)
    if export and roles.get("rating") and roles["rating"][0] not in header.find_all(export.roles.get("rating", "")):
        export = None
    for role, columns in export.roles.items() if export else ():
        if role not in roles and (found := header.find_all(columns)):
            roles[role] = found
    if kind is EVENTS:
        guess_event_roles(header, roles, options)
    else:
        for role, usual in kind.roles.items():
            roles.fill(role, header.usual(usual))

    status = roles.pop("status", None)
    rules = [*(STATUS_RULES if kind is EVENTS else ()), *(export.statuses if export else ())]
    rules += [DRAFT_RULE] if status and kind is ITEMS else []
    if status is None:
        statuses = [(column, rule) for rule in rules for column in header.find_all(rule.columns)]
    else:
        statuses = [(column, rule) for rule in rules for column in status if rule.columns.startswith("status|")]
    order = [*kind.roles, *roles]
    columns_by_role = {role: roles[role] for role in sorted(roles, key=order.index) if roles[role]}
    return Layout(header, columns_by_role, export, frozenset(given), statuses)


def _export_of(header: Header, kind: TableKind) -> KnownExport | None:
    if header.is_own:
        return None
    for export in kind.exports:
        marks = [*export.marks, *(export.roles[role] for role in kind.needed if role in export.roles)]
        ids = header.find_all(export.roles.get("item", ""))
        has_better_id = "item_id" in header.names and header.find("item_id") not in ids
        if not export.header and (export.is_shop or not has_better_id) and all(map(header.find_all, marks)):
            return export
    return None
