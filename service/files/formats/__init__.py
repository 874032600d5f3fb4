"""Recognise a file's format, and open the `TableReader` for it."""

from codecs import BOM_UTF8
from typing import IO

from priorly.service.errors import Invalid
from priorly.service.files.formats.archives import GZIP, ZIP, first_bytes
from priorly.service.files.formats.delimited import DelimitedReader
from priorly.service.files.formats.json_records import open_json
from priorly.service.files.formats.parquet import ParquetReader
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.formats.text import TextFile
from priorly.service.files.options import ImportOptions

_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook, or one with a password. Save it as .xlsx or CSV",
    b"SQLite f": "a SQLite database. Export its table as CSV",
    b"%PDF-": "a PDF. Export the data as CSV",
    b"<?xml": "XML. Export the data as CSV or JSON",
    **dict.fromkeys((b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"), "an image, not a table"),
    b"<!DOCTYP": "a web page, perhaps from a download that failed",
    **dict.fromkeys(
        (GZIP, b"BZh91AY&", b"\xfd7zXZ", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd", b"Rar!\x1a"),
        "packed in a way other than one gzip or zip. Unpack it first",
    ),
}


def open_tables(file: IO[bytes], name: str, options: ImportOptions) -> list[TableReader]:
    """The table in a file, or the sheets of a workbook."""
    start = first_bytes(file, 262)
    if start.startswith(b"PAR1\x15"):
        return [ParquetReader(file, name)]
    if start.startswith(ZIP):
        from priorly.service.files.formats.workbook import open_sheets  # openpyxl is slow to import

        return open_sheets(file, name)
    if start[257:] == b"ustar" and b"\0" in start:
        raise Invalid(f"{name} is a tar archive. Unpack it first.")
    for mark, what in _UNREAD.items():
        if start.removeprefix(BOM_UTF8).startswith(mark):
            raise Invalid(f"{name} is {what}.")
    text = TextFile(file, name, options)
    return [open_json(text) or DelimitedReader(text)]
