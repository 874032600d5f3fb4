import pytest

from tests.shop import interact, problem


def pages(server, user, **query):
    entries, cursor = [], {}
    while True:
        page = server.call("GET", f"/v1/users/{user}/interactions", params=query | cursor | {"limit": 1})
        entries += page["interactions"]
        if not page["next_cursor"]:
            return entries
        cursor = {"cursor": page["next_cursor"]}


def test_repeats_are_counted_and_every_row_can_be_paged_latest_first(empty):
    times = ["1960-01-01T00:00:00Z", "2021-01-29T10:00:00.000001Z", "2021-01-29T10:00:00.000002Z"]
    for at in times:
        for kind in ("wanted", "viewed"):
            interact(empty, "repeater", "a", kind, at=at, amount=2, list_id="home-1")
    upload = empty.post(
        "/v1/admin/imports/ratings", content="user,item,interaction\nrepeater,a,viewed\nrepeater,b,viewed\n"
    )
    assert upload.is_success, upload.text

    assert [(row["item_id"], row["kind"], row["count"], row["at"]) for row in pages(empty, "repeater")] == [
        ("a", "viewed", 4, times[-1]),
        ("a", "wanted", 3, times[-1]),
        ("b", "viewed", 1, None),
    ]
    assert [(row["kind"], row["at"], row["amount"], row["list_id"]) for row in pages(empty, "repeater", all=True)] == [
        *((kind, at, 2, "home-1") for at in reversed(times) for kind in ("wanted", "viewed")),
        *[("viewed", None, None, None)] * 2,
    ]


def test_a_batch_with_no_times_that_is_sent_again_changes_nothing(empty):
    batch = {"interactions": [{"user_id": "retrier", "item_id": "a", "kind": "consumed", "amount": n} for n in (1, 2)]}
    counts = [empty.call("POST", "/v1/interactions", batch) for _ in range(2)]
    assert [(one["created"], one["updated"], one["unchanged"]) for one in counts] == [(1, 0, 1), (0, 0, 2)]
    assert [row["amount"] for row in pages(empty, "retrier", all=True)] == [3]


@pytest.mark.parametrize("fields", [{"amount": -1}, {"amount": "2"}, {"amount": 1e13}, {"list_id": "a\0"}])
def test_a_bad_amount_or_list_is_refused_by_name(empty, fields):
    row = {"user_id": "careless", "item_id": "a", "kind": "viewed"} | fields
    assert next(iter(fields)) in problem(empty.post("/v1/interactions", json={"interactions": [row]}), 422)["detail"]


@pytest.mark.parametrize("cursor", ["12", "1_2", "1_99999999999_1", "9" * 30 + "_1_1"])
def test_a_cursor_that_the_log_did_not_give_is_refused(empty, cursor):
    answer = empty.get("/v1/users/anyone/interactions", params={"all": True, "cursor": cursor})
    assert "next_cursor" in problem(answer, 422)["detail"]
