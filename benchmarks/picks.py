"""Lists from interactions alone, beside ALS and SASRec: the figures of docs/picks.md.

    python -m benchmarks.picks DATA [priorly] [narrow] [new] [als] [sasrec]

DATA is a folder with train.csv and test.csv (user_id, item_id, timestamp), and perhaps items.csv. Each user's rows are
in the order of time, and test.csv has the one pick that came next.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import Cost, DataFolder, Peers, cost_of, print_table
from tests.deployment import Deployment, Server

PARTS = ("priorly", "narrow", "new", "als", "sasrec")
SAMPLED_USERS = 2000
"""For the narrow lists and the new items."""
NARROW = 100
NEW_SHARE = 0.03


def figures(lists: Mapping[str, Sequence[str]], wanted: Mapping[str, str]) -> list[str]:
    """HR@10 and nDCG@10."""
    places = np.array([[*lists.get(user, [])[:10], item].index(item) for user, item in wanted.items()])
    is_hit = np.array([item in lists.get(user, [])[:10] for user, item in wanted.items()])
    return [f"{is_hit.mean():.4f}", f"{np.mean(is_hit / np.log2(places + 2)):.4f}"]


class Log:
    def __init__(self, folder: Path) -> None:
        self.train, test = (pl.read_csv(folder / f"{part}.csv", infer_schema=False) for part in ("train", "test"))
        self.items = pl.read_csv(path, infer_schema=False) if (path := folder / "items.csv").exists() else None
        self.wanted: dict[str, str] = dict(test.select("user_id", "item_id").iter_rows())
        self.last_times = {user: float(at) for user, at in self.train.select("user_id", "timestamp").iter_rows()}
        self.catalogue = np.array(sorted({*self.train["item_id"], *self.wanted.values()}))

    @contextmanager
    def served(self, without: Sequence[str] = ()) -> Iterator[tuple[Server, Cost]]:
        """A service that was trained on the log. The items of `without` come only after the training."""
        with tempfile.TemporaryDirectory() as folder, Deployment(f"sqlite:///{folder}/db", folder) as deployment:
            is_new, file = pl.col("item_id").is_in(without), Path(folder, "rows.csv")

            def store(rows: pl.DataFrame | None, *command: str) -> None:
                if rows is not None and len(rows):
                    rows.write_csv(file)
                    deployment.run(*command, file)

            store(None if self.items is None else self.items.filter(~is_new), "import-items")
            store(self.train.filter(~is_new), "import", "--kind", "consumed")
            cost = cost_of(deployment, "train")
            store(None if self.items is None else self.items.filter(is_new), "import-items")
            yield deployment.serve("--no-worker"), cost

    def score(self, server: Server, users: Sequence[str], options: Callable[[str], dict[str, Any]]) -> list[str]:
        """Each list is asked for a second after its user's last pick."""

        def listed(user: str) -> list[str]:
            request = {"user_id": user, "at": self.last_times[user] + 1} | options(user)
            return [
                entry["item_id"] for entry in server.call("POST", "/v1/recommendations", request)["recommendations"]
            ]

        return figures({user: listed(user) for user in users}, {user: self.wanted[user] for user in users})


def narrow_lists(log: Log, server: Server, rng: np.random.Generator) -> None:
    users = rng.permutation(list(log.wanted))[:SAMPLED_USERS].tolist()
    among = {user: [*rng.choice(log.catalogue, NARROW - 1, replace=False).tolist(), log.wanted[user]] for user in users}
    rows = [
        [name, *log.score(server, users, lambda user, name=name: {"candidates": among[user], "strategy": name})]
        for name in ("best", "popular")
    ]
    print_table(f"The next pick among {NARROW} candidates drawn at random", ["Strategy", "HR@10", "nDCG@10"], rows)


def new_items(log: Log, rng: np.random.Generator) -> None:
    new = rng.choice(log.catalogue, int(NEW_SHARE * len(log.catalogue)), replace=False).tolist()
    users = [user for user, item in log.wanted.items() if item in set(new)][:SAMPLED_USERS]
    with log.served(without=new) as (server, _):
        rows = [
            [f"The {len(new)} new items", *log.score(server, users, lambda _: {"candidates": new})],
            ["The whole catalogue", *log.score(server, users, lambda _: {})],
        ]
    print_table(f"{len(users)} users whose next pick is a new item", ["Listed from", "HR@10", "nDCG@10"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--peers", type=Path, default=Path(".venv/pick-peers"), help="where to install the peers")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    log, rng, rows = Log(options.data), np.random.default_rng(0), []
    if {"priorly", "narrow"} & set(options.parts):
        with log.served() as (server, cost):
            if "priorly" in options.parts:
                found = log.score(server, list(log.wanted), lambda _: {})
                rows.append(["Priorly", *found, f"{cost.seconds:.1f}, {cost.gigabytes:.2f} GB"])
            if "narrow" in options.parts:
                narrow_lists(log, server, rng)
    if "new" in options.parts and log.items is not None:
        new_items(log, rng)
    peers = Peers(options.peers.resolve(), "pick_peers")
    for name in sorted({"als", "sasrec"} & set(options.parts)):
        with tempfile.TemporaryDirectory() as scratch:
            result = peers.run(name, DataFolder(options.data.resolve()), Path(scratch))
        rows.append([name, *figures(result["lists"], log.wanted), f"{result['seconds']:.1f}"])
    print_table("The next pick among all items", ["Model", "HR@10", "nDCG@10", "Training, s"], rows)


if __name__ == "__main__":
    main()
