"""`priorly evaluate`."""

import json
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from priorly.model.data import Strategy
from priorly.service.cli.console import open_database, print_table, progress_bar
from priorly.service.cli.files import (
    DateFormat,
    Decimal,
    Encoding,
    FromScale,
    Part,
    RatingColumns,
    SkipBad,
    Unrated,
    User,
)
from priorly.service.cli.output import write_file
from priorly.service.errors import Invalid

if TYPE_CHECKING:
    from priorly.model.evaluation import Evaluation, PickEvaluation

_SHARE = 0.1


class Split(StrEnum):
    RANDOM = "random"
    TIME = "time"


def evaluate(
    split: Annotated[
        Split | None,
        typer.Option(help="Hold out at random, or the latest. Default: ratings at random, interactions by time."),
    ] = None,
    share: Annotated[float | None, typer.Option(help=f"The share to hold out. Default: {_SHARE}.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Draws another split. Default: 0.")] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score the ratings in this file, in place of a split.")
    ] = None,
    interactions: Annotated[
        bool, typer.Option("--interactions", help="Score lists on held-out picks. The default with few ratings.")
    ] = False,
    strategy: Annotated[Strategy, typer.Option(help="That of Priorly's lists.")] = Strategy.BEST,
    compare: Annotated[bool, typer.Option("--compare", help="Run the paper's other learners too.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="The rougher model of `priorly train --quick`.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="JSON in place of the tables.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with the figures and plots.")
    ] = None,
    from_scale: FromScale = None,
    unrated: Unrated = None,
    date_format: DateFormat = None,
    columns: RatingColumns = None,
    user: User = None,
    part: Part = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    skip_bad: SkipBad = False,
) -> None:
    """Measure accuracy, confidence and lists on held-out data. No model is published and nothing is stored."""
    if test and (split, share, seed) != (None, None, None):
        raise Invalid("--test names the ratings to score, so it goes with none of --split, --share and --seed.")
    if not test and any((from_scale, unrated, date_format, columns, user, part, encoding, decimal, skip_bad)):
        raise Invalid("The options that say how to read a file need --test FILE.")
    if interactions and (test or compare):
        raise Invalid("--test and --compare score ratings, so they do not go with --interactions.")
    share = _SHARE if share is None else share
    if not 0 < share < 1:
        raise Invalid(f"--share is between 0 and 1, such as 0.2, not {share:g}.")
    if report:
        _check_destination(report)

    from priorly.model import evaluation
    from priorly.model.data import ModelError
    from priorly.model.learners import LEARNERS
    from priorly.model.numerics.shards import NO_SHARDS
    from priorly.service.cli.held_out import trial_from_file
    from priorly.service.files.options import ImportOptions
    from priorly.service.store import dataset, state

    with progress_bar() as show:
        show("reading the ratings", 0)
        with open_database() as database, database.snapshot() as connection:
            snapshot, now = dataset.load(connection, dataset.on_this_disk(NO_SHARDS)), state.now(connection)
            user_names = snapshot.user_names(connection) if test else []
        # The paper's other learners hold all their data in memory, and each learner must be given the same.
        stored, rest = snapshot.dataset, NO_SHARDS if compare else snapshot.rest
        if not len(stored.ratings) and not len(stored.interactions):
            raise Invalid("There are no ratings or interactions to learn from. Store some with `priorly import FILE`.")
        if not len(stored.ratings) and (test or compare):
            raise Invalid("There are no ratings to learn from, which --test and --compare need.")
        if len(stored.interactions) and not (test or compare):
            interactions = interactions or not evaluation.TrainTestSplit.is_possible(len(stored.ratings), share)
        found: Evaluation | PickEvaluation
        try:
            notes: list[str] = []
            if interactions:
                by_time = None if split is None else split == Split.TIME
                picks = evaluation.PickSplit.of(stored, share, seed or 0, by_time=by_time, rest=rest)
                held, found = picks.description, evaluation.evaluate_picks(picks, strategy, quick=quick, progress=show)
            else:
                if test:
                    options = ImportOptions(
                        user=user,
                        from_scale=from_scale,
                        unrated=unrated,
                        date_format=date_format,
                        columns=columns,
                        part=part,
                        encoding=encoding,
                        decimal=decimal,
                        skip_bad=skip_bad,
                    )
                    trial, notes = trial_from_file(snapshot, user_names, test, options, now)
                    held = f"the ratings in {'standard input' if test == Path('-') else test.name}"
                elif split == Split.TIME:
                    trial = evaluation.TrainTestSplit.by_time(stored, share, seed or 0)
                    held = f"each user's latest {100 * share:g}%"
                else:
                    trial = evaluation.TrainTestSplit.at_random(stored, share, seed or 0)
                    held = f"a random {100 * share:g}%"
                learners = LEARNERS if compare else ()
                found = evaluation.evaluate(
                    replace(trial, rest=rest), learners, strategy=strategy, quick=quick, progress=show
                )
        except ModelError as error:
            raise Invalid(str(error)) from None
    if len(snapshot.rest):
        learnt = "learnt from that sample alone" if compare else "learnt from all"
        notes.append(
            f"The counts and scores are of a sample of {snapshot.sampled_users:,} of the {len(snapshot.user_ids):,} "
            f"users. The models have {learnt}."
        )
    if as_json:
        print(json.dumps({"split": held, "quick": quick, **asdict(found), "notes": notes}, indent=2))
    elif isinstance(found, evaluation.PickEvaluation):
        _print_picks(found, held, notes)
    else:
        _print(found, held, notes)
    if report:
        from priorly.service.report.page import render

        write_file(report, [render(found, held, notes).encode(errors="replace")])
        typer.echo(f"Wrote {report}.", err=True)


def _check_destination(report: Path) -> None:
    """Checked before the long work. Requiring .html keeps a mistyped name from replacing a file of ratings."""
    if report.suffix.lower() not in (".html", ".htm") or report.is_dir():
        raise Invalid(f"--report writes a web page, so it needs the name of a file that ends in .html, not {report}.")
    if not report.parent.is_dir():
        raise Invalid(f"There is no folder {report.parent}.")


def _print_picks(evaluation: PickEvaluation, split: str, notes: list[str]) -> None:
    from priorly.service.report import pick_tables

    print(pick_tables.summary(evaluation, split), *notes, sep="\n")
    for title, task in pick_tables.tasks(evaluation):
        print("", pick_tables.caption(title, task), "", sep="\n")
        print_table(
            ["", *(figure.heading for figure in pick_tables.FIGURES)],
            [[one.name, *(figure.text(one) for figure in pick_tables.FIGURES)] for one in pick_tables.results(task)],
        )
    print("", *pick_tables.footnotes(evaluation), sep="\n")


def _print(evaluation: Evaluation, split: str, notes: list[str]) -> None:
    from priorly.service.report import tables

    results = tables.results(evaluation)
    print(tables.summary(evaluation, split), *notes, "", sep="\n")
    if evaluation.learners:
        print_table(
            ["", *(figure.heading for figure in tables.FIGURES)],
            [[result.name, *(figure.text(result) for figure in tables.FIGURES)] for result in results],
        )
    else:
        print_table(
            ["", *(result.name for result in results)],
            [[figure.heading, *(figure.text(result) for result in results)] for figure in tables.FIGURES],
        )
    print("", *tables.footnotes(evaluation), "", sep="\n")
    print_table(tables.CONFIDENCE_HEADINGS, tables.confidence_rows(evaluation.model))
