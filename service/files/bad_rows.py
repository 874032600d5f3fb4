"""Bad rows: all are counted, and the first few are named."""

from collections.abc import Callable

import numpy as np

from priorly.model.data import Bools, Ints
from priorly.service.errors import Fault, Invalid, OutOfScale
from priorly.service.files import limits
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.options import ImportOptions


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class BadRows:
    """The rows of a file that failed a check, as a `mask`. Each keeps the first cause that was found."""

    def __init__(self, table: TableReader, lines: Ints) -> None:
        self.table, self.lines = table, lines
        self.mask = np.zeros(len(lines), bool)
        self.out_of_scale = False
        self._causes: dict[int, str] = {}
        self._advice: dict[str, None] = {}

    def add(self, rows: Bools | Ints, cause: Callable[[int], str], advice: str | None = None) -> bool:
        """Mark rows, given by a mask or by rising positions. Returns whether any was new."""
        places = np.flatnonzero(rows) if rows.dtype == bool else rows
        places = places[~self.mask[places]]
        self.mask[places] = True
        self._causes |= {row: cause(row) for row in places[: limits.FAULTS_SHOWN].tolist()}
        if advice and len(places):
            self._advice[advice] = None
        return bool(len(places))

    def add_each(self, causes: dict[int, str], advice: str | None = None) -> None:
        self.add(np.array(sorted(causes), np.intp), causes.__getitem__, advice)

    @property
    def count(self) -> int:
        return int(self.mask.sum())

    def first(self) -> list[Fault]:
        """The first few faults. Each one's `index` is its line in the file."""
        rows = sorted(self._causes)[: limits.FAULTS_SHOWN]
        return [
            Fault(f"{self.table.unit} {self.lines[row]}: {self._causes[row]}", int(self.lines[row])) for row in rows
        ]

    def refuse_unless_skipped(self, options: ImportOptions, good: int) -> None:
        if not self.count or (options.skip_bad and good):
            return
        first = self.first()
        lines = [f"{self.table.name} has {counted(self.count, 'bad row')}, so nothing was stored."]
        lines += [f"  {fault.detail}" for fault in first]
        lines += [f"  and {self.count - len(first):,} more"] if self.count > len(first) else []
        lines += self._advice
        skipping = f"Mend the file, or leave such rows out with {options.flag('skip_bad')}."
        lines.append("No row is good." if options.skip_bad else skipping)
        raise (OutOfScale if self.out_of_scale else Invalid)("\n".join(lines), first)
