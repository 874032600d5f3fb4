"""Users' features over HTTP, and in conditions."""

from priorly.service.client import Client
from tests.shop import genres, problem, top

OLD = ["year<=user.latest_year"]
OLDEST = {"noir-0", "noir-1", "musical-0", "musical-1"}


def test_features_are_replaced_merged_typed_and_erased(empty):
    def features(method, **given):
        return empty.call(method, "/v1/users/described", {"features": given} if given else None)["features"]

    assert features("GET") == {}
    features("PUT", height=170, likes=["tea"])
    assert features("PATCH", height=None, born="15 Feb 2001") == {"born": "2001-02-15", "likes": ["tea"]}
    assert features("PUT", likes="coffee") == features("GET") == {"likes": ["coffee"]}
    refusal = problem(empty.put("/v1/users/mistyped", json={"features": {"likes": 3}}), 422)
    assert "'likes' holds lists of labels" in refusal["detail"]
    empty.call("PUT", "/v1/users/joined", {"features": {"likes": ["milk"], "height": "tall"}})
    empty.call("POST", "/v1/users/described/merge", {"from_user_id": "joined"})
    assert features("GET") == {"likes": ["coffee"], "height": "tall"}
    empty.call("DELETE", "/v1/users/described")
    assert features("PATCH", likes=3) == {"likes": 3}


def test_a_users_own_limit_holds_on_every_way_to_a_list_and_fails_closed(replicas):
    shop, other = replicas
    with Client(str(other.base_url), shop.deployment.key) as client:
        assert not client.recommend("child", where=OLD).recommendations
        shop.call("PUT", "/v1/users/child", {"features": {"latest_year": 1942}})
        client.put_user("teen", {"latest_year": 1960})
        answers = [
            client.recommend("child", where=OLD).recommendations,
            client.recommend(
                "child", where=OLD, interactions=[{"item_id": "noir-9", "kind": "viewed"}]
            ).recommendations,
            client.recommend(group=["teen", "child"], where=OLD).recommendations,
            client.recommend(user_features={"latest_year": 1942}, where=OLD).recommendations,
            client.rows("child", [{"where": OLD}])[0].recommendations,
            client.questions("child", where=OLD),
            client.similar("noir-9", user="child", where=OLD),
        ]
        assert [{entry.item_id for entry in answer} for answer in answers] == [OLDEST] * 7
        batch = list(client.recommend_many(["child", 0, "teen"], 100, where=OLD))
        assert [(len(one.recommendations), len(one.notes)) for one in batch] == [(4, 0), (0, 1), (22, 0)]
    assert top(shop, group=["child", 0], where=OLD) == top(shop, user_id=0, where=["genres!=user.avoids"]) == []
    problem(shop.post("/v1/recommendations", json={"user_id": "child", "user_features": {"latest_year": 2000}}), 422)
    for user in ("child", "teen"):
        shop.call("DELETE", f"/v1/users/{user}")


def test_a_users_value_is_data_and_never_part_of_the_condition(shop):
    def listed(condition, value):
        return genres(top(shop, n=100, where=[condition], user_features={"own": value}))

    assert listed("genres=user.own", "NOIR") == listed("genres!=user.own", ["musical", "war"]) == {"noir"}
    assert listed("genres!=user.own", []) == {"noir", "musical"}
    assert listed("genres=user.own", "noir|musical") == listed("year!=user.own", "old") == set()
    assert listed("year<user.own", [1950, 1960]) == listed("year<user.own", None) == set()
