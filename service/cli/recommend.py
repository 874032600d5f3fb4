"""`priorly recommend`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from priorly.model.data import Basis, Seen, Strategy
from priorly.service import limits
from priorly.service.cli.console import print_table, progress_bar
from priorly.service.cli.output import FormatOption, format_of, write_out
from priorly.service.errors import Invalid

if TYPE_CHECKING:
    from priorly.service.schemas.wire import RecommendationJson


def recommend(
    user: Annotated[str | None, typer.Argument(help="Whom to recommend for.")] = None,
    n: Annotated[
        int | None, typer.Option("-n", "--n", min=1, max=limits.PAGE, help="Entries in a list. Default: 10.")
    ] = None,
    strategy: Annotated[Strategy | None, typer.Option(help="Default: best.")] = None,
    seen: Annotated[
        Seen | None, typer.Option(help="What to do with items that were rated or consumed. Default: exclude.")
    ] = None,
    where: Annotated[list[str] | None, typer.Option(help="A condition such as 'year>=1980'. May be repeated.")] = None,
    diversity: Annotated[float | None, typer.Option(min=0, max=1, help="How far to spread a list out.")] = None,
    max_variance: Annotated[float | None, typer.Option(min=1e-12, help="Leave out less sure items.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63 - 1, help="Makes `explore` repeatable.")] = None,
    boost: Annotated[
        list[str] | None, typer.Option(metavar="CONDITION:BY", help="Such as 'genres=noir:2'. May be repeated.")
    ] = None,
    pin: Annotated[list[str] | None, typer.Option(metavar="ITEM:PLACE", help="May be repeated.")] = None,
    cap: Annotated[list[str] | None, typer.Option(metavar="FEATURE:MOST", help="May be repeated.")] = None,
    min_ratings: Annotated[int | None, typer.Option(min=0, help="Leave out items with fewer ratings.")] = None,
    features: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A feature to give with each entry. May be repeated.")
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use its saved options, and record the lists as shown.")
    ] = None,
    not_shown_for: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Leave out what the scenario showed within, say, 30d.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Do not record the scenario's lists as shown.")] = False,
    everyone: Annotated[bool, typer.Option("--all", help="Write a list for every stored user.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .jsonl, .csv or .parquet file.")] = None,
    format: FormatOption = None,
) -> None:
    """Show a user's top items with their predicted ratings, or write everyone's."""
    if everyone == (user is not None):
        raise Invalid("Name one user, or give --all (with --output FILE to write to a file).")

    from pydantic import ValidationError

    from priorly.model.data.ids import check_id
    from priorly.service.schemas.lists import ManyListsRequest
    from priorly.service.serving.offline import OfflineLists
    from priorly.service.settings import load_settings
    from priorly.service.store import users
    from priorly.service.store.database import Database

    given = {
        "n": n,
        "strategy": strategy,
        "seen": seen,
        "where": where,
        "diversity": diversity,
        "max_variance": max_variance,
        "seed": seed,
        "boost": [{"where": [condition], "by": by} for condition, by in _pairs("boost", boost)],
        "pin": [{"item_id": item, "place": place} for item, place in _pairs("pin", pin)],
        "cap": [{"feature": feature, "most": most} for feature, most in _pairs("cap", cap)],
        "min_ratings": min_ratings,
        "features": features,
        "scenario": scenario,
        "not_shown_for": not_shown_for,
    }
    try:
        given = {name: value for name, value in given.items() if value not in (None, [])}
        options = ManyListsRequest.model_validate(given | {"user_ids": []})
        named = [] if user is None else [check_id(user)]
    except ValidationError as error:
        fault = error.errors()[0]
        option = "".join(f"--{name}: " for name in fault["loc"][:1]).replace("_", "-")
        raise Invalid(option + fault["msg"].removeprefix("Value error, ")) from None
    except ValueError as error:
        raise Invalid(str(error)) from None
    settings = load_settings()
    with Database.open(settings) as database:
        lists = OfflineLists(database, settings, options)
        if lists.model_version is None:
            typer.echo("There is no model yet, so these follow the stored counts. Run `priorly train`.", err=True)
        with database.reading() as connection:
            if named and not users.ids_of(connection, named):
                typer.echo(f"Nothing is stored for the user {user!r}, so this is a new user's list.", err=True)
        if everyone or output or format:
            from priorly.service.files.list_export import export_lists

            with progress_bar() as show:
                pages = lists.of_everyone(show) if everyone else [lists.of(named)]
                typed = (page["lists"] for page in pages)
                write_out(output, export_lists(typed, lists.model_version, format_of(output, format)))
        else:
            _print_list(lists.of(named)["lists"][0]["recommendations"], features or [])
        # Only now, so that a file that could not be written uses up nobody's items.
        if not dry_run:
            lists.record()
        for note in lists.notes:
            typer.echo(note, err=True)


def _pairs(option: str, texts: Sequence[str] | None) -> list[tuple[str, str]]:
    """Each text, split at its last colon."""
    if bad := [text for text in texts or () if ":" not in text]:
        raise Invalid(f"--{option} needs a colon and a number at its end, which {bad[0]!r} lacks.")
    return [(before, after) for before, _, after in (text.rpartition(":") for text in texts or ())]


def _print_list(entries: Sequence[RecommendationJson], features: Sequence[str]) -> None:
    """Without a model of ratings, every entry has the same prediction, so those columns are left out."""
    is_predicted = any(entry["basis"] != Basis.NO_MODEL for entry in entries)
    predicted = ["rating", "variance", "90% interval", "p_like", "basis"] if is_predicted else []
    print_table(
        ["item", "title", "p_pick", *predicted, *features],
        [
            (
                entry["item_id"],
                entry["title"] or "",
                f"{entry['p_pick']:.2%}",
                *(_prediction_cells(entry) if is_predicted else ()),
                *(str(entry.get("features", {}).get(name, "")) for name in features),
            )
            for entry in entries
        ],
    )


def _prediction_cells(entry: RecommendationJson) -> tuple[str, ...]:
    interval = f"{entry['low']:.3g} to {entry['high']:.3g}"
    return f"{entry['rating']:.2f}", f"{entry['variance']:.2f}", interval, f"{entry['p_like']:.0%}", entry["basis"]
