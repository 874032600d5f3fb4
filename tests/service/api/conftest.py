from functools import cache

import pytest

from tests import shop as shops
from tests.deployment import Deployment


@pytest.fixture(scope="session")
def empty(new_database_url, database_kind, tmp_path_factory):
    """A server that never gets a model. Tests share it, so each uses names of its own."""
    with Deployment(new_database_url(database_kind), tmp_path_factory.mktemp("empty")) as deployment:
        yield deployment.serve("--no-worker")


@pytest.fixture(scope="session")
def trained_url(new_database_url, tmp_path_factory):
    """A function from a kind of database to the URL of a trained shop, which is made once and only ever copied."""

    @cache
    def create(kind):
        with Deployment(url := new_database_url(kind), tmp_path_factory.mktemp("trained")) as deployment:
            shops.stock(deployment.serve("--no-worker"))
            deployment.run("train")
        return url

    return create


@pytest.fixture(scope="module")
def replicas(new_database_url, trained_url, database_kind, tmp_path_factory):
    """Two servers of one trained shop. A test that adds an item purges it again."""
    url = new_database_url(database_kind, copy_of=trained_url(database_kind))
    with Deployment(url, tmp_path_factory.mktemp("shop")) as deployment:
        other, first = deployment.serve("--no-worker", wait=False), deployment.serve("--no-worker")
        for server in (first, other):
            shops.wait_for(lambda server=server: server.is_ready() and shops.version(server))
        first.deployment = deployment
        yield first, other


@pytest.fixture
def shop(replicas):
    return replicas[0]


@pytest.fixture
def add_items(shop):
    added = []

    def add(*items):
        added.extend(item["item_id"] for item in items)
        shop.call("POST", "/v1/items", {"items": items})

    yield add
    for name in added:
        shop.call("DELETE", f"/v1/items/{shops.escape(name)}?purge=true")
