"""Halve and double each number of the rating model's recipe, and print how the error on validation rows moves.

    python -m benchmarks.sensitivity DATA [DATA ...] [--sample 10000] [--only NAME ...]

Each DATA is a folder with train.csv, and perhaps items.csv. Both parts of each sample come from train.csv.
"""

import argparse
import tempfile
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from benchmarks.harness import DataFolder, print_table
from benchmarks.lists import Split
from benchmarks.samples import write_sample
from priorly.model.data.splits import histories_of, prediction_times
from priorly.model.ratings import metrics
from priorly.model.ratings.training import FULL, train_rating_model
from priorly.model.ratings.training.recipe import Recipe

NUMBERS = [field.name for field in fields(Recipe) if field.name != "parts"]


def read_sample(folder: Path, size: int, scratch: Path) -> Split:
    data = write_sample(DataFolder(folder), size, scratch, seed=0)
    train, test, items = (data.folder / f"{name}.csv" for name in ("train", "test", "items"))
    return Split.read(train, test, items if items.exists() else None, data.scale.removeprefix("--scale="))


def rmse(split: Split, recipe: Recipe) -> float:
    known, held = split.dataset.ratings, split.held_out
    histories = histories_of(known, max(known.users.max(), held.users.max()) + 1)
    model = train_rating_model(split.dataset, recipe=recipe)
    return metrics.rmse(
        held.values, model.predict(histories, held.users, held.items, prediction_times(held, known)).rating
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--sample", type=int, default=10_000, help="train on so many ratings of each")
    parser.add_argument("--only", nargs="+", choices=NUMBERS, default=NUMBERS, metavar="NAME")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        splits = [read_sample(folder, options.sample, Path(scratch)) for folder in options.data]
    usual, rows = np.array([rmse(split, FULL) for split in splits]), []
    for name in options.only:
        value = getattr(FULL, name)
        rows.append([name, value])
        for changed in (value // 2 if isinstance(value, int) else value / 2, 2 * value):
            changes = np.array([rmse(split, replace(FULL, **{name: changed})) for split in splits]) / usual - 1
            rows[-1] += [f"{changes.mean():+.2%}", f"{changes.min():+.2%}"]
    print_table("Change of RMSE", ["Number", "Value", "Halved: mean", "best", "Doubled: mean", "best"], rows)


if __name__ == "__main__":
    main()
