"""What a browser's token may do for its user, and when it ends. test_roles.py has the table of routes."""

import base64
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.deployment import wait_for
from tests.shop import interact, problem, ratings_of, top

PAGE = """async ([api, token]) => {
    const call = async (method, path, body) => {
        const headers = {Authorization: `Bearer ${token}`, "Content-Type": "application/json"};
        const answer = await fetch(api + path, {method, headers, body: body && JSON.stringify(body)});
        return {status: answer.status, ...(await answer.json())};
    };
    const first = await call("GET", "/v1/users/ann/recommendations");
    const row = {user_id: "ann", item_id: first.recommendations[0].item_id, kind: "consumed", list_id: first.list_id};
    await call("POST", "/v1/interactions", {interactions: [row]});
    const {rows} = await call("POST", "/v1/recommendations/rows", {user_id: "ann", rows: [{}]});
    const refused = await call("GET", "/v1/users/bo/recommendations");
    return [first.recommendations.length, rows[0].recommendations.length, refused.status];
}"""


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def token_for(server, user, issuer=None, **more):
    return bearer(server.call("POST", "/v1/tokens", {"user_id": user, **more}, headers=issuer)["token"])


def test_a_token_names_only_its_own_user_in_a_body_a_query_or_a_cursor(replicas):
    shop, other = replicas
    token = token_for(shop, "holder")
    for user, status in (("holder", 200), ("4", 403)):
        pair, own = {"user_id": user, "item_id": "noir-1"}, {"user_id": "holder", "item_id": "noir-2"}
        cursor = shop.call("POST", "/v1/recommendations", {"user_id": user})["next_cursor"]
        for route, body in (
            ("/v1/recommendations", {"user_id": user}),
            ("/v1/recommendations", {"group": ["holder", user]}),
            ("/v1/recommendations", {"user_id": "holder", "cursor": cursor}),
            ("/v1/recommendations/rows", {"user_id": user, "rows": [{}]}),
            ("/v1/questions", {"user_id": user}),
            ("/v1/predictions", {"pairs": [own, pair]}),
            ("/v1/ratings", {"ratings": [own | {"rating": 4}, pair | {"rating": 4}]}),
            ("/v1/interactions", {"interactions": [own | {"kind": "viewed"}, pair | {"kind": "viewed"}]}),
        ):
            assert other.post(route, json=body, headers=token).status_code == status, (route, body)
        assert other.get(f"/v1/items/noir-1/similar?user_id={user}", headers=token).status_code == status
    other.call("DELETE", "/v1/users/holder/ratings/noir-2", headers=token)
    assert ratings_of(shop, "holder") == {"noir-1": 4}
    shop.call("DELETE", "/v1/users/holder")


def test_for_a_token_a_hidden_item_does_not_exist(shop, add_items):
    token, pair = token_for(shop, "peeker"), {"user_id": "peeker", "item_id": "secret"}

    def answers():
        writes = [
            shop.put("/v1/users/peeker/ratings/secret", json={"rating": 3}, headers=token),
            shop.post("/v1/ratings", json={"ratings": [pair | {"rating": 3}]}, headers=token),
            shop.post("/v1/interactions", json={"interactions": [pair | {"kind": "viewed"}]}, headers=token),
            shop.delete("/v1/users/peeker/ratings/secret", headers=token),
            shop.delete("/v1/users/peeker/interactions/secret", headers=token),
            shop.get("/v1/items/secret", headers=token),
        ]
        rows = shop.call("POST", "/v1/recommendations/rows", {"rows": [{"similar_to": "secret"}]}, headers=token)
        return [
            *(problem(answer, 404) for answer in writes),
            rows["rows"][0]["notes"],
            shop.call("GET", "/v1/users/peeker/predictions?item_id=secret&at=2025-06-01", headers=token),
            shop.call("POST", "/v1/predictions", {"pairs": [pair | {"at": "2025-06-01"}]}, headers=token),
        ]

    unknown = answers()
    add_items({"item_id": "secret", "features": {"genres": ["noir"]}, "hidden": True})
    assert (answers(), ratings_of(shop, "peeker")) == (unknown, {})


def test_a_token_ends_with_its_time_its_key_or_its_user(replicas):
    shop, other = replicas

    def works(token):
        return {200: True, 401: False}[other.get("/v1/about", headers=token).status_code]

    key = shop.call("POST", "/v1/admin/keys", {"role": "write"})
    of_key, never_stored, merged, kept = (
        token_for(shop, "keyed", bearer(key["key"])),
        *(token_for(shop, user) for user in ("ghost", "moved", "stays")),
    )
    assert all(map(works, (of_key, never_stored, merged, kept)))
    shop.call("DELETE", f"/v1/admin/keys/{key['id']}")
    shop.call("DELETE", "/v1/users/ghost")
    shop.call("POST", "/v1/users/stays/merge", {"from_user_id": "moved"})
    assert list(map(works, (of_key, never_stored, merged, kept))) == [False, False, False, True]

    # An erasure is timed after the user's last row, which may be ahead of the clock.
    interact(shop, "ghost", "noir-1", "viewed", at=time.time() + 200)
    shop.call("DELETE", "/v1/users/ghost")
    assert works(again := token_for(shop, "ghost"))
    shop.call("DELETE", "/v1/users/ghost")
    assert not works(again)

    brief = token_for(shop, "stays", lifetime=0.05)
    wait_for(lambda: not works(brief))
    problem(shop.post("/v1/tokens", json={"user_id": "stays", "lifetime": "25h"}), 422)


def test_a_changed_token_is_refused(empty):
    prefix, payload, signature = empty.call("POST", "/v1/tokens", {"user_id": "ann"})["token"].split(".")
    renamed = base64.urlsafe_b64encode(base64.urlsafe_b64decode(payload + "==").replace(b'"ann"', b'"bob"')).decode()
    for parts in ([renamed.rstrip("="), signature], [payload, signature[:-1]], [payload], ["e30", ""], ["NQ"], ["%"]):
        problem(empty.get("/v1/about", headers=bearer(".".join([prefix, *parts]))), 401)


def test_a_page_on_another_origin_calls_the_service_with_a_token(sqlite_deployment, browser, tmp_path):
    (pages := tmp_path / "pages").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=pages)) as site:
        Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        server = sqlite_deployment.serve("--no-worker", cors_origins=origin)
        server.call("POST", "/v1/items", {"items": [{"item_id": item, "title": item} for item in "abc"]})
        arguments = [str(server.base_url).rstrip("/"), server.call("POST", "/v1/tokens", {"user_id": "ann"})["token"]]
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(origin)
            assert page.evaluate(PAGE, arguments) == [3, 2, 403]
            page.goto(origin.replace("127.0.0.1", "localhost"))
            assert page.evaluate(f"given => ({PAGE})(given).catch(error => error.name)", arguments) == "TypeError"
        site.shutdown()
    assert len(top(server, user_id="ann")) == 2
