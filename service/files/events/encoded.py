"""A column of text in which each distinct text is tested, rewritten or converted only once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from priorly.model.data import Bools, Floats, packed_pairs
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.spooled import Mask, Spooled, blockwise, either
from priorly.service.files.events.partitions import Partitions


@dataclass(frozen=True)
class EncodedColumn:
    """Each row's text is `texts[codes[row]]`: None if it is blank."""

    codes: Spooled
    texts: list[str | None]

    @classmethod
    def constant(cls, text: str | None, count: int) -> EncodedColumn:
        return cls(Spooled.full(count, np.int32(0)), [text])

    def __getitem__(self, row: int) -> str | None:
        return self.texts[int(self.codes[row])]

    def where(self, test: Callable[[str | None], bool]) -> Mask:
        return self.codes.look_up(np.fromiter(map(test, self.texts), bool, len(self.texts)))

    def map(self, rewrite: Callable[[str], str | None]) -> EncodedColumn:
        return EncodedColumn(self.codes, [text and rewrite(text) for text in self.texts])

    def replaced(self, rows: Mask, other: EncodedColumn) -> EncodedColumn:
        """With the other column's texts in those rows."""
        return EncodedColumn(either(rows, other.codes + len(self.texts), self.codes), self.texts + other.texts)

    def or_else(self, other: EncodedColumn) -> EncodedColumn:
        return self.replaced(~self.where(bool), other)

    def in_use(self, rows: Mask) -> Bools:
        """For each code, whether one of those rows has it."""
        return self.codes.histogram(rows, len(self.texts)) > 0

    def convert(
        self, rows: Mask, convert: Callable[[str | None], float], bad_rows: BadRows, advice: str | None = None
    ) -> Floats:
        """Each code's value. Where `convert` raises ValueError it is NaN, and its rows among `rows` are bad."""
        values, causes = np.full(len(self.texts), np.nan), {}
        for code, text in enumerate(self.texts):
            try:
                values[code] = convert(text)
            except ValueError as error:
                causes[code] = str(error)
        if causes:
            is_bad = self.codes.look_up(np.isin(np.arange(len(values)), list(causes)))
            bad_rows.add(rows & is_bad, lambda row: causes[self.codes[row]], advice)
        return values

    def _canonical_codes(self) -> Spooled:
        """Codes that are the same wherever the texts are."""
        codes = {text: code for code, text in enumerate(self.texts)}
        return self.codes.look_up(np.array([codes[text] for text in self.texts], np.int32))

    def varies_within(self, groups: EncodedColumn, rows: Mask) -> Mask:
        """The rows, among `rows`, of the groups in which this column has two different texts."""
        rows &= self.where(bool)
        lowest, highest = np.full(len(groups.texts), len(self.texts), np.int32), np.zeros(len(groups.texts), np.int32)
        for group, code in zip(groups.codes.select(rows), self._canonical_codes().select(rows), strict=True):
            np.minimum.at(lowest, group, code)
            np.maximum.at(highest, group, code)
        return rows & groups.codes.look_up(lowest < highest)

    def varies_within_pairs(self, users: EncodedColumn, items: EncodedColumn, rows: Mask) -> Mask:
        """The same for each user's rows of one item, which are too many groups to have an entry for each."""
        rows &= self.where(bool)
        varying = [np.empty(0, np.int64)]
        for user, item, code in Partitions(rows, len(users.texts), users.codes, items.codes, self._canonical_codes()):
            pairs = pl.DataFrame({"pair": packed_pairs(user, item), "code": code}).unique()["pair"]
            varying.append(pairs.filter(pairs.is_duplicated()).to_numpy())
        return rows & blockwise(packed_pairs, users.codes, items.codes).is_in(np.concatenate(varying))
