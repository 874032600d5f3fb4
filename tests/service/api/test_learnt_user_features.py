"""Stored users' features reach the model, and so a newcomer's answers."""

import polars as pl

from tests import shop


def test_a_newcomer_is_answered_by_their_stored_features_at_once(sqlite_deployment, tmp_path):
    pl.DataFrame(shop.ratings(200)).write_csv(tmp_path / "ratings.csv")
    towns = ["north", "south"]
    pl.DataFrame({"user_id": range(200), "town": towns * 100}).write_csv(tmp_path / "users.csv")
    for command in (("import", "ratings.csv"), ("import-users", "users.csv"), ("train", "--quick")):
        sqlite_deployment.run(*command)
    server = sqlite_deployment.serve("--no-worker")
    for town, liked in zip(towns, ("noir", "musical"), strict=True):
        server.call("PUT", "/v1/users/newcomer", {"features": {"town": town}})
        listed = server.call("GET", "/v1/users/newcomer/recommendations?n=5")["recommendations"]
        assert {entry["item_id"].partition("-")[0] for entry in listed} == {liked}
        assert min(entry["rating"] for entry in listed) > 3.5
