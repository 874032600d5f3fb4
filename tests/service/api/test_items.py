import pytest

from tests.shop import problem, rate, ratings_of


def test_put_replaces_and_patch_merges_and_neither_touches_hidden(empty):
    empty.call("PUT", "/v1/items/lamp", {"title": "Lamp", "features": {"colour": "red", "watts": 40}, "hidden": True})
    patched = empty.call("PATCH", "/v1/items/lamp", {"features": {"colour": None, "rooms": ["hall"], "sold": False}})
    features = {"watts": 40, "rooms": ["hall"], "sold": "false"}
    assert patched == {"item_id": "lamp", "title": "Lamp", "features": features, "hidden": True}
    assert empty.call("PUT", "/v1/items/lamp", patched) == patched
    replaced = empty.call("PUT", "/v1/items/lamp", {"features": {"rooms": "den"}})
    assert replaced == {"item_id": "lamp", "title": None, "features": {"rooms": ["den"]}, "hidden": True}


def test_a_feature_keeps_its_type_and_a_batch_that_breaks_it_stores_nothing(empty):
    empty.call("PUT", "/v1/items/first", {"features": {"pages": 100}})
    empty.call("DELETE", "/v1/items/first?purge=true")
    rows = [{"item_id": "second", "features": {"fresh": 1}}, {"item_id": "third", "features": {"pages": "many"}}]
    refusal = problem(empty.post("/v1/items", json={"items": rows}), 422)
    assert "'pages' holds numbers" in refusal["detail"]
    assert refusal["errors"][0]["index"] == 1
    problem(empty.get("/v1/items/second"), 404)
    known = {feature["name"]: feature["type"] for feature in empty.call("GET", "/v1/features")["features"]}
    assert (known["pages"], "fresh" in known) == ("number", False)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"features": {"a": {"nested": 1}}}, "a feature is a number"),
        ({"features": {"a": [["nested"]]}}, "a feature is a number"),
        ({"features": {"hidden": "yes"}}, "not a feature"),
        ({"features": {"": 1}}, "name"),
        ({"features": {"a": "x" * 50_001}}, "50,000"),
        ({"features": {"a": ["x"] * 1_001}}, "1,000"),
        ({"features": {f"f{n}": 1 for n in range(201)}}, "200"),
        ({"features": {f"long{n}": "x" * 50_000 for n in range(6)}}, "256,000"),
        ({"title": "a\0b"}, "NUL"),
        ({"hidden": "no"}, "boolean"),
        ({"item_id": "another"}, "path"),
        ({"genre": "noir"}, "genre: there is no such field"),
    ],
)
def test_a_bad_item_is_refused_with_its_cause(empty, body, cause):
    assert cause in problem(empty.put("/v1/items/bad", json=body), 422)["detail"]
    problem(empty.get("/v1/items/bad"), 404)


def test_deleting_hides_for_good_and_purging_erases(empty):
    rate(empty, "owner", "vase", 4)
    for _ in range(2):
        empty.call("DELETE", "/v1/items/vase")
    rate(empty, "latecomer", "vase", 5)
    assert empty.call("GET", "/v1/items/vase")["hidden"]
    assert ratings_of(empty, "owner") == {"vase": 4}
    for _ in range(2):
        empty.call("DELETE", "/v1/items/vase?purge=true")
    problem(empty.get("/v1/items/vase"), 404)
    assert ratings_of(empty, "owner") == {}
    assert empty.call("GET", "/v1/items?q=vase")["items"] == []


def test_search_ignores_accents_and_puts_the_closest_first_over_all_pages(empty):
    titles = ["Oziris", "Le Óz de l'Est", "Wizard of OZ", "Øz", "Amélie"]
    empty.call("POST", "/v1/items", {"items": [{"item_id": f"close-{n}", "title": t} for n, t in enumerate(titles)]})
    found, query = [], {"q": "oz", "limit": 1}
    while query.get("cursor", "first"):
        page = empty.call("GET", "/v1/items", params=query)
        found += [item["title"] for item in page["items"]]
        query["cursor"] = page["next_cursor"]
    assert found == ["Øz", "Le Óz de l'Est", "Wizard of OZ", "Oziris"]
    assert [item["title"] for item in empty.call("GET", "/v1/items?q=amelie")["items"]] == ["Amélie"]
    empty.call("PATCH", "/v1/items/close-4", {"title": "Delicatessen"})
    assert empty.call("GET", "/v1/items?q=amelie")["items"] == []


def test_search_ignores_case_takes_signs_as_text_and_pages(empty):
    titles = ["Große Straße", "GROSSE strasse II", "100% wool", "1000 wools"]
    rows = [{"item_id": f"found-{n}", "title": title, "features": {"shelf": n}} for n, title in enumerate(titles)]
    assert empty.call("POST", "/v1/items", {"items": rows}) == {"created": 4, "updated": 0, "unchanged": 0}
    assert empty.call("POST", "/v1/items", {"items": rows}) == {"created": 0, "updated": 0, "unchanged": 4}

    def search(**params):
        page = empty.call("GET", "/v1/items", params=params)
        return [item["title"] for item in page["items"]], page["next_cursor"]

    assert search(q="straße große") == (titles[:2], None)
    assert search(q="100%") == (titles[2:3], None)
    assert search(where="shelf>=2") == (titles[2:], None)
    first, cursor = search(q="found-", limit=3)
    assert (first, search(q="found-", cursor=cursor)) == (titles[:3], (titles[3:], None))
