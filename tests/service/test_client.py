import csv
import json
import pickle
import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest

from priorly.service import limits
from priorly.service.client import (
    ApiError,
    BadInput,
    BatchError,
    Client,
    TrainingError,
    Unreachable,
    batches,
    transport,
)
from priorly.service.schemas.items import NewItem
from tests.deployment import Deployment
from tests.postgres import free_port

ODD_ID = "a/b?c#d %2F é"
FILMS = [f"film-{number}" for number in range(30)]


def row(user, item, rating=3):
    return {"user_id": user, "item_id": item, "rating": rating}


@pytest.fixture(autouse=True)
def _no_proxy_from_the_environment(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A server with no worker, and a model of 40 users' ratings."""
    folder = tmp_path_factory.mktemp("client")
    with Deployment(f"sqlite:///{folder}/priorly.db", folder) as deployment:
        server = deployment.serve("--no-worker")
        items = [{"item_id": film, "title": film.title(), "features": {"year": n}} for n, film in enumerate(FILMS)]
        ratings = [row(u, FILMS[i], 5 if u % 2 == i % 2 else 2) for u in range(40) for i in range(30) if (u + i) % 3]
        server.call("POST", "/v1/items", {"items": items})
        server.call("POST", "/v1/ratings", {"ratings": ratings})
        deployment.run("train", "--quick")
        yield SimpleNamespace(deployment=deployment, server=server, url=str(server.base_url), key=deployment.key)


@pytest.fixture
def client(service):
    with Client(service.url, service.key) as opened:
        yield opened


@pytest.fixture
def flaky(service, monkeypatch):
    """A client behind a proxy, which meets each request with the next of `faults` and passes the rest on."""
    proxy = SimpleNamespace(faults=[], requests=0, pauses=[])
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            proxy.requests += 1
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = proxy.faults.pop(0) if proxy.faults else None
            if fault == "hang":
                over.wait()
                return
            is_own = isinstance(fault, httpx.Response)
            answer = fault if is_own else service.server.request(self.command, self.path, content=body)
            if fault != "lose the answer":
                self.send_response(answer.status_code)
                self.send_header("Content-Length", len(answer.content) + (fault == "cut short"))
                self.send_header("Retry-After", answer.headers.get("Retry-After", ""))
                self.end_headers()
                self.wfile.write(answer.content)

        do_GET = do_POST = do_PUT = relay

        def log_message(self, *_):
            pass

    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=proxy.pauses.append))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        proxy.url = f"http://127.0.0.1:{listener.server_port}"
        with Client(proxy.url, service.key) as proxy.client:
            yield proxy
        over.set()
        listener.shutdown()


def refusal(kind, retry_after):
    problem = {"type": f"urn:priorly:{kind}", "title": "Service Unavailable", "status": 503, "detail": "Busy."}
    return httpx.Response(503, json=problem, headers={"Retry-After": str(retry_after)})


def test_a_rating_is_stored_read_and_deleted_under_any_id(client):
    when = datetime(2024, 3, 1, tzinfo=UTC)
    assert client.rate(ODD_ID, ODD_ID, 4.5, when).applied
    assert not client.rate(ODD_ID, ODD_ID, 1, "2020-01-01").applied
    stored = client.rating(ODD_ID, ODD_ID)
    assert (stored.user_id, stored.item_id, stored.rating, stored.rated_at) == (ODD_ID, ODD_ID, 4.5, when)
    client.delete_rating(ODD_ID, ODD_ID)
    assert list(client.ratings(ODD_ID)) == []
    client.delete_item(ODD_ID, purge=True)


@pytest.mark.parametrize("id_", ["..", ".", "", None, 1.5])
def test_an_id_that_would_reach_another_route_is_refused(flaky, id_):
    with pytest.raises(BadInput):
        flaky.client.delete_rating(1, id_)
    assert flaky.requests == 0


def test_values_from_arrays_and_frames_are_accepted(client):
    client.rate(np.int64(901), np.str_("film-1"), np.float32(2.5), np.datetime64("2024-03-01", "ns"))
    frame = pd.DataFrame(row(901, FILMS[2:4], [4, 5]) | {"rated_at": pd.to_datetime(["2024-03-02", None])})
    assert client.add_ratings(frame.to_dict("records")).created == 2
    stored = [(rating.rating, rating.rated_at and rating.rated_at.day) for rating in client.ratings("901")]
    assert stored == [(2.5, 1), (4, 2), (5, None)]
    assert [entry.item_id for entry in client.predict(901, frame["item_id"])] == FILMS[2:4]


def test_an_item_changes_only_in_what_is_given(client):
    client.put_item("lamp", title="Lamp", features={"colour": "red", "tags": ("a", "b")})
    client.update_item("lamp", features={"colour": None, "price": 9})
    assert client.add_items([NewItem(item_id="lamp", hidden=True)]).updated == 1
    item = client.item("lamp")
    assert (item.title, item.features, item.hidden) == ("Lamp", {"tags": ["a", "b"], "price": 9}, True)
    assert client.put_item("lamp", features={"price": 8}).title is None
    assert [item.item_id for item in client.items("LAMP", where=["price<9"], hidden=True)] == ["lamp"]
    assert {feature.name: feature.type for feature in client.features()}["tags"] == "labels"


def test_interactions_follow_a_merged_user_until_they_are_erased(client):
    client.add_interactions({"user_id": "guest", "item_id": "film-1", "kind": kind} for kind in ("viewed", "dismissed"))
    client.rate("guest", "film-2", 4)
    client.merge_user("guest", into="member")
    client.delete_interactions("member", "film-1", "dismissed")
    assert [interaction.kind for interaction in client.interactions("member")] == ["viewed"]
    assert client.rating("member", "film-2").rating == 4
    client.erase_user("member")
    assert not {"guest", "member"} & {user.user_id for user in client.admin.users()}


def test_lists_are_the_apis_own(client, service):
    query = {"n": 3, "strategy": "safe", "where": ["year>=6"], "at": 1_900_000_000}
    expected = service.server.call("GET", "/v1/users/0/recommendations", params=query)["recommendations"]
    answer = client.recommend(0, **query)
    assert [entry.model_dump(exclude={"distribution"}) for entry in answer.recommendations] == expected
    assert answer.model_version == client.about().model_version

    liked = client.recommend(ratings={"film-0": 5, "film-1": 2}, n=1, strategy="rating").recommendations[0]
    assert (liked.user_ratings, FILMS.index(liked.item_id) % 2) == (2, 0)
    assert client.recommend(group=[0, 3]).recommendations[0].user_id in ("0", "3")
    assert [entry.item_id for entry in client.similar("film-0", where=["year<3"], exclude=["film-1"])] == ["film-2"]
    assert client.questions(0, 1)[0].user_id == "0"
    assert client.questions(ratings=[{"item_id": "film-0", "rating": 5}])[0].user_ratings == 1
    assert len(client.explain(0, "film-0", 2).because) == 2
    assert client.predict(0, ["film-0"], distribution=True)[0].distribution


def test_iterators_go_through_every_page(client, monkeypatch):
    def everything():
        listings = (client.ratings(0), client.items(), client.predict_all(0), client.recommendations(0, page_size=size))
        return [sorted(entry.item_id for entry in listing) for listing in listings]

    size = 1000
    whole = everything()
    size = 3
    monkeypatch.setattr(limits, "PAGE", size)
    assert everything() == whole
    assert min(map(len, whole)) > 2 * size


def test_more_than_the_service_takes_at_once_goes_in_parts(client):
    rows = [row(f"bulk-{number // 30}", FILMS[number % 30]) for number in range(limits.BATCH + 1)]
    assert client.add_ratings(iter(rows)).created == len(rows)
    pairs = [(entry["user_id"], entry["item_id"]) for entry in rows]
    predicted = client.predict_pairs({"user_id": user, "item_id": item} for user, item in pairs)
    assert [(entry.user_id, entry.item_id) for entry in predicted] == pairs
    assert [entry.user_id for entry in client.recommend_many(range(101), 1000)] == [str(user) for user in range(101)]


def test_large_rows_are_split_by_their_size():
    rows = [{"item_id": number, "features": {"plot": "é" * 40_000}} for number in range(150)]
    parts = batches.split("items", rows, NewItem)
    assert [entry for part in parts for entry in part.rows] == rows
    assert len(json.dumps(rows)) > limits.BODY_BYTES > max(len(json.dumps(part.rows)) for part in parts)


def test_a_malformed_row_in_any_part_stores_nothing(client, monkeypatch):
    monkeypatch.setattr(limits, "BATCH", 2)
    with pytest.raises(BadInput, match=r"ratings\[3\]\.rating: .* number"):
        client.add_ratings(row("careful", FILMS[n], rating) for n, rating in enumerate([1, 2, 3, "four"]))
    assert list(client.ratings("careful")) == []


def test_a_refusal_of_a_later_part_says_what_is_stored_and_which_row_is_bad(client, monkeypatch):
    monkeypatch.setattr(limits, "BATCH", 2)
    with pytest.raises(BatchError, match=r"first 2 rows are stored.*outside the scale") as raised:
        client.add_ratings(row("partial", FILMS[n], rating) for n, rating in enumerate([1, 2, 3, 99, 5]))
    assert [fault.index for fault in raised.value.__cause__.problem.errors] == [3]
    assert raised.value.rows == len(list(client.ratings("partial"))) == 2


def test_an_error_carries_the_servers_words(client, service):
    with pytest.raises(ApiError) as raised:
        client.add_ratings([row(1, 1, 99)])
    problem = service.server.post("/v1/ratings", json={"ratings": [row(1, 1, 99)]}).json()
    error = pickle.loads(pickle.dumps(raised.value))
    assert (str(error), error.status, error.type) == (problem["detail"], 422, "urn:priorly:out-of-scale")
    with pytest.raises(ApiError, match="stratgy: there is no such field"):
        client.recommend(0, stratgy="safe")


def test_a_key_works_within_its_role_until_it_is_revoked(client, service):
    key = client.admin.create_key("read", "shop")
    assert key.id in [stored.id for stored in client.admin.api_keys()]
    with Client(service.url, key.key + "\n") as reader:
        assert reader.about().role == "read"
        with pytest.raises(ApiError, match="role 'write'"):
            reader.rate(1, 1, 3)
        client.admin.revoke_key(key.id)
        with pytest.raises(ApiError, match="revoked"):
            reader.about()


def test_files_go_up_and_come_down(client, tmp_path):
    (tmp_path / "mine.csv").write_text("item_id,rating\nfilm-1,4\nfilm-2,oops\n")
    with pytest.raises(ApiError, match=r"(?s)mine\.csv.*oops"):
        client.admin.import_ratings(tmp_path / "mine.csv", user=777)
    summary = client.admin.import_ratings(tmp_path / "mine.csv", user=777, skip_bad=True)
    assert (summary.created, summary.bad) == (1, 1)
    assert client.admin.import_items(b"item_id,title\nnew,New\n", dry_run=True).created == 1

    client.admin.export_ratings(tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig") as file:
        assert [line["item_id"] for line in csv.DictReader(file) if line["user_id"] == "777"] == ["film-1"]
    client.admin.export_items(tmp_path / "items", "jsonl")
    assert len((tmp_path / "items").read_text().splitlines()) == len(list(client.items()))


def test_an_export_that_breaks_off_leaves_the_earlier_file(flaky, tmp_path):
    (file := tmp_path / "items.csv").write_text("earlier")
    flaky.faults = ["cut short"]
    with pytest.raises(Unreachable):
        flaky.client.admin.export_items(file)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("earlier", [file])


def test_a_retry_waits_as_long_as_it_was_asked_and_sends_the_whole_file_again(flaky, tmp_path):
    (tmp_path / "two.csv").write_text("user_id,item_id,rating\nagain,film-1,4\nagain,film-2,5\n")
    flaky.faults = [refusal("unavailable", 7), httpx.Response(502, text="<html>")]
    assert flaky.client.admin.import_ratings(tmp_path / "two.csv").created == 2
    assert 7 <= flaky.pauses[0] <= 8
    assert flaky.pauses[1] < 1


def test_the_client_times_interactions_itself_so_a_retry_counts_once_and_another_call_again(flaky):
    row = {"user_id": "listener", "item_id": "film-1", "kind": "wanted", "amount": 3, "list_id": "home"}
    flaky.faults = ["lose the answer"]
    assert flaky.client.add_interactions([row]).unchanged == 1
    assert flaky.client.add_interactions([row]).created == 1
    assert [entry.count for entry in flaky.client.interactions("listener")] == [2]
    assert [(one.amount, one.list_id) for one in flaky.client.interactions("listener", all=True)] == [(3, "home")] * 2


def test_retries_end_with_the_last_error(flaky):
    flaky.faults = [httpx.Response(502, text="<html>")] * 4
    with pytest.raises(ApiError, match="502 Bad Gateway"):
        flaky.client.about()
    assert flaky.requests == 4


@pytest.mark.parametrize("fault", [refusal("unavailable", 3600), httpx.Response(500), httpx.Response(200, text="Hi")])
def test_what_will_not_pass_soon_is_not_tried_again(flaky, fault):
    flaky.faults = [fault]
    with pytest.raises(ApiError):
        flaky.client.about()
    assert flaky.requests == 1


def test_after_a_lost_answer_only_what_is_harmless_is_repeated(flaky):
    flaky.faults = ["lose the answer"]
    assert flaky.client.rate("lost", "film-1", 4).rating == 4
    flaky.faults = [refusal("overloaded", 0), "lose the answer"]
    with pytest.raises(Unreachable):
        flaky.client.admin.create_key("read", "once")
    assert [key.name for key in flaky.client.admin.api_keys()].count("once") == 1


def test_a_service_that_is_silent_or_absent_is_unreachable(flaky):
    flaky.faults = ["hang"]
    with Client(flaky.url, "key", timeout=0.1, retries=0) as client, pytest.raises(Unreachable, match="timed out"):
        client.about()
    with Client(f"http://127.0.0.1:{free_port()}", "key") as client:
        assert not client.is_ready()
        with pytest.raises(Unreachable, match=r"127\.0\.0\.1"):
            client.admin.create_key("read")
    assert len(flaky.pauses) == 3


def test_the_service_can_be_inspected_and_set_up(client):
    assert client.is_alive()
    assert client.is_ready()
    assert client.admin.status().users == len(list(client.admin.users()))
    assert "priorly_" in client.admin.metrics()
    assert client.admin.set_scale(0, 5) == client.about().scale
    assert client.admin.set_filter_only("year").filter_only


def test_a_training_is_waited_for_and_can_be_cancelled_or_rolled_back(client, service):
    with pytest.raises(TrainingError, match="still queued") as raised:
        client.admin.train(quick=True, timeout=0)
    client.admin.cancel_training(raised.value.training.id)
    with pytest.raises(TrainingError, match="cancelled"):
        client.admin.wait(raised.value.training.id)

    before, queued = client.about().model_version, client.admin.start_training(quick=True)
    process = service.deployment.start("train", "--quick")
    version = client.admin.wait(queued.id, timeout=300).model_version
    process.wait()
    assert version == client.admin.models()[0].version == next(client.admin.trainings()).model_version
    assert client.admin.roll_back().version == before


def test_importing_the_client_loads_no_server():
    code = "import sys, priorly.service.client; assert not {'fastapi', 'sqlalchemy', 'scipy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
