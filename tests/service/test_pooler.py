"""Behind PgBouncer in transaction mode, where each transaction may get another session."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from sqlalchemy import text

from priorly.service.settings import Settings
from priorly.service.store import activity, state
from priorly.service.store.database import Database
from priorly.service.store.expressions import list_parameters
from tests import shop
from tests.deployment import Deployment, wait_for


@pytest.fixture
def pooled_url(new_database_url, cluster, pooler_port):
    return new_database_url("postgresql").replace(f":{cluster.port}/", f":{pooler_port}/")


def test_the_whole_service_works_and_leaves_nothing_in_a_session(pooled_url, tmp_path):
    rows = [f"{row['user_id']},{row['item_id']},{row['rating']}\n" for row in shop.ratings(users=60)]
    (tmp_path / "ratings.csv").write_text("user,item,rating\n" + "".join(rows))
    with Deployment(pooled_url + "?pgbouncer=true", tmp_path) as deployment:
        # These two migrate at once.
        server = deployment.serve(wait=False)
        deployment.run("import", "ratings.csv")
        wait_for(lambda: server.is_ready() and shop.version(server))

        def rate_and_read(user):
            for count, item in enumerate(shop.ITEMS[:12], 1):
                shop.rate(server, user, item, 4)
                assert (
                    shop.predict(server, user, "noir-1")["user_ratings"] == count == len(shop.ratings_of(server, user))
                )

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(rate_and_read, "abcdef"))
        server.call("POST", "/v1/users/a/merge", {"from_user_id": "b"})
        server.call("DELETE", f"/v1/items/{shop.ITEMS[0]}?purge=true")
        exported = deployment.run("export", "--format", "jsonl").stdout.splitlines()
        assert len(exported) == sum(f",{shop.ITEMS[0]}," not in row for row in rows) + 5 * 11
        assert '"error"' not in server.process.log.read_text()

        # Open transactions hold on to their sessions, so these are all that the pooler has.
        with ExitStack() as stack:
            for _ in range(3):
                session = stack.enter_context(psycopg.connect(pooled_url, prepare_threshold=None))
                left = session.execute(
                    "SELECT name FROM pg_prepared_statements UNION ALL SELECT name FROM pg_settings "
                    "WHERE source = 'session' AND name NOT IN ('client_encoding', 'application_name')"
                )
                assert left.fetchall() == []


def test_a_user_and_their_ratings_are_looked_up_by_index(pooled_url):
    with Database.open(Settings(database_url=pooled_url)) as database, database.reading() as connection:
        connection.execute(text("INSERT INTO users (name) SELECT n FROM generate_series(1, 2000) n"))
        connection.execute(text("INSERT INTO ratings SELECT id, n, 3 FROM users, generate_series(1, 10) n"))
        connection.execute(text("ANALYZE"))
        for query, values in ((state.REVISIONS, ["7"]), (activity._RATINGS_OF_USERS, [7])):
            compiled = query.compile(connection)
            plan = "\n".join(
                connection.exec_driver_sql(f"EXPLAIN {compiled}", compiled.params | list_parameters(values)).scalars()
            )
            assert "Index" in plan, plan
            assert "Seq Scan on users" not in plan, plan
            assert "Seq Scan on ratings" not in plan, plan
