"""`priorly train` and `priorly compile`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from priorly.service.cli.console import progress_bar
from priorly.service.errors import Conflict

if TYPE_CHECKING:
    from priorly.service.settings import Settings
    from priorly.service.store.database import Database


def train(
    quick: Annotated[bool, typer.Option("--quick", help="A rougher model, for a fraction of the work.")] = False,
) -> None:
    """Train a model on the stored ratings and interactions, and make it live."""
    from priorly.service.settings import load_settings
    from priorly.service.store.database import Database

    settings = load_settings()
    with Database.open(settings) as database:
        train_and_report(database, settings, quick=quick)


def compile_kernels() -> None:
    """Compile the numerical code for this machine now, so that no training or start has to wait for that."""
    from priorly.model.precompile import precompile

    precompile()
    typer.echo("The kernels are compiled.")


def train_and_report(database: Database, settings: Settings, *, quick: bool) -> None:
    from priorly.service.store import models
    from priorly.service.worker.foreground import train_now

    began = time.perf_counter()
    with progress_bar() as show:
        training = train_now(database, settings, quick=quick, show=show)
    with database.reading() as connection:
        model = next((model for model in models.every(connection) if model.version == training.model_version), None)
    if model is None:
        raise Conflict(training.error or f"Training {training.id} was {training.status}.")
    typer.echo(f"Model {model.version} is live: {model.training_data} in {time.perf_counter() - began:.1f} s.")
    held_out, baseline = (model.report.get(part) or {} for part in ("held_out", "baseline"))
    if held_out.get("rmse") is not None:
        typer.echo(
            f"On {held_out['ratings']:,} held-out ratings its RMSE is {held_out['rmse']:.4f}, "
            f"against {baseline['rmse']:.4f} for plain user and item means."
        )
    if not model.ratings:
        typer.echo("With no ratings, lists follow what users pick, and predicted ratings are the middle of the scale.")
    for note in training.notes:
        typer.echo(note)
