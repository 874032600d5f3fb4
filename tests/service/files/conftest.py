import pytest

from priorly.service.settings import Settings
from priorly.service.store.database import Database
from tests.service.files.service import Service


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "priorly.db"
    Database.open(Settings(database_url=f"sqlite:///{path}")).close()
    return path.read_bytes()


@pytest.fixture
def new_service(empty_database, tmp_path):
    """Makes empty services on SQLite, for what does not depend on the database."""
    opened = []

    def create():
        path = tmp_path / f"{len(opened)}.db"
        path.write_bytes(empty_database)
        opened.append(Database.open(Settings(database_url=f"sqlite:///{path}")))
        return Service(opened[-1])

    yield create
    for database in opened:
        database.close()


@pytest.fixture
def service(new_service):
    return new_service()
