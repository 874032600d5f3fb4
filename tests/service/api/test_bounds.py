"""The work, the memory and the share that one request or one key may have."""

import base64
import contextvars
import json
import resource
import time
from types import SimpleNamespace

import psutil
import pytest
from pydantic import TypeAdapter
from starlette.requests import ClientDisconnect

from priorly.model.numerics.cancellation import checkpoint
from priorly.service import limits
from priorly.service.api.bodies import parse_body
from priorly.service.api.budget import WorkBudget
from priorly.service.api.connections import Peer
from priorly.service.api.shares import RateLimiter, Shares
from priorly.service.api.workload import check_size
from priorly.service.errors import Invalid, Overloaded, RateLimited, TooCostly
from priorly.service.schemas.enums import Role
from priorly.service.schemas.items import ItemBatch
from priorly.service.schemas.lists import ListQuery, ListRequest, ManyListsRequest
from priorly.service.serving.cursors import Pager
from priorly.service.store.state import UserRevision
from tests.deployment import Deployment, wait_for
from tests.service.api.test_connections import connect, head
from tests.shop import problem


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A server that cannot take more than 700 MB on top of what it starts with."""
    folder = tmp_path_factory.mktemp("capped")
    with Deployment(f"sqlite:///{folder}/priorly.db", folder) as deployment:
        server = deployment.serve("--no-worker", public_rate_limit=2)
        if hasattr(resource, "prlimit"):
            most = psutil.Process(server.process.pid).memory_info().data + 700 * 2**20
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (most, most))
        server.deployment = deployment
        yield server


def key(server, role, **more):
    made = server.call("POST", "/v1/admin/keys", {"role": role, **more})
    return made["id"], {"Authorization": f"Bearer {made['key']}"}


def test_bodies_that_are_all_faults_are_refused_in_little_memory(capped):
    def refusal(path, body, status=422):
        return problem(capped.post(path, content=json.dumps(body)), status)

    assert "1,000,000 values" in refusal("/v1/ratings", [0] * (limits.BODY_VALUES + 1), 413)["detail"]
    assert "1,000 fields" in refusal("/v1/ratings", dict.fromkeys(range(limits.BODY_VALUES), 0))["detail"]
    good, bad = {"item_id": "a"}, {"item_id": "a", "features": dict.fromkeys(range(100), 1e200)}
    faults = refusal("/v1/items", {"items": [good] * 30 + [bad] * 9_000})["errors"]
    assert [fault["index"] for fault in faults] == [30] * limits.FAULTS_SHOWN
    assert "10000" in refusal("/v1/ratings", {"ratings": [0] * 10_001})["detail"]
    refusal("/v1/ratings", {"ratings": [0] * 999_000})


def test_a_body_with_many_values_is_read_as_any_other():
    body = {"items": [{"item_id": str(n), "features": {"tags": ["a"] * 1_000}} for n in range(110)]}
    assert parse_body(json.dumps(body).encode(), TypeAdapter(ItemBatch)) == ItemBatch.model_validate(body)


def test_a_browsers_body_is_smaller_and_a_query_has_few_names(capped):
    _, public = key(capped, "public")
    body = b"{}".ljust(limits.BROWSER_BODY_BYTES)
    assert capped.post("/v1/recommendations", content=body, headers=public).status_code == 200
    problem(capped.post("/v1/recommendations", content=body + b" ", headers=public), 413)
    for count, cause in ((limits.QUERY_NAMES, "no such field"), (limits.QUERY_NAMES + 1, "different parameters")):
        assert cause in problem(capped.get("/v1/items", params=dict.fromkeys(range(count), "a")), 422)["detail"]


def test_a_public_key_has_a_rate_limit_and_any_key_can_get_one(capped):
    def statuses(headers):
        return [capped.get("/v1/about", headers=headers).status_code for _ in range(3)]

    (_, public), (id_, read) = key(capped, "public"), key(capped, "read")
    assert statuses(public) == [200, 200, 429]
    refused = capped.get("/v1/about", headers=public)
    assert problem(refused, 429)["type"] == "urn:priorly:rate-limited"
    assert 1 <= int(refused.headers["retry-after"]) <= 30
    assert statuses(read) == statuses(key(capped, "public", rate_limit=0)[1]) == [200] * 3
    assert capped.call("PATCH", f"/v1/admin/keys/{id_}", {"rate_limit": 1})["rate_limit"] == 1
    assert statuses(read) == [200, 429, 429]
    capped.deployment.run("keys", "limit", id_)
    assert statuses(read) == [200] * 3


def test_a_bucket_refills_evenly_and_costly_work_drains_it():
    rates = RateLimiter()
    for _ in range(60):
        rates.admit("ann", 60, 0)
    with pytest.raises(RateLimited) as refusal:
        rates.admit("ann", 60, 0)
    rates.admit("ann", 60, refusal.value.retry_after)
    rates.admit("bo", 60, 0)
    rates.charge("bo", 60, 0, 69)
    with pytest.raises(RateLimited, match="in 11 s"):
        rates.admit("bo", 60, 0)


def test_one_key_cannot_take_all_places_or_all_memory():
    def caller(name, is_browser=False):
        return SimpleNamespace(key_hash=name, is_browser=is_browser, rate_limit=0)

    shares, quarter = Shares(max_in_flight=4), limits.BODY_BYTES_IN_FLIGHT // 4
    held = [shares.admit(caller("ann")) for _ in range(3)]
    browser = shares.admit(caller("bo", True))
    for admission in (*held, browser):
        admission.hold_body(quarter)
        with pytest.raises(Overloaded, match="share"):
            shares.admit(admission.caller)
    with pytest.raises(Overloaded, match="bodies"):
        shares.admit(caller("cy")).hold_body(1)
    held[0].release()
    with pytest.raises(Overloaded, match="bodies"):
        browser.hold_body(1)
    shares.admit(caller("ann")).hold_body(quarter)


def test_work_ends_at_its_deadline_or_when_its_client_leaves():
    def run(budget, step):
        return contextvars.copy_context().run(budget.run, lambda: [(step(), checkpoint())])

    peer, waited = Peer(), WorkBudget(0.2, Peer())
    with pytest.raises(TooCostly, match="PRIORLY_WORK_TIMEOUT"):
        run(WorkBudget(0.2, peer), lambda: time.sleep(0.21))
    with pytest.raises(Overloaded, match="for its turn"):
        run(waited, pytest.fail)
    with pytest.raises(ClientDisconnect):
        run(WorkBudget(60, peer), lambda: setattr(peer, "has_left", True))
    checkpoint()


def test_a_batch_is_dropped_when_its_client_leaves(shop):
    body = json.dumps({"user_ids": [0] * 1_000, "n": 50, "diversity": 0.5}).encode()
    sent = head(shop, "POST /v1/recommendations/batch", len(body)).replace(b"Host", b"X-Request-Id: gone\r\nHost")
    with connect(shop, sent + body):
        shop.call("GET", "/v1/users/1/recommendations")
    [line] = wait_for(lambda: [line for line in shop.process.log.read_text().splitlines() if '"gone"' in line])
    assert json.loads(line)["status"] == 499


def test_the_histories_of_one_call_and_of_a_group_have_limits():
    for request, most in (
        (ManyListsRequest(user_ids=[1, 2]), limits.STORED_ROWS_PER_CALL),
        (ListRequest(group=[1, 2]), limits.GROUP_RATINGS),
    ):
        check_size(request, [UserRevision(1, 1, most // 2, 0)] * 2)
        with pytest.raises(TooCostly, match=f"{most:,}"):
            check_size(request, [UserRevision(1, 1, most // 2 + 1, 0)] * 2)


def test_a_cursor_cannot_be_edited_nor_followed_without_end(database):
    def pager(cursor=None):
        return Pager(database, ListQuery(cursor=cursor), [None], [None], Role.PUBLIC)

    cursor = pager().next_cursor([3, 5], 60)
    assert pager(cursor).shown == [3, 5]
    signed = base64.urlsafe_b64decode(cursor + "==")
    edited = signed[16:].replace(b"[3,2]", b"[3,4]")
    for forged in (edited, signed[:16] + edited):
        with pytest.raises(Invalid, match="not a `next_cursor`"):
            pager(base64.urlsafe_b64encode(forged).decode())
    last = pager(pager().next_cursor(range(1, limits.LIST_DEPTH), 60))
    with pytest.raises(TooCostly, match="100,000 entries"):
        pager(last.next_cursor([limits.LIST_DEPTH], 60))
