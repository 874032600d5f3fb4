"""Two published experiments, on ratings that you supply. docs/learners.md has their results.

    python benchmarks/paper.py eachmovie RATINGS --scale 1:6
    python benchmarks/paper.py marlin RATINGS --scale 1:5 [--test FILE]

A file is anything that `priorly import` reads. It goes into a temporary database, never into the service's.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from priorly.model.evaluation import Evaluator, Result, TrainTestSplit, evaluate
from priorly.model.learners import Learner, factorisation, hierarchical
from priorly.service.cli.console import print_table, progress_bar
from priorly.service.cli.held_out import trial_from_file
from priorly.service.files.importing import import_ratings
from priorly.service.files.options import ImportOptions
from priorly.service.settings import Settings
from priorly.service.store import dataset
from priorly.service.store.database import Database

PAPER_RATINGS_A_USER, PAPER_HELD_OUT = 38, 0.3
MARLIN_USERS = 5_000

app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True)
Scale = Annotated[str, typer.Option(metavar="LOW:HIGH", help="The scale of the ratings.")]


@app.command()
def eachmovie(ratings: Path, scale: Scale = "1:6", seed: int = 0) -> None:
    """Yu and Tresp's: thin the ratings at random to a mean of 38 a user, and hold out 30% of those."""
    whole = load(ratings, scale).dataset
    wanted = PAPER_RATINGS_A_USER * len(np.unique(whole.ratings.users))
    thinned = whole.ratings[np.sort(np.random.default_rng(seed).permutation(len(whole.ratings))[:wanted])]
    trial = TrainTestSplit.at_random(replace(whole, ratings=thinned), PAPER_HELD_OUT, seed)
    with progress_bar() as show:
        found = evaluate(trial, [Learner("Hierarchical GP", hierarchical.learn)], most_listed=1, progress=show)
    report(trial, [*found.learners, found.model, found.baseline])


@app.command()
def marlin(
    ratings: Path,
    scale: Scale = "1:5",
    test: Annotated[Path | None, typer.Option(help="The held-out ratings of a split that is already made.")] = None,
    seed: int = 0,
) -> None:
    """Marlin's weak generalisation, for the factorisation: of 5,000 users, hold out one rating each."""
    corpus = load(ratings, scale)
    stored = corpus.dataset.ratings
    if test:
        held = trial_from_file(corpus, test, ImportOptions(), time.time())[0].held_out
        # Users who were not trained on belong to the strong figure.
        trial = TrainTestSplit.against(corpus.dataset, held[np.isin(held.users, stored.users)])
    else:
        rng = np.random.default_rng(seed)
        users = rng.permutation(np.unique(stored.users))[:MARLIN_USERS]
        theirs = stored[rng.permutation(np.flatnonzero(np.isin(stored.users, users)))]
        held = theirs[np.unique(theirs.users, return_index=True)[1]]
        trial = TrainTestSplit.against(replace(corpus.dataset, ratings=theirs), held)
    bench = Evaluator(trial, most_listed=1)
    with progress_bar() as show, threadpool_limits(1):
        result = bench.run_learner(Learner("Max-margin factorisation", factorisation.learn), show)
    report(trial, [result, bench.run_baseline()])


def load(path: Path, scale: str) -> dataset.DatasetSnapshot:
    with (
        tempfile.TemporaryDirectory() as folder,
        Database.open(Settings(database_url=f"sqlite:///{folder}/ratings.db")) as database,
        path.open("rb") as file,
    ):
        import_ratings(database, file, path.name, ImportOptions(scale=scale))
        with database.snapshot() as connection:
            return dataset.load(connection)


def report(trial: TrainTestSplit, results: list[Result]) -> None:
    known = trial.known.ratings
    levels = np.unique(known.values)
    print(
        f"{len(known):,} ratings learnt from and {len(trial.held_out):,} held out, "
        f"by {len(np.unique(known.users)):,} users of {len(np.unique(known.items)):,} items."
    )
    guessing = np.abs(levels[:, None] - levels).mean()
    print(f"NMAE is MAE over {guessing:.3f}.\n")
    print_table(
        ["", "NMAE of the mean", "NMAE of the median", "RMSE", "CPU seconds", "Chosen"],
        [
            (
                result.name,
                f"{result.mae / guessing:.4f}",
                "–" if result.nmae is None else f"{result.nmae:.4f}",
                f"{result.rmse:.4f}",
                f"{result.cpu_seconds:.1f}",
                ", ".join(f"{name} {value:.3g}" for name, value in result.settings.items()),
            )
            for result in results
        ],
    )


if __name__ == "__main__":
    app()
