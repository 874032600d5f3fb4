"""`priorly import-users`."""

from typing import Annotated

import typer

from priorly.service.cli.console import open_database
from priorly.service.cli.files import (
    BadRowsFile,
    DateFormat,
    Decimal,
    DryRun,
    Encoding,
    File,
    Part,
    SkipBad,
    Types,
    bad_rows_writer,
    input_name,
    open_input,
)


def import_users(
    file: File,
    columns: Annotated[str | None, typer.Option(metavar="user=NAME", help="The column of the users' ids.")] = None,
    types: Types = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Also store users who were erased or merged lately.")
    ] = False,
    date_format: DateFormat = None,
    part: Part = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    skip_bad: SkipBad = False,
    bad_rows: BadRowsFile = None,
    dry_run: DryRun = False,
) -> None:
    """Import users' features from a file: an id, and every other column as a feature."""
    from priorly.service.files import user_files
    from priorly.service.files.options import ImportOptions

    options = ImportOptions(
        columns=columns,
        types=types,
        restore=restore,
        date_format=date_format,
        part=part,
        encoding=encoding,
        decimal=decimal,
        skip_bad=skip_bad,
        write_bad_rows=bad_rows_writer(bad_rows, file),
        dry_run=dry_run,
    )
    with open_input(file) as stream, open_database() as database:
        done = user_files.import_users(database, stream, input_name(file), options)
    print(f"Users: {done.created:,} new, {done.updated:,} changed, {done.unchanged:,} unchanged.")
    if done.bad:
        print(f"Bad rows that were left out: {done.bad:,}.")
    for fault in done.bad_rows:
        print(f"  {fault}")
    if done.deleted:
        print(f"Left out, since they were erased or merged lately: {done.deleted:,}. --restore stores them.")
    for note in done.notes:
        print(note)
    if done.features:
        print(f"Features: {', '.join(f'{name} ({kind})' for name, kind in done.features.items())}.")
    if dry_run:
        print("This was a dry run: nothing was stored.")
