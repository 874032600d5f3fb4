"""Keys, limits and errors: what holds for every route."""

import json
import re
import socket
from contextlib import ExitStack

import pytest

from tests.deployment import wait_for
from tests.shop import problem, rate


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def new_key(server, role):
    return server.call("POST", "/v1/admin/keys", {"name": "test", "role": role})


def test_a_revoked_key_is_refused_by_every_replica_at_once(replicas):
    first, other = replicas
    key = new_key(first, "read")
    assert other.get("/v1/users/0/recommendations", headers=bearer(key["key"])).status_code == 200
    assert key["key"] not in first.get("/v1/admin/keys").text
    first.call("DELETE", f"/v1/admin/keys/{key['id']}")
    problem(other.get("/v1/users/0/recommendations", headers=bearer(key["key"])), 401)


def test_the_log_has_the_request_id_and_neither_the_key_nor_the_user(empty):
    answer = empty.put("/v1/users/private-person/ratings/a", json={"rating": 3}, headers={"X-Request-Id": "trace-1"})
    assert answer.headers["x-request-id"] == "trace-1"
    [line] = wait_for(lambda: [line for line in empty.process.log.read_text().splitlines() if "trace-1" in line])
    assert json.loads(line).items() >= {"route": "/v1/users/{user}/ratings/{item}", "status": 200}.items()
    log = empty.process.log.read_text()
    assert "private-person" not in log
    assert empty.headers["authorization"].split()[1] not in log
    assert empty.get("/healthz", headers={"X-Request-Id": '"}{'}).headers["x-request-id"].isalnum()


@pytest.mark.parametrize(
    "body", [b"{", b"\xff\xfe{}", b'{"rating":"\\ud800"}', b"[" * 100_000, b"rating=4"], ids=range(5)
)
def test_a_body_that_is_not_json_gets_a_400(empty, body):
    assert "not JSON" in problem(empty.put("/v1/users/u/ratings/a", content=body), 400)["detail"]


@pytest.mark.parametrize("body", [b"", b"null", b"[]", b"4"])
def test_a_body_of_the_wrong_shape_gets_a_422(empty, body):
    problem(empty.put("/v1/users/u/ratings/a", content=body), 422)


def test_json_is_read_whatever_type_it_claims(empty):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert empty.put("/v1/users/curl/ratings/a", content=b'{"rating": 4}', headers=headers).status_code == 200


def test_a_byte_order_mark_is_ignored(empty):
    assert empty.put("/v1/users/windows/ratings/a", content=b'\xef\xbb\xbf{"rating": 4}').json()["rating"] == 4


def test_a_refused_key_is_answered_before_its_body_has_come(empty):
    for key, status in (("wrong", b" 401 "), (new_key(empty, "read")["key"], b" 403 ")):
        with begin_upload(empty, 1_000, f"Bearer {key}") as connection:
            assert status in connection.recv(100)


def test_a_bad_id_in_the_path_is_named_first_and_only_after_the_key(empty):
    for method, url, body, fields in (
        ("PUT", "/v1/users/%00/ratings/a", {"rating": 4, "n": 0}, ["user", "n"]),
        ("GET", "/v1/users/%00/recommendations?n=0", None, ["user"]),
    ):
        faults = problem(empty.request(method, url, json=body), 422)["errors"]
        assert [fault["field"] for fault in faults] == fields
        problem(empty.request(method, url, json=body, headers=bearer("wrong")), 401)


def test_past_each_limit_a_request_is_refused(empty):
    assert (
        "10000"
        in problem(empty.post("/v1/predictions", json={"pairs": [{"user_id": 1, "item_id": 1}] * 10_001}), 422)[
            "detail"
        ]
    )
    assert "1000" in problem(empty.get("/v1/users/u/recommendations?n=1001"), 422)["detail"]
    problem(empty.post("/v1/recommendations/batch", json={"user_ids": list(range(1000)), "n": 1000}), 422)
    problem(empty.post("/v1/ratings", content=(b" " * 2**20 for _ in range(33))), 413)
    with begin_upload(empty, 2**40) as connection:
        assert b" 413 " in connection.recv(100)


@pytest.mark.parametrize(("length", "status"), [(65_535, b" 401 "), (65_536, b" 400 ")])
def test_a_url_has_a_limit(empty, length, status):
    with socket.create_connection((empty.base_url.host, empty.base_url.port), timeout=60) as connection:
        connection.sendall(b"GET %s HTTP/1.1\r\nHost: test\r\n\r\n" % b"/v1/items?q=".ljust(length, b"a"))
        assert status in connection.recv(100)


def begin_upload(server, length, authorization=None):
    authorization = authorization or server.headers["authorization"]
    connection = socket.create_connection((server.base_url.host, server.base_url.port), timeout=60)
    head = f"POST /v1/ratings HTTP/1.1\r\nHost: test\r\nAuthorization: {authorization}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
    return connection


def test_unknown_routes_and_methods_get_problem_documents(empty):
    problem(empty.get("/v1/nothing"), 404)
    problem(empty.patch("/v1/ratings"), 405)
    assert empty.post("/v1/items/a").headers["allow"] == "DELETE, GET, PATCH, PUT"


def test_the_openapi_document_names_each_refusal_and_leaves_optional_fields_optional(empty):
    document = empty.call("GET", "/openapi.json")
    assert document["paths"]["/v1/about"]["get"]["responses"].keys() == {"200", "400", "401", "403", "429", "503"}
    assert "4XX" not in json.dumps(document)
    fields = document["components"]["schemas"]["ListRequest"]["properties"]
    assert not any("default" in field for field in fields.values())
    assert fields["strategy"]["description"].endswith('Default: `"best"`.')


def test_the_docs_load_nothing_from_elsewhere(empty):
    links = re.findall(r'(?:src|href)="([^"]+)"', empty.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and empty.get(link).status_code == 200 for link in links)


def test_cors_is_off_by_default(empty):
    assert (
        "access-control-allow-origin" not in empty.get("/v1/about", headers={"Origin": "https://shop.example"}).headers
    )


def test_cors_and_the_limit_on_requests_in_flight_follow_their_settings(sqlite_deployment):
    server = sqlite_deployment.serve("--no-worker", cors_origins="https://Shop.example/", max_in_flight=2)
    for origin, allowed in (("https://shop.example", "https://shop.example"), ("https://other.example", None)):
        assert server.get("/v1/about", headers={"Origin": origin}).headers.get("access-control-allow-origin") == allowed
    others = [f"Bearer {new_key(server, 'write')['key']}" for _ in range(2)]
    with ExitStack() as stack:
        for key in others:
            # The answer to `Expect` comes once the request holds its place.
            assert b" 100 " in stack.enter_context(begin_upload(server, 10, f"{key}\r\nExpect: 100-continue")).recv(100)
        problem(server.get("/v1/about"), 503)
        assert server.get("/v1/about").headers["retry-after"]
        assert server.get("/healthz").status_code == 200
    wait_for(lambda: server.get("/v1/about").status_code == 200)
    assert rate(server, "u", "a", 3)["applied"]
