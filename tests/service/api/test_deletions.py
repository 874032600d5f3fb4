from datetime import datetime

from tests.shop import predict, rate, ratings_of, top

THEN = "2025-01-01T00:00:00Z"


def test_every_way_in_says_that_a_late_write_was_not_applied(empty):
    rate(empty, "late-ann", "late-x", 5, rated_at=THEN)
    empty.call("DELETE", "/v1/users/late-ann")
    row = {"user_id": "late-ann", "item_id": "late-x"}
    refused = {"created": 0, "updated": 0, "unchanged": 1, "deleted": 1}
    assert rate(empty, "late-ann", "late-x", 5, rated_at=THEN)["applied"] is False
    assert empty.call("POST", "/v1/ratings", {"ratings": [row | {"rating": 5}]}) == refused
    assert empty.call("POST", "/v1/interactions", {"interactions": [row | {"kind": "viewed", "at": THEN}]}) == refused
    file = "user,item,rating\nlate-ann,late-x,4\n"
    summary = empty.post("/v1/admin/imports/ratings", content=file).json()
    assert (summary["created"], summary["skipped"], summary["deleted"]) == (0, 1, 1)
    assert "restore=true" in summary["notes"][-1]
    assert "late-ann" not in empty.get("/v1/users", params={"limit": 1000}).text

    assert empty.post("/v1/admin/imports/ratings?restore=true", content=file).json()["created"] == 1
    assert rate(empty, "late-ann", "late-x", 5, rated_at=THEN)["rating"] == 4


def test_a_write_with_no_time_follows_even_a_deletion_that_is_dated_ahead(empty):
    now = rate(empty, "ahead", "late-x", 5)["rated_at"]
    rate(empty, "ahead", "late-x", 5, rated_at=datetime.fromisoformat(now).timestamp() + 200)
    empty.call("DELETE", "/v1/users/ahead")
    assert rate(empty, "ahead", "late-x", 2)["applied"]
    viewed = {"user_id": "ahead", "item_id": "late-x", "kind": "viewed"}
    assert empty.call("POST", "/v1/interactions", {"interactions": [viewed]})["created"] == 1


def test_a_late_put_for_a_merged_visitor_answers_for_the_user_they_became(empty):
    empty.call("POST", "/v1/users/late-member/merge", {"from_user_id": "late-visitor"})
    answer = rate(empty, "late-visitor", "late-x", 4, rated_at=THEN)
    assert (answer["applied"], answer["user_id"]) == (True, "late-member")
    assert (ratings_of(empty, "late-member"), ratings_of(empty, "late-visitor")) == ({"late-x": 4}, {})


def test_a_mistyped_id_is_in_no_list_on_any_replica_until_three_users_pick_it(replicas, add_items):
    shop, other = replicas
    add_items({"item_id": "undefined"})
    strategies = ("best", "safe", "explore", "rating", "popular", "newest")

    def lists():
        pages = (other.get(path) for path in ("/v1/items/noir-1/similar?n=1000", "/v1/users/0/questions?n=1000"))
        listed = ("undefined" in top(other, user_id=0, strategy=strategy, n=1000) for strategy in strategies)
        return [*listed, *('"undefined"' in page.raise_for_status().text for page in pages)]

    for user in (1, 2, 3):
        assert not any(lists())
        assert predict(other, 0, "undefined")["basis"] == "new_item"
        rate(shop, user, "undefined", 4)
    assert all(lists())
