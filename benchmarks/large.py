"""The time and memory of an import and a training, on millions of generated rows.

    python -m benchmarks.large MILLIONS [MILLIONS ...] [--interactions] [--against PRIORLY | --dask]

With --dask, the data is in PostgreSQL, and three Dask workers of 1.5 GB each train on it. One of them is killed.
"""

import argparse
import re
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.generate import write_millions
from benchmarks.harness import Cost, cost_of, print_table
from tests.deployment import PROGRAM, Deployment
from tests.postgres import Cluster

KILLED_AFTER = 8
"""Seconds for each million rows, which is amid EM."""


def _on_dask(deployment: Deployment, millions: int) -> tuple[Cost, str]:
    from distributed import LocalCluster

    options = {"threads_per_worker": 1, "memory_limit": "1.5GB", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=3, **options) as cluster:
        deployment.env["PRIORLY_DASK_SCHEDULER"] = cluster.scheduler_address
        due, peaks = [time.monotonic() + KILLED_AFTER * millions], dict[int, int]()

        def watch() -> None:
            for pid in filter(None, (nanny.pid for nanny in cluster.workers.values())):
                with suppress(psutil.NoSuchProcess):
                    peaks[pid] = max(peaks.get(pid, 0), psutil.Process(pid).memory_info().rss)
                    if due and time.monotonic() > due[0]:
                        psutil.Process(pid).kill()
                        due.clear()

        cost = cost_of(deployment, "train", meanwhile=watch)
    return cost, f"{len(peaks) - 3} restarted, at most {max(peaks.values()) / 1e9:.2f} GB each"


def _measure(file: Path, millions: int, program: Path, *, dask: bool) -> list[str]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(Cluster(durable=True)).url() if dask else f"sqlite:///{folder}/db"
        deployment = stack.enter_context(Deployment(url, folder, program))
        imported = cost_of(deployment, "import", file)
        trained, workers = _on_dask(deployment, millions) if dask else (cost_of(deployment, "train"), "")
        said = "".join(log.read_text() for log in Path(folder).glob("*.log"))
    error = re.search(r"RMSE is (\d\.\d+)", said)
    costs = (f"{cost.seconds:,.0f} s, {cost.gigabytes:.2f} GB" for cost in (imported, trained))
    return [*costs, error[1] if error else "", workers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("millions", type=int, nargs="+")
    parser.add_argument("--interactions", action="store_true", help="views and purchases, in place of ratings")
    parser.add_argument("--against", type=Path, help="the `priorly` command of another installation")
    parser.add_argument("--dask", action="store_true")
    options, rows = parser.parse_args(), []
    for millions in options.millions:
        with tempfile.TemporaryDirectory() as folder:
            write_millions(file := Path(folder, "rows.csv"), millions, interactions=options.interactions)
            for name, program in (("", PROGRAM), (", the other installation", options.against)):
                if program:
                    rows.append([f"{millions} million{name}", *_measure(file, millions, program, dask=options.dask)])
    print_table("Large data", ["Rows", "Import", "Training", "Held-out RMSE", "Dask's workers"], rows)


if __name__ == "__main__":
    main()
