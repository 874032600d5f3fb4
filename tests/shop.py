"""A small shop: even users like noir-0..29 and dislike musical-0..29, and odd users the reverse."""

import random
from urllib.parse import quote

from tests.deployment import wait_for

ITEMS = [f"{genre}-{number}" for genre in ("noir", "musical") for number in range(30)]


def escape(name):
    return quote(str(name), safe="")


def catalogue():
    return [
        {
            "item_id": item,
            "title": item.title(),
            "features": {"genres": [item.split("-")[0]], "year": 1940 + 2 * (n % 30)},
        }
        for n, item in enumerate(ITEMS)
    ]


def ratings(users=200):
    rng = random.Random(1)
    return [
        {
            "user_id": user,
            "item_id": item,
            "rating": rng.choice((3, 4, 5, 5) if item.startswith("noir") == (user % 2 == 0) else (1, 1, 2, 3)),
            "rated_at": 1_700_000_000 + rng.randrange(10**7),
        }
        for user in range(users)
        for item in rng.sample(ITEMS, 20)
    ]


def stock(server):
    server.call("POST", "/v1/items", {"items": catalogue()})
    server.call("POST", "/v1/ratings", {"ratings": ratings()})


def rate(server, user, item, rating, **more):
    return server.call("PUT", f"/v1/users/{escape(user)}/ratings/{escape(item)}", {"rating": rating, **more})


def interact(server, user, item, kind, **more):
    row = {"user_id": user, "item_id": item, "kind": kind, **more}
    return server.call("POST", "/v1/interactions", {"interactions": [row]})


def purchases(users=200):
    """What `ratings` has users like, as interactions."""
    return [
        {"user_id": row["user_id"], "item_id": row["item_id"], "kind": "consumed", "at": row["rated_at"]}
        for row in ratings(users)
        if row["rating"] > 3
    ]


def make_fan(server, user, likes, dislikes):
    for number in range(3):
        rate(server, user, f"{likes}-{number}", 5, rated_at="2025-05-01")
        rate(server, user, f"{dislikes}-{number}", 1, rated_at="2025-05-01")


def ratings_of(server, user):
    page = server.call("GET", f"/v1/users/{escape(user)}/ratings", params={"limit": 1000})
    return {entry["item_id"]: entry["rating"] for entry in page["ratings"]}


def predict(server, user, item):
    return server.call("POST", "/v1/predictions", {"pairs": [{"user_id": user, "item_id": item, "at": "2025-06-01"}]})[
        "predictions"
    ][0]


def top(server, **body):
    return [entry["item_id"] for entry in server.call("POST", "/v1/recommendations", body)["recommendations"]]


def genres(items):
    return {item.split("-")[0] for item in items}


def version(server):
    return server.call("GET", "/v1/about")["model_version"]


def finished(server, training):
    def look():
        now = server.call("GET", f"/v1/admin/trainings/{training['id']}")
        return now["status"] not in ("queued", "running") and now

    return wait_for(look)


def problem(answer, status):
    """The problem document of an answer that must have this status."""
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json"), answer.text
    document = answer.json()
    assert document["status"] == status
    assert document["type"].startswith("urn:priorly:")
    return document
