"""Commands, routes, the client and the library, on generated sites from ten users to ten million rows.

python -m benchmarks.growth [SITE ...] [--keep FOLDER]
"""

import argparse
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from benchmarks.generate import write_site
from benchmarks.harness import cost_of, median_seconds, print_table
from priorly.model import Recommender
from priorly.service.client import Client
from tests.deployment import Deployment, Server

type Figures = Iterator[tuple[str, str]]
type Ask = Callable[[str, str], object]
"""It is given a user and an item, and others each time."""

BATCH = 10_000


class Site(NamedTuple):
    rows: int
    users: int
    items: int
    interactions: bool = False

    def pairs(self, count: int, users: int, prefix: str = "") -> list[dict[str, Any]]:
        """Of at most so many users, with no pair twice where the site is large enough."""
        users = users if prefix else min(users, self.users - 1)
        return [{"user_id": f"{prefix}{1 + n % users}", "item_id": str(n * 7919 % self.items)} for n in range(count)]

    def milliseconds(self, asks: dict[str, tuple[Ask, int]]) -> Figures:
        """The median of so many turns. User 0, who is by far the heaviest, is left out."""
        turns = itertools.count()
        for name, (ask, times) in asks.items():

            def take_turn(_: int, ask: Ask = ask) -> None:
                turn = next(turns) * 7919
                ask(str(1 + turn % (self.users - 1)), str(turn % min(self.items, 5_000)))

            taken = 1000 * median_seconds(take_turn, times)
            yield name, f"{taken:,.{int(taken < 100)}f} ms"


SITES = {
    "small-ratings": Site(150, 10, 40),
    "small-interactions": Site(150, 10, 40, interactions=True),
    "large-ratings": Site(10_000_000, 100_000, 30_000),
    "large-interactions": Site(10_000_000, 100_000, 30_000, interactions=True),
    "large-catalogue": Site(2_000_000, 50_000, 500_000),
}
COMMANDS = {
    "import": "rows.csv",
    "import-items": "items.csv",
    "import-users": "users.csv",
    "train --quick": "",
    "train": "",
    "evaluate --quick": "",
    "export": "exported.csv",
    "export --items": "exported-items.csv",
    "export --model": "model.npz",
    "recommend": "1",
    "keys": "",
}


def commands(deployment: Deployment) -> Figures:
    for name, argument in COMMANDS.items():
        cost = cost_of(deployment, *name.split(), *argument.split())
        yield f"`priorly {name}`", f"{cost.seconds:.1f} s, {cost.gigabytes:.1f} GB"


def _sender(server: Server) -> Callable[..., Ask]:
    def send(*requests: str, body: object = None) -> Ask:
        def ask(user: str, item: str) -> None:
            for method, path in map(str.split, requests):
                server.call(method, "/v1/" + path.format(user=user, item=item), None if method == "GET" else body)

        return ask

    return send


def reads(server: Server, site: Site) -> Figures:
    send, top = _sender(server), "GET users/{user}/recommendations"
    users = list(map(str, range(1, min(site.users, 101))))
    cart = [{"item_id": str(item), "kind": "wanted"} for item in range(5)]
    rows = [{"n": 10}, {"n": 10, "strategy": "popular"}, {"n": 10, "similar_to": "3"}]
    strategies = ["explore", "popular", "newest", "trending", *([] if site.interactions else ["safe", "rating"])]
    asks = {
        "top-10": (send(top), 41),
        "top-10, `where`": (send(f"{top}?where=year>=1990"), 11),
        **{f"top-10, `{name}`": (send(f"{top}?strategy={name}"), 7) for name in strategies},
        "top-10, `diversity`": (send(f"{top}?diversity=0.5"), 7),
        "top-10, the heaviest user": (send("GET users/0/recommendations"), 3),
        "top-10, a visitor with a cart": (send("POST recommendations", body={"interactions": cart}), 7),
        "top-10, a group of 5": (send("POST recommendations", body={"group": users[:5]}), 3),
        "top-10, 100 users": (send("POST recommendations/batch", body={"user_ids": users}), 3),
        "top-1,000": (send(f"{top}?n=1000"), 5),
        "three rows": (send("POST recommendations/rows", body={"user_id": "1", "rows": rows}), 5),
        "one prediction": (send("GET users/{user}/predictions?item_id={item}"), 21),
        "10,000 predictions": (send("POST predictions", body={"pairs": site.pairs(BATCH, 600)}), 3),
        "similar items": (send("GET items/{item}/similar"), 7),
        "an item's audience": (send("GET items/{item}/audience"), 3),
        "explanation": (send("GET users/{user}/explanations/{item}"), 7),
        "questions": (send("GET users/{user}/questions"), 7),
        "a user's history": (send(f"GET users/{{user}}/{'interactions' if site.interactions else 'ratings'}"), 7),
        "a user, and an item": (send("GET users/{user}", "GET items/{item}"), 7),
        "a page of users": (send("GET users"), 3),
        "search that finds nothing": (send("GET items?q=no+such+title"), 7),
        "features": (send("GET features"), 3),
        "status": (send("GET admin/status"), 3),
    }
    return site.milliseconds(asks)


def writes(server: Server, site: Site) -> Figures:
    send, batches = _sender(server), itertools.count()
    kind, given = ("interactions", {"kind": "viewed"}) if site.interactions else ("ratings", {"rating": 4})

    def add(count: int) -> Ask:
        bodies = [[pair | given for pair in site.pairs(count, 599, f"new-{next(batches)}-")] for _ in range(3)]
        return lambda user, item: server.call("POST", f"/v1/{kind}", {kind: bodies.pop()})

    def add_one(user: str, item: str) -> None:
        server.call("POST", f"/v1/{kind}", {kind: [{"user_id": user, "item_id": item} | given]})

    described = {"features": {"year": 2001}}
    asks = {
        "add one row": (add_one, 21),
        "add 10,000 rows": (add(BATCH), 3),
        "change an item": (send("PATCH items/{item}", body=described), 7),
        "a new item, then a top-10": (
            send("PUT items/new-{item}", "GET users/{user}/recommendations", body=described),
            7,
        ),
        "merge a user": (lambda user, item: server.call("POST", "/v1/users/new-0-1/merge", {"from_user_id": user}), 3),
        "erase a user": (send("DELETE users/{user}"), 3),
        "purge an item": (send("DELETE items/{item}?purge=true"), 3),
    }
    return site.milliseconds(asks)


def through_client(client: Client, site: Site) -> Figures:
    pairs = site.pairs(BATCH, 600)
    asks: dict[str, tuple[Ask, int]] = {
        "client: top-10": (lambda user, item: client.recommend(user), 21),
        "client: one prediction": (lambda user, item: client.predict(user, [item]), 21),
        "client: 10,000 predictions": (lambda user, item: client.predict_pairs(pairs), 3),
    }
    return site.milliseconds(asks)


def library(folder: Path, site: Site) -> Figures:
    loaded, table = list[Any](), pl.read_csv(folder / "rows.csv")
    pairs = pl.DataFrame(site.pairs(BATCH, 600))

    def add_one(user: str, item: str) -> None:
        row = {"user_id": [user], "item_id": [item]}
        if site.interactions:
            loaded[0].with_interactions(row | {"kind": ["viewed"]}).recommend(user)
        else:
            loaded[0].with_ratings(row | {"rating": [4]}).recommend(user)

    def add_item(user: str, item: str) -> None:
        loaded[0].with_items({"item_id": [f"new-{item}"], "year": [2001]}).recommend(user)

    asks: dict[str, tuple[Ask, int]] = {
        "library: `load`": (lambda user, item: loaded.append(Recommender.load(folder / "model.npz")), 1),
        "library: top-10": (lambda user, item: loaded[0].recommend(user), 21),
        "library: 10,000 predictions": (lambda user, item: loaded[0].predict(pairs["user_id"], pairs["item_id"]), 3),
        "library: similar items": (lambda user, item: loaded[0].similar(item), 7),
        "library: an item's audience": (lambda user, item: loaded[0].audience(item), 3),
        "library: one more row, then a top-10": (add_one, 3),
        "library: a new item, then a top-10": (add_item, 3),
        "library: `save`": (lambda user, item: loaded[0].save(folder / "saved.npz"), 1),
        "library: quick `fit`": (lambda user, item: Recommender.fit(table, quick=True), 1),
    }
    return site.milliseconds(asks)


def served(deployment: Deployment, site: Site) -> Figures:
    started = []
    seconds = median_seconds(lambda _: started.append(deployment.serve("--no-worker", cache_mb=0)), 1)
    [server] = started
    yield "`priorly serve`, until ready", f"{seconds:.1f} s"
    yield "stored model", f"{server.call('GET', '/v1/admin/status')['model']['bytes'] / 1e6:.1f} MB"
    yield from reads(server, site)
    with Client(str(server.base_url), deployment.key) as client:
        yield from through_client(client, site)
    yield from writes(server, site)


def measure(site: Site, folder: Path) -> Figures:
    folder.mkdir(parents=True)
    write_site(folder, site.rows, site.users, site.items, interactions=site.interactions)
    with Deployment(f"sqlite:///{folder}/db", folder) as deployment:
        yield from commands(deployment)
        yield from served(deployment, site)
    yield from library(folder, site)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sites", nargs="*", choices=SITES, metavar="SITE", help=", ".join(SITES))
    parser.add_argument("--keep", type=Path, help="where to leave each site's files and database")
    options, rows = parser.parse_args(), defaultdict[str, dict[str, str]](dict)
    names = options.sites or list(SITES)
    for name in names:
        with tempfile.TemporaryDirectory() as temporary:
            for work, figure in measure(SITES[name], (options.keep or Path(temporary)).resolve() / name):
                rows[work][name] = figure
    table = [(work, *(figures.get(name, "") for name in names)) for work, figures in rows.items()]
    print_table("Growth, on SQLite", ["Work", *names], table)


if __name__ == "__main__":
    main()
