from pathlib import Path

import psutil
import pytest

from tests.deployment import wait_for
from tests.shop import ITEMS, make_fan, predict, problem, rate, ratings_of, stock, top, version


def test_before_any_model_answers_come_from_the_scale_and_say_so(empty):
    rate(empty, "early", "first", 5)
    for user in ("other", "another", "a third"):
        rate(empty, user, "second", 5)
    answer = empty.call("GET", "/v1/users/early/predictions?item_id=second&item_id=unheard-of")
    assert answer["model_version"] is None
    for entry in answer["predictions"]:
        assert (entry["basis"], entry["rating"], entry["user_ratings"]) == ("no_model", pytest.approx(2.75), 0)
        assert entry["variance"] > 1
    assert top(empty, user_id="early", candidates=["first", "second"]) == ["second"]
    assert empty.call("GET", "/v1/users/early/explanations/second")["because"] == []
    assert empty.call("GET", "/v1/users/early/questions?n=1")["questions"][0]["basis"] == "no_model"
    assert len(empty.call("GET", "/v1/items/first/similar?n=1")["items"]) == 1


def test_a_rating_counts_on_the_next_read_of_another_replica(replicas):
    writer, reader = replicas

    def read():
        return reader.call("GET", "/v1/users/newcomer/predictions?item_id=noir-20&at=2025-06-01")["predictions"][0]

    before = read()
    make_fan(writer, "newcomer", "noir", "musical")
    after = read()
    assert (before["basis"], after["basis"], after["user_ratings"]) == ("new_user", "personal", 6)
    assert after["rating"] > before["rating"] + 0.5
    assert after["variance"] < before["variance"]
    writer.call("DELETE", "/v1/users/newcomer")
    assert read() == before
    for number in range(3):
        rate(writer, "newcomer", f"noir-{number}", 1)
        rate(writer, "newcomer", f"musical-{number}", 5)
    assert read()["rating"] < before["rating"] - 0.5


def test_an_unknown_item_is_flagged_and_less_certain(shop):
    unknown, known = predict(shop, 0, "no-such-item"), predict(shop, 0, "noir-5")
    assert (unknown["basis"], unknown["item_ratings"]) == ("unknown_item", 0)
    assert known["item_ratings"] > 30
    assert unknown["variance"] > known["variance"]


def test_a_new_item_is_placed_by_its_features_at_once_and_again_when_they_change(replicas, add_items):
    writer, reader = replicas
    add_items({"item_id": "premiere", "features": {"genres": ["noir"], "year": 1970}})
    assert predict(reader, 0, "premiere")["basis"] == "new_item"
    assert predict(reader, 0, "premiere")["rating"] > predict(reader, 1, "premiere")["rating"] + 1
    writer.call("PATCH", "/v1/items/premiere", {"features": {"genres": ["musical"]}})
    assert predict(reader, 1, "premiere")["rating"] > predict(reader, 0, "premiere")["rating"] + 1
    assert top(reader, n=1000).count("premiere") == 1
    rate(writer, "first-night", "premiere", 5)
    assert (
        predict(reader, "first-night", "musical-3")["rating"] > predict(reader, "first-night", "noir-3")["rating"] + 0.5
    )


def test_a_batch_of_pairs_gives_what_single_requests_do_in_order(shop):
    pairs = [(3, "noir-1"), ("nobody", "noir-2"), (4, "unheard-of"), (3, "musical-7"), (3, "noir-1")]
    body = {
        "pairs": [{"user_id": user, "item_id": item, "at": 1_750_000_000} for user, item in pairs],
        "distribution": True,
    }
    answers = shop.call("POST", "/v1/predictions", body)["predictions"]
    assert len(answers) == len(pairs)
    for (user, item), entry in zip(pairs, answers, strict=True):
        levels = entry.pop("distribution")
        [single] = shop.call("GET", f"/v1/users/{user}/predictions?item_id={item}&at=1750000000")["predictions"]
        assert entry == pytest.approx(single, abs=1e-3)
        assert [level["rating"] for level in levels] == [0.5, 1, 2, 3, 4, 5]
        assert sum(level["rating"] * level["probability"] for level in levels) == pytest.approx(
            entry["rating"], abs=1e-3
        )
    assert shop.call("POST", "/v1/predictions", {"pairs": []})["predictions"] == []


def test_all_predictions_come_a_page_at_a_time(shop):
    seen, cursor = [], ""
    while cursor is not None:
        page = shop.call("GET", "/v1/users/0/predictions", params={"all": True, "limit": 20, "cursor": cursor})
        seen, cursor = seen + [entry["item_id"] for entry in page["predictions"]], page["next_cursor"]
    assert seen == ITEMS
    assert shop.call("GET", "/v1/users/0/predictions?all=true&cursor=999999")["predictions"] == []
    assert "all=true" in problem(shop.get("/v1/users/0/predictions"), 422)["detail"]


@pytest.mark.parametrize("item", ["noir-20", "noir-0", "unheard-of"])
def test_an_explanation_names_the_users_own_ratings_and_adds_up(shop, item):
    make_fan(shop, "curious", "noir", "musical")
    answer = shop.call("GET", f"/v1/users/curious/explanations/{item}?n=4&at=2025-06-01")
    assert len(answer["because"]) == (0 if item == "unheard-of" else 4)
    assert all(reason["rating"] == (5 if "noir" in reason["item_id"] else 1) for reason in answer["because"])
    effects = sum(reason["effect"] for reason in answer["because"])
    assert answer["baseline"] + effects + answer["other"] == pytest.approx(answer["rating"], abs=1e-5)
    assert answer["rating"] == pytest.approx(predict(shop, "curious", item)["rating"], abs=1e-3)


def test_a_new_rating_is_scored_against_the_prediction_made_without_it(deployment):
    server = deployment.serve("--no-worker")
    stock(server)
    deployment.run("train", "--quick")
    wait_for(lambda: version(server))
    item = next(item for item in ITEMS if item not in ratings_of(server, 0))
    expected = predict(server, 0, item)
    rate(server, 0, item, 1, rated_at="2025-06-01")
    live = wait_for(lambda: server.call("GET", "/v1/admin/status")["live_error"])
    assert (live["ratings"], live["rmse"]) == (1, pytest.approx(expected["rating"] - 1, abs=1e-3))
    assert live["variance_ratio"] == pytest.approx(live["rmse"] ** 2 / expected["variance"], rel=1e-2)
    assert "priorly_live_ratings 1.0" in server.get("/metrics").text


@pytest.mark.skipif(not psutil.LINUX, reason="reads the processes' memory maps")
def test_replicas_on_one_host_map_one_copy_of_the_model(replicas):
    first, other = (
        [region.path for region in psutil.Process(server.process.pid).memory_maps() if "-models" in region.path]
        for server in replicas
    )
    assert first == other
    assert [Path(path).exists() for path in first] == [True]
