"""Serving, against Cornac's server and Surprise's `predict` loop. One process on each side, with default logging."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx

from benchmarks.harness import DataFolder, LoadResult, Peers, median_seconds, print_table, run_load
from tests.deployment import Server, wait_for
from tests.postgres import Cluster, free_port

SECONDS = 5
CONNECTIONS = 8


def _cornac(data: DataFolder, peers: Peers, scratch: Path) -> tuple[LoadResult, LoadResult]:
    port = free_port()
    env = os.environ | {"MODEL_PATH": peers.run("cornac", data, scratch)["path"], "MODEL_CLASS": "cornac.models.MF"}
    paths = [f"/recommend?uid={quote(user)}&k=10" for user in data.users]

    def is_up() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}{paths[0]}", trust_env=False, timeout=60).is_success
        return False

    command = [peers.bin / "gunicorn", "--bind", f"127.0.0.1:{port}", "--workers", "1", "cornac.serving.app:app"]
    with subprocess.Popen(
        command, env=env, cwd=scratch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_for(is_up)
            return run_load(port, paths, connections=CONNECTIONS, seconds=SECONDS), run_load(
                port, paths, connections=1, seconds=2
            )
        finally:
            server.terminate()


@contextmanager
def _training(server: Server) -> Iterator[None]:
    training = server.call("POST", "/v1/admin/trainings")
    wait_for(lambda: server.call("GET", f"/v1/admin/trainings/{training['id']}")["progress"] > 0.03)
    yield
    server.call("POST", f"/v1/admin/trainings/{training['id']}/cancel")  # fails if it had ended before the load did
    time.sleep(1.5)


@contextmanager
def _batches(server: Server, body: str) -> Iterator[None]:
    """Another client asks for 10,000 predictions, again and again."""
    done = threading.Event()

    def ask() -> None:
        while not done.is_set():
            server.post("/v1/predictions", content=body).raise_for_status()

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        yield
        done.set()
        asking.result()


def run(data: DataFolder, peers: Peers) -> None:
    paths = [f"/v1/users/{quote(user, safe='')}/recommendations" for user in data.users]
    rows, batches, peer, body = [], [], None, json.dumps(data.pairs())
    with Cluster(durable=True) as cluster:
        for kind, url in (("SQLite", None), ("PostgreSQL", cluster.url())):
            with data.imported(url) as deployment:
                deployment.run("train")
                if peer is None:
                    peer, alone = _cornac(data, peers, deployment.folder)
                    rows.append(
                        ("Cornac", f"{peer.per_second:,.0f}", "", f"{alone.p50_ms:.2f} / {alone.p99_ms:.2f}", "", "")
                    )
                    batches.append(
                        ("Surprise, in process", loop := peers.run("surprise", data, deployment.folder)["seconds"])
                    )
                # With no room for a cache, every request is for a user not seen before.
                for label, asked, settings in (
                    ("seen before", paths[:200], {}),
                    ("not seen before", paths, {"cache_mb": 0}),
                ):
                    server = deployment.serve(**settings)
                    target = {"port": server.base_url.port, "paths": asked, "key": deployment.key}
                    run_load(**target, connections=1, seconds=1)
                    busy, idle = (
                        run_load(**target, connections=CONNECTIONS, seconds=SECONDS),
                        run_load(**target, connections=1, seconds=2),
                    )
                    with _training(server):
                        during = run_load(**target, connections=1, seconds=3)
                    with _batches(server, body):
                        beside = run_load(**target, connections=1, seconds=3)
                    latencies = (f"{one.p50_ms:.2f} / {one.p99_ms:.2f}" for one in (idle, during, beside))
                    ratio = f"{busy.per_second / peer.per_second:.2f}"
                    rows.append((f"{kind}, a user {label}", f"{busy.per_second:,.0f}", ratio, *latencies))
                    if settings:
                        batch = median_seconds(
                            lambda _, s=server, b=body: s.post("/v1/predictions", content=b).raise_for_status(), 7
                        )
                        batches.append((f"{kind}, over HTTP", batch))
                    deployment.kill(server.process)
    headers = [
        "Top-10 over HTTP",
        "Requests/s",
        "Times Cornac",
        "p50 / p99 ms, idle",
        "During training",
        "Beside large batches",
    ]
    print_table("Serving", headers, rows)
    print_table(
        "10,000 predictions",
        ["Where", "Milliseconds", "Times as fast as Surprise"],
        [(name, f"{1000 * seconds:.0f}", f"{loop / seconds:.2f}") for name, seconds in batches],
    )
