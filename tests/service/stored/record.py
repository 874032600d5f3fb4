"""Record a database of generated data with its answers, once for each stored format that is released.

python -m tests.service.stored.record
"""

import json
import lzma
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from priorly.model.storage import FORMAT
from priorly.service.store.schema import HEAD
from tests import shop
from tests.deployment import Deployment

HERE = Path(__file__).parent


def answers(deployment, server):
    """All that a user would miss if it changed."""
    pairs = [
        {"user_id": user, "item_id": item, "at": 1_750_000_000}
        for user in (0, 1, "nobody")
        for item in ("noir-3", "musical-4", "late", "none")
    ]
    return {
        "ratings": deployment.run("export").stdout.splitlines(),
        "items": deployment.run("export", "--items").stdout.splitlines(),
        "features": server.call("GET", "/v1/features"),
        "keys": server.call("GET", "/v1/admin/keys"),
        "scale": server.call("GET", "/v1/about")["scale"],
        "trainings": server.call("GET", "/v1/admin/trainings"),
        "list": shop.top(server, user_id=0, n=5, at=1_750_000_000),
        "predictions": server.call("POST", "/v1/predictions", {"pairs": pairs})["predictions"],
    }


def record():
    with tempfile.TemporaryDirectory() as folder, Deployment(f"sqlite:///{folder}/db", folder) as deployment:
        server = deployment.serve("--no-worker")
        server.call("PUT", "/v1/admin/scale", {"low": 1, "high": 5})
        server.call("POST", "/v1/items", {"items": shop.catalogue()})
        server.call("POST", "/v1/ratings", {"ratings": shop.ratings(users=60)})
        for day, kind in enumerate(("viewed", "viewed", "wanted", "consumed", "dismissed"), 1):
            shop.interact(server, 0, "noir-1", kind, at=f"2024-01-0{day}", amount=day, list_id="home")
        server.call("POST", "/v1/admin/keys", {"role": "read"})
        deployment.run("train")
        server.call("PUT", "/v1/items/late", {"features": {"genres": ["noir"], "price": 3.5}, "hidden": True})
        shop.wait_for(lambda: shop.version(server))
        recorded = answers(deployment, server)
        with closing(sqlite3.connect(f"{folder}/db")) as connection:
            connection.execute("VACUUM INTO ?", [f"{folder}/copy"])
        name = f"schema-{HEAD}-model-{FORMAT}"
        (HERE / f"{name}.db.xz").write_bytes(lzma.compress(Path(folder, "copy").read_bytes()))
        (HERE / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(recorded).encode()))


if __name__ == "__main__":
    record()
