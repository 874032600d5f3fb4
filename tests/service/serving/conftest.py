import pytest

from priorly.service.settings import Settings
from priorly.service.store.database import Database
from tests.service.serving.process import Process


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    settings = Settings(database_url=f"sqlite:///{tmp_path_factory.mktemp('process')}/priorly.db")
    with Database.open(settings) as database:
        yield Process(database, settings).stock()
