"""`priorly recommend`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from priorly.model.data import Seen, Strategy
from priorly.service import limits
from priorly.service.cli.console import print_table, progress_bar
from priorly.service.cli.output import FormatOption, format_of, write_out
from priorly.service.errors import Invalid

if TYPE_CHECKING:
    from priorly.service.schemas.lists import Recommendation


def recommend(
    user: Annotated[str | None, typer.Argument(help="Whom to recommend for.")] = None,
    n: Annotated[int, typer.Option("-n", "--n", min=1, max=limits.PAGE, help="Entries in a list.")] = 10,
    strategy: Strategy = Strategy.BEST,
    seen: Annotated[Seen, typer.Option(help="What to do with items that were rated or consumed.")] = Seen.EXCLUDE,
    where: Annotated[list[str] | None, typer.Option(help="A condition such as 'year>=1980'. May be repeated.")] = None,
    diversity: Annotated[float, typer.Option(min=0, max=1, help="How far to spread a list out.")] = 0,
    max_variance: Annotated[float | None, typer.Option(min=1e-12, help="Leave out less sure items.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63 - 1, help="Makes `explore` repeatable.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Write a list for every stored user.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .jsonl, .csv or .parquet file.")] = None,
    format: FormatOption = None,
) -> None:
    """Show a user's top items with their predicted ratings, or write everyone's."""
    if everyone == (user is not None):
        raise Invalid("Name one user, or give --all (with --output FILE to write to a file).")

    from priorly.model.data.ids import check_id
    from priorly.service.schemas.lists import ListOptions
    from priorly.service.serving.offline import OfflineLists
    from priorly.service.settings import load_settings
    from priorly.service.store.database import Database

    try:
        options = ListOptions(
            strategy=strategy,
            seen=seen,
            where=[*(where or ())],
            diversity=diversity,
            max_variance=max_variance,
            seed=seed,
        )
        named = [] if user is None else [check_id(user)]
    except ValueError as error:
        raise Invalid(str(error)) from None
    settings = load_settings()
    with Database.open(settings) as database:
        lists = OfflineLists(database, settings, options, n)
        if lists.model_version is None:
            typer.echo("There is no model yet, so these follow the stored counts. Run `priorly train`.", err=True)
        if everyone or output or format:
            from priorly.service.files.list_export import export_lists

            with progress_bar() as show:
                pages = lists.of_everyone(show) if everyone else [lists.of(named)]
                typed = (page.lists for page in pages)
                write_out(output, export_lists(typed, lists.model_version, format_of(output, format)))
        else:
            _print_list(lists.of(named).lists[0].recommendations)


def _print_list(entries: "Sequence[Recommendation]") -> None:
    print_table(
        ["item", "title", "rating", "variance", "90% interval", "p_like", "p_pick", "basis"],
        [
            (
                e.item_id,
                e.title or "",
                f"{e.rating:.2f}",
                f"{e.variance:.2f}",
                f"{e.low:.3g} to {e.high:.3g}",
                f"{e.p_like:.0%}",
                f"{e.p_pick:.2%}",
                e.basis,
            )
            for e in entries
        ],
    )
