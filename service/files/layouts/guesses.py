"""Which columns fill the roles that neither the user nor a known export has settled."""

import re
from collections.abc import Iterable

from priorly.service.files.layouts import names
from priorly.service.files.layouts.header import Header
from priorly.service.files.layouts.names import EVENT_ROLES, is_among, stem
from priorly.service.files.layouts.words import KIND_WORDS, normalise_word
from priorly.service.files.options import ImportOptions

_ID_NAME = re.compile(r"(?i:[\W_]u?id|objectid)$|[a-z]I[dD]$|\bids\.")
_PUBLICATION = re.compile("publi|releas", re.IGNORECASE)


class Roles(dict[str, list[int]]):
    """The columns of each role so far. A role with an empty list is to have none."""

    def free(self, candidates: Iterable[int]) -> list[int]:
        taken = {column for columns in self.values() for column in columns}
        return [column for column in dict.fromkeys(candidates) if column not in taken]

    def fill(self, role: str, candidates: Iterable[int]) -> None:
        """Give a role that is still open the first candidate that has no role."""
        if role not in self and (free := self.free(candidates)):
            self[role] = free[:1]


def guess_event_roles(header: Header, roles: Roles, options: ImportOptions) -> None:
    _guess_user(header, roles, options)
    roles.fill("rating", header.usual(EVENT_ROLES["rating"]))
    _guess_kinds(header, roles, options)
    # Beside a kind, a `value` is a price or a share of a video. It is a rating only in a row that says so.
    roles.fill("value" if roles.get("interaction") else "rating", header.usual(names.VAGUE_RATINGS))
    times = header.usual(EVENT_ROLES["time"])
    roles.fill("time", (column for column in times if options.date_format or _holds_times(header, column)))
    if options.kind or roles.get("interaction") or not roles.get("rating"):
        roles.fill("order", header.usual(EVENT_ROLES["order"]))
        # In an order, an amount is money and a weight is the parcel's.
        roles.fill("amount", header.usual(names.COUNTS, "" if roles.get("order") else names.VAGUE_COUNTS))
    _guess_item(header, roles)
    if roles.get("item") and is_among(header.names[roles["item"][0]], names.TITLES, names.WORKS):
        roles["identifying"] = roles.free(header.usual(names.IDENTIFYING))


def _guess_user(header: Header, roles: Roles, options: ImportOptions) -> None:
    if options.user is not None:
        # A file that names its users contradicts the option, and is refused once that is found.
        roles.fill("user", header.usual(names.USER_IDS, names.LOGINS, names.DISPLAY_NAMES))
        return
    emails = header.usual(names.EMAILS)
    display_names = header.usual(names.DISPLAY_NAMES)
    if emails or header.usual(names.REVIEW_MARKS):
        display_names += header.usual(names.REVIEW_AUTHORS)
    sessions = header.usual(names.SESSIONS)
    roles.fill("user", [*header.usual(names.USER_IDS, names.LOGINS), *emails, *display_names, *sessions])
    if not roles.get("user"):
        return
    roles["user"] += roles.free([*emails[:1], *sessions[:1]])
    if others := roles.free(display_names):
        roles["name"] = others[:1]


def _guess_kinds(header: Header, roles: Roles, options: ImportOptions) -> None:
    own_words = options.kind_words()

    def share_known(column: int, known: Iterable[str]) -> float:
        words = list(map(normalise_word, header.sample(column)))
        return sum(word in known for word in words) / max(len(words), 1)

    plain, vague = header.usual(names.KINDS), header.usual(names.VAGUE_KINDS)
    roles.fill("interaction", (column for column in plain if header.names[column] == "interaction"))
    known = KIND_WORDS.keys() | own_words.keys()
    roles.fill("interaction", (column for column in plain + vague if share_known(column, known) >= 0.5))
    if own_words:
        spelled = {word for word in own_words if not word.isdigit()}
        with_words = [column for column in range(len(header.names)) if share_known(column, spelled)]
        roles.fill("interaction", with_words + plain + vague)
    elif not roles.get("rating") and not options.kind:
        roles.fill("interaction", plain)


def _holds_times(header: Header, column: int) -> bool:
    """In a list of works, a `Date` may be when each was published."""
    name, sample = header.names[column], header.sample(column)
    are_years = 2 * sum(bool(re.fullmatch(r"c?[12]\d{3}\??", text)) for text in sample) > len(sample)
    is_vague = is_among(name, names.VAGUE_TIMES) and bool(header.usual(names.TITLES, names.WORKS, "isbn"))
    return not _PUBLICATION.search(name) and not (are_years and is_vague)


def _guess_item(header: Header, roles: Roles) -> None:
    if "item" in roles:
        return
    titles = header.usual(names.ITEM_NOUNS, names.TITLES)
    has_title = bool(titles or header.usual("name"))
    if header.usual(names.REVIEW_MARKS, "revieweremail"):
        titles = [column for column in titles if stem(header.names[column]) != "title"]
    if not (ids := header.usual(names.ITEM_IDS)) and not any(stem(header.names[column]) == "item" for column in titles):
        ids = _other_ids(header, roles, titles)
    roles.fill("item", [*ids, *header.usual(names.ITEM_NOUNS, names.ITEM_LINKS if has_title else ""), *titles])
    if roles.get("item") and header.names[roles["item"][0]] != "item_id":
        roles["item"] += roles.free(header.usual(names.SECOND_ITEM_IDS))


def _other_ids(header: Header, roles: Roles, titles: list[int]) -> list[int]:
    """Columns such as `series_id` or `id`, unless they are seen to be of something other than the item."""
    first_user = min(roles.get("user") or [-1])
    found = []
    for column in roles.free(range(len(header.names))):
        name, sample = header.names[column], header.sample(column)
        if stem(name) == "id":
            # An `id` that never repeats, and stands before the user, is the row's own.
            is_id = column > first_user or len(set(sample)) < len(sample)
        else:
            is_id = bool(_ID_NAME.search(name.partition(":")[0]))
            is_id &= not any(noun in stem(name) for noun in names.NOT_ITEMS.split())
        if is_id and sample and not any(header.varies(title, column) for title in titles[:1]):
            found.append(column)
    return found if titles or len(found) == 1 else []
