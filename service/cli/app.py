"""The commands, and how their errors are shown."""

import signal
import sys

import typer

from priorly.service.cli import evaluate, files, keys, recommend, serve, train, users
from priorly.service.errors import PriorlyError, Unavailable
from priorly.service.processor import check_processor

_USE_POLARS = {"import", "import-items", "import-users", "export", "evaluate", "recommend"}

app = typer.Typer(
    help="A recommendation service that says how sure it is. Settings come from PRIORLY_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(serve.worker)
app.command("import")(files.import_ratings)
app.command("import-items")(files.import_items)
app.command("import-users")(users.import_users)
app.command()(files.export)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(recommend.recommend)
app.add_typer(keys.app, name="keys")


def main() -> None:
    # SIGTERM unwinds as Ctrl-C does, so that temporary files go and a training is not left hanging.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0 if sys.argv[1:2] == ["serve"] else 128 + number))
    try:
        if set(sys.argv[1:2]) & _USE_POLARS:
            check_processor()
        app()
    except (PriorlyError, OSError) as error:
        cause = f"\n{str(error.__cause__).strip()}" if type(error) is Unavailable and error.__cause__ else ""
        sys.exit(f"Error: {error}{cause}")
