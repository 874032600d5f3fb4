import time

import pytest

from tests.shop import escape, problem, rate, ratings_of


def batch(server, *rows):
    fields = ("user_id", "item_id", "rating", "rated_at")
    return server.call("POST", "/v1/ratings", {"ratings": [dict(zip(fields, row, strict=False)) for row in rows]})


def test_a_number_and_its_text_are_one_id_but_a_leading_zero_makes_another(empty):
    rate(empty, "9001", "a", 2)
    batch(empty, (9001, "b", 4), ("09001", "c", 3))
    assert ratings_of(empty, "9001") == {"a": 2, "b": 4}
    assert ratings_of(empty, "09001") == {"c": 3}


@pytest.mark.parametrize(
    "name", ["kg/s", "a/ratings/b", "100%", "%2F", "Zoë 🎬", "a+b@example.org", "'; --", "...", "?#", "x" * 255]
)
def test_any_text_is_an_id(empty, name):
    assert rate(empty, name, name, 4)["user_id"] == name
    assert ratings_of(empty, name) == {name: 4}
    assert empty.call("GET", f"/v1/items/{escape(name)}")["item_id"] == name


@pytest.mark.parametrize(
    ("segment", "cause"), [("%2E", "'.'"), ("a%00b", "control"), ("%FF", "UTF-8"), ("x" * 256, "255")]
)
def test_what_is_no_id_is_refused_in_a_path(empty, segment, cause):
    assert cause in problem(empty.put(f"/v1/users/{segment}/ratings/a", json={"rating": 3}), 422)["detail"]


def test_the_later_time_wins_whatever_the_order_of_arrival(empty):
    assert rate(empty, "twice", "a", 5, rated_at="2024-03-01T01:00:00+01:00")["applied"]
    stale = rate(empty, "twice", "a", 2, rated_at=1_600_000_000)
    assert (stale["rating"], stale["rated_at"], stale["applied"]) == (5, "2024-03-01T00:00:00Z", False)
    assert rate(empty, "twice", "a", 3, rated_at="2024-03-01T00:00:00")["rating"] == 3


def test_a_write_with_no_time_always_wins(empty):
    rate(empty, "hasty", "a", 5, rated_at=time.time() + 120)
    answer = rate(empty, "hasty", "a", 2)
    assert (answer["rating"], answer["applied"]) == (2, True)
    assert answer["rated_at"] is not None
    batch(empty, ("hasty", "a", 1))
    standing = empty.call("GET", "/v1/users/hasty/ratings/a")
    assert (standing["rating"], standing["rated_at"]) == (1, None)


def test_a_batch_counts_every_row(empty):
    batch(empty, ("counted", "a", 1), ("counted", "b", 2))
    counts = batch(empty, ("counted", "a", 1), ("counted", "b", 3), ("counted", "c", 1), ("counted", "c", 4))
    assert counts == {"created": 1, "updated": 1, "unchanged": 2, "deleted": 0}
    assert ratings_of(empty, "counted") == {"a": 1, "b": 3, "c": 4}
    assert batch(empty) == {"created": 0, "updated": 0, "unchanged": 0, "deleted": 0}


@pytest.mark.parametrize(
    "bad",
    [
        *(
            b'"item_id":"b","rating":%s' % value
            for value in (b"8", b"0", b"NaN", b"1e999", b"9" * 400, b"true", b"null", b'"4"')
        ),
        *(b'"item_id":%s,"rating":4' % value for value in (b'""', b"1.5", b"true", b"null", b'"a\\u0000"', b"[]")),
        *(
            b'"item_id":"b","rating":4,"rated_at":%s' % value
            for value in (b'"soon"', b'"2999-01-01"', b"1.7e12", b"NaN", b"true")
        ),
        b'"item_id":"b","rating":4,"rating_at":5',
    ],
)
def test_a_bad_row_is_named_and_its_batch_stores_nothing(empty, bad):
    body = b'{"ratings":[{"user_id":"careless","item_id":"never-stored","rating":4},{"user_id":"careless",%s}]}' % bad
    assert [fault["index"] for fault in problem(empty.post("/v1/ratings", content=body), 422)["errors"]] == [1]
    assert ratings_of(empty, "careless") == {}
    problem(empty.get("/v1/items/never-stored"), 404)


def test_a_rating_outside_the_scale_says_how_to_change_it(empty):
    refusal = problem(empty.put("/v1/users/u/ratings/a", json={"rating": 8}), 422)
    assert refusal["type"] == "urn:priorly:out-of-scale"
    assert "/v1/admin/scale" in refusal["detail"]


def test_the_scale_can_be_widened_but_not_so_as_to_strand_ratings(empty):
    empty.call("PUT", "/v1/admin/scale", {"low": 0, "high": 10})
    rate(empty, "generous", "a", 9)
    assert empty.call("GET", "/v1/about")["scale"] == {"low": 0, "high": 10}
    assert "strand" in problem(empty.put("/v1/admin/scale", json={"low": 0.5, "high": 5}), 409)["detail"]
    problem(empty.put("/v1/admin/scale", json={"low": 5, "high": 5}), 422)
    empty.call("DELETE", "/v1/users/generous/ratings/a")
    empty.call("PUT", "/v1/admin/scale", {"low": 0.5, "high": 5})


def test_pages_reach_each_rating_once(empty):
    batch(empty, *(("paged", f"p{number}", 3) for number in range(25)))
    seen, cursor = [], ""
    while cursor is not None:
        page = empty.call("GET", "/v1/users/paged/ratings", params={"limit": 5, "cursor": cursor})
        seen, cursor = seen + [entry["item_id"] for entry in page["ratings"]], page["next_cursor"]
        rate(empty, "paged", seen[0], 1)
    assert sorted(seen) == sorted(f"p{number}" for number in range(25))
    problem(empty.get("/v1/users/paged/ratings?cursor=nonsense"), 422)


def test_erasing_a_user_removes_ratings_and_interactions_and_may_be_repeated(empty):
    rate(empty, "leaver", "a", 3)
    empty.call("POST", "/v1/interactions", {"interactions": [{"user_id": "leaver", "item_id": "b", "kind": "viewed"}]})
    assert [row["kind"] for row in empty.call("GET", "/v1/users/leaver/interactions")["interactions"]] == ["viewed"]
    for _ in range(2):
        empty.call("DELETE", "/v1/users/leaver")
    assert ratings_of(empty, "leaver") == {}
    assert empty.call("GET", "/v1/users/leaver/interactions")["interactions"] == []
    assert "leaver" not in [user["user_id"] for user in empty.call("GET", "/v1/users?limit=1000")["users"]]


def test_merging_keeps_the_later_of_two_ratings_and_erases_the_visitor(empty):
    batch(
        empty,
        ("member", "a", 1, 100),
        ("member", "b", 1, 300),
        ("guest", "a", 5, 200),
        ("guest", "b", 5, 200),
        ("guest", "c", 5),
    )
    empty.call(
        "POST", "/v1/interactions", {"interactions": [{"user_id": "guest", "item_id": "d", "kind": "dismissed"}]}
    )
    assert empty.call("POST", "/v1/users/member/merge", {"from_user_id": "guest"}) == {
        "created": 1,
        "updated": 1,
        "unchanged": 1,
        "deleted": 0,
    }
    assert (ratings_of(empty, "member"), ratings_of(empty, "guest")) == ({"a": 5, "b": 1, "c": 5}, {})
    assert [row["item_id"] for row in empty.call("GET", "/v1/users/member/interactions")["interactions"]] == ["d"]
    problem(empty.post("/v1/users/member/merge", json={"from_user_id": "member"}), 422)
    assert len(ratings_of(empty, "member")) == 3
