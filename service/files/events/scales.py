"""Ratings and their scale: conversion from a file's scale, and advice where a file does not fit the service's."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from priorly.model.data import Bools, Floats, Scale
from priorly.model.data.scale import stray_count
from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.files.cells.numbers import NumberColumn, read
from priorly.service.files.cells.spooled import Mask, Spooled
from priorly.service.files.events.columns import EventColumns
from priorly.service.files.events.encoded import EncodedColumn
from priorly.service.files.layouts import names
from priorly.service.files.options import ImportOptions

_ENDS = (1, 5), (0.5, 5), (0, 5), (1, 10), (0.5, 10), (0, 10), (0, 20), (1, 100), (0, 100), (-1, 1), (-5, 5), (-10, 10)
_USUAL_SCALES = tuple(Scale(*ends) for ends in _ENDS)
_UNRATED_MARKS = (0, -1, 99, 999)
_MOST_VALUES = 1_000_000


def _span(scale: Scale) -> str:
    return f"{scale.low:g} to {scale.high:g}"


def _ends(scale: Scale) -> str:
    return f"{scale.low:g}:{scale.high:g}"


def _outside(values: Floats, scale: Scale) -> Bools:
    return ~((values >= scale.low) & (values <= scale.high))


@dataclass(frozen=True)
class LikelyScale:
    """What the ratings of a file are most likely on."""

    scale: Scale | None
    """None if no usual scale holds them."""
    unrated: float | None = None
    """A value that more likely means no rating."""
    are_counts: bool = False

    @classmethod
    def of(cls, values: Floats, current: Scale) -> LikelyScale:
        unrated = next((mark for mark in _UNRATED_MARKS if _means_unrated(values, mark, current)), None)
        values = values[values != unrated] if unrated is not None else values
        strays = min(stray_count(len(values)), len(values) // 3)
        scale = next((scale for scale in (current, *_USUAL_SCALES) if _outside(values, scale).sum() <= strays), None)
        if scale and scale != current:
            # A low rating is no slip of the finger, as a 45 is.
            wider = (other for other in _USUAL_SCALES if other.high == scale.high and other.low <= values.min())
            scale = next(wider, scale)
        # Counts crowd at the bottom and have a long tail, where ratings crowd in the upper half.
        is_long_tailed = scale is None or (scale.high > max(10, current.high) and np.median(values) <= scale.high / 4)
        return cls(scale, unrated, bool(is_long_tailed and values.min() >= 0))


def _means_unrated(values: Floats, mark: float, current: Scale) -> bool:
    others = values[values != mark]
    if current.low <= mark <= current.high or len(others) in (0, len(values)):
        return False
    if mark > 0:
        return bool(others.max() <= 20)
    # A real lowest rating is about as rare as the one above it.
    return bool(others.min() >= 0 and others.max() > 1 and (mark < 0 or (values == 0).sum() > (others <= 1).sum()))


def is_unrated(columns: EventColumns, ratings: EncodedColumn) -> Mask:
    """The rows with the file's mark for no rating: the same word, or the same number however it is spelled."""
    export = columns.layout.export
    marks = {mark.strip().lower() for mark in (columns.options.unrated, export and export.unrated) if mark}
    values = {value for mark in marks for value in read(mark).values.values()}
    return ratings.where(
        lambda text: bool(marks and text and (text.lower() in marks or values & set(read(text).values.values())))
    )


def _plain_numbers(ratings: EncodedColumn) -> pl.Series:
    """For each code, its value if it is written as a program would write it."""
    return pl.Series(ratings.texts, dtype=pl.String).cast(pl.Float64, strict=False)


def _distribution(by_code: Floats, ratings: EncodedColumn, rows: Mask) -> Floats:
    """Those rows' finite values. In a large file each is thinned out alike, and none is lost."""
    counts = ratings.codes.histogram(rows, len(by_code)) * np.isfinite(by_code)
    return np.repeat(by_code, -(-counts // (counts.sum() // _MOST_VALUES + 1)))


def holds_counts(ratings: EncodedColumn) -> bool:
    by_code = _plain_numbers(ratings).to_numpy()
    values = _distribution(by_code, ratings, Spooled.full(len(ratings.codes), True))
    return bool(len(values)) and LikelyScale.of(values, Scale(0, 10)).are_counts


def read_ratings(
    columns: EventColumns, ratings: EncodedColumn, rows: Mask, scale: Scale, has_stored: bool, notes: list[str]
) -> Spooled:
    """Each row's rating on the service's `scale`. `has_stored` is whether the service has ratings already."""
    layout, options, bad_rows = columns.layout, columns.options, columns.bad_rows
    own, whose = options.file_scale(), "The file's"
    # An export's 1 to 5 is kept on a scale of 0.5 to 5. On 1 to 10 it is rescaled, or a 5 would be mediocre.
    if not own and (export := layout.export) and export.scale:
        fits = export.scale.low >= scale.low and export.scale.high == scale.high
        own, whose = None if fits else export.scale, f"{export.name}'s"
    allowed = own or scale
    by_code = _read_numbers(columns, ratings, rows, grouped=max(-allowed.low, allowed.high) >= 1000)
    rows &= bad_rows.good
    if not own and not options.scale and rows.count() > 1:
        _check_are_no_likes(columns, by_code, ratings, rows)
    if (outside := rows & ratings.codes.look_up(_outside(by_code, allowed))).any():
        advice = None
        if _outside(values := _distribution(by_code, ratings, rows), allowed).any():
            likely = LikelyScale.of(values, allowed)
            advice = _advice(likely, values, allowed, options, only_convert=has_stored or own is not None)
            if likely.are_counts or (
                (likely.scale is None or likely.scale.high > allowed.high) and values.max() > allowed.high
            ):
                bad_rows.not_to_skip = (
                    "To leave those rows out would drop the top of the file's scale, so it was not done."
                )
        bad_rows.out_of_scale = bad_rows.add(
            outside, lambda row: f"the rating {quoted(ratings[row])} is outside the scale, {_span(allowed)}", advice
        )
    if allowed != scale and rows.any():
        notes.append(f"{whose} ratings, from {_span(allowed)}, were rescaled to this service's {_span(scale)}.")
        by_code = np.interp(by_code, (allowed.low, allowed.high), (scale.low, scale.high))
        by_code = by_code.round(9).clip(scale.low, scale.high)
    return ratings.codes.look_up(by_code)


def _read_numbers(columns: EventColumns, ratings: EncodedColumn, rows: Mask, *, grouped: bool) -> Floats:
    quick = _plain_numbers(ratings).to_list()
    plain = {text: value for text, value in zip(ratings.texts, quick, strict=True) if value is not None and not grouped}
    others = (text for text in ratings.texts if text and text not in plain)
    numbers = NumberColumn(others, columns.options, columns.bad_rows.table.separator, grouped=grouped)

    def value(text: str | None) -> float:
        try:
            return plain[text] if text in plain else numbers.value(text) if text else np.nan
        except ValueError as error:
            raise ValueError(f"the rating {error}") from None

    return ratings.convert(rows, value, columns.bad_rows)


def _check_are_no_likes(columns: EventColumns, by_code: Floats, ratings: EncodedColumn, rows: Mask) -> None:
    layout, flag = columns.layout, columns.options.flag
    is_guess = "rating" not in layout.named and names.is_among(layout.name_of("rating"), names.VAGUE_RATINGS)
    if is_guess and (by_code[ratings.in_use(rows)] == 1).all():
        raise Invalid(
            f"In {columns.bad_rows.table.name}, {quoted(layout.name_of('rating'))} is always 1, so it is hardly a "
            f"rating. If the rows are likes or purchases, say so with {flag('kind', 'wanted')} or consumed. "
            f"If they are ratings, say {flag('columns', 'rating=NAME')}."
        )


def _advice(likely: LikelyScale, values: Floats, current: Scale, options: ImportOptions, *, only_convert: bool) -> str:
    flag, setting = options.flag, "from_scale" if only_convert else "scale"
    said = [f"The file's ratings run from {values.min():g} to {values.max():g}."]
    if likely.are_counts:
        said.append(f"They look like counts, such as plays: {flag('kind', 'consumed')} stores them as amounts.")
    if likely.are_counts or likely.scale is None:
        return " ".join([*said, f"If they are ratings, give their scale with {flag(setting, 'LOW:HIGH')}."])
    if likely.scale != current and only_convert:
        said.append(f"Convert them to the service's scale with {flag(setting, _ends(likely.scale))}.")
    elif likely.scale != current:
        ends = _ends(likely.scale)
        said.append(
            f"Set the service's scale with {flag('scale', ends)}, or convert them with {flag('from_scale', ends)}."
        )
    if likely.unrated is not None:
        mark = f"{likely.unrated:g}"
        said.append(f"{mark} probably means no rating: say so with {flag('unrated', mark)}.")
    if (values == 0).any() and current.low > 0:
        whole = flag(setting, f"0:{likely.scale.high:g}")
        is_mark = likely.unrated == 0 or likely.scale.low > 0
        said.append(f"If 0 is a rating, use {whole}." if is_mark else f"If 0 means none, add {flag('unrated', '0')}.")
    elif likely.scale == current and likely.unrated is None:
        said.append("Nearly all fit the scale, so the others are probably mistyped.")
        if holding := next((scale for scale in _USUAL_SCALES[:6] if not _outside(values, scale).any()), None):
            said.append(f"If they are not, use {flag(setting, _ends(holding))}.")
    return " ".join(said)


def note_on_new_scale(old: Scale, new: Scale, stored: int, options: ImportOptions) -> str:
    note = f"The scale {'would be' if options.dry_run else 'is now'} {_span(new)}."
    if not stored:
        return note
    moved = old.high if old.high != new.high else old.low
    return (
        f"{note} Stored ratings ({stored:,}) keep their numbers, so their meaning changes: a {moved:g} was on a scale "
        f"of {_span(old)}, and now means {moved:g} on {_span(new)}. To keep their meaning, keep the scale and convert "
        f"the file with {options.flag('from_scale', _ends(new))}."
    )
