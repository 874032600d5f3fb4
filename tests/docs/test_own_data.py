"""The pages on bringing your own data run as written, on files in the layouts that they name."""

import json

import pandas as pd

from tests import shop
from tests.docs.pages import blocks, section

START, MIGRATING = "docs/getting-started.md", "docs/migrating.md"
TIME = "2024-02-01T00:00:00Z"


def run(deployment, name, heading):
    return deployment.shell("\n".join(blocks(section(name, heading), "sh")))


def exported(deployment, *flags):
    return [json.loads(line) for line in deployment.run("export", *flags).stdout.splitlines()]


def events(deployment):
    return {(row["item_id"], row.get("interaction") or row["rating"], row["rated_at"]) for row in exported(deployment)}


def test_a_shop_with_no_ratings_gets_from_its_files_to_a_personal_list(sqlite_deployment):
    folder = sqlite_deployment.folder
    (folder / "items.csv").write_text("item_id,title\n" + "".join(f"{item},{item.title()}\n" for item in shop.ITEMS))
    pd.DataFrame(shop.purchases()).drop(columns="kind").to_csv(folder / "purchases.csv", index=False)
    pd.DataFrame(shop.ratings()).to_csv(folder / "ratings.csv", index=False)
    items, ratings, purchases = blocks(section(START, "2. Import"), "sh")
    sqlite_deployment.shell(items + purchases)

    listed = run(sqlite_deployment, START, "3. Train, and look at a list")
    assert (listed.count("Musical-"), listed.count("Noir-")) == (10, 0)
    assert "p_pick" in listed
    assert "90% interval" not in listed
    assert f"Ratings: {len(shop.ratings()):,} new" in sqlite_deployment.shell(ratings)


def test_gorses_exports_keep_their_labels_hidden_items_and_kinds(sqlite_deployment):
    item = {"IsHidden": False, "Categories": ["tools"], "Timestamp": TIME, "Labels": {"brand": "acme"}, "Comment": ""}
    feedback = {"UserId": "ann", "Value": 0, "Timestamp": TIME, "Comment": ""}
    files = {
        "items.jsonl": [item | {"ItemId": "saw"}, item | {"ItemId": "awl", "IsHidden": True}],
        "feedback.jsonl": [
            feedback | {"FeedbackType": "read", "ItemId": "saw"},
            feedback | {"FeedbackType": "star", "ItemId": "awl"},
        ],
    }
    for name, rows in files.items():
        (sqlite_deployment.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    run(sqlite_deployment, MIGRATING, "From Gorse")

    features = {"Categories": ["tools"], "Labels.brand": "acme", "timestamp": "2024-02-01"}
    assert {row["item_id"]: (row["hidden"], row["features"]) for row in exported(sqlite_deployment, "--items")} == {
        "saw": (False, features),
        "awl": (True, features),
    }
    assert events(sqlite_deployment) == {("saw", "consumed", TIME), ("awl", "wanted", TIME)}


def test_personalizes_exports_become_interactions_and_ratings(sqlite_deployment):
    folder = sqlite_deployment.folder
    (folder / "items.csv").write_text("ITEM_ID,GENRES,CREATION_TIMESTAMP\na,war|noir,1706745600\n")
    rows = (("a", "click", ""), ("b", "purchase", 19.5), ("c", "sample", ""), ("d", "rating", 4))
    (folder / "interactions.csv").write_text(
        "USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE,TIMESTAMP\n"
        + "".join(f"ann,{item},{kind},{value},1706745600\n" for item, kind, value in rows)
    )
    assert "GENRES (labels), creation_timestamp (date)" in run(sqlite_deployment, MIGRATING, "From Amazon Personalize")
    meanings = {"a": "viewed", "b": "consumed", "c": "viewed", "d": 4}
    assert events(sqlite_deployment) == {(item, meaning, TIME) for item, meaning in meanings.items()}


def test_a_frame_for_surprise_gives_predictions_and_a_top_n_by_rating():
    frame = pd.DataFrame(shop.ratings(100)).drop(columns="rated_at").set_axis(["userID", "itemID", "rating"], axis=1)
    unrated = sorted(set(shop.ITEMS) - set(frame[frame["userID"] == 0]["itemID"]))
    names = {"frame": frame, "user": 0, "item": unrated[-1]}
    exec(*blocks(section(MIGRATING, "From Surprise"), "python"), names)

    assert names["item"].startswith("noir")
    assert (names["estimate"] > 3.5, names["variance"] > 0) == (True, True)
    predicted = dict(zip(unrated, names["recommender"].predict(0, unrated)["rating"], strict=True))
    assert [predicted[item] for item in names["top"]] == sorted(predicted.values(), reverse=True)[:10]
