"""The fault run: writes, reads and retraining, while API processes, workers and the database are killed.

    python -m benchmarks.faults [--writes 50000] [--kills 30] [sqlite] [postgresql]

It starts all that it kills, on loopback. It exits with 1 on a lost rating, a stale read or a 500.
"""

import argparse
import http.client
import json
import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

import psutil

from tests import shop
from tests.deployment import Deployment, wait_for
from tests.postgres import Cluster, free_port

CLIENTS = 8
SETTINGS = {"retrain_interval": 10, "lease": 5, "log_level": "warning"}


class CheckingClient:
    """Writes for users of its own, and after each write reads from a replica chosen at random."""

    def __init__(self, number: int, ports: list[int], key: str) -> None:
        self.number, self.random = number, random.Random(number)
        self.connections = [http.client.HTTPConnection("127.0.0.1", port, timeout=60) for port in ports]
        self.headers = {"Authorization": f"Bearer {key}"}
        self.acknowledged: dict[tuple[str, str], float] = {}
        self.counts: Counter[str] = Counter()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Tries until a replica answers."""
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            connection = self.random.choice(self.connections)
            try:
                connection.request(method, path, body and json.dumps(body), self.headers)
                answer = connection.getresponse()
                content = answer.read()
            except (OSError, http.client.HTTPException):
                connection.close()
                self.counts["no connection"] += 1
            else:
                if answer.status < 300:
                    return json.loads(content)
                if answer.status == 404:
                    return None
                self.counts["503" if answer.status == 503 else "500 or other error"] += 1
            time.sleep(0.05)
        raise TimeoutError(f"no answer to {method} {path}")

    def run(self, is_over: Callable[[], bool]) -> None:
        rated: set[str] = set()
        while not is_over():
            turn = self.counts["writes"]
            if turn % 40 == 0:
                rated = set()
            user, rating = f"client-{self.number}-{turn // 40}", self.random.randint(1, 5)
            item = f"new-{self.number}-{turn}" if turn % 200 == 7 else self.random.choice(shop.ITEMS)
            self.call("PUT", f"/v1/users/{user}/ratings/{item}", {"rating": rating})
            self.acknowledged[user, item] = rating
            rated.add(item)
            if turn % 2:
                stored = self.call("GET", f"/v1/users/{user}/ratings/{item}")
                is_fresh = stored and stored["rating"] == rating
            else:  # always the same URL, so that a cache that outlived the write would show
                [prediction] = self.call("GET", f"/v1/users/{user}/predictions?item_id=noir-0")["predictions"]
                is_fresh = prediction["user_ratings"] == len(rated)
            self.counts.update(["writes", "reads"] if is_fresh else ["writes", "reads", "stale reads"])


def run(kind: str, writes: int, kills: int) -> dict[str, int]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        cluster = stack.enter_context(Cluster(durable=True)) if kind == "postgresql" else None
        deployment = stack.enter_context(Deployment(cluster.url() if cluster else f"sqlite:///{folder}/db", folder))
        ports = [free_port() for _ in range(2 if cluster else 1)]
        commands = [("serve", "--port", port, *(["--no-worker"] if cluster else [])) for port in ports]
        commands += [("worker",)] * (2 if cluster else 0)
        running = [deployment.start(*command, **SETTINGS) for command in commands]
        server = deployment.connect(running[0], ports[0])
        wait_for(server.is_ready)
        shop.stock(server)
        wait_for(lambda: shop.version(server))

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

        clients = [CheckingClient(number, ports, deployment.key) for number in range(CLIENTS)]
        totals: Counter[str] = Counter()
        over, began = threading.Event(), time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as pool:
            work = [pool.submit(client.run, over.is_set) for client in clients]
            try:
                for turn in range(kills + 1):
                    due = writes * (turn + 1) / (kills + 1)
                    wait_for(lambda due=due: sum(client.counts["writes"] for client in clients) >= due, seconds=600)
                    if turn < kills:
                        totals[kill_one(turn)] += 1
            finally:
                over.set()
        for future in work:
            future.result()

        rows = map(json.loads, deployment.run("export").stdout.splitlines())
        stored = {(row["user_id"], row["item_id"]): row["rating"] for row in rows}
        lost = sum(stored.get(pair) != rating for client in clients for pair, rating in client.acknowledged.items())
        history = clients[0].call("GET", "/v1/admin/trainings?limit=1000")["trainings"]
        totals += sum((client.counts for client in clients), Counter())
        figures = ("writes", "reads", "API kills", "worker kills", "database kills", "no connection", "503")
        return {name: totals[name] for name in (*figures, "500 or other error", "stale reads")} | {
            "lost ratings": lost,
            "models published": sum(training["status"] == "succeeded" for training in history),
            "trainings taken over": sum(training["attempts"] > 1 for training in history),
            "trainings failed": sum(training["status"] == "failed" for training in history),
            "seconds": round(time.monotonic() - began),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("databases", nargs="*", default=["postgresql", "sqlite"])
    parser.add_argument("--writes", type=int, default=50_000)
    parser.add_argument("--kills", type=int, default=30)
    options = parser.parse_args()
    faults = 0
    for kind in options.databases:
        figures = run(kind, options.writes, options.kills)
        print(kind, json.dumps(figures, indent=2), flush=True)
        faults += figures["lost ratings"] + figures["stale reads"] + figures["500 or other error"]
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
