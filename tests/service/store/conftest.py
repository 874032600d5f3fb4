import pytest


@pytest.fixture
def do(database):
    """Calls a function of the store in a transaction of its own."""

    def call(function, *arguments, **options):
        with database.writing() as connection:
            return function(connection, *arguments, **options)

    return call
