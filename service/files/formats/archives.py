"""Unpack the input into plain files: gzip is decompressed, and a zip yields the files in it."""

import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from priorly.service.errors import Invalid, TooLarge
from priorly.service.files import limits

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_DAMAGE_ERRORS = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)

_ALWAYS_UNPACKED = 64 * 2**20
_NOT_DATA = {".md", ".html", ".pdf", ".jpg", ".jpeg", ".png", ".sh", ".pl", ".py"}


@dataclass(frozen=True)
class SourceFile:
    """A file, or one of the files of a zip, which is unpacked only when it is opened."""

    name: str
    open: Callable[[], IO[bytes]]
    in_zip: bool = False


def size_of(file: IO[bytes]) -> int:
    place = file.tell()
    size = file.seek(0, 2)
    file.seek(place)
    return size


def first_bytes(file: IO[bytes], count: int = 8) -> bytes:
    file.seek(0)
    start = file.read(count)
    file.seek(0)
    return start


def check_size(name: str, size: int, *, packed: int | None = None, limit: int | None = None) -> None:
    limit = limit or limits.FILE_BYTES
    if size > limit:
        verb = "has" if packed is None else "unpacks to"
        raise TooLarge(f"{name} {verb} more than {limit / 2**20:,.0f} MiB, which is the limit. Split it.")
    if packed is not None and size > max(_ALWAYS_UNPACKED, limits.EXPANSION * packed):
        raise TooLarge(f"{name} unpacks to more than {limits.EXPANSION} times its size. Unpack it first.")


@contextmanager
def open_sources(file: IO[bytes], name: str) -> Iterator[list[SourceFile]]:
    """Compression is recognised by content. Unpacked data goes to temporary files that end with the process."""
    with ExitStack() as stack:

        def spool(stream: IO[bytes] | gzip.GzipFile, name: str, packed: int | None) -> IO[bytes]:
            copy = stack.enter_context(tempfile.TemporaryFile())
            while block := stream.read(2**20):
                copy.write(block)
                check_size(name, copy.tell(), packed=packed)
            copy.seek(0)
            return copy

        def gunzip(file: IO[bytes], name: str) -> IO[bytes]:
            is_packed = first_bytes(file).startswith(GZIP)
            return spool(gzip.GzipFile(fileobj=file, mode="rb"), name, size_of(file)) if is_packed else file

        def extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
            # zipfile reads no further than the size that a member declares.
            check_size(member.filename, member.file_size, packed=member.compress_size)
            try:
                stream = archive.open(member)
            except RuntimeError:
                raise Invalid(f"{name} has a password, or a rare kind of compression. Unpack it first.") from None
            except (OSError, ValueError) as error:
                raise zipfile.BadZipFile(error) from None
            with stream:
                return gunzip(spool(stream, member.filename, member.compress_size), member.filename)

        try:
            file = file if file.seekable() else spool(file, name, None)
            check_size(name, size_of(file))
            file = gunzip(file, name)
            archive = open_zip(file) if first_bytes(file).startswith(ZIP) else None
            if archive is None or is_workbook(archive):
                yield [SourceFile(name, lambda: file)]
            else:
                members = filter(_may_be_data, archive.infolist())
                yield [SourceFile(member.filename, partial(extract, archive, member), True) for member in members]
        except _DAMAGE_ERRORS as error:
            raise Invalid(f"{name} is damaged or cut short ({error}). Fetch or pack it again.") from None


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except (NotImplementedError, ValueError) as error:
        raise zipfile.BadZipFile(error) from None


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def _may_be_data(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename.lower())
    is_clutter = path.name.startswith((".", "readme", "license")) or "__macosx" in path.parts
    return bool(member.filename) and not (member.is_dir() or is_clutter or path.suffix in _NOT_DATA)
