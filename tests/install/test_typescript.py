"""A client that openapi-typescript generates from the OpenAPI document compiles, and works from Node."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.install
def test_a_generated_client_compiles_strictly_and_runs_a_site(sqlite_deployment, tmp_path):
    if not shutil.which("npm") and not os.environ.get("REQUIRE_NODE"):
        pytest.skip("There is no `npm` on PATH, so the TypeScript client is not tested")
    folder = shutil.copytree(Path(__file__).with_name("typescript"), tmp_path / "site")

    def run(*command):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    server = sqlite_deployment.serve("--no-worker")
    (folder / "openapi.json").write_bytes(server.get("/openapi.json").content)
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund")
    run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "priorly.ts")
    run("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--noEmit", "--module", "nodenext", "site.ts")
    printed = run("node", "site.ts", str(server.base_url).rstrip("/"), sqlite_deployment.key)
    assert json.loads(printed) == {"years": [2002, 2001], "created": 1, "rows": [["b"], ["a"]], "refused": 403}
