"""The commands."""

from typing import Annotated

import typer

from priorly.service.cli import evaluate, files, keys, recommend, serve, train, users

app = typer.Typer(
    help="A recommendation service that says how sure it is. Settings come from PRIORLY_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"priorly {version('priorly')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


app.command()(serve.serve)
app.command()(serve.worker)
app.command("import")(files.import_ratings)
app.command("import-items")(files.import_items)
app.command("import-users")(users.import_users)
app.command()(files.export)
app.command()(train.train)
app.command("compile")(train.compile_kernels)
app.command()(evaluate.evaluate)
app.command()(recommend.recommend)
app.add_typer(keys.app, name="keys")
