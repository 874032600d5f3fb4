"""Cursors of listings that go in the order of row ids."""

from collections.abc import Callable, Sequence

from priorly.service.errors import Invalid

NOT_A_CURSOR = "cursor: this is not a `next_cursor` that this route gave."


def position(cursor: str | None) -> int:
    """The row id after which the listing goes on."""
    if not cursor:
        return 0
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 12 and int(cursor) < 2**31):
        raise Invalid(NOT_A_CURSOR)
    return int(cursor)


def split_page[T](
    rows: Sequence[T], limit: int, position_of: Callable[[T], int | str]
) -> tuple[Sequence[T], str | None]:
    """The page, and its `next_cursor`, from up to `limit + 1` rows."""
    return rows[:limit], str(position_of(rows[limit - 1])) if len(rows) > limit else None
