"""`priorly import` against the database's own loader, and its memory: `python -m benchmarks.imports`.

Each loads the same generated CSV file into the same indexed table of a fresh database, as a whole command, start-up
included. The loaders are given a file of integer ids with no pair twice, and so have nothing to look up or check.
"""

import argparse
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.generate import write_timed_ratings
from benchmarks.harness import Cost, cost_of, print_table
from priorly.service.settings import Settings
from priorly.service.store.database import Database
from priorly.service.store.tables import ratings
from tests.deployment import Deployment
from tests.postgres import Cluster, find_binaries

ITEMS, RATINGS_A_USER = 20_000, 100


def _write(file: Path, count: int, *, shuffled: bool) -> None:
    write_timed_ratings(file, count, max(count // RATINGS_A_USER, 1), ITEMS, shuffled=shuffled)


def _measure(cluster: Cluster | None, file: Path, count: int, *, with_loader: bool = False) -> Cost:
    """Load the file into a new database, on SQLite if there is no cluster. The memory is the command's alone."""
    with tempfile.TemporaryDirectory() as folder:
        if cluster:
            steps = ("-c", "DROP DATABASE IF EXISTS bench", "-c", "CREATE DATABASE bench")
            subprocess.run(["psql", cluster.url(), *steps], check=True, capture_output=True)
            url = cluster.url("bench")
            program, *arguments = "psql", url, "-c", f"\\copy ratings FROM '{file}' CSV HEADER"
        else:
            url = f"sqlite:///{folder}/db"
            program, *arguments = "sqlite3", f"{folder}/db", f".import --csv --skip 1 {file} ratings"
        settings = Settings(database_url=url)
        Database.open(settings).close()
        with Deployment(url, folder, program) if with_loader else Deployment(url, folder) as deployment:
            cost = cost_of(deployment, *(arguments if with_loader else ("import", file)))
        with Database(settings) as database, database.reading() as connection:
            stored = connection.scalar(select(func.count()).select_from(ratings))
    if stored != count:
        raise RuntimeError(f"{deployment.program} stored {stored:,} of {count:,} ratings")
    return cost


def _compare(databases: dict[str, Cluster | None], file: Path, count: int, repeats: int) -> None:
    def fastest(name: str, count: int, *, with_loader: bool = False) -> float:
        return min(_measure(databases[name], file, count, with_loader=with_loader).seconds for _ in range(repeats))

    _write(file, 1, shuffled=False)
    start_up = {name: fastest(name, 1) for name in databases}
    rows = []
    for order in ("sorted by user", "mixed"):
        _write(file, count, shuffled=order == "mixed")
        for name in databases:
            loader, own = fastest(name, count, with_loader=True), fastest(name, count)
            figures = loader, own, start_up[name], own / loader, (own - start_up[name]) / loader
            rows.append((name, order, *(f"{figure:.2f}" for figure in figures)))
    headers = ["Loader, s", "`priorly import`, s", "Its start-up, s", "Times the loader's time", "Without start-up"]
    print_table(f"Importing {count:,} ratings", ["Database", "Rows", *headers], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratings", type=int, default=1_000_000)
    parser.add_argument("--memory-ratings", type=int, default=10_000_000, help="0 leaves the memory out")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    options = parser.parse_args()

    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "ratings.csv")
        databases: dict[str, Cluster | None] = {"SQLite": None} if shutil.which("sqlite3") else {}
        if shutil.which("psql") and find_binaries():
            databases["PostgreSQL"] = stack.enter_context(Cluster(durable=True))
        if len(databases) < 2:
            print("A database is left out: this needs sqlite3, psql and PostgreSQL's server programs.")

        _compare(databases, file, options.ratings, options.repeats)
        if count := options.memory_ratings:
            _write(file, count, shuffled=True)
            costs = {name: _measure(cluster, file, count) for name, cluster in databases.items()}
            rows = [(name, f"{cost.seconds:.1f}", f"{cost.gigabytes:.2f}") for name, cost in costs.items()]
            print_table(f"Importing {count:,} mixed ratings", ["Database", "Seconds", "Peak GB"], rows)


if __name__ == "__main__":
    main()
