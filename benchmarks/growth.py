"""Every command and route, on the named data and on generated data of ten million ratings or half a million items."""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import quote

from benchmarks.generate import write_folder
from benchmarks.harness import DataFolder, cost_of, median_seconds, print_table
from tests.deployment import Deployment, Server

SIZES = {
    "10M ratings, 30,000 items": (10_000_000, 100_000, 30_000),
    "2M ratings, 500,000 items": (2_000_000, 50_000, 500_000),
}


def _routes(server: Server, data: DataFolder) -> dict[str, float]:
    """Median milliseconds. Each turn asks about another user or item, so that no cache helps."""
    users = [quote(user, safe="") for user in data.users[:: max(1, len(data.users) // 200)]]
    items = [quote(item, safe="") for item in dict.fromkeys(row["item_id"] for row in data.test[:2000])]
    ratings = [
        {"user_id": f"new-{row['user_id']}", "item_id": row["item_id"], "rating": float(row["rating"])}
        for row in data.test[:10_000]
    ]
    rating = {"rating": ratings[0]["rating"]}
    [(heaviest, _)] = Counter(row["user_id"] for row in data.test).most_common(1)
    top = "GET /v1/users/{user}/recommendations"
    routes = {
        "top-10": (top, None, 41),
        "top-10, `where`": (f"{top}?where=year>=1990", None, 11),
        **{
            f"top-10, `{name}`": (f"{top}?strategy={name}", None, 7)
            for name in ("safe", "explore", "rating", "popular", "newest")
        },
        "top-10, `diversity`": (f"{top}?diversity=0.5", None, 7),
        "top-10, the heaviest user": ("POST /v1/recommendations", {"user_id": heaviest}, 1),
        "top-1,000": (f"{top}?n=1000", None, 5),
        "top-10, group of 5": ("POST /v1/recommendations", {"group": data.users[:5]}, 3),
        "top-10, 100 users": ("POST /v1/recommendations/batch", {"user_ids": data.users[:100]}, 1),
        "one prediction": ("GET /v1/users/{user}/predictions?item_id={item}", None, 21),
        "10,000 predictions": ("POST /v1/predictions", data.pairs(), 3),
        "similar items": ("GET /v1/items/{item}/similar", None, 7),
        "explanation": ("GET /v1/users/{user}/explanations/{item}", None, 7),
        "questions": ("GET /v1/users/{user}/questions", None, 7),
        "a user's ratings": ("GET /v1/users/{user}/ratings", None, 7),
        "search that finds nothing": ("GET /v1/items?q=no+such+title", None, 3),
        "status": ("GET /v1/admin/status", None, 3),
        "one rating": ("PUT /v1/users/{user}/ratings/{item}", rating, 21),
        "10,000 ratings": ("POST /v1/ratings", {"ratings": ratings}, 1),
        "a new item, then a top-10": (f"PUT /v1/items/new-{{item}} {top}", {"features": {"year": 2001}}, 7),
        "erase a user": ("DELETE /v1/users/{user}", None, 5),
        "purge an item": ("DELETE /v1/items/{item}?purge=true", None, 3),
    }
    timings, asked = {}, 0
    for name, (requests, body, times) in routes.items():

        def ask(turn: int, requests: str = requests, body: object = body, first: int = asked) -> None:
            words = requests.format(
                user=users[(first + turn) % len(users)], item=items[(first + turn) % len(items)]
            ).split()
            for method, path in zip(words[::2], words[1::2], strict=True):
                server.request(method, path, json=None if method == "GET" else body).raise_for_status()

        timings[name], asked = 1000 * median_seconds(ask, times), asked + times
    return timings


def _measure(data: DataFolder) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder, Deployment(f"sqlite:///{folder}/db", folder) as deployment:
        commands = {
            "import": (data.folder / "train.csv", data.scale),
            "import-items": (data.folder / "items.csv",),
            "train --quick": (),
            "train": (),
            "export": ("ratings.csv",),
            "recommend": (data.users[0],),
            "keys": (),
        }
        figures = {}
        for name, arguments in commands.items():
            cost = cost_of(deployment, *name.split(), *arguments)
            figures[f"`priorly {name}`"] = f"{cost.seconds:.2f} s, {cost.gigabytes:.2f} GB"
        servers = []
        starting = median_seconds(lambda _: servers.append(deployment.serve("--no-worker")), 1)
        figures["`priorly serve`, until ready"] = f"{starting:.1f} s"
        figures["stored model"] = f"{servers[0].call('GET', '/v1/admin/status')['model']['bytes'] / 1e6:.0f} MB"
        return figures | {name: f"{ms:.1f} ms" for name, ms in _routes(servers[0], data).items()}


def run(data: DataFolder) -> None:
    rows = defaultdict(list)
    for size in (None, *SIZES.values()):
        with tempfile.TemporaryDirectory() as folder:
            if size:
                write_folder(Path(folder), *size)
            for name, figure in _measure(DataFolder(Path(folder)) if size else data).items():
                rows[name].append(figure)
    print_table("Growth, on SQLite", ["Work", "The named data", *SIZES], [(name, *row) for name, row in rows.items()])
