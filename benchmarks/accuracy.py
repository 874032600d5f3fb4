"""Error and confidence beside myFM's, on whole splits and on small samples: the tables of docs/accuracy.md.

    python -m benchmarks.accuracy DATA [DATA ...] [--sample 2000 10000] [--without-myfm]

Each DATA is a folder with train.csv and test.csv (user_id, item_id, rating, and perhaps rated_at), and perhaps
items.csv. The ratings of a late.csv are stored after the training.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DataFolder, Peers, print_table
from benchmarks.samples import write_sample

BATCH = 5000
MOST_LEVELS = 21
SMALLEST_SLICE = 2000
"""In fewer ratings, chance hides how true a variance is."""


def predictions(data: DataFolder) -> pl.DataFrame:
    """The test rows, with what the service answers for each, as `predicted` and the other fields."""
    test = data.table("test")
    pairs = test.select("user_id", "item_id", pl.col("^rated_at$").name.map(lambda _: "at"))
    with data.imported() as deployment:
        deployment.run("train")
        if (data.folder / "late.csv").exists():
            deployment.run("import", data.folder / "late.csv")
        server, answers = deployment.serve("--no-worker"), []
        for batch in pairs.iter_slices(BATCH):
            body = {"pairs": batch.to_dicts(), "distribution": test["rating"].n_unique() <= MOST_LEVELS}
            answers += server.call("POST", "/v1/predictions", body)["predictions"]
    chances = [
        sum(level["probability"] for level in answer["distribution"] if level["rating"] == truth)
        if answer.get("distribution")
        else None
        for answer, truth in zip(answers, test["rating"], strict=True)
    ]
    fields = pl.DataFrame(answers).select("variance", "low", "high", "user_ratings", "item_ratings", predicted="rating")
    return test.hstack(fields).with_columns(chance=pl.Series(chances, dtype=pl.Float64))


def errors(rows: pl.DataFrame) -> dict[str, float | None]:
    return rows.select(
        rmse=((pl.col("predicted") - pl.col("rating")) ** 2).mean().sqrt(),
        log_loss=-pl.col("chance").clip(1e-6).log().mean(),
    ).row(0, named=True)


def confidence(rows: pl.DataFrame) -> list[str]:
    squares, variances = ((rows["predicted"] - rows["rating"]) ** 2).to_numpy(), rows["variance"].to_numpy()

    def miss(chosen: np.ndarray | slice) -> float:
        return abs(squares[chosen].mean() / variances[chosen].mean() - 1)

    keys = [rows[name].to_numpy() for name in ("variance", "user_ratings", "item_ratings")]
    quarters = [side for key in keys for side in (key <= np.quantile(key, 0.25), key >= np.quantile(key, 0.75))]
    worst = max((miss(quarter) for quarter in quarters if quarter.sum() >= SMALLEST_SLICE), default=None)
    return [
        f"{miss(slice(None)):.1%}",
        "" if worst is None else f"{worst:.1%}",
        f"{np.corrcoef(np.sqrt(squares), np.sqrt(variances))[0, 1]:.2f}",
        f"{rows['rating'].is_between(rows['low'], rows['high']).mean():.0%}",
    ]


def folders(given: list[Path], sizes: list[int], scratch: Path) -> Iterator[DataFolder]:
    for data in (DataFolder(folder.resolve()) for folder in given):
        yield from [write_sample(data, size, scratch) for size in sizes] or [data]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--sample", type=int, nargs="+", default=[], help="train on so many ratings of each")
    parser.add_argument("--peers", type=Path, default=Path(".venv/peers"), help="where to install the peers")
    parser.add_argument("--without-myfm", action="store_true", help="it takes minutes on a million ratings")
    options = parser.parse_args()
    peers, by_error, by_confidence = Peers(options.peers.resolve()), [], []
    with tempfile.TemporaryDirectory() as scratch:
        for data in folders(options.data, options.sample, Path(scratch)):
            rows = predictions(data)
            sides = errors(rows), {} if options.without_myfm else peers.run("myfm", data, Path(scratch))
            figures = [side.get(name) for name in ("rmse", "log_loss") for side in sides]
            by_error.append([data.folder.name, *("" if figure is None else f"{figure:.4f}" for figure in figures)])
            by_confidence.append([data.folder.name, *confidence(rows)])
    print_table("Error", ["Data", "RMSE", "myFM", "Log loss", "myFM"], by_error)
    print_table("Confidence", ["Data", "Variance off by", "Worst quarter", "Correlation", "Coverage"], by_confidence)


if __name__ == "__main__":
    main()
