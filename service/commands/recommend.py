"""`priorly recommend`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from priorly.service import limits
from priorly.service.commands.console import print_table, progress_bar
from priorly.service.errors import Invalid
from priorly.service.terms import Strategy


def recommend(
    user: Annotated[str | None, typer.Argument(help="Whom to recommend for.")] = None,
    n: Annotated[int, typer.Option("-n", "--n", min=1, max=limits.PAGE, help="Entries in a list.")] = 10,
    strategy: Strategy = Strategy.BEST,
    where: Annotated[list[str] | None, typer.Option(help="A condition such as 'year>=1980'. May be repeated.")] = None,
    diversity: Annotated[float, typer.Option(min=0, max=1, help="How far to spread a list out.")] = 0,
    max_variance: Annotated[float | None, typer.Option(min=1e-12, help="Leave out less sure items.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63 - 1, help="Makes `explore` repeatable.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every stored user, as JSON Lines: one user a line.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="JSON in place of a table.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the JSON to this file.")] = None,
) -> None:
    """Show a user's top items with their predicted ratings, or write everyone's."""
    if everyone == (user is not None):
        raise Invalid("Name one user, or give --all (with --output FILE to write to a file).")

    from pydantic_core import to_json
    from threadpoolctl import threadpool_limits

    from priorly.service.api.schemas.lists import ListOptions
    from priorly.service.recommender import Recommender
    from priorly.service.serving.filters import Filters
    from priorly.service.serving.live_model import load_live_model
    from priorly.service.serving.view import build_view
    from priorly.service.settings import load_settings
    from priorly.service.store import state, users
    from priorly.service.store.database import Database
    from priorly.service.values import check_id

    try:
        options = ListOptions(
            strategy=strategy, where=where or [], diversity=diversity, max_variance=max_variance, seed=seed
        )
        named = [] if user is None else [check_id(user)]
    except ValueError as error:
        raise Invalid(str(error)) from None
    settings = load_settings()
    with Database.open(settings) as database, threadpool_limits(1):
        view, filters = build_view(database, load_live_model(database, settings), None, 0), Filters(database)
        if view.version is None:
            typer.echo("There is no model yet, so these come from the scale alone. Run `priorly train`.", err=True)

        def lists(names: list[str]) -> list[dict[str, object]]:
            recommender = Recommender(database, view, filters, state.read_stamps(database, names)[1])
            return [
                {"model_version": view.version, **each} for each in recommender.recommend_each(names, options, n, None)
            ]

        lists([])  # a bad condition is refused before the output is opened
        if not (everyone or as_json or output):
            return _print_list(lists(named)[0]["recommendations"])
        with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file, progress_bar() as show:
            file.writelines(to_json(each) + b"\n" for each in lists(named))
            with database.reading() as connection:
                total, done, after = state.census(connection).users, 0, 0
                while everyone and (page := users.page(connection, after=after, limit=100)):
                    file.writelines(to_json(each) + b"\n" for each in lists([name for _, name, _ in page]))
                    done, after = done + len(page), page[-1][0]
                    show("recommending", done / max(total, done))
    return None


def _print_list(entries: Any) -> None:
    print_table(
        ["item", "title", "rating", "variance", "90% interval", "p_like", "basis"],
        [
            (
                e["item_id"],
                e["title"] or "",
                f"{e['rating']:.2f}",
                f"{e['variance']:.2f}",
                f"{e['low']:.3g} to {e['high']:.3g}",
                f"{e['p_like']:.0%}",
                e["basis"],
            )
            for e in entries
        ],
    )
