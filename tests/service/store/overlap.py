"""Two transactions that overlap in a known order."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import text

from tests.deployment import wait_for


def overlap(database, first, second):
    """`first` commits only once `second` waits for it or has ended. On SQLite they can only take turns."""

    def run(change):
        with database.writing() as connection:
            change(connection)

    def someone_waits():
        with database.reading() as connection:
            return connection.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    with ThreadPoolExecutor(1) as pool:
        with database.writing() as connection:
            first(connection)
            later = pool.submit(run, second)
            wait_for(lambda: database.dialect.one_writer or later.done() or someone_waits())
        later.result()
