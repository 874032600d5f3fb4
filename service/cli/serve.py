"""`priorly serve` and `priorly worker`."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from priorly.service.cli.train import train_and_report

if TYPE_CHECKING:
    from priorly.service.settings import Settings
    from priorly.service.store.database import Database


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="API processes.")] = 1,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave training to `priorly worker`.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Serve generated data from a temporary database.")] = False,
) -> None:
    """Serve the API and the dashboard, with a training worker beside them."""
    from priorly.service import logs
    from priorly.service.cli import server
    from priorly.service.settings import load_settings
    from priorly.service.store.database import Database

    with ExitStack() as stack:
        listener = stack.enter_context(server.listen(host, port))
        url = server.address(listener)
        if demo:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="priorly-demo-"))
            os.environ["PRIORLY_DATABASE_URL"] = f"sqlite:///{folder}/demo.db"
            os.environ.setdefault("PRIORLY_LOG_LEVEL", "warning")
        settings = load_settings()
        logs.configure(settings.log_level)
        with Database.open(settings, patience=60) as database:
            if demo:
                _prepare_demo(database, settings, url)
            else:
                _make_first_key(database, settings)
                typer.echo(f"Priorly serves on {url}; its API is described at {url}/docs")
        server.run_server(settings, listener, processes=workers, with_worker=not no_worker)


def _make_first_key(database: Database, settings: Settings) -> None:
    from priorly.service.schemas.enums import Role
    from priorly.service.store import keys

    with database.reading() as connection:
        if settings.given_admin_key or keys.every(connection):
            return
    with database.writing(alone=True) as connection:
        secret = None if keys.every(connection) else keys.create(connection, "first", Role.ADMIN)[1]
    if secret:
        typer.echo(f"Your admin key, shown this once (`priorly keys create` makes more):\n\n    {secret}\n")


def _prepare_demo(database: Database, settings: Settings, url: str) -> None:
    from priorly.service.cli import demo
    from priorly.service.schemas.enums import Role
    from priorly.service.store import keys

    ratings, interactions = demo.fill(database)
    typer.echo(
        f"Generated {ratings:,} ratings and {interactions:,} views, carts and purchases of made-up films, "
        "in a database that goes on exit."
    )
    train_and_report(database, settings, quick=False)
    with database.writing() as connection:
        _, secret = keys.create(connection, "demo", Role.ADMIN)
    typer.echo(
        f"\nTry it in a browser:\n\n    {url}/#try?key={secret}\n\n"
        f"Or ask for predicted ratings with their variance:\n\n"
        f"    curl -H 'Authorization: Bearer {secret}' '{url}/v1/users/{demo.USER}/recommendations?n=3'\n\n"
        f"The API is described at {url}/docs. Ctrl-C stops it."
    )


def worker(
    alive_file: Annotated[
        Path | None, typer.Option(help="A file to touch several times a second, for a health check.")
    ] = None,
) -> None:
    """Run a training worker alone."""
    from priorly.service.settings import load_settings
    from priorly.service.worker.loop import run_worker

    run_worker(load_settings(), alive_file)
