import gzip
import json
import socket
import subprocess
import sys

import pytest

from priorly.service.client import Client
from priorly.service.settings import Settings
from priorly.service.store.database import Database
from tests.deployment import Deployment, wait_for
from tests.service.files.service import Service

CLEAN = "user,item,rating\nann,007,9\nann,x,\n"
LARGE = "user,item,rating\n" + "".join(f"user {row % 100},item {row // 100},3\n" for row in range(20_000))


def test_the_commands_import_report_and_export(sqlite_deployment):
    run, folder = sqlite_deployment.run, sqlite_deployment.folder
    (folder / "r.csv").write_text(CLEAN)
    refused = run("import", "r.csv", check=False)
    assert refused.returncode == 1
    assert "--scale 1:10" in refused.stderr
    assert "1 new, 0 changed, 0 unchanged, 1 skipped (1 unrated)" in run("import", "r.csv", "--scale=1:10").stdout
    piped = subprocess.run(
        [sqlite_deployment.program, "import-items", "-"],
        input=b"id,year\n007,1999\n",
        env=sqlite_deployment.env,
        capture_output=True,
    )
    assert b"0 new, 1 changed" in piped.stdout
    assert json.loads(run("export").stdout) == {"user_id": "ann", "item_id": "007", "rating": 9, "rated_at": None}
    run("export", "--items", "out.csv.gz")
    assert gzip.decompress((folder / "out.csv.gz").read_bytes()) == b"item_id,title,hidden,year\n007,,false,1999\n"
    assert (folder / "out.csv.gz").stat().st_mode & 0o077 == 0
    assert "jsonl, csv or parquet" in run("export", "out.xlsx", check=False).stderr


def test_the_command_reports_a_log_and_writes_its_bad_rows(sqlite_deployment):
    run, folder = sqlite_deployment.run, sqlite_deployment.folder
    (folder / "log.csv").write_text("user,item,event\na,b,kauf\na,c,refund\na,d,zoom\n")
    said = run("import", "log.csv", "--kinds", "kauf=consumed", "--skip-bad", "--bad-rows", "bad.csv").stdout
    assert said.startswith("Interactions: 1 new, 0 changed, 0 unchanged, 2 skipped (1 cancelled, 1 bad).")
    assert (folder / "bad.csv").read_text().splitlines()[1:] == ["4,the kind 'zoom' is not known,a,d,zoom"]
    assert "would overwrite" in run("import", "log.csv", "--bad-rows", "log.csv", check=False).stderr


_PAUSED_BEFORE_COMMIT = """
import sys
from priorly.service.cli.console import open_database
from priorly.service.files.importing import import_ratings
from priorly.service.files.options import ImportOptions

def pause(stage, fraction):
    if (stage, fraction) == ("storing", 1):
        print("written", flush=True)
        sys.stdin.read()

import_ratings(open_database(), open(sys.argv[1], "rb"), "file", ImportOptions(), pause)
"""


def test_a_running_import_fails_no_read_and_a_killed_one_leaves_nothing(deployment, database_kind):
    (path := deployment.folder / "r.csv").write_text(LARGE)
    with Database.open(Settings(database_url=deployment.database_url, write_wait=0.1)) as database:
        service = Service(database)
        service.load("a,b,1\n")
        command = [sys.executable, "-c", _PAUSED_BEFORE_COMMIT, path]
        with subprocess.Popen(command, env=deployment.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout.readline() == b"written\n"
                assert service.ratings() == {("a", "b"): (1, None)}
                if database_kind == "postgresql":
                    assert service.load("c,d,1\n").created == 1
                else:
                    assert "busy" in service.refusal("c,d,1\n")
            finally:
                process.kill()
        assert set(service.items()) <= {"b", "d"}
        assert service.load(LARGE).created == 20_000


@pytest.fixture(scope="module")
def server(new_database_url, database_kind, tmp_path_factory):
    with Deployment(new_database_url(database_kind), tmp_path_factory.mktemp("uploads")) as deployment:
        yield deployment.serve("--no-worker")


def upload(server, what, content, **query):
    return server.post(f"/v1/admin/imports/{what}", content=content, params=query)


@pytest.mark.parametrize("content", ["user,item,rating\n", LARGE], ids=["small", "large"])
def test_an_upload_is_refused_in_the_words_of_the_query_or_stored(server, content):
    content += f"bo,{len(content)},4\nbo,x,great\n"
    refused = upload(server, "ratings", content, filename="mine.csv")
    assert refused.status_code == 422
    assert "mine.csv has 1 bad row" in refused.json()["detail"]
    assert "skip_bad=true" in refused.json()["detail"]
    assert refused.json()["errors"][0]["index"] == content.count("\n")
    listed = upload(server, "ratings/bad-rows", content, skip_bad=True).text.splitlines()
    assert listed[1:] == [f"{len(content.splitlines())},the rating 'great' is not a number,bo,x,great"]
    summary = upload(server, "ratings", content, skip_bad=True).json()
    assert (summary["created"], summary["bad"]) == (content.count("\n") - 2, 1)
    assert upload(server, "ratings", content, skipbad=True).status_code == 422


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_a_download_can_be_uploaded_again(server, format):
    upload(server, "items", gzip.compress(b"id,title,year\nfilm,Film,1999\n"))
    upload(server, "ratings", "cy,film,3\n")
    assert server.call("GET", "/v1/items/film")["features"] == {"year": 1999}
    upload(server, "users", "user_id,age\ncy,31\n")
    assert server.call("GET", "/v1/users/cy")["features"] == {"age": 31}
    for what in ("ratings", "items", "users"):
        download = server.get(f"/v1/admin/exports/{what}", params={"format": format})
        assert f"{what}.{format}" in download.headers["content-disposition"]
        summary = upload(server, what, download.content).json()
        assert (summary["created"], summary["updated"], summary["skipped"]) == (0, 0, 0)
        assert summary["unchanged"] > 0


def test_the_client_has_the_same_options(server, tmp_path):
    key = server.headers["Authorization"].removeprefix("Bearer ")
    with Client(str(server.base_url), key) as client:
        options = {"wide": True, "from_scale": "0:10", "skip_bad": True, "bad_rows": tmp_path / "bad.csv"}
        assert client.admin.import_ratings(b"name,p,q\ndi,10,\ned,x,0\n", **options).created == 2
        assert (tmp_path / "bad.csv").read_text().splitlines()[1] == "3,the rating 'x' is not a number,ed,x,0"
        assert client.admin.import_ratings(b"user,item,do\ndi,p,k\n", kinds="k=wanted").interactions.created == 1
        assert client.admin.import_items(b"id,n\np,1\n", bad_rows=tmp_path / "bad.csv").updated == 1
        assert (tmp_path / "bad.csv").read_text().splitlines() == ["bad_line,bad_reason,id,n"]
        people = b"who,height\nfay,170\n"
        assert client.admin.preview_import(people, contents="users", columns="user=who").features == {
            "height": "number"
        }
        assert client.admin.import_users(people, columns="user=who").created == 1
        nameless = b"user_id,height\n" + b",180\n" * 7 + b"gus,160\n"
        assert client.admin.import_users(nameless, skip_bad=True, bad_rows=tmp_path / "bad.csv").created == 1
        listed = (tmp_path / "bad.csv").read_text().splitlines()
        assert listed[1:] == [f"{line},the id is missing,,180" for line in range(2, 9)]
        client.admin.export_users(tmp_path / "users.jsonl")
        assert '"height":170' in (tmp_path / "users.jsonl").read_text()


def test_a_preview_of_a_large_file_stores_nothing(server):
    before = server.call("GET", "/v1/admin/status")["ratings"]
    shown = upload(server, "preview", LARGE.replace("user ", "previewed ")).json()
    assert (shown["contents"], len(shown["rows"]), shown["problem"]) == ("ratings", 8, None)
    assert server.call("GET", "/v1/admin/status")["ratings"] == before


def test_downloads_that_are_abandoned_give_their_place_back(server):
    upload(server, "ratings", LARGE.replace("user ", "u" * 200).replace("item ", "i" * 200))
    for _ in range(6):
        with server.stream("GET", "/v1/admin/exports/ratings") as answer:
            assert answer.status_code == 200


def test_an_upload_whose_client_leaves_stores_nothing(new_database_url, tmp_path):
    url = new_database_url("postgresql")
    with Deployment(url, tmp_path) as deployment, Database.open(Settings(database_url=url)) as database:
        server = deployment.serve("--no-worker", write_wait=60)

        def send(body, lacking=0):
            client = socket.create_connection((server.base_url.host, server.base_url.port))
            headers = f"Authorization: {server.headers['Authorization']}\r\nContent-Length: {len(body) + lacking}"
            client.sendall(f"POST /v1/admin/imports/ratings HTTP/1.1\r\nHost: x\r\n{headers}\r\n\r\n{body}".encode())
            return client

        def count_locks(condition):
            with database.reading() as connection:
                here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
                return connection.exec_driver_sql(
                    f"SELECT count(*) FROM pg_locks WHERE {here} AND {condition}"
                ).scalar()

        send("cut,short,4\n", lacking=1).close()
        with database.writing(alone=True):
            with send("small,x,4\n"), send(LARGE):
                wait_for(lambda: count_locks("NOT granted") == 2)
            # The large one ends at once. The small one runs on a thread, which has to get its lock first.
            wait_for(lambda: server.process.log.read_text().count("imports/ratings") >= 2)
        wait_for(lambda: not count_locks("locktype = 'advisory'"))
        assert Service(database).ratings() == {}
        assert '"error"' not in server.process.log.read_text()


def test_only_an_admin_moves_files(server):
    key = server.call("POST", "/v1/admin/keys", {"name": "app", "role": "write"})["key"]
    for method, path in (
        ("POST", "imports/ratings"),
        ("POST", "imports/items"),
        ("GET", "exports/ratings"),
        ("GET", "exports/items"),
    ):
        assert (
            server.request(method, f"/v1/admin/{path}", headers={"Authorization": f"Bearer {key}"}).status_code == 403
        )
