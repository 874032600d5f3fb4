"""Excel workbooks, a table a sheet."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import openpyxl

from priorly.service.errors import Invalid
from priorly.service.files import limits
from priorly.service.files.formats.archives import check_size, open_zip, size_of
from priorly.service.files.formats.reader import Row, TableReader, as_text, head_of

# Its warnings are about styles and extensions, which would matter only if the workbook were saved again.
warnings.filterwarnings("ignore", module="openpyxl")

_LAST_ROW = 2**20


class WorksheetReader(TableReader):
    unit = "row"

    def __init__(self, sheet: Any, name: str) -> None:
        self.name, self.sheet, self._cells = f"{name} (sheet {sheet.title!r})", sheet.title, sheet
        self._read, self._height = 0, sheet.max_row or _LAST_ROW
        # Some programs state a size that is too small, and the rest would be dropped.
        sheet.reset_dimensions()
        self.head = head_of(self.rows(1, 0))

    def fraction_read(self) -> float:
        return min(self._read / self._height, 1)

    def rows(self, start: int, width: int) -> Iterator[Row]:
        with _reporting_damage(self.name):
            for line, cells in enumerate(self._cells.iter_rows(min_row=start, max_row=None), start):
                if line > _LAST_ROW:
                    raise ValueError("it has more rows than a sheet can")
                self._read = line
                if cells:
                    yield Row(line, {column: _cell_text(cell) for column, cell in enumerate(cells[: limits.COLUMNS])})


def _cell_text(cell: Any) -> str:
    """A cell's text. The number 7 in the format 000 is the id 007."""
    if type(cell.value) is int and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return as_text(cell.value) or ""


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise Invalid(f"{name} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.") from None


def open_sheets(file: IO[bytes], name: str) -> list[TableReader]:
    unpacked = sum(member.file_size for member in open_zip(file).infolist())
    check_size(name, unpacked, packed=size_of(file), limit=limits.WORKBOOK_BYTES)
    with _reporting_damage(name):
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        return [WorksheetReader(sheet, name) for sheet in workbook.worksheets]
