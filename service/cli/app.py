"""The commands."""

import typer

from priorly.service.cli import evaluate, files, keys, recommend, serve, train, users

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
app.command("compile")(train.compile_kernels)
app.command()(evaluate.evaluate)
app.command()(recommend.recommend)
app.add_typer(keys.app, name="keys")
