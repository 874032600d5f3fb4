"""Why a table's layout will not do, and what the user can do about it."""

import re

from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.files.cells.numbers import is_number
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.layouts import names
from priorly.service.files.layouts.header import Header
from priorly.service.files.layouts.layout import Layout, UnrecognisedTable
from priorly.service.files.layouts.names import OWN_NAMES, is_among, stem
from priorly.service.files.layouts.recognition import EVENTS, ITEMS, USERS, TableKind, recognise
from priorly.service.files.options import ImportOptions


def lacking_columns(
    table: TableReader, header: Header, layout: Layout, kind: TableKind, lacking: list[str], options: ImportOptions
) -> UnrecognisedTable:
    """`header` is the row that is likeliest to be one."""
    flag, hints = options.flag, []
    if kind is EVENTS:
        if _holds_items(table, header, layout, lacking, options):
            hints.append(f"It looks like a file of items: import those with {options.command('items')}.")
        elif "item" in lacking and _holds_users(header):
            hints.append(f"It looks like a file of users: import those with {options.command('users')}.")
        if lacking == ["user"] or ("user" in lacking and "amount" in layout.roles):
            hints.append(f"If it is all one person's, say whose with {flag('user', 'ID')}.")
        if "rating" in lacking and (not hints or "amount" in layout.roles) and "rating" not in layout.named:
            hints.append(
                f"If its rows are interactions, such as purchases or views, say which with {flag('kind', 'consumed')}, "
                "viewed or wanted."
            )
        if _is_wide(header) and "rating" in lacking and not {"user", "item"} <= layout.roles.keys():
            hints.append(f"If it has a row for each person and a column for each item, use {flag('wide')}.")
    elif len(header.names) in (3, 4) and all(map(is_number, header.names[2:])):
        hints.append(f"If these are ratings, import them with {options.command('ratings')}.")
    hints.append(f"Name the columns with {flag('columns', kind.example)}; a number counts from the left.")
    found = ", ".join(map(quoted, header.names[:40])) or "nothing"
    return UnrecognisedTable(
        f"{table.name} has no column for the {' or the '.join(lacking)}. Found: {found}. {' '.join(hints)}"
    )


def _holds_items(
    table: TableReader, header: Header, layout: Layout, lacking: list[str], options: ImportOptions
) -> bool:
    first_row = (table.separator or "").join(header.names)
    if any(export.header and re.fullmatch(export.first_row, first_row) for export in ITEMS.exports):
        return True
    as_items = recognise(header, ITEMS, options, {})
    has_events = layout.export or {"user", "interaction", "order"} & layout.roles.keys()
    is_described = "title" in as_items.roles or "rating" in lacking
    return "item" in as_items.roles and bool(as_items.export or (is_described and not has_events))


def _is_wide(header: Header) -> bool:
    columns = [sample for column in range(1, len(header.names)) if (sample := header.sample(column))]
    return sum(all(map(is_number, sample)) for sample in columns) >= max(2, len(columns) / 2)


def check_layout(table: TableReader, layout: Layout, kind: TableKind, options: ImportOptions) -> None:
    """Refuse a layout that has the needed columns, but contradicts itself or the options."""
    flag = options.flag
    if layout.export and layout.export.refusal:
        raise UnrecognisedTable(f"{table.name} cannot be used, since {layout.export.refusal}.")
    named = [column for role, column in layout.roles.items() if role in layout.named]
    exported = [column for role, column in layout.roles.items() if role in kind.needed and role not in layout.named]
    if len({*named, *exported}) < len(named) + len(exported):
        raise Invalid(f"{flag('columns')} gives one column two roles.")
    if options.user is not None and "user" in layout.roles:
        name = quoted(layout.name_of("user"))
        raise Invalid(f"{table.name} names its users in the column {name}, so leave out {flag('user')}.")
    if options.kinds and "interaction" not in layout.roles:
        raise UnrecognisedTable(
            f"{table.name} has no column with the words of {flag('kinds')}. "
            f"Name it with {flag('columns', 'kind=NAME')}."
        )
    for role in layout.roles.keys() & kind.roles.keys() - layout.named:
        name = layout.name_of(role)
        rivals = [other for other in layout.names if stem(other) == stem(name)]
        is_settled = name in OWN_NAMES or (layout.export and role in layout.export.roles)
        if name and (rivals.count(name) > 1 or (len(rivals) > 1 and not is_settled)):
            raise Invalid(
                f"{table.name} has more than one column like {quoted(name)}. "
                f"Choose one by its number, as in {flag('columns', f'{role}={layout.roles[role] + 1}')}."
            )


def check_is_of_its_kind(table: TableReader, layout: Layout, kind: TableKind, options: ImportOptions) -> None:
    """Refuse a file that was sent as items or as users, and holds something else."""
    header, (role,) = layout.header, kind.needed
    is_own = header.is_own_of_users if kind is USERS else header.is_own and "hidden" in header.names
    if role in layout.named or layout.export or is_own:
        return
    what: str | None
    if what := _as_events(layout, kind):
        other = EVENTS
    elif kind is ITEMS and _holds_users(header):
        what, other = "a file of users", USERS
    elif kind is USERS and _holds_only_items(header):
        what, other = "a file of items", ITEMS
    else:
        return
    raise UnrecognisedTable(
        f"{table.name} looks like {what}. Import it with {options.command(other.noun)}. "
        f"If it does describe {kind.noun}, name their id with {options.flag('columns', f'{role}=NAME')}."
    )


def _as_events(layout: Layout, kind: TableKind) -> str | None:
    """What the file looks like, if that is ratings, reviews or orders."""
    header = layout.header
    events = recognise(header, EVENTS, ImportOptions(), {})
    roles = events.roles
    if events.export or header.usual("lineitems lineitem1 productitem1id productitem1sku productitem1name"):
        return f"a file of ratings or orders{f' from {events.export.name}' if events.export else ''}"
    if "item" not in roles or not is_among(events.name_of("user"), names.EVENT_ROLES["user"]):
        return None
    item, signs = roles["item"], [role for role in ("rating", "interaction", "order") if role in roles]
    if kind is USERS:
        # A user can have a title, a score or the id of their team, but then has one row.
        names_item = is_among(events.name_of("item"), names.ITEM_IDS, names.ITEM_NOUNS)
        is_described = not (names_item and (signs or "time" in roles or header.varies(item, roles["user"])))
    else:
        # A catalogue can name each item's seller and its average rating, but then it has a title and no item twice.
        is_described = "title" in layout.roles and not header.usual(names.REVIEW_MARKS)
        is_described &= item in (layout.roles.get("item"), layout.roles.get("title"))
        is_described |= not signs and len(header.names) > len(roles) and item == layout.roles.get("item")
        is_described &= not header.varies(roles["user"], layout.roles.get("item", item))
    shown = " and ".join(events.describe(roles[role]) for role in ("user", *signs))
    return None if is_described else f"a file of ratings or interactions, since it has {shown}"


def _holds_users(header: Header) -> bool:
    if header.usual(names.ITEM_IDS, names.ITEM_NOUNS, names.TITLES):
        return False
    has_only_user_id = header.usual(names.USER_IDS) and not header.usual("id", names.EVENT_ROLES["rating"])
    return bool(has_only_user_id or (header.usual(names.EMAILS) and header.usual(names.PERSONAL)))


def _holds_only_items(header: Header) -> bool:
    has_users = header.usual(names.USER_IDS, names.LOGINS, names.EMAILS)
    return not has_users and bool(header.usual(names.ITEM_IDS, names.TITLES, "handle price"))
