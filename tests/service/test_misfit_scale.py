"""Ratings that plainly belong to another scale than the service's."""

from tests import shop


def test_the_import_the_training_and_the_status_say_so_and_a_new_scale_holds_at_once(sqlite_deployment):
    rows = [f"{user},i{item},{1 + (user + item) % 3}" for user in range(20) for item in range(6)]
    (sqlite_deployment.folder / "r.csv").write_text("\n".join(["user,item,rating", *rows]))
    words = "nearly all ratings are from 1 to 3"
    assert words in sqlite_deployment.run("import", "r.csv").stdout
    server = sqlite_deployment.serve("--no-worker")
    assert words in server.call("GET", "/v1/admin/status")["summary"]
    assert words in sqlite_deployment.run("train").stdout
    assert words in server.call("GET", "/v1/admin/status")["training"]["notes"][0]

    shop.wait_for(lambda: shop.version(server))
    server.call("PUT", "/v1/admin/scale", {"low": 1, "high": 3})
    assert words not in server.call("GET", "/v1/admin/status")["summary"]
    [answer] = server.call("GET", "/v1/users/0/predictions?item_id=i2")["predictions"]
    assert answer["basis"] == "personal"
    assert answer["p_like"] > 0.1
