"""Features' types, and conditions, over HTTP."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from priorly.service.client import Client
from tests.shop import predict, problem, stock, top

PROSE = "A detective walks the wet streets of a city"
EITHER = {"any": ["genres=NOIR", "year<=1942"]}


def store(server, name, *values):
    rows = [{"item_id": f"{name}-{n}", "features": {name: value}} for n, value in enumerate(values)]
    server.call("POST", "/v1/items", {"items": rows})


def found(server, name, condition):
    return [item["features"][name] for item in server.call("GET", "/v1/items", params={"where": condition})["items"]]


def types(server):
    return {feature["name"]: feature["type"] for feature in server.call("GET", "/v1/features")["features"]}


def patch(server, name, **body):
    return server.patch(f"/v1/admin/features/{name}", json=body)


def test_dates_are_recognised_and_compare_as_times(empty):
    recent = (datetime.now(UTC) - timedelta(days=3)).isoformat()
    store(empty, "added", "2/15/2021", "1/2/2021", recent)
    assert types(empty)["added"] == "date"
    assert found(empty, "added", "added<2021-03") == ["2021-02-15", "2021-01-02"]
    assert found(empty, "added", "added>=now-30d") == [recent]
    for value, cause in (("1/2/2021", "YYYY-MM-DD"), ("TBA", "/v1/admin/features/added"), (2021, "holds dates")):
        assert cause in problem(empty.put("/v1/items/x", json={"features": {"added": value}}), 422)["detail"]


def test_ambiguous_dates_stay_labels_until_an_admin_gives_the_order(empty):
    store(empty, "due", "01/02/2021", "02/01/2021")
    assert types(empty)["due"] == "label"
    refusal = problem(empty.get("/v1/items", params={"where": "due>2021-01-15"}), 422)["detail"]
    assert 'PATCH /v1/admin/features/due {"type": "date", "date_format": "day-first"}' in refusal
    assert "date_format" in problem(patch(empty, "due", type="date"), 422)["detail"]
    assert patch(empty, "due", type="date", date_format="day-first").json()["type"] == "date"
    assert found(empty, "due", "due>2021-01-15") == ["2021-02-01"]


def test_an_uploaded_file_takes_the_order_of_day_and_month(empty):
    empty.call("POST", "/v1/admin/imports/items?date_format=month-first", content="id,shipped\ncrate,01/02/2021\n")
    assert found(empty, "shipped", "shipped=2021-01") == ["2021-01-02"]


def test_a_change_of_type_converts_every_value_or_none(empty):
    store(empty, "size", "38", "40", "XL")
    assert "Item 'size-2' has 'XL'" in problem(patch(empty, "size", type="number", filter_only=True), 422)["detail"]
    assert (types(empty)["size"], found(empty, "size", "size>=9")) == ("label", ["38", "40"])
    empty.call("PATCH", "/v1/items/size-2", {"features": {"size": None}})
    assert patch(empty, "size", type="number").json() == {"name": "size", "type": "number", "filter_only": False}
    assert found(empty, "size", "size>=9") == [38, 40]


def test_a_feature_can_be_set_up_before_its_first_value(empty):
    assert patch(empty, "cost", filter_only=True).json() == {"name": "cost", "type": None, "filter_only": True}
    assert found(empty, "cost", "cost<5") == []
    store(empty, "cost", 4, 6)
    assert {"name": "cost", "type": "number", "filter_only": True} in empty.call("GET", "/v1/features")["features"]
    assert found(empty, "cost", "cost<5") == [4]
    patch(empty, "moods", type="labels")
    store(empty, "moods", "calm")
    assert found(empty, "moods", "moods=calm") == [["calm"]]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("x", {}),
        ("x", {"type": "colour"}),
        ("x", {"type": "text", "date_format": "day-first"}),
        ("title", {"type": "text"}),
    ],
)
def test_a_bad_change_of_a_feature_is_refused(empty, name, body):
    problem(patch(empty, name, **body), 422)
    assert name not in types(empty)


def test_labels_become_text_unless_an_admin_chose_them(empty):
    patch(empty, "award", type="label")
    for name, kind in (("blurb", "text"), ("award", "label")):
        store(empty, name, "Coming soon")
        assert found(empty, name, f"{name}=coming soon") == ["Coming soon"]
        empty.call("PATCH", "/v1/items/long", {"features": {name: PROSE}})
        assert types(empty)[name] == kind
        assert sorted(found(empty, name, f"{name}=coming soon|{PROSE}")) == [PROSE, "Coming soon"]


def test_every_replica_follows_a_change_of_type_and_a_deletion(replicas, add_items):
    shop, other = replicas
    add_items({"item_id": "tagged", "features": {"shelf": "7"}})
    assert top(other, where=["shelf=7"]) == ["tagged"]
    patch(shop, "shelf", type="number")
    assert top(other, where=["shelf=7.0"]) == ["tagged"]
    for _ in range(2):
        shop.call("DELETE", "/v1/admin/features/shelf")
    assert other.call("GET", "/v1/items/tagged")["features"] == {}
    assert "No item has had" in problem(other.post("/v1/recommendations", json={"where": ["shelf=7"]}), 422)["detail"]
    add_items({"item_id": "again", "features": {"shelf": ["top"]}})
    assert top(other, where=["shelf=top"]) == ["again"]
    shop.call("DELETE", "/v1/admin/features/shelf")


def test_a_new_item_is_placed_without_a_feature_once_that_is_deleted(sqlite_deployment):
    server = sqlite_deployment.serve("--no-worker")
    stock(server)
    sqlite_deployment.run("train", "--quick")
    server.call(
        "POST", "/v1/items", {"items": [{"item_id": "new", "features": {"genres": ["noir"]}}, {"item_id": "bare"}]}
    )
    placed, bare = (predict(server, 0, item)["rating"] for item in ("new", "bare"))
    assert placed > bare + 0.3
    for filter_only, expected in ((True, bare), (False, placed)):
        patch(server, "genres", filter_only=filter_only)
        assert predict(server, 0, "new")["rating"] == pytest.approx(expected)
    server.call("DELETE", "/v1/admin/features/genres")
    assert predict(server, 0, "new")["rating"] == pytest.approx(bare)
    assert server.call("GET", "/v1/admin/trainings")["trainings"][0]["status"] == "queued"


def test_any_survives_cursors_batches_urls_and_the_client(shop, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    expected = {f"noir-{n}" for n in range(30)} | {"musical-0", "musical-1"}
    first = shop.call("GET", "/v1/users/nobody/recommendations", params={"where": json.dumps(EITHER), "n": 20})
    rest = top(shop, user_id="nobody", cursor=first["next_cursor"], n=100)
    assert {entry["item_id"] for entry in first["recommendations"]} | set(rest) == expected
    with Client(str(shop.base_url), shop.deployment.key) as client:
        [batch] = client.recommend_many(["nobody"], 100, where=[EITHER])
        for entries in (
            batch.recommendations,
            client.recommendations(page_size=7, where=[EITHER]),
            client.items(where=[EITHER]),
        ):
            assert sorted(entry.item_id for entry in entries) == sorted(expected)
        for entries in (client.similar("musical-5", where=[EITHER]), client.questions("nobody", where=[EITHER])):
            assert set() < {entry.item_id for entry in entries} <= expected
        assert client.admin.set_feature_type("unused", "date").type == "date"
        client.admin.delete_feature("unused")
    assert "unused" not in types(shop)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ([{"any": []}], "1 to 50"),
        ([{"any": ["a=1"], "all": []}], "a condition is text"),
        ([7], "a condition is text"),
        (['{"any": ['], "begins as JSON"),
        ([{"any": ["a=1"] * 30}] * 2, "at most 50"),
        ([{"any": [{"any": [{"any": [{"any": [{"any": ["a=1"]}]}]}]}]}], "4 deep"),
    ],
)
def test_conditions_are_bounded(empty, where, cause):
    assert cause in problem(empty.post("/v1/recommendations", json={"where": where}), 422)["detail"]
