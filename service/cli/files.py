"""`priorly import`, `priorly import-items` and `priorly export`."""

import io
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from priorly.service.cli.console import open_database, progress_bar
from priorly.service.cli.output import FormatOption, format_of, write_out
from priorly.service.errors import Invalid

if TYPE_CHECKING:
    from priorly.service.schemas.files import Imported, ItemsImported, Stored

_REASONS = ("unrated", "unapproved", "cancelled", "ignored", "deleted", "repeated", "bad")

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx; plain, gzip or zip. - is standard input."
    ),
]
User = Annotated[str | None, typer.Option(metavar="ID", help="Whose ratings these are, if the file has no users.")]
FromScale = Annotated[
    str | None, typer.Option(metavar="LOW:HIGH", help="The file's scale, to be converted to the service's.")
]
Unrated = Annotated[str | None, typer.Option(metavar="VALUE", help="A value that means no rating, such as 0.")]
DateFormat = Annotated[
    str | None,
    typer.Option(metavar="F", help="day-first, month-first, seconds, milliseconds, or a pattern: %d/%m/%Y."),
]
RatingColumns = Annotated[
    str | None,
    typer.Option(
        metavar="ROLE=NAME,...", help="The columns for user, item, rating, time, kind and amount, by name or number."
    ),
]
Types = Annotated[
    str | None,
    typer.Option(metavar="NAME=TYPE,...", help="The type of new features: number, date, label, labels or text."),
]
Part = Annotated[str | None, typer.Option(metavar="NAME", help="The file of a zip, or the sheet of a workbook.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1250, where it is not recognised.")]
Decimal = Annotated[
    str | None, typer.Option(metavar="point|comma", help="The decimal mark, where 1,234 leaves it open.")
]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Leave out bad rows, instead of storing nothing.")]
BadRowsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write every bad row to this CSV file, with its line and reason.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the file and count, but store nothing.")]


def import_ratings(
    file: File,
    scale: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="Set the service's scale, such as 1:10.")
    ] = None,
    from_scale: FromScale = None,
    user: User = None,
    kind: Annotated[
        str | None,
        typer.Option("--kind", metavar="KIND", help="Read every row as viewed, wanted, consumed or dismissed."),
    ] = None,
    kinds: Annotated[
        str | None,
        typer.Option(metavar="WORD=KIND,...", help="What a column's own words mean. WORD=- leaves those rows out."),
    ] = None,
    wide: Annotated[
        bool, typer.Option("--wide", help="The file has a row for each person and a column for each item.")
    ] = False,
    unrated: Unrated = None,
    date_format: DateFormat = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Also store rows that were deleted, erased, purged or merged lately.")
    ] = False,
    columns: RatingColumns = None,
    part: Part = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    skip_bad: SkipBad = False,
    bad_rows: BadRowsFile = None,
    dry_run: DryRun = False,
) -> None:
    """Import ratings, reviews, orders or a log of events: all of it, or nothing."""
    from priorly.service.files import importing
    from priorly.service.files.options import ImportOptions

    options = ImportOptions(
        scale=scale,
        user=user,
        from_scale=from_scale,
        kind=kind,
        kinds=kinds,
        wide=wide,
        unrated=unrated,
        date_format=date_format,
        restore=restore,
        columns=columns,
        part=part,
        encoding=encoding,
        decimal=decimal,
        skip_bad=skip_bad,
        write_bad_rows=bad_rows_writer(bad_rows, file),
        dry_run=dry_run,
    )
    with open_input(file) as stream, open_database() as database, progress_bar() as progress:
        summary = importing.import_ratings(database, stream, input_name(file), options, progress)
    counts: dict[str, Stored] = {"Ratings": summary}
    if summary.interactions:
        has_ratings = summary.created or summary.updated or summary.unchanged
        counts = (counts if has_ratings else {}) | {"Interactions": summary.interactions}
    _report(counts, summary)
    if summary.items:
        _report_items(summary.items)
    if dry_run:
        print("This was a dry run: nothing was stored.")


def import_items(
    file: File,
    hide_missing: Annotated[
        bool,
        typer.Option("--hide-missing", help="The file is the whole catalogue: hide what it lacks, until it is back."),
    ] = False,
    columns: Annotated[
        str | None, typer.Option(metavar="ROLE=NAME,...", help="The columns for item and title, by name or number.")
    ] = None,
    types: Types = None,
    date_format: DateFormat = None,
    part: Part = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    skip_bad: SkipBad = False,
    bad_rows: BadRowsFile = None,
    dry_run: DryRun = False,
) -> None:
    """Import items from a file: an id, a title, and every other column as a feature."""
    from priorly.service.files import importing
    from priorly.service.files.options import ImportOptions

    options = ImportOptions(
        hide_missing=hide_missing,
        columns=columns,
        types=types,
        date_format=date_format,
        part=part,
        encoding=encoding,
        decimal=decimal,
        skip_bad=skip_bad,
        write_bad_rows=bad_rows_writer(bad_rows, file),
        dry_run=dry_run,
    )
    with open_input(file) as stream, open_database() as database, progress_bar() as progress:
        summary = importing.import_items(database, stream, input_name(file), options, progress)
    _report_items(summary)
    if dry_run:
        print("This was a dry run: nothing was stored.")


def export(
    file: Annotated[
        Path | None,
        typer.Argument(help="Ends in .jsonl, .csv or .parquet, and then perhaps .gz. Default: standard output."),
    ] = None,
    items: Annotated[bool, typer.Option("--items", help="The catalogue, instead of the ratings.")] = False,
    users: Annotated[bool, typer.Option("--users", help="The users with their features, instead.")] = False,
    model: Annotated[
        bool, typer.Option("--model", help="The live model with its items and ratings, for `Recommender.load`.")
    ] = False,
    format: FormatOption = None,
) -> None:
    """Export ratings and interactions, items, users, or the model."""
    if items and users:
        raise Invalid("Give only one of --items and --users.")
    if model:
        if file is None or items or users or format:
            raise Invalid("--model needs the name of a file, such as films.npz, and takes no other option.")
        _export_model(file)
        return

    from priorly.service.files import exporting

    chosen = format_of(file, format)
    write = exporting.export_users if users else exporting.export_items if items else exporting.export_ratings
    with open_database() as database:
        write_out(file, write(database, chosen))


def _export_model(file: Path) -> None:
    from priorly.service.serving.offline import as_library
    from priorly.service.settings import load_settings

    with open_database() as database:
        as_library(database, load_settings()).save(file)


def bad_rows_writer(file: Path | None, read: Path) -> Callable[[Iterable[bytes]], None] | None:
    if file and file.exists() and read.exists() and file.samefile(read):
        raise Invalid("--bad-rows would overwrite the file to import. Give it another name.")
    return partial(write_out, file) if file else None


def open_input(file: Path) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if file == Path("-") else file.open("rb")


def input_name(file: Path) -> str:
    return "The input" if file == Path("-") else file.name.encode(errors="replace").decode()


def _counts(counts: Stored) -> str:
    return f"{counts.created:,} new, {counts.updated:,} changed, {counts.unchanged:,} unchanged"


def _report(counts: dict[str, Stored], summary: Imported) -> None:
    # The import is stored by now, so a character that the terminal cannot show must not raise an error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    reasons = ", ".join(f"{count:,} {reason}" for reason in _REASONS if (count := getattr(summary, reason, 0)))
    stored = ".\n".join(f"{what}: {_counts(counted)}" for what, counted in counts.items())
    print(f"{stored}, {summary.skipped:,} skipped" + (f" ({reasons})." if reasons else "."))
    for line in (*(f"  {row}" for row in summary.bad_rows), *summary.notes):
        print(line)


def _report_items(summary: ItemsImported) -> None:
    _report({"Items": summary}, summary)
    if summary.hidden:
        print(f"Hidden, since the file lacks them: {summary.hidden:,}.")
    if summary.features:
        print(f"Features: {', '.join(f'{name} ({kind})' for name, kind in summary.features.items())}.")
