"""`priorly import` against the database's own loader, and its memory: `python -m benchmarks.imports`.

Each loads the same generated CSV file into the same indexed table of a fresh database, as a whole command, start-up
included. The loaders are given a file of integer ids with no pair twice, and so have nothing to look up or check.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import func, select

from priorly.service.settings import Settings
from priorly.service.store.database import Database
from priorly.service.store.tables import ratings
from tests.postgres import Cluster, find_binaries

PROGRAM = Path(sys.executable).with_name("priorly")
ITEMS, RATINGS_A_USER, USERS_AT_ONCE = 20_000, 100, 1_000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def generate(path: Path, count: int, *, by_user: bool) -> None:
    """Grouped by user, as published data sets are, or with the users mixed, as a log has them."""
    random, users = np.random.default_rng(0), max(count // RATINGS_A_USER, 1)
    first_items = random.integers(ITEMS, size=users)
    with path.open("wb") as file:
        for start in range(0, count, RATINGS_A_USER * USERS_AT_ONCE):
            rows = np.arange(start, min(start + RATINGS_A_USER * USERS_AT_ONCE, count))
            user, turn = divmod(rows, RATINGS_A_USER) if by_user else divmod(random.permutation(rows), users)[::-1]
            columns = {
                "user_id": user + 1,
                # A step with no factor in common with the number of items gives no user an item twice.
                "item_id": (first_items[user] + turn * 7919) % ITEMS + 1,
                "rating": random.integers(1, 11, len(rows)) / 2,
                "rated_at": random.integers(10**9, 16 * 10**8, len(rows)),
            }
            pl.DataFrame(columns).write_csv(file, include_header=not start)


def measure(command: Sequence[object], url: str, expected: int) -> Cost:
    """The command's own CPU time and memory: PostgreSQL's server is in the wall-clock time only."""
    with Database.open(Settings(database_url=url)) as database:
        database.close()
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | {"PRIORLY_DATABASE_URL": url}, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        with database.reading() as connection:
            stored = connection.scalar(select(func.count()).select_from(ratings))
    if process.returncode or stored != expected:
        sys.exit(f"{command[0]} exited with {process.returncode} and stored {stored:,} of {expected:,} ratings")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratings", type=int, default=1_000_000)
    parser.add_argument("--memory-ratings", type=int, default=10_000_000, help="0 leaves the memory out")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    arguments = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        file = folder / "ratings.csv"

        def new_sqlite() -> tuple[str, list[str]]:
            for old in folder.glob("priorly.db*"):
                old.unlink()
            loader = ["sqlite3", f"{folder}/priorly.db", f".import --csv --skip 1 {file} ratings"]
            return f"sqlite:///{folder}/priorly.db", loader

        def new_postgres() -> tuple[str, list[str]]:
            steps = ("-c", "DROP DATABASE IF EXISTS bench", "-c", "CREATE DATABASE bench")
            subprocess.run(["psql", cluster.url(), *steps], check=True, capture_output=True)
            return cluster.url("bench"), [
                "psql",
                cluster.url("bench"),
                "-c",
                f"\\copy ratings FROM '{file}' CSV HEADER",
            ]

        databases: dict[str, Callable[[], tuple[str, list[str]]]] = {}
        if shutil.which("sqlite3"):
            databases["SQLite"] = new_sqlite
        if shutil.which("psql") and find_binaries():
            cluster = stack.enter_context(Cluster(durable=True))
            databases["PostgreSQL"] = new_postgres
        if len(databases) < 2:
            print("A database is left out: this needs sqlite3, psql and PostgreSQL's server programs.")

        def fastest(name: str, count: int, *, own: bool) -> Cost:
            runs = (databases[name]() for _ in range(arguments.repeats))
            return min(measure([PROGRAM, "import", file] if own else loader, url, count) for url, loader in runs)

        generate(file, 1, by_user=True)
        start_up = {name: fastest(name, 1, own=True) for name in databases}
        print(f"{arguments.ratings:,} ratings; seconds by the clock (and of CPU)")
        print(f"{'':22}{'loader':>14}{'priorly':>14}{'its start-up':>14}{'ratio':>7}{'without start-up':>18}")
        for order in ("by user", "mixed"):
            generate(file, arguments.ratings, by_user=order == "by user")
            for name in databases:
                loader, own = (fastest(name, arguments.ratings, own=own) for own in (False, True))
                costs = "".join(
                    f"{cost.seconds:7.2f} ({cost.cpu_seconds:4.2f})" for cost in (loader, own, start_up[name])
                )
                ratios = own.seconds / loader.seconds, (own.seconds - start_up[name].seconds) / loader.seconds
                print(f"{f'{name}, {order}':22}{costs}{ratios[0]:7.2f}{ratios[1]:18.2f}")

        if count := arguments.memory_ratings:
            generate(file, count, by_user=False)
            for name, create in databases.items():
                cost = measure([PROGRAM, "import", file], create()[0], count)
                print(f"{name}, {count:,} ratings: {cost.megabytes:,.0f} MB at most, {cost.seconds:.1f} s")


if __name__ == "__main__":
    main()
