"""What each role may do."""

import re
import secrets

import httpx
import pytest
from sqlalchemy import select

from priorly.service.schemas.enums import Role
from priorly.service.settings import Settings
from priorly.service.store.database import Database
from priorly.service.store.tables import cursors, state, users
from tests.shop import problem, top

LEAST_ROLE = {
    "GET /healthz": None,
    "GET /readyz": None,
    "GET /metrics": "metrics",
    "GET /v1/about": "public",
    "GET /v1/features": "public",
    "GET /v1/items": "public",
    "GET /v1/items/{item}": "public",
    "GET /v1/items/{item}/similar": "public",
    "POST /v1/questions": "public",
    "POST /v1/recommendations": "public",
    "POST /v1/recommendations/rows": "public",
    "GET /v1/users/{user}/predictions": "read",
    "GET /v1/users/{user}/questions": "read",
    "GET /v1/users/{user}/recommendations": "read",
    "POST /v1/predictions": "read",
    "POST /v1/recommendations/batch": "read",
    "DELETE /v1/items/{item}": "write",
    "GET /v1/users/{user}": "write",
    "PUT /v1/users/{user}": "write",
    "PATCH /v1/users/{user}": "write",
    "DELETE /v1/users/{user}": "write",
    "DELETE /v1/users/{user}/interactions/{item}": "write",
    "DELETE /v1/users/{user}/ratings/{item}": "write",
    "GET /v1/items/{item}/audience": "write",
    "GET /v1/users/{user}/explanations/{item}": "write",
    "GET /v1/users/{user}/interactions": "write",
    "GET /v1/users/{user}/ratings": "write",
    "GET /v1/users/{user}/ratings/{item}": "write",
    "PATCH /v1/items/{item}": "write",
    "POST /v1/interactions": "write",
    "POST /v1/items": "write",
    "POST /v1/ratings": "write",
    "POST /v1/tokens": "write",
    "POST /v1/users/{user}/merge": "write",
    "PUT /v1/items/{item}": "write",
    "PUT /v1/users/{user}/ratings/{item}": "write",
    "DELETE /v1/admin/keys/{id}": "admin",
    "GET /v1/admin/exports/items": "admin",
    "GET /v1/admin/exports/ratings": "admin",
    "GET /v1/admin/exports/users": "admin",
    "GET /v1/admin/keys": "admin",
    "PATCH /v1/admin/keys/{id}": "admin",
    "GET /v1/admin/models": "admin",
    "GET /v1/admin/status": "admin",
    "GET /v1/admin/trainings": "admin",
    "GET /v1/admin/trainings/{id}": "admin",
    "GET /v1/users": "admin",
    "PATCH /v1/admin/features/{name}": "admin",
    "DELETE /v1/admin/features/{name}": "admin",
    "POST /v1/admin/imports/items": "admin",
    "POST /v1/admin/imports/items/bad-rows": "admin",
    "POST /v1/admin/imports/ratings": "admin",
    "POST /v1/admin/imports/ratings/bad-rows": "admin",
    "POST /v1/admin/imports/users/bad-rows": "admin",
    "POST /v1/admin/imports/preview": "admin",
    "POST /v1/admin/imports/users": "admin",
    "POST /v1/admin/keys": "admin",
    "POST /v1/admin/rollback": "admin",
    "POST /v1/admin/trainings": "admin",
    "POST /v1/admin/trainings/{id}/cancel": "admin",
    "PUT /v1/admin/scale": "admin",
    "GET /v1/admin/scenarios": "admin",
    "GET /v1/admin/scenarios/{name}": "admin",
    "PUT /v1/admin/scenarios/{name}": "admin",
    "DELETE /v1/admin/scenarios/{name}": "admin",
    "GET /v1/admin/scenarios/{name}/results": "admin",
}
# Beside the public routes. A token is shut out of every other.
FOR_ITS_OWN_USER = {
    "GET /v1/users/{user}/predictions",
    "GET /v1/users/{user}/questions",
    "GET /v1/users/{user}/recommendations",
    "POST /v1/predictions",
    "POST /v1/interactions",
    "POST /v1/ratings",
    "PUT /v1/users/{user}/ratings/{item}",
    "DELETE /v1/users/{user}/interactions/{item}",
    "DELETE /v1/users/{user}/ratings/{item}",
}
LET_IN = {
    "public": {"public", "read", "write", "admin"},
    "read": {"read", "write", "admin"},
    "write": {"write", "admin"},
    "admin": {"admin"},
    "metrics": {"metrics", "admin"},
}


def new_key(server, role):
    return {"Authorization": "Bearer " + server.call("POST", "/v1/admin/keys", {"role": role})["key"]}


@pytest.fixture
def public(shop):
    return new_key(shop, "public")


def test_every_route_lets_in_exactly_the_roles_that_it_should(empty):
    paths = empty.call("GET", "/openapi.json")["paths"]
    routes = {f"{method.upper()} {path}" for path, operations in paths.items() for method in operations}
    assert (routes, set(Role)) == (LEAST_ROLE.keys(), LET_IN.keys()), "decide who may use what is new"
    for route, least in LEAST_ROLE.items():
        method, path = route.split()
        assert paths[path][method.lower()].get("x-role") == least, route
    keys = {role: new_key(empty, role) for role in LET_IN}
    for route, least in LEAST_ROLE.items():
        method, url = re.sub(r"{\w+}", "999", route).split()
        unsigned = httpx.request(method, empty.base_url.join(url), trust_env=False)
        if least is None:
            assert unsigned.status_code == 200
            continue
        assert problem(unsigned, 401)
        assert unsigned.headers["www-authenticate"] == "Bearer"
        problem(empty.request(method, url, headers={"Authorization": "Bearer wrong"}), 401)
        # A body that cannot be parsed shows that the key is checked first, and keeps the admin's calls harmless.
        statuses = {
            role: empty.request(method, url, headers=key, content=b"{").status_code for role, key in keys.items()
        }
        assert {role for role, status in statuses.items() if status not in (401, 403)} == LET_IN[least], route
    problem(empty.delete("/v1/items/any?purge=true", headers=keys["write"]), 403)


def test_every_route_lets_in_a_token_only_if_it_should(empty):
    paths = empty.call("GET", "/openapi.json")["paths"]
    token = {"Authorization": "Bearer " + empty.call("POST", "/v1/tokens", {"user_id": "998"})["token"]}
    for route, least in LEAST_ROLE.items():
        method, path = route.split()
        is_open = least == "public" or route in FOR_ITS_OWN_USER
        assert paths[path][method.lower()].get("x-token", False) == is_open, route
        for named, expected in (("998", is_open), ("997", is_open and "{user}" not in path)):
            status = empty.request(method, re.sub(r"{\w+}", named, path), headers=token, content=b"{").status_code
            assert (status != 403, status != 401) == (expected or least is None, True), (route, named)


def test_a_public_key_gets_a_visitors_lists_and_questions(shop, public):
    body = {"ratings": [{"item_id": "noir-1", "rating": 5}], "n": 3}
    for route, entries in (("/v1/recommendations", "recommendations"), ("/v1/questions", "questions")):
        as_public, as_admin = (shop.call("POST", route, body, headers=key)[entries] for key in (public, None))
        assert [entry["item_id"] for entry in as_public] == [entry["item_id"] for entry in as_admin] != []


def test_a_public_key_can_name_no_user(shop, public):
    cursor = shop.call("POST", "/v1/recommendations", {"user_id": 0})["next_cursor"]
    for body in ({"user_id": 0}, {"user_id": "unknown"}, {"group": [0]}, {"group": [0, 1]}, {"cursor": cursor}):
        problem(shop.post("/v1/recommendations", json=body, headers=public), 403)
    problem(shop.post("/v1/questions", json={"user_id": 0}, headers=public), 403)


def test_for_a_public_key_a_hidden_item_does_not_exist(shop, public, add_items):
    routes = ["/v1/items/secret", "/v1/items/secret/similar"]
    unknown = [problem(shop.get(route, headers=public), 404) for route in routes]
    add_items({"item_id": "secret", "features": {"genres": ["noir"]}, "title": "Secret", "hidden": True})
    reader = new_key(shop, "read")
    assert [shop.get(route, headers=reader).status_code for route in routes] == [200, 200]
    assert [problem(shop.get(route, headers=public), 404) for route in routes] == unknown
    for query in ("q=secret", "hidden=true", "where=genres=noir"):
        for key in (reader, public):
            assert ("secret" in shop.get(f"/v1/items?{query}", headers=key).text) == (key is reader)
    assert "secret" not in str(shop.call("GET", "/v1/items/noir-1/similar?n=1000", headers=public))
    assert not shop.call("POST", "/v1/recommendations", {"candidates": ["secret"]}, headers=public)["recommendations"]


def test_a_public_key_pages_through_a_long_list_and_stores_nothing(shop, public):
    def stored():
        with (
            Database(Settings(database_url=shop.deployment.database_url)) as database,
            database.reading() as connection,
        ):
            return [set(connection.execute(select(table))) for table in (cursors, state, users)]

    before, seen = stored(), []
    body = {"exclude": [secrets.token_hex(16) for _ in range(300)], "at": "2025-06-01"}
    for _ in range(3):
        page = shop.call("POST", "/v1/recommendations", body, headers=public)
        seen += [entry["item_id"] for entry in page["recommendations"]]
        body["cursor"] = page["next_cursor"]
    assert (seen, stored()) == (top(shop, n=30, at="2025-06-01"), before)
