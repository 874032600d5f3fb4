"""Fixtures for every test: a database of each kind, real Priorly processes on it, and a browser."""

import os
import secrets
import shutil
from pathlib import Path

import hypothesis
import pytest
from playwright.sync_api import sync_playwright
from sqlalchemy import make_url

from priorly.service.settings import Settings
from priorly.service.store.database import Database
from tests.deployment import Deployment
from tests.postgres import Cluster, find_binaries, find_pgbouncer

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("PRIORLY_")]:
    del os.environ[name]

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NO_POSTGRES = (
    "PostgreSQL's server programs (initdb, pg_ctl) were not found, so the PostgreSQL half of the tests is skipped"
)


def pytest_addoption(parser):
    parser.addoption("--fuzz-examples", default=8, help="Requests that Schemathesis makes up for each route.")
    parser.addoption("--fuzz-seconds", default=0, type=float, help="How long each reader is given damaged input.")


def pytest_configure():
    if os.environ.get("REQUIRE_POSTGRES") and not find_binaries():
        raise pytest.UsageError("REQUIRE_POSTGRES is set, but PostgreSQL's server programs were not found")


def pytest_terminal_summary(terminalreporter):
    if not find_binaries():
        terminalreporter.write_line(NO_POSTGRES, yellow=True)


@pytest.fixture(scope="session")
def cluster():
    if not find_binaries():
        pytest.skip(NO_POSTGRES)
    with Cluster() as running:
        yield running


@pytest.fixture(scope="session")
def pooler_port(cluster):
    if not find_pgbouncer():
        if os.environ.get("REQUIRE_PGBOUNCER"):
            pytest.fail("REQUIRE_PGBOUNCER is set, but there is no `pgbouncer`")
        pytest.skip("There is no `pgbouncer`, so the tests behind a pooler are skipped")
    with cluster.pooler(size=3) as port:
        yield port


@pytest.fixture(scope="session")
def new_database_url(request, tmp_path_factory):
    """A function from "sqlite" or "postgresql" to the URL of a new database: empty, or a copy of one not in use."""

    def create(kind, copy_of=None):
        if kind == "postgresql":
            template = make_url(copy_of).database if copy_of else "template1"
            return request.getfixturevalue("cluster").create_database(f"test_{secrets.token_hex(6)}", template)
        folder = tmp_path_factory.mktemp("database")
        if copy_of:
            shutil.copytree(Path(make_url(copy_of).database).parent, folder, dirs_exist_ok=True)
        return f"sqlite:///{folder}/priorly.db"

    return create


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def database_kind(request):
    return request.param


@pytest.fixture
def database_url(new_database_url, database_kind):
    return new_database_url(database_kind)


@pytest.fixture
def database(database_url):
    """An empty, migrated database: the test runs once on each kind."""
    with Database.open(Settings(database_url=database_url)) as opened:
        yield opened


@pytest.fixture
def deployment(database_url, tmp_path):
    """Real processes on an empty database: the test runs once on each kind."""
    with Deployment(database_url, tmp_path) as running:
        yield running


@pytest.fixture
def sqlite_deployment(tmp_path):
    """The same, for what does not depend on the database."""
    with Deployment(f"sqlite:///{tmp_path}/priorly.db", tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def chromium():
    if program := shutil.which("chromium") or shutil.which("chromium-browser"):
        return program
    if os.environ.get("REQUIRE_BROWSER"):
        pytest.fail("REQUIRE_BROWSER is set, but there is no `chromium` on PATH")
    pytest.skip("There is no `chromium` on PATH, so the browser tests are skipped")


# Playwright keeps an event loop running in this thread, which must be gone before other tests start their own.
@pytest.fixture(scope="module")
def browser(chromium):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS) as running,
    ):
        yield running
