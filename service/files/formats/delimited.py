"""CSV and its relatives.

Python's `csv` defines how a line is split. A block whose lines are all plain goes through Polars, ten times as fast.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from priorly.service.files import limits
from priorly.service.files.formats.reader import ColumnChunk, Row, TableReader, chunk_of, head_of
from priorly.service.files.formats.text import TextFile, split_lines

_SEPARATORS = ("::", "\t", ";", ",", "|", " ")
"""Where two split the lines equally well, the earlier is taken: `a;b;4,5` has a decimal comma."""
_DOUBLE_COLON = "\x1f"
"""Stands in for `::`, since both parsers split at one character."""


class DelimitedReader(TableReader):
    def __init__(self, text: TextFile) -> None:
        csv.field_size_limit(limits.LINE_LENGTH)
        self.text, self.name, self.notes = text, text.name, text.notes
        lines = split_lines(next(text.checked_blocks())[: max(len(text.start), 2**18)])
        self.separator = _find_separator(lines)
        self.splitter = _LineSplitter(self.separator, lines)
        self.head = head_of(self.splitter.rows(lines, 1, limits.COLUMNS, iter(())))
        self.check_width(max((max(row.cells) for row in self.head), default=0))

    def fraction_read(self) -> float:
        return self.text.fraction_read()

    def _blocks(self, start: int) -> Iterator[str]:
        skip = start - 1
        for block in self.text.checked_blocks():
            ends = [end.end() for end in islice(re.finditer("\r\n?|\n", block), skip)]
            skip -= len(ends)
            if not skip and (rest := block[ends[-1] :] if ends else block):
                yield rest

    def rows(self, start: int, width: int) -> Iterator[Row]:
        blocks = self._blocks(start)
        for block in blocks:
            lines = split_lines(block)
            yield from self.splitter.rows(lines, start, width, blocks)
            start += len(lines)

    def chunks(self, start: int, width: int, columns: Sequence[int]) -> Iterator[ColumnChunk]:
        for part in self._split(start, width, self.splitter.frame):
            yield part if isinstance(part, ColumnChunk) else chunk_of(part, columns)

    def blocks(self, start: int, width: int) -> Iterator[ColumnChunk | Iterable[Row]]:
        return self._split(start, width, self.splitter.full_frame)

    def _split(
        self, start: int, width: int, to_frame: Callable[[str, int], pl.DataFrame | None]
    ) -> Iterator[ColumnChunk | Iterator[Row]]:
        """Each block by column if `to_frame` takes it, or else by row. Read the rows before asking for more."""
        blocks = self._blocks(start)
        for block in blocks:
            if (frame := to_frame(block, width)) is not None:
                yield ColumnChunk(np.arange(start, start + frame.height, dtype=np.uint32), dict(enumerate(frame)))
                start += frame.height
            else:
                lines = split_lines(block)
                yield self.splitter.rows(lines, start, width, blocks)
                start += len(lines)


class _LineSplitter:
    def __init__(self, separator: str, sample: Sequence[str] = ()) -> None:
        """`sample` is the file's first lines."""
        self.separator = separator
        counts = Counter(count for line in sample[: 4 * limits.HEAD_ROWS] if (count := line.count(separator)))
        self._usual_count = max(counts, key=counts.__getitem__, default=0)
        self._is_spaced = all(", " in line for line in sample[: limits.HEAD_ROWS] if "," in line)
        # Programs that separate cells by these rarely quote them, so that a quote may be only text.
        self._rarely_quotes = separator in ("\t", "|", "::")
        self.mark = _DOUBLE_COLON if separator == "::" else separator
        mark = f"\\x{ord(self.mark):02x}"
        bare = f'[^"\\n{mark}]' + ("+" if separator == " " else "*")
        unquoted = mark if self._rarely_quotes else ""
        cell = f'(?:"(?:[^"\\n{unquoted}]|"")*"|{bare})'
        self._plain = f"\\A(?:{cell}(?:{mark}{cell})*\\n)*\\z"
        self._loose = re.compile(f'(?: *"((?:\\\\"|""|[^"{unquoted}])*+)" *|([^{mark}]*))(?:{mark}|\\Z)')

    def frame(self, block: str, width: int) -> pl.DataFrame | None:
        """Split a block with Polars, a row for each line. Returns None if some line needs Python's `csv`."""
        if "\r" in block:
            block = block.replace("\r\n", "\n").replace("\r", "\n")
        block = block.replace(self.separator, self.mark) + ("" if block.endswith("\n") else "\n")
        if ('"' in block or self.mark == " ") and not pl.Series([block]).str.contains(self._plain)[0]:
            return None
        header = self.mark.join(map(str, range(width)))
        try:
            frame = pl.read_csv(f"{header}\n{block}".encode(), separator=self.mark, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        return frame if frame.height == block.count("\n") else None

    def full_frame(self, block: str, width: int) -> pl.DataFrame | None:
        """As `frame`, but also None if a line is short, since a frame does not tell absent cells from blank ones."""
        if (frame := self.frame(block, width)) is None:
            return None
        quoted = sum(cells.str.count_matches(self.mark, literal=True).sum() for cells in frame) if '"' in block else 0
        return frame if block.count(self.separator) - quoted == (width - 1) * frame.height else None

    def rows(self, lines: list[str], first: int, width: int, more: Iterator[str]) -> Iterator[Row]:
        """Split `lines`. A quoted cell that runs past the last of them extends the list from the blocks in `more`."""
        place = 0

        def feed() -> Iterator[str]:
            nonlocal place
            while True:
                if place == len(lines):
                    lines.extend(split_lines(next(more, "")))
                if place == len(lines):
                    return
                place += 1
                yield lines[place - 1].replace(self.separator, self.mark)

        reader = None
        while place < len(lines):
            reader = reader or csv.reader(feed(), delimiter=self.mark, skipinitialspace=True, strict=True)
            start, fault = place, None
            try:
                cells = next(reader)
                if '"' in lines[start] and self._swallows(lines[start:place], len(cells)):
                    raise csv.Error
            except csv.Error:
                reader, place = None, start + 1
                cells, fault = self._split_loosely(lines[start])
            if len(cells) > width and ("".join(cells[width:]).strip() or self._cuts_text(lines[start])):
                fault = f"it has {len(cells)} cells, not {width}: is there a {self.separator!r} that needs quotes?"
            yield Row(first + start, dict(enumerate(cells)), fault, place - start)

    def _swallows(self, lines: list[str], cells: int) -> bool:
        """Whether quotes that are only text made one row of several whole ones, or one cell of several."""
        usual, counts = self._usual_count, [line.count(self.separator) for line in lines]
        if not self._rarely_quotes:
            return len(lines) > 2 and usual > 1 and set(counts) == {usual}
        if len(lines) == 1:
            return cells <= usual == counts[0]
        return 0 < usual <= min(counts[0], sum(counts[1:]))

    def _cuts_text(self, line: str) -> bool:
        """Whether a comma in a cell lacks its quotes, as in `Salt, Again`. A blank last cell would hide that."""
        return self.separator == "," and not self._is_spaced and bool(re.search(r", \w", re.sub('"[^"]*"', "", line)))

    def _split_loosely(self, line: str) -> tuple[list[str], str | None]:
        """For quotes that break the rules: `"a" ,b`, `"a \\"b\\""`, or `"Weird" Al` in a file that never quotes."""
        cells, fault = [], None
        for match in self._loose.finditer(line.rstrip("\r\n").replace(self.separator, self.mark)):
            cells.append(match[2] if match[1] is None else re.sub(r'\\"|""', '"', match[1]))
            if self.separator in ",;" and match[2] and match[2].lstrip().startswith('"') and match[2].count('"') % 2:
                fault = "a quote is opened and not closed"
        return cells, fault


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    if hint := re.match(r'"?sep=([\t;,| ])', lines[0], re.IGNORECASE):
        return hint[1]
    lines = [line for line in lines if line.strip()][: 4 * limits.HEAD_ROWS]
    sample = "".join(lines)

    def score(separator: str) -> tuple[float, bool]:
        widths = list(_widths(_LineSplitter(separator).rows(lines, 1, limits.COLUMNS, iter(()))))
        width, count = max(Counter(filter(None, widths)).items(), key=lambda pair: pair[::-1], default=(0, 0))
        if not count:
            return 0, False
        # Spaces are in titles and notes too, so they must do much better than any other.
        lines_split = count / len(widths) * (0.3 if separator == " " else 1)
        return lines_split, width > 2

    return max((separator for separator in _SEPARATORS if separator in sample), key=score, default=",")


def _widths(rows: Iterable[Row]) -> Iterator[int]:
    """The number of cells in each row, or 0 for one that was not split."""
    return (0 if row.fault or len(row.cells) < 2 else len(row.cells) for row in rows)
