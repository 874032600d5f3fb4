"""Run one peer on a data folder, and print its figures as JSON. Runs in the peers' own environment.

python peers.py NAME DATA SCRATCH
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

IDS = {"user_id": str, "item_id": str}
DAY, MOST_LEVELS, LEAST_CHANCE = 86_400, 21, 1e-6


def rmse(predicted: Any, test: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((predicted - test.rating.to_numpy()) ** 2)))


def item_features(data: Path, items: pd.Index) -> list[Any]:
    """Each column of items.csv but the title as indicators, with `a|b` as a list."""
    if not (path := data / "items.csv").exists():
        return []
    table = pd.read_csv(path, dtype=str).set_index("item_id").reindex(items).drop(columns="title", errors="ignore")
    return [sparse.csr_matrix(table[name].fillna("").str.get_dummies("|").to_numpy(float)) for name in table]


def myfm(train: pd.DataFrame, test: pd.DataFrame, data: Path, _: Path) -> dict[str, Any]:
    """Rank 32, 300 sweeps, with both sides' implicit features, the items' own, and the day where there are times.

    It is an ordered probit on a scale with levels, and a regression on a continuous one.
    """
    from myfm import MyFMOrderedProbit, MyFMRegressor, RelationBlock

    both = pd.concat([train, test])
    users, items = (pd.Index(both[name].unique()) for name in IDS)
    levels = np.sort(train.rating.unique())
    pairs = (users.get_indexer(train.user_id), items.get_indexer(train.item_id))
    rated = sparse.csr_matrix((np.ones(len(train)), pairs), shape=(len(users), len(items)))

    def implicit(matrix: Any) -> Any:
        return sparse.diags(1 / np.sqrt(np.maximum(matrix.sum(axis=1).A1, 1))) @ matrix

    user_parts = [sparse.eye(len(users)), implicit(rated)]
    item_parts = [sparse.eye(len(items)), implicit(rated.T.tocsr()), *item_features(data, items)]
    days = pd.Index((both.rated_at // DAY).unique() if "rated_at" in both else [])
    day_parts = [sparse.eye(len(days), format="csr")] if len(days) else []

    def blocks(rows: pd.DataFrame) -> list[Any]:
        return [
            RelationBlock(users.get_indexer(rows.user_id), sparse.hstack(user_parts, format="csr")),
            RelationBlock(items.get_indexer(rows.item_id), sparse.hstack(item_parts, format="csr")),
            *(RelationBlock(days.get_indexer(rows.rated_at // DAY), part) for part in day_parts),
        ]

    shapes = [part.shape[1] for part in user_parts + item_parts + day_parts]
    options = {"X_rel": blocks(train), "n_iter": 300, "n_kept_samples": 295, "group_shapes": shapes}
    is_continuous, began = len(levels) > MOST_LEVELS, time.perf_counter()
    if is_continuous:
        model = MyFMRegressor(rank=32)
        model.fit(None, train.rating.to_numpy(), **options)
    else:
        model = MyFMOrderedProbit(rank=32)
        model.fit(None, np.searchsorted(levels, train.rating), **options)
    seconds = time.perf_counter() - began
    if is_continuous:
        return {"seconds": seconds, "rmse": rmse(model.predict(None, blocks(test)).clip(*levels[[0, -1]]), test)}
    chances = model.predict_proba(None, blocks(test))
    of_truth = (chances * (levels == test.rating.to_numpy()[:, None])).sum(1)
    log_loss = float(-np.log(np.maximum(of_truth, LEAST_CHANCE)).mean())
    return {"seconds": seconds, "rmse": rmse(chances @ levels, test), "log_loss": log_loss}


def cmfrec(train: pd.DataFrame, test: pd.DataFrame, *_: Path) -> dict[str, Any]:
    """k 50, λ 0.08 scaled, implicit features, 15 iterations. The best of three fits."""
    from cmfrec import CMF

    users, items = (pd.Index(pd.concat([train, test])[name].unique()) for name in IDS)
    pairs = (users.get_indexer(train.user_id), items.get_indexer(train.item_id))
    matrix, times = sparse.coo_matrix((train.rating.to_numpy(float), pairs), shape=(len(users), len(items))), []
    for _ in range(3):
        model = CMF(k=50, lambda_=0.08, scale_lam=True, add_implicit_features=True, niter=15, verbose=False)
        began = time.perf_counter()
        model.fit(matrix)
        times.append(time.perf_counter() - began)
    predicted = model.predict(users.get_indexer(test.user_id), items.get_indexer(test.item_id))
    return {"seconds": min(times), "rmse": rmse(np.clip(predicted, train.rating.min(), train.rating.max()), test)}


def cornac(train: pd.DataFrame, test: pd.DataFrame, data: Path, scratch: Path) -> dict[str, Any]:
    """Matrix factorisation with k 64, saved for Cornac's own server."""
    from cornac.data import Dataset
    from cornac.models import MF

    model = MF(k=64, max_iter=5, seed=0)
    model.fit(Dataset.from_uir(list(train[["user_id", "item_id", "rating"]].itertuples(index=False))))
    return {"path": model.save(str(scratch), save_trainset=True)}


if __name__ == "__main__":
    name, data, scratch = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    peer = {peer.__name__: peer for peer in (myfm, cmfrec, cornac)}[name]
    parts = (pd.read_csv(data / f"{part}.csv", dtype=IDS) for part in ("train", "test"))
    print("\n" + json.dumps(peer(*parts, data, scratch)))
