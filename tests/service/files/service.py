"""Imports and exports in this process, and files to give them."""

import io
import json
import tempfile
import zipfile

import openpyxl
import pytest

from priorly.service.errors import PriorlyError
from priorly.service.files import exporting, importing, limits
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.files import Format


class Service:
    def __init__(self, database, block_rows=None):
        self.database, self.block_rows = database, block_rows

    def _import(self, importer, content, options):
        with tempfile.TemporaryFile() as file, pytest.MonkeyPatch.context() as patch:
            # Small files take the way of the largest, through temporary files and several batches.
            patch.setattr(limits, "BLOCK_ROWS", self.block_rows or max(2, len(content) // 200))
            file.write(content.encode() if isinstance(content, str) else content)
            file.seek(0)
            return importer(self.database, file, "file", ImportOptions(**options))

    def load(self, content, **options):
        return self._import(importing.import_ratings, content, options)

    def load_items(self, content, **options):
        return self._import(importing.import_items, content, options)

    def refusal(self, content, *, items=False, **options):
        """The message of an import that must fail, and store nothing."""
        before = self.export(), self.export(items=True)
        with pytest.raises(PriorlyError) as refused:
            (self.load_items if items else self.load)(content, **options)
        assert (self.export(), self.export(items=True)) == before
        return str(refused.value)

    def export(self, format="jsonl", *, items=False):
        return b"".join((exporting.export_items if items else exporting.export_ratings)(self.database, Format(format)))

    def ratings(self):
        rows = map(json.loads, self.export().splitlines())
        return {(row["user_id"], row["item_id"]): (row["rating"], row["rated_at"]) for row in rows if "rating" in row}

    def interactions(self):
        """Sorted rows of user, item, kind, time and amount."""
        rows = (row for row in map(json.loads, self.export().splitlines()) if "interaction" in row)
        fields = ("user_id", "item_id", "interaction", "rated_at", "amount")
        return sorted((tuple(map(row.get, fields)) for row in rows), key=lambda row: (*row[:3], row[3] or ""))

    def items(self):
        return {row.pop("item_id"): row for row in map(json.loads, self.export(items=True).splitlines())}

    def feature(self, name):
        return [item["features"].get(name) for item in self.items().values()]


def written(write):
    """The bytes that `write` puts in a file."""
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(formats=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    return written(book.save)


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
