"""Routes are ordinary FastAPI routes."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deployment import Deployment
from tests.service.api.test_roles import LEAST_ROLE
from tests.shop import problem


@pytest.fixture(scope="module")
def instrumented(tmp_path_factory):
    folder = tmp_path_factory.mktemp("instrumented")
    program = folder / "priorly"
    command = shlex.join([sys.executable, str(Path(__file__).with_name("instrumented.py"))])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o700)
    with Deployment(f"sqlite:///{folder}/priorly.db", folder, program) as deployment:
        yield deployment.serve("--no-worker")


def test_a_dependency_added_to_any_route_runs_on_every_request(instrumented):
    for route in (route for route, role in LEAST_ROLE.items() if role):
        method, url = re.sub(r"{\w+}", "999", route).split()
        if method == "GET":
            assert instrumented.get(url).status_code != 409
        refused = instrumented.request(method, url, headers={"X-Refuse": "1"})
        assert problem(refused, 409)["detail"] == "The added dependency ran.", route


@pytest.mark.parametrize("route", ["recommendations", "questions", "predictions?item_id=a", "explanations/a"])
def test_one_query_reads_the_shared_revisions_and_those_of_the_user_in_the_path(instrumented, route):
    id_ = instrumented.get(f"/v1/users/a%2Fb/{route}").raise_for_status().headers["x-request-id"]
    lines = [line for line in instrumented.process.log.read_text().splitlines() if id_ in line and "revisions" in line]
    assert [json.loads(line)["message"] for line in lines] == ["revisions of ['a/b']"]


def test_the_app_does_not_start_with_a_route_that_names_no_role(tmp_path):
    script = """
from priorly.service.api import app

@app.users.router.get("/forgotten")
async def forgotten(): ...

app.create_app()
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "The route forgotten names no role" in done.stderr


def test_the_openapi_document_has_what_our_own_dependencies_parse(instrumented):
    paths = instrumented.call("GET", "/openapi.json")["paths"]
    parameters = paths["/v1/users/{user}/explanations/{item}"]["get"]["parameters"]
    assert [parameter["name"] for parameter in parameters] == ["user", "item", "n", "at"]
    body = paths["/v1/ratings"]["post"]["requestBody"]
    assert body["required"]
    assert body["content"]["application/json"]["schema"] == {"$ref": "#/components/schemas/RatingBatch"}
    assert not paths["/v1/admin/rollback"]["post"]["requestBody"].get("required")
