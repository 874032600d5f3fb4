"""Read and check a table of ratings and interactions, a column at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from priorly.model.data import Bools, Floats, InteractionKind, Ints, Scale
from priorly.model.data.ids import check_id
from priorly.model.data.text import quoted
from priorly.service.errors import TooLarge
from priorly.service.files import limits
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.categorical import CategoryEncoder, concatenate_and_free, renumber_used
from priorly.service.files.cells.numbers import NumberColumn, read
from priorly.service.files.cells.text import is_missing, notes_on_ids, unescape_cell
from priorly.service.files.cells.times import TimeColumn
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.layouts.finder import Layout
from priorly.service.files.options import ImportOptions
from priorly.service.store.events import Batch

_KINDS = {kind.name.lower(): kind.value for kind in InteractionKind}


@dataclass(frozen=True)
class ParsedRatings:
    ratings: Batch
    interactions: Batch
    unrated: int
    bad_rows: BadRows
    notes: list[str]
    ahead: tuple[Batch, Batch]
    """The ratings and the interactions whose local time lies ahead of UTC: see `TimeColumn.finish`."""


@dataclass(frozen=True)
class _EncodedColumn:
    """Each row's text is `texts[codes[row]]`: None if it is blank."""

    codes: Ints
    texts: list[str | None]

    def where(self, test: Callable[[str | None], bool]) -> Bools:
        return np.array([test(text) for text in self.texts], bool)[self.codes]

    def convert(self, rows: Bools, convert: Callable[[str | None], float], bad_rows: BadRows) -> Floats:
        """Each row's value. Where `convert` raises ValueError it is NaN, and the row is bad if it is among `rows`."""
        values, causes = np.full(len(self.texts), np.nan), {}
        for code, text in enumerate(self.texts):
            try:
                values[code] = convert(text)
            except ValueError as error:
                causes[code] = str(error)
        if causes:
            bad_rows.add(rows & np.isin(self.codes, list(causes)), lambda row: causes[self.codes[row]])
        return values


def read_ratings(
    table: TableReader,
    layout: Layout,
    options: ImportOptions,
    scale: Scale,
    now: float,
    advance: Callable[[float], None],
) -> ParsedRatings:
    times = TimeColumn(options)
    columns, bad_rows = _collect_columns(table, layout, options, times, advance)
    users, items, ratings, interactions = (columns[role] for role in ("user", "item", "rating", "interaction"))

    has_ids = items.where(bool) if options.user else users.where(bool) | items.where(bool)
    is_rating = ~ratings.where(is_missing)
    is_interaction = ~is_rating & ~interactions.where(is_missing)
    if options.kind:
        is_interaction &= has_ids
    filled = has_ids | is_rating | is_interaction
    users.convert(filled, lambda text: _check_id(text, "user"), bad_rows)
    items.convert(filled, lambda text: _check_id(text, "item"), bad_rows)
    kinds = interactions.convert(is_interaction, _kind, bad_rows)

    notes: list[str] = []
    unrated = _unrated_test(layout, options)
    is_rating &= ~ratings.where(unrated)
    values = _rating_values(ratings, is_rating, layout, options, scale, bad_rows, notes)[ratings.codes]
    values[is_interaction] = kinds[interactions.codes[is_interaction]]
    seconds = times.finish((is_rating | is_interaction) & ~bad_rows.mask, bad_rows, now)
    if "time" not in layout.roles:
        notes += _note_on_times(layout, options)

    def batch(rows: Bools) -> Batch:
        chosen = slice(None) if rows.all() else rows
        (user_codes, user_names), (item_codes, item_names) = (
            renumber_used(ids.codes[chosen], ids.texts) for ids in (users, items)
        )
        return Batch(user_names, item_names, user_codes, item_codes, values[chosen], seconds[chosen])

    good = ~bad_rows.mask
    blank = int((filled & good & ~is_rating & ~is_interaction).sum())
    rated = batch(is_rating & good)
    notes += times.notes + notes_on_ids(rated.user_names, "user") + notes_on_ids(rated.item_names, "item")
    local = batch(is_rating & good & times.ahead), batch(is_interaction & good & times.ahead)
    return ParsedRatings(rated, batch(is_interaction & good), blank, bad_rows, notes, local)


def _collect_columns(
    table: TableReader, layout: Layout, options: ImportOptions, times: TimeColumn, advance: Callable[[float], None]
) -> tuple[dict[str, _EncodedColumn], BadRows]:
    roles = {role: column for role, column in layout.roles.items() if role != "title"}
    encoders = {role: CategoryEncoder() for role in ("user", "item", "rating", "interaction") if role in roles}
    lines, malformed, count = [], dict[int, str](), 0
    for chunk in table.chunks(layout.start, len(layout.names), list(roles.values())):
        texts = {role: chunk.columns[column] for role, column in roles.items()}
        for role, encoder in encoders.items():
            encoder.add(texts[role])
        time = texts.get("time", pl.Series(dtype=pl.String).clear(len(chunk.lines)))
        times.add(time.replace("", None).fill_null(texts["fallback_time"]) if "fallback_time" in texts else time)
        malformed |= {count + row: cause for row, cause in chunk.faults.items()}
        lines.append(chunk.lines)
        if (count := count + len(chunk.lines)) > limits.RATINGS:
            raise TooLarge(f"{table.name} has more than {limits.RATINGS:,} rows, which is the limit. Split it.")
        advance(table.fraction_read())

    bad_rows = BadRows(table, concatenate_and_free(lines, np.uint32))
    bad_rows.add_each(malformed)
    same = np.broadcast_to(np.int32(0), count)
    columns = {"user": _EncodedColumn(same, [options.user])} | dict.fromkeys(
        ("rating", "interaction"), _EncodedColumn(same, [None])
    )
    for role, encoder in encoders.items():
        codes, raw = encoder.finish()
        columns[role] = _EncodedColumn(
            codes, [unescape_cell(text) if table.names is None else text or None for text in raw]
        )
    if options.kind:
        columns |= {"rating": _EncodedColumn(same, [None]), "interaction": _EncodedColumn(same, [options.kind])}
    return columns, bad_rows


def _check_id(text: str | None, role: str) -> float:
    if text is None:
        raise ValueError(f"the {role} is missing")
    try:
        check_id(text)
    except ValueError as error:
        raise ValueError(f"the {role} is not valid: {error}") from None
    return 0


def _kind(text: str | None) -> float:
    if (kind := _KINDS.get((text or "").strip().lower())) is None:
        raise ValueError(f"the interaction {quoted(text)} is not one of {', '.join(_KINDS)}")
    return kind


def _unrated_test(layout: Layout, options: ImportOptions) -> Callable[[str | None], bool]:
    """Whether a text is the file's mark for no rating: the same word, or the same number however it is spelled."""
    marks = {mark.strip().lower() for mark in (options.unrated, layout.export and layout.export.unrated) if mark}
    values = {value for mark in marks for value in read(mark).values.values()}
    return lambda text: bool(marks and text and (text.lower() in marks or values & set(read(text).values.values())))


def _rating_values(
    ratings: _EncodedColumn,
    rows: Bools,
    layout: Layout,
    options: ImportOptions,
    scale: Scale,
    bad_rows: BadRows,
    notes: list[str],
) -> Floats:
    """The rating that each code stands for, on the service's scale."""
    export_scale = layout.export.scale if layout.export else None
    # An export's 1 to 5 is kept on a scale of 0.5 to 5. On 1 to 10 it is rescaled, or a 5 would be mediocre.
    allowed = (
        export_scale if export_scale and (export_scale.low < scale.low or export_scale.high != scale.high) else scale
    )
    grouped = max(-allowed.low, allowed.high) >= 1000
    quick = pl.Series(ratings.texts, dtype=pl.String).cast(pl.Float64, strict=False).to_list()
    plain = (
        {} if grouped else {text: value for text, value in zip(ratings.texts, quick, strict=True) if value is not None}
    )
    numbers = NumberColumn(
        (text for text in ratings.texts if text and text not in plain),
        options,
        bad_rows.table.separator,
        grouped=grouped,
    )

    def value(text: str | None) -> float:
        try:
            return plain[text] if text in plain else numbers.value(text) if text else np.nan
        except ValueError as error:
            raise ValueError(f"the rating {error}") from None

    values = ratings.convert(rows, value, bad_rows)
    outside = rows & ~bad_rows.mask & ~((values >= allowed.low) & (values <= allowed.high))[ratings.codes]
    if outside.any():
        span = f"{allowed.low:g} to {allowed.high:g}"
        advice = (
            _advice_on_scale(values[np.unique(ratings.codes[rows & ~bad_rows.mask])], scale, options)
            if allowed is scale
            else None
        )
        bad_rows.out_of_scale = bad_rows.add(
            outside,
            lambda row: f"the rating {quoted(ratings.texts[ratings.codes[row]])} is outside the scale, {span}",
            advice,
        )
    if allowed is scale or not layout.export:
        return values
    notes.append(
        f"{layout.export.name}'s ratings, from {allowed.low:g} to {allowed.high:g}, "
        f"were rescaled to this service's {scale.low:g} to {scale.high:g}."
    )
    return np.interp(values, (allowed.low, allowed.high), (scale.low, scale.high)).round(9).clip(scale.low, scale.high)


def _advice_on_scale(values: Floats, scale: Scale, options: ImportOptions) -> str | None:
    if not len(values := values[np.isfinite(values)]):
        return None
    low, high = values.min(), values.max()
    suggested = f"{min(low, 1) if high > scale.high else min(low, scale.low):g}:{max(high, scale.high):g}"
    mark = f"{low if low < scale.low and low <= 0 else 0:g}"
    return (
        f"The file's ratings run from {low:g} to {high:g}. Set the scale with {options.flag('scale', suggested)}, "
        f"or name a value that means no rating, as in {options.flag('unrated', mark)}."
    )


def _note_on_times(layout: Layout, options: ImportOptions) -> list[str]:
    unused = [name for column, name in enumerate(layout.names) if name and column not in layout.roles.values()]
    if not unused:
        return []
    return [
        f"No times were read. If one of {', '.join(map(quoted, unused[:10]))} holds them, "
        f"name it with {options.flag('columns', 'time=NAME')}."
    ]
