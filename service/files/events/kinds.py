"""What each row is: a rating, an interaction of some kind with its amount, or a row to leave out."""

import math

from priorly.model.data import InteractionKind
from priorly.model.data.text import quoted
from priorly.service import limits
from priorly.service.files.cells.numbers import NumberColumn
from priorly.service.files.cells.spooled import Mask, Spooled, either
from priorly.service.files.cells.text import is_missing
from priorly.service.files.events.columns import EventColumns
from priorly.service.files.events.encoded import EncodedColumn
from priorly.service.files.layouts import names
from priorly.service.files.layouts.words import CANCELLED, KIND_WORDS, RATING, SKIP, normalise_word

_KINDS = {kind.name.lower(): kind.value for kind in InteractionKind}
_WORDS_SHOWN = 12


def read_meanings(columns: EventColumns, notes: list[str]) -> EncodedColumn:
    """For each row, one of the meanings in `KIND_WORDS`. A word that has none stays as it is."""
    layout, options = columns.layout, columns.options
    if "interaction" not in layout.roles:
        is_order = "order" in layout.roles and "rating" not in layout.roles and not options.kind
        if is_order:
            notes.append("Each line of an order was read as consumed.")
        return EncodedColumn.constant("consumed" if is_order else options.kind, columns.count)
    words = columns.of("interaction").map(lambda word: None if is_missing(word) else word)
    known = options.kind_words() if options.kind else KIND_WORDS | options.kind_words()
    meanings = words.map(lambda word: known.get(normalise_word(word), options.kind or word))
    read = [
        f"{quoted(word)} {'left out' if meaning in (SKIP, CANCELLED) else f'as {meaning}'}"
        for word, meaning in zip(words.texts, meanings.texts, strict=True)
        if word != meaning
    ]
    if read:
        notes.append(
            f"Kinds: {', '.join(read[:_WORDS_SHOWN])}. To change one, use {options.flag('kinds', 'WORD=KIND')}."
        )
    return meanings.or_else(EncodedColumn.constant(options.kind, columns.count)) if options.kind else meanings


def read_kinds(columns: EventColumns, meanings: EncodedColumn, rows: Mask) -> Spooled:
    """Each row's `InteractionKind`."""

    def kind(meaning: str | None) -> float:
        if meaning not in _KINDS:
            raise ValueError(f"the kind {quoted(meaning)} is not known")
        return _KINDS[meaning]

    unknown = [word for word in meanings.texts if word and word not in KIND_WORDS.values()][:_WORDS_SHOWN]
    example = ",".join(f"{word if word.isprintable() else 'WORD':.30}=KIND" for word in unknown)
    advice = (
        f"Say what its words mean with {columns.options.flag('kinds', example)}. "
        f"A KIND is {', '.join(_KINDS)} or {RATING}, or {SKIP} to leave those rows out."
    )
    return meanings.codes.look_up(meanings.convert(rows, kind, columns.bad_rows, advice))


def rows_by_status(columns: EventColumns) -> dict[str, Mask]:
    """The rows that the layout's rules single out, by reason."""
    found = dict.fromkeys(("unapproved", "cancelled", "ignored"), Spooled.full(columns.count, False))
    for column, rule in columns.layout.statuses:
        is_of_order = columns.layout.is_shop or names.is_among(columns.layout.names[column], names.ORDER_STATUSES)
        cells = columns.filled_from_order(columns[column]) if is_of_order else columns[column]
        found[rule.reason] |= cells.where(rule.matches)
    return found


def read_amounts(columns: EventColumns, cells: EncodedColumn, rows: Mask) -> Spooled:
    """Each row's amount, NaN where it has none."""
    texts = (text for text in cells.texts if text and not text.isdecimal())
    numbers = NumberColumn(texts, columns.options, columns.bad_rows.table.separator)

    def amount(text: str | None) -> float:
        if text is None or is_missing(text):
            return math.nan
        try:
            value = float(text) if text.isdecimal() else numbers.value(text)
        except ValueError as error:
            raise ValueError(f"the amount {error}") from None
        if abs(value) > limits.AMOUNT:
            raise ValueError(f"the amount {quoted(text)} is more than {limits.AMOUNT:g}")
        return value

    advice = f"If that column holds no quantity or count, say {columns.options.flag('columns', 'amount=')}."
    return cells.codes.look_up(cells.convert(rows, amount, columns.bad_rows, advice))


def drop_empty_amounts(columns: EventColumns, amounts: Spooled, is_consumed: Mask) -> tuple[Spooled, Mask]:
    """The amounts without those of zero or less, and the rows in which that means that nothing was had."""
    layout = columns.layout
    is_empty = amounts < 0 if layout.header.is_own else amounts <= 0
    # Gorse, unlike a shop, writes 0 where it has no value.
    counts_what_was_had = layout.is_shop or not layout.export
    had_none = is_empty & (is_consumed | bool(columns.options.kind)) & counts_what_was_had
    return either(is_empty, math.nan, amounts), had_none
