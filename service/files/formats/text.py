"""Decode a text file into blocks of whole lines."""

import io
import re
from collections.abc import Iterator
from typing import IO

from priorly.service.errors import Invalid, TooLarge
from priorly.service.files import limits
from priorly.service.files.formats.archives import first_bytes, size_of
from priorly.service.files.options import ImportOptions

# Only one code page for each alphabet: a few accents are too little to choose among several Latin ones.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "cp1251",
    "cp932",
    "gb18030",
    "cp949",
)
_SAMPLE = 2**16
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


class _NonClosingTextIO(io.TextIOWrapper):
    def close(self) -> None:
        """Leave the file open, to be read again."""


class TextFile:
    def __init__(self, file: IO[bytes], name: str, options: ImportOptions) -> None:
        self.file, self.name, self.options, self.size = file, name, options, size_of(file)
        self.encoding = options.encoding or self._detect()
        if not options.encoding and self._is_binary():
            raise Invalid(f"{name} is not text, nor Parquet or xlsx. Export the data as CSV.")
        self.notes = []
        if not options.encoding and not self.encoding.lower().startswith("utf"):
            self.notes.append(
                f"{name} was read as {self.encoding}. If letters look wrong, use {options.flag('encoding')}."
            )
        self.start = next(self.blocks(_SAMPLE), "")
        if not self.start.strip() and self.size < _SAMPLE:
            raise Invalid(f"{name} is empty.")

    def _detect(self) -> str:
        self.file.seek(0)
        # Lines of plain ASCII fit every encoding, and would outweigh the lines that show which one it is.
        parts = iter(lambda: self.file.read(_SAMPLE), b"")
        part = next((part for part in parts if _reveals_encoding(part)), b"") + self.file.read(_SAMPLE)
        sample = b"".join(line for line in part.splitlines(keepends=True) if _reveals_encoding(line))
        if not sample:
            return "utf-8"

        import chardet  # It is slow to import.

        return chardet.detect(sample, include_encodings=_ENCODINGS, prefer_superset=True)["encoding"] or "utf-8"

    def _is_binary(self) -> bool:
        start = first_bytes(self.file, 1024).decode(self.encoding, "replace")
        return len(_CONTROL.findall(start)) > max(3, len(start) / 25)

    def blocks(self, size: int | None = None) -> Iterator[str]:
        """The text from the top, with its line ends. Use one iterator at a time: they share the file's position."""
        size = min(size or limits.LINE_LENGTH, limits.LINE_LENGTH)
        self.file.seek(0)
        stream = _NonClosingTextIO(self.file, encoding=self.encoding, newline="")
        try:
            block = stream.read(size).removeprefix("\ufeff")
            while block:
                yield block + stream.readline(limits.LINE_LENGTH + 1)
                block = stream.read(size)
        except UnicodeError as error:
            cause = (
                f"near {error.object[max(error.start - 20, 0) : error.end + 10]!r}"
                if isinstance(error, UnicodeDecodeError)
                else error
            )
            raise Invalid(
                f"{self.name} is not all {self.encoding} text: {cause}. "
                f"Save it as UTF-8, or name its encoding with {self.options.flag('encoding')}."
            ) from None

    def checked_blocks(self) -> Iterator[str]:
        """As `blocks`, but refuses a line that is too long."""
        for block in self.blocks():
            # Only a block's last line can pass the limit, since it is read to its end.
            body = block.rstrip("\r\n")
            if len(body) - 1 - max(body.rfind("\n"), body.rfind("\r")) > limits.LINE_LENGTH:
                raise TooLarge(
                    f"{self.name} has a line of more than {limits.LINE_LENGTH:,} characters, which is the limit."
                )
            yield block

    def fraction_read(self) -> float:
        return self.file.tell() / self.size


def _reveals_encoding(data: bytes) -> bool:
    return not data.isascii() or b"\0" in data


def split_lines(block: str) -> list[str]:
    """The lines with their ends. `str.splitlines` would also split at characters that a title may hold."""
    return io.StringIO(block, newline="").readlines()
