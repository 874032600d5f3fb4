import json
import re
import stat
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.deployment import wait_for


def test_the_first_serve_makes_a_key_and_prints_it_once_and_only_its_hash_is_stored(sqlite_deployment):
    first = sqlite_deployment.serve("--no-worker", admin_key="")
    [key] = re.findall(r"priorly_\S{43}", first.process.log.read_text())
    second = sqlite_deployment.serve("--no-worker", admin_key="")
    assert "priorly_" not in second.process.log.read_text()
    assert second.get("/v1/about", headers={"Authorization": f"Bearer {key}"}).json()["role"] == "admin"
    for path in sqlite_deployment.folder.glob("priorly.db*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
        assert path.is_dir() or key.encode() not in path.read_bytes()

    taken = sqlite_deployment.run("serve", "--port", first.base_url.port, check=False)
    assert (taken.returncode, "--port" in taken.stderr) == (1, True)


def test_keys_are_created_listed_and_revoked(sqlite_deployment):
    run = sqlite_deployment.run
    secret = run("keys", "create", "[bold]shop", "--role", "write").stdout.strip()
    listed = run("keys").stdout
    assert re.search(r"1\s+\[bold]shop\s+write", listed)
    assert secret not in listed
    run("keys", "revoke", 1)
    assert "no key 1" in run("keys", "revoke", 1, check=False).stderr


def test_the_demo_prints_a_request_that_works_and_leaves_nothing_behind(sqlite_deployment):
    demo = sqlite_deployment.start("serve", "--demo", "--port", 0)
    line = wait_for(lambda: re.search(r"curl .*\n", demo.log.read_text()))[0]
    env = sqlite_deployment.env | {"no_proxy": "127.0.0.1"}
    entries = json.loads(subprocess.run(line, shell=True, env=env, capture_output=True, check=True).stdout)[
        "recommendations"
    ]
    assert [(entry["basis"], entry["variance"] > 0) for entry in entries] == [("personal", True)] * 3
    assert "Generated" in demo.log.read_text()
    demo.terminate()
    assert demo.wait(60) == 0
    assert list(sqlite_deployment.folder.iterdir()) == [demo.log]


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["train"], {}, "no ratings"),
        (["recommend"], {}, "--all"),
        (["recommend", "ann", "--where", "year>1"], {}, "feature 'year'"),
        (["keys"], {"retrain_interval": "soon"}, "PRIORLY_RETRAIN_INTERVAL"),
        (["keys"], {"database_url": "mysql://user:secret@localhost/priorly"}, "PRIORLY_DATABASE_URL"),
        (["keys"], {"database_url": "sqlite:///no/such/folder.db"}, "no/such"),
    ],
)
def test_a_command_that_cannot_work_says_why(sqlite_deployment, arguments, settings, cause):
    done = sqlite_deployment.run(*arguments, check=False, **settings)
    assert (done.returncode, cause in done.stderr, "secret" in done.stderr) == (1, True, False), done.stderr


def test_the_version_is_that_of_the_installed_package(sqlite_deployment):
    assert sqlite_deployment.run("--version").stdout == f"priorly {version('priorly')}\n"


def test_light_commands_import_nothing_heavy():
    script = "import sys, priorly.service.cli.app, priorly.service.store.database; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "numba", "fastapi", "alembic", "polars", "pyarrow"} & set(loaded)
