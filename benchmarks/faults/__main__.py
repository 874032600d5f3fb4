"""The fault run: writes, reads and retraining, while API processes, workers and the database are killed.

PostgreSQL is reached through PgBouncer, over a network that drops. The disk fills now and then.

    python -m benchmarks.faults [--writes 20000] [--kills 100] [sqlite] [postgresql]

It starts all that it kills, on loopback. It exits with 1 on a lost or returned row, a stale read or a 500.
"""

import argparse
import json
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from benchmarks.faults.client import CheckingClient
from benchmarks.faults.outages import Relay, fill_disk
from tests import shop
from tests.deployment import Deployment, wait_for
from tests.postgres import Cluster, free_port

CLIENTS = 8
SETTINGS = {"retrain_interval": 10, "lease": 5, "log_level": "warning"}
FIGURES = (
    *("writes", "ratings", "interactions", "deletions", "merges", "erasures", "scenarios", "late writes", "reads"),
    *("API kills", "worker kills", "database kills", "network drops", "full disks", "no connection", "503"),
)
FAULTS = ("lost", "returned", "stale reads", "500 or other error")
KILLS_BETWEEN_OUTAGES = 7


def run(kind: str, writes: int, kills: int, minutes: float) -> dict[str, int]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        cluster = stack.enter_context(Cluster(durable=True)) if kind == "postgresql" else None
        url = f"sqlite:///{folder}/db"
        if cluster:
            relay = Relay(stack.enter_context(cluster.pooler(size=10)))
            url = cluster.url().replace(f":{cluster.port}/", f":{relay.port}/")
        deployment = stack.enter_context(Deployment(url, folder))
        ports = [free_port() for _ in range(2 if cluster else 1)]
        commands = [("serve", "--port", port, *(["--no-worker"] if cluster else [])) for port in ports]
        commands += [("worker",)] * (2 if cluster else 0)
        running = [deployment.start(*command, **SETTINGS) for command in commands]
        servers = [deployment.connect(process, port) for process, port in zip(running, ports, strict=False)]
        wait_for(lambda: all(server.is_ready() for server in servers))
        shop.stock(servers[0])
        # With no model, a prediction rests on no ratings, and would pass for a stale one.
        wait_for(lambda: all(map(shop.version, servers)), seconds=300)

        def kill_one(turn: int) -> str:
            """Each target in turn: the processes, then the database or, on SQLite, the server's worker alone."""
            if (place := turn % (len(commands) + 1)) < len(commands):
                deployment.kill(running[place])
                running[place] = deployment.start(*commands[place], **SETTINGS)
                return "API kills" if commands[place][0] == "serve" else "worker kills"
            if cluster:
                cluster.crash()
                cluster.start()
                return "database kills"
            for child in wait_for(psutil.Process(running[0].pid).children):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            return "worker kills"

        def cause_outage(turn: int) -> str:
            if not cluster:
                server_process = psutil.Process(running[0].pid)
                fill_disk((process.pid for process in [server_process, *server_process.children(recursive=True)]), 2)
            elif turn % 2:
                postmaster = psutil.Process(int((cluster.folder / "data/postmaster.pid").read_text().split()[0]))
                fill_disk((process.pid for process in postmaster.children()), 2, cluster.owner)
            else:
                relay.drop(4)
                return "network drops"
            return "full disks"

        clients = [CheckingClient(number, ports, deployment.key) for number in range(CLIENTS)]
        totals: Counter[str] = Counter()
        over, began = threading.Event(), time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as pool:
            work = [pool.submit(client.run, over.is_set) for client in clients]
            try:
                for turn in range(kills + 1):
                    if time.monotonic() > began + 60 * minutes:
                        break
                    due = writes * (turn + 1) / (kills + 1)
                    wait_for(lambda due=due: sum(client.counts["writes"] for client in clients) >= due, seconds=600)
                    if turn % KILLS_BETWEEN_OUTAGES == KILLS_BETWEEN_OUTAGES - 1:
                        totals[cause_outage(turn)] += 1
                    if turn < kills:
                        totals[kill_one(turn)] += 1
            finally:
                over.set()
        for future in work:
            future.result()

        rows = map(json.loads, deployment.run("export").stdout.splitlines())
        stored = Counter(
            (row["user_id"], row["item_id"], row.get("interaction") or row["rating"])
            for row in rows
            if row["user_id"].startswith("client-")
        )
        expected = Counter(row for client in clients for row in client.expected)
        totals.update({"lost": (expected - stored).total(), "returned": (stored - expected).total()})
        if any(client.counts["500 or other error"] for client in clients):
            for process in deployment.processes:
                print(*(line for line in process.log.read_text().splitlines() if '"error"' in line), sep="\n")
        history = clients[0].call("GET", "/v1/admin/trainings?limit=1000")["trainings"]
        for cause in {training["error"] for training in history} - {None}:
            print("a training failed:", cause)
        totals += sum((client.counts for client in clients), Counter())
        return {name: totals[name] for name in (*FIGURES, *FAULTS)} | {
            "models published": sum(training["status"] == "succeeded" for training in history),
            "trainings taken over": sum(training["attempts"] > 1 for training in history),
            "trainings failed": sum(training["status"] == "failed" for training in history),
            "seconds": round(time.monotonic() - began),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("databases", nargs="*", default=["postgresql", "sqlite"])
    parser.add_argument("--writes", type=int, default=20_000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=60, help="End a run early after this long.")
    options = parser.parse_args()
    faults = 0
    for kind in options.databases:
        figures = run(kind, options.writes, options.kills, options.minutes)
        print(kind, json.dumps(figures, indent=2), flush=True)
        faults += sum(figures[name] for name in FAULTS)
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
