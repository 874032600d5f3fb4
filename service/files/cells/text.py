"""Text in a cell. Export escapes what a spreadsheet would run as a formula or trim, and import undoes that."""

import re
import unicodedata
from collections.abc import Collection

from priorly.model.data.text import quoted

MISSING = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "<na>"})
"""The texts, in lower case, that mean a missing number or time. An id or a label is never read as missing."""
TOTALS = ("total", "totals", "total:", "grand total", "sum", "average", "avg", "mean", "summe", "gesamt")
"""The texts, in lower case, that head a spreadsheet's row or column of totals."""
MAY_BE_ESCAPED = r"^(?:[\s\x1c-\x1f'=]|$)|[\s\x1c-\x1f]$"
"""A pattern for Polars that finds every cell which `unescape_cell` changes."""

# Leading apostrophes are skipped, so that text which already looks escaped is escaped again and imports unchanged.
_FORMULA = re.compile(r"'*[=+\-@＝＋－＠]")
_PADDED = re.compile(r"\A'*+(?:\s|\Z)|\s'*+\Z")
_RETYPED = re.compile(r"\d+\.0|\d[.,]\d+[eE]\+\d+")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


def escape_cell(text: str) -> str:
    if _PADDED.search(text):
        return f"'{text}'"
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(cell: str | None) -> str | None:
    """A cell's text without stray spaces, or None if it is blank."""
    if not cell or not (text := cell.strip()):
        return None
    if text[0] == "'":
        if len(text) > 1 and text[-1] == "'" and _PADDED.search(text):
            return text[1:-1]
        return text[1:] if _FORMULA.match(text) else text
    # ="007" is how other programs keep a spreadsheet from retyping an id.
    if text[0] == "=" and (match := _TEXT_FORMULA.fullmatch(text)):
        return match[1] or None
    return text


def notes_on_ids(ids: Collection[str], role: str) -> list[str]:
    """Warnings about ids that another program seems to have altered, such as 7.0. They are stored as they are."""
    # One look at all of them clears the usual ids: ASCII with no space, point or comma.
    if (joined := "".join(ids)).isascii() and not any(mark in joined for mark in " .,"):
        return []
    notes = []
    if retyped := next(filter(_RETYPED.fullmatch, ids), None):
        notes.append(f"The {role} {quoted(retyped)} was kept as it is. Has another program made a number of this id?")
    odd = (id_ for id_ in ids if id_ != id_.strip() or not (id_.isascii() or unicodedata.is_normalized("NFC", id_)))
    if id_ := next(odd, None):
        notes.append(f"The {role} {id_!a} was kept as it is, so it differs from any id that only looks the same.")
    return notes


def is_missing(text: str | None) -> bool:
    return text is None or text.strip().lower() in MISSING


def is_no_date(text: str) -> bool:
    """Whether a cell means that there is no date. MySQL writes 0000-00-00 for that, and Go 0001-01-01."""
    return is_missing(text) or text.startswith(("0000-00-00", "0001-01-01"))
