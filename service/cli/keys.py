"""`priorly keys`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from priorly.service import limits
from priorly.service.cli.console import open_database, print_table
from priorly.service.errors import Invalid
from priorly.service.schemas.enums import Role

app = typer.Typer(help="Create, list and revoke API keys.")

_RATE = "Requests a minute in each API process, or 0 for no limit. Unless given, only a public key has a limit."
KeyId = Annotated[int, typer.Argument(metavar="ID", min=1, max=2**31 - 1, help="As listed.")]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_keys()


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="What the key is for.")] = "unnamed",
    role: Annotated[Role, typer.Option(help="What it may do.")] = Role.READ,
    rate_limit: Annotated[int | None, typer.Option(min=0, max=limits.RATE_LIMIT, help=_RATE)] = None,
) -> None:
    """Make a key, and print it this once."""
    from priorly.model.data.ids import check_id
    from priorly.service.store import keys

    try:
        check_id(name)
    except ValueError as error:
        raise Invalid(f"A key's name is written like an id: {error}.") from None
    with open_database() as database, database.writing() as connection:
        key, secret = keys.create(connection, name, role, rate_limit)
    typer.echo(f"Key {key.id} has the role '{role}'. It is shown this once:", err=True)
    typer.echo(secret)


@app.command("list")
def list_keys() -> None:
    """List the stored keys."""
    from priorly.model.data.times import format_time
    from priorly.service.store import keys

    with open_database() as database, database.reading() as connection:
        stored = keys.every(connection)
    words: dict[int | None, object] = {None: "default", 0: "none"}
    rows = [
        (key.id, key.name, key.role, format_time(int(key.created_at)), words.get(key.rate_limit, key.rate_limit))
        for key in stored
    ]
    print_table(["id", "name", "role", "created", "rate limit"], rows)


@app.command()
def limit(
    id_: KeyId, rate_limit: Annotated[int | None, typer.Argument(min=0, max=limits.RATE_LIMIT, help=_RATE)] = None
) -> None:
    """Set a key's rate limit, or put it back to the default of its role."""
    from priorly.service.store import keys

    with open_database() as database, database.writing() as connection:
        keys.set_rate_limit(connection, id_, rate_limit)
    typer.echo(f"The rate limit of key {id_} is set.")


@app.command()
def revoke(id_: KeyId) -> None:
    """Revoke a key. Every replica refuses it from the next request on."""
    from priorly.service.store import keys

    with open_database() as database, database.writing() as connection:
        keys.revoke(connection, id_)
    typer.echo(f"Key {id_} is revoked.")


@app.command("init")
def write_secrets(folder: Path) -> None:
    """Write a random `admin-key` and `database-password` into a folder, unless they are there. Prints neither."""
    from priorly.model.data.files import atomic_write

    for name in ("admin-key", "database-password"):
        if not (path := folder / name).exists():
            with atomic_write(path) as file:
                file.write(f"{secrets.token_urlsafe(32)}\n".encode())
    typer.echo(f"The secrets are in {folder}.")
