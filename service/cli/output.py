"""Where the commands write their files."""

import gzip
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeGuard

import typer

from priorly.service.errors import Invalid

if TYPE_CHECKING:
    from priorly.service.schemas.files import Format

FormatOption = Annotated[
    str | None, typer.Option(metavar="jsonl|csv|parquet", help="Default: the file's ending, or jsonl.")
]

_ENDINGS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".parquet": "parquet"}


def format_of(file: Path | None, given: str | None) -> Format:
    from priorly.service.schemas.files import Format

    name = given or (_ENDINGS.get(Path(file.name.lower().removesuffix(".gz")).suffix) if _is_file(file) else "jsonl")
    if name not in tuple(Format):
        raise Invalid(
            "The format is jsonl, csv or parquet. End the file's name in one of them, or give it as --format."
        )
    return Format(name)


def _is_file(file: Path | None) -> TypeGuard[Path]:
    return file not in (None, Path("-"))


def write_out(file: Path | None, pieces: Iterable[bytes]) -> None:
    """Write to the file or, if it is none or `-`, to standard output."""
    if _is_file(file):
        write_file(file, pieces)
    else:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()


def write_file(file: Path, pieces: Iterable[bytes]) -> None:
    """Write a file atomically, with gzip if its name ends in .gz. A device or a pipe is written to directly."""
    if file.exists() and not file.is_file():
        with file.open("wb") as device:
            device.writelines(pieces)
        return
    file = file.resolve()
    if not file.parent.is_dir():
        raise Invalid(f"There is no folder {file.parent}.")

    from priorly.model.data.files import atomic_write

    is_packed = file.suffix.lower() == ".gz"
    with (
        atomic_write(file) as output,
        gzip.GzipFile(file.name, "wb", 6, output) if is_packed else nullcontext(output) as stream,
    ):
        stream.writelines(pieces)
