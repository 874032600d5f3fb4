"""A small site, cut from a large data set."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DataFolder

RATINGS_AN_ITEM = 10


def write_sample(data: DataFolder, size: int, scratch: Path, seed: int = 1) -> DataFolder:
    """`size` of the training rows to train on, and up to as many again of the same users' to test on.

    The items are drawn by popularity, and then whole users at random.
    """
    rng, rows = np.random.default_rng(seed), data.table("train")
    items = rows.group_by("item_id").len().sort("item_id")
    lots = np.log(items["len"].to_numpy()) + rng.gumbel(size=len(items))
    rows = rows.join(
        items[np.argsort(-lots)[: size // RATINGS_AN_ITEM]], on="item_id", how="semi", maintain_order="left"
    )
    users = rows.group_by("user_id").len().sort("user_id").sample(fraction=1, shuffle=True, seed=seed)
    rows = rows.join(users.filter(pl.col("len").cum_sum() <= 2 * size), on="user_id", how="semi", maintain_order="left")
    rows, cut = rows.sample(fraction=1, shuffle=True, seed=seed), min(size, len(rows) * 4 // 5)
    (folder := scratch / f"{data.folder.name}, {cut:,}").mkdir()
    rows[:cut].write_csv(folder / "train.csv")
    rows[cut:].write_csv(folder / "test.csv")
    if (data.folder / "items.csv").exists():
        described = pl.read_csv(data.folder / "items.csv", infer_schema=False)
        described.join(rows, on="item_id", how="semi", maintain_order="left").write_csv(folder / "items.csv")
    return DataFolder(folder)
