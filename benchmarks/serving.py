"""Top-10 lists under traffic as sites have it, against Cornac's server. One process a side, with default settings.

No URL is asked for twice.
"""

import csv
import os
import random
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import quote

import httpx

from benchmarks.harness import DataFolder, LoadResult, Peers, print_table, run_load
from tests.deployment import Server, wait_for
from tests.postgres import Cluster, free_port

USERS = 3000
AWAY = 65
"""Seconds between a user's first list and their return."""


def _cornac(data: DataFolder, peers: Peers, scratch: Path, users: Sequence[str]) -> LoadResult:
    port = free_port()
    env = os.environ | {"MODEL_PATH": peers.run("cornac", data, scratch)["path"], "MODEL_CLASS": "cornac.models.MF"}
    paths = [f"/recommend?uid={quote(user)}&k=10&remove_seen=true" for user in users]

    def is_up() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}{paths[0]}", trust_env=False, timeout=60).is_success
        return False

    command, quiet = (
        [peers.bin / "gunicorn", "--bind", f"127.0.0.1:{port}", "cornac.serving.app:app"],
        subprocess.DEVNULL,
    )
    with subprocess.Popen(
        command, env=env | {"OMP_NUM_THREADS": "1"}, cwd=scratch, stdout=quiet, stderr=quiet
    ) as server:
        try:
            wait_for(is_up)
            return max(run_load(port, paths) for _ in range(2))
        finally:
            server.terminate()


@contextmanager
def _repeating(step: Callable[[int], object], per_second: float, clients: int = 1) -> Iterator[Callable[[], float]]:
    """Yields a function for the rate that has been reached, which is less where the server cannot keep up."""
    done, turns, made, began = threading.Event(), count(), [], time.monotonic()

    def repeat() -> None:
        while not done.wait(began + (turn := next(turns)) / per_second - time.monotonic()):
            made.append(step(turn))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(repeat) for _ in range(clients)]
        try:
            yield lambda: len(made) / (time.monotonic() - began)
        finally:
            done.set()
        for client in running:
            client.result()


def _traffic(server: Server, key: str, data: DataFolder, users: Sequence[str]) -> dict[str, LoadResult]:
    rng, items = random.Random(0), list(dict.fromkeys(row["item_id"] for row in data.test))[:500]
    with (data.folder / "items.csv").open(newline="") as file:
        genres = [genre for row in csv.DictReader(file) for genre in row["genres"].split("|") if genre.isalpha()]

    def ask(*queries: Callable[[], str]) -> LoadResult:
        paths = [f"/v1/users/{quote(user, safe='')}/recommendations?{query()}" for user in users for query in queries]
        return run_load(server.base_url.port, rng.sample(paths, len(paths)), key=key)

    def restock(turn: int) -> None:
        server.call("PATCH", f"/v1/items/{quote(rng.choice(items), safe='')}", {"features": {"stock": turn}})

    def restock_twenty(turn: int) -> None:
        changed = [{"item_id": item, "features": {"stock": -turn}} for item in rng.sample(items, 20)]
        server.call("POST", "/v1/items", {"items": changed})

    def change(turn: int) -> None:
        """Prices, a hidden or restored item, a new item, and a visitor who signs in."""
        item, new = quote(rng.choice(items), safe=""), f"new-{rng.getrandbits(48)}"
        match turn % 5:
            case 0 | 1:
                restock(turn)
            case 2:
                server.call("PATCH", f"/v1/items/{item}", {"hidden": rng.random() < 0.5})
            case 3:
                server.call(
                    "PUT", f"/v1/items/{new}", {"title": "A new film", "features": {"genres": [rng.choice(genres)]}}
                )
            case 4:
                server.call(
                    "POST",
                    "/v1/interactions",
                    {"interactions": [{"user_id": new, "item_id": items[0], "kind": "viewed"}]},
                )
                server.call("POST", "/v1/users/member/merge", {"from_user_id": new})

    def excluding(n: int = 10, more: str = "") -> str:
        return f"n={n}&exclude={quote(rng.choice(items), safe='')}{more}"

    server.call("PATCH", "/v1/admin/features/stock", {"filter_only": True})
    server.call("PUT", "/v1/admin/scenarios/home", {"variants": [{"name": name, "share": 0.5} for name in "ab"]})
    found = {"A user whom the process has not seen": ask(lambda: "n=10")}
    time.sleep(AWAY)
    with _repeating(change, 5):
        found["A returning user, with another `n` or `exclude`"] = ask(lambda: "n=12", excluding)
        found["The same, through a scenario"] = ask(
            lambda: "n=12&scenario=home", partial(excluding, 10, "&scenario=home")
        )
    with _repeating(restock_twenty, 10) as reached:
        result = ask(lambda: "n=11", excluding)
        found[f"The same, beside {20 * reached():.0f} stock updates a second, 20 to a request"] = result
    with _repeating(restock, 200, clients=4) as reached:
        result = ask(excluding)
        found[f"The same, beside {reached():.0f} stock updates a second, one to a request"] = result
    with _repeating(change, 5):
        found["The same, filtered by a genre"] = ask(lambda: f"n=10&where=genres={rng.choice(genres)}")
    rating = max(float(row["rating"]) for row in data.test)
    rows = [
        {"user_id": user, "item_id": rng.choice(items), "rating": rating, "rated_at": time.time()} for user in users
    ]
    server.call("POST", "/v1/ratings", {"ratings": rows})
    return found | {"A user who has just rated": ask(lambda: "n=10")}


def run(data: DataFolder, peers: Peers) -> None:
    with (data.folder / "train.csv").open(newline="") as file:
        users = sorted({row["user_id"] for row in csv.DictReader(file)})
    users, results, peer = random.Random(0).sample(users, min(USERS, len(users))), [], None
    with Cluster(durable=True) as cluster:
        for url in (None, cluster.url()):
            with data.imported(url) as deployment:
                deployment.run("train")
                peer = peer or _cornac(data, peers, deployment.folder, users)
                results.append(_traffic(deployment.serve("--no-worker"), deployment.key, data, users))
    print("On PostgreSQL:", *(name for name in results[1] if name not in results[0]), sep="\n")
    rows = [("Cornac", f"{peer.per_second:,.0f}", "", f"{peer.p50_ms:.1f} / {peer.p99_ms:.1f}", "")]
    for (name, local), remote in zip(results[0].items(), results[1].values(), strict=True):
        rates = f"{local.per_second:,.0f}", f"{local.per_second / peer.per_second:.2f}"
        rows.append(
            (name, *rates, f"{local.p50_ms:.1f} / {local.p99_ms:.1f}", f"{remote.per_second / local.per_second:.2f}")
        )
    headers = ["Top-10 over HTTP", "Requests/s", "Times Cornac", "p50 / p99, ms", "PostgreSQL over SQLite"]
    print_table("Serving", headers, rows)
