"""The manual's requests and recipes run as written against one demo, and do what their pages say."""

import csv
import json
import random
import re
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

from priorly.service.client import Client
from tests.deployment import Deployment, wait_for
from tests.docs.pages import PAGES, blocks, page, section

RECIPES = "docs/recipes.md"


def examples(name):
    """Each shell block, with the JSON block that follows it, if one does."""
    return re.findall(r"```sh\n(.*?)```\n(?:\n```json\n(.*?)```)?", page(name), re.DOTALL)


def shape(value):
    if isinstance(value, dict):
        return {key: shape(part) for key, part in value.items() if key != "next_cursor"}
    return [shape(first) for first in value[:1]] if isinstance(value, list) else type(value)


def ids(entries):
    return [entry.item_id for entry in entries]


@pytest.fixture(scope="module")
def site_origin(tmp_path_factory):
    """An empty site on another origin than the service's."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def demo(tmp_path_factory, site_origin):
    """It has no worker, so its model stays the same. `untouched.db` is a copy of its database before any test."""
    with Deployment("", tmp_path_factory.mktemp("manual")) as deployment, pytest.MonkeyPatch.context() as patch:
        process = deployment.start("serve", "--demo", "--port", 0, "--no-worker", cors_origins=site_origin)
        printed = wait_for(lambda: re.search(r"Bearer (\S+)' '(http://[^/]+)", process.log.read_text()), seconds=300)
        key, url = printed.groups()
        [database] = deployment.folder.glob("priorly-demo-*/demo.db")
        with closing(sqlite3.connect(database)) as source:
            source.execute("VACUUM INTO ?", [str(deployment.folder / "untouched.db")])
        variables = {"KEY": key, "URL": url, "PRIORLY_KEY": key, "PRIORLY_URL": url, "no_proxy": "127.0.0.1"}
        for name, value in variables.items():
            patch.setenv(name, value)
        deployment.env |= variables | {"PRIORLY_DATABASE_URL": f"sqlite:///{database}"}
        deployment.url, deployment.key = url, key
        yield deployment


@pytest.fixture
def shell(demo):
    return lambda script: demo.shell(script.replace("http://127.0.0.1:8000", demo.url))


@pytest.fixture(scope="module")
def client(demo):
    with Client(demo.url, demo.key) as opened:
        wait_for(opened.is_ready)
        yield opened


@pytest.fixture
def recipe(demo, client):
    """From a heading to what its code defines. That is then called with a write key, unless it needs an admin's."""
    names = {}
    exec(blocks(page(RECIPES), "python")[0], names)
    with names["client"], Client(demo.url, client.admin.create_key("write").key) as writer:

        def load(heading, *, as_admin=False):
            exec("\n".join(blocks(section(RECIPES, heading), "python")), names)
            if not as_admin:
                names["client"] = writer
            return SimpleNamespace(**names)

        yield load


@pytest.fixture(scope="module")
def films(client):
    """The features of the demo's visible films."""
    return {item.item_id: item.features for item in client.items(where=["source=generated"], hidden=False)}


def of_genre(films, genre):
    return [film for film, features in films.items() if features["genres"] == [genre]]


def count_genre(films, entries, genre):
    return sum(genre in films.get(film, {}).get("genres", ()) for film in ids(entries))


def owned(client, user):
    return {*ids(client.ratings(user)), *ids(one for one in client.interactions(user) if one.kind == "consumed")}


def test_the_readmes_request_gets_an_answer_like_the_one_shown(shell):
    [(script, shown)] = [example for example in examples("README.md") if "curl" in example[0]]
    assert shape(json.loads(shell(script))) == shape(json.loads(shown))


def test_every_request_of_the_api_reference_succeeds_with_an_answer_like_the_one_shown(shell):
    (definition, _), *requests = examples("docs/api.md")
    assert len(requests) > 8
    for script, shown in requests:
        answer = shell(definition + script)
        assert not shown or shape(json.loads(answer)) == shape(json.loads(shown))


def test_every_request_of_the_page_on_scenarios_succeeds(shell):
    definition = examples("docs/api.md")[0][0]
    answers = [shell(definition + script) for script, _ in examples("docs/scenarios.md")]
    assert '"winner":null' in answers[-1]


def test_the_python_examples_run_in_order(demo, sqlite_deployment, tmp_path):
    # They train, so they get a service of their own, with a worker.
    server = sqlite_deployment.serve(database_url=f"sqlite:///{demo.folder}/untouched.db")
    text = page("docs/python.md")
    (script := tmp_path / "examples.py").write_text("\n".join(blocks(text, "python")))
    env = sqlite_deployment.env | {"PRIORLY_URL": str(server.base_url), "PRIORLY_KEY": sqlite_deployment.key}
    done = subprocess.run([sys.executable, script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"print\(error\)  # (.*) \.\.\.", text)[1] in done.stdout
    assert re.search(r"RMSE on held-out ratings: 0\.\d+", done.stdout)


def test_every_route_that_the_manual_names_exists(demo, client):
    def pattern(path):
        return re.sub(r"{\w+}", "[^/]+", path)

    paths = httpx.get(f"{demo.url}/openapi.json").json()["paths"]
    routes = [f"{method.upper()} {pattern(path)}" for path, methods in paths.items() for method in methods]
    named = {route for path in PAGES for route in re.findall(r"`([A-Z]+ /v1/[^`?]+)", path.read_text())}
    assert len(named) > 20
    assert [route for route in named if not re.fullmatch("|".join(routes), route)] == []


def test_a_new_users_first_view_counts_in_their_first_list(shell, client):
    [script] = blocks(section("docs/getting-started.md", "5. Connect your site"), "sh")
    before = ids(client.recommend("dana", 5).recommendations)
    answers = shell(script)
    stored, end = json.JSONDecoder().raw_decode(answers)
    assert stored["created"] == 1
    assert len(listed := [entry["item_id"] for entry in json.loads(answers[end:])["recommendations"]]) == 5
    assert listed != before


def test_a_home_page_has_full_rows_of_different_unseen_items_and_no_genre_fills_the_first(recipe, client, films):
    home_page = recipe("A home page").home_page
    for film in of_genre(films, "western")[:6]:
        client.rate("rancher", film, 5)
    assert count_genre(films, client.recommend("rancher", 6).recommendations, "western") > 3
    assert count_genre(films, home_page("rancher")["For you"], "western") == 3

    client.put_item("just-in", title="The Late Arrival", features={"genres": ["comedy"]})
    for user in ("rancher", "user-7", None):
        rows = home_page(user)
        shown = [item for row in rows.values() for item in ids(row)]
        assert len(set(shown)) == len(shown) == 18
        assert not user or not owned(client, user) & set(shown)
        assert rows["New in"][0].item_id == "just-in"


def test_a_product_page_records_the_view_and_shows_like_items_even_for_a_new_product(recipe, client, films):
    product_page = recipe("A product page").product_page
    client.put_item("new-horror", title="The Hollow Marsh Returns", features={"genres": ["horror"], "year": 2020})
    for item in (of_genre(films, "horror")[0], "new-horror"):
        similar, personal = product_page(user := f"looks-at-{item}", item).values()
        assert len({*ids(similar), *ids(personal)} - {item}) == 8
        assert count_genre(films, similar, "horror") >= 3
        assert [(one.item_id, one.kind) for one in client.interactions(user)] == [(item, "viewed")]


def test_a_cart_brings_items_that_go_with_it_and_is_not_stored(recipe, client, films):
    goes_with = recipe("A cart").goes_with
    for genre in ("romance", "western"):
        cart = ids(client.recommend(None, 3, where=[f"genres={genre}"]).recommendations)
        for user in (None, "has-a-cart"):
            suggested = goes_with(cart, user)
            assert len(set(ids(suggested)) - set(cart)) == 4
            assert count_genre(films, suggested, genre) >= 3
    assert "has-a-cart" not in {user.user_id for user in client.admin.users()}


def test_buy_again_lists_only_what_the_user_has_had(recipe, client):
    buy_again = recipe("Buy again").buy_again
    assert buy_again("regular") == []
    kinds = {"film-30": "consumed", "film-31": "consumed", "film-32": "viewed", "film-33": "wanted"}
    client.add_interactions({"user_id": "regular", "item_id": item, "kind": kind} for item, kind in kinds.items())
    assert sorted(ids(buy_again("regular"))) == ["film-30", "film-31"]
    assert len(set(ids(buy_again("user-7"))) & owned(client, "user-7")) == 6


def test_search_results_are_reordered_by_taste_and_none_is_lost(recipe, client, films):
    rerank = recipe("Re-ranking search results").rerank
    comedies, horrors = of_genre(films, "comedy"), of_genre(films, "horror")
    for user, liked in (("laughs", comedies), ("shivers", horrors)):
        for film in liked[:8]:
            client.rate(user, film, 5)
    client.add_interactions([{"user_id": "laughs", "item_id": comedies[9], "kind": "dismissed"}])
    hits = ["not-stored", comedies[9], comedies[0], *comedies[10:15], *horrors[10:15]]
    for user, liked in (("laughs", comedies), ("shivers", horrors)):
        ranked = rerank(user, hits)
        assert sorted(ranked) == sorted(hits)
        assert len(set(ranked[:3]) & set(liked)) == 3
    assert rerank("laughs", hits)[-2:] == ["not-stored", comedies[9]]
    assert rerank("laughs", []) == []


def test_no_weekly_email_repeats_an_item_whether_by_the_client_or_the_command(recipe, client, demo, shell):
    weekly_emails, subscribers = recipe("A weekly email").weekly_emails, ["user-20", "user-21"]
    weeks = []
    for lists_so_far in (2, 4):
        weeks.append({user: ids(entries) for user, entries in weekly_emails(subscribers).items()})
        wait_for(lambda lists=lists_so_far: client.admin.results("weekly").variants[0].lists == lists)

    shell(*blocks(section(RECIPES, "A weekly email"), "sh"))
    rows = list(csv.DictReader((demo.folder / "mail.csv").read_text().splitlines()))
    assert Counter(row["user_id"] for row in rows) == {user.user_id: 5 for user in client.admin.users()}
    weeks.append({user: [row["item_id"] for row in rows if row["user_id"] == user] for user in subscribers})
    weeks.append({user: ids(entries) for user, entries in weekly_emails(subscribers).items()})
    for user in subscribers:
        assert len({item for week in weeks for item in week[user]}) == 4 * 5


def test_onboarding_asks_nothing_twice_and_ends_with_a_list_for_that_taste(recipe, client, films):
    onboard, asked = recipe("Onboarding a new user").onboard, []

    def fondness(entries):
        """The user likes the genre of the first film that they know."""
        return count_genre(films, entries, films[asked[1].item_id]["genres"][0])

    def ask(question):
        asked.append(question)
        return None if len(asked) in (1, 4) else 5 if fondness([question]) else 2

    before = client.recommend("newcomer").recommendations
    after = onboard("newcomer", ask)
    assert len(set(ids(asked))) == len(asked) == 7
    assert len(list(client.ratings("newcomer"))) == 5
    assert {entry.basis for entry in after} == {"personal"}
    assert fondness(after) > fondness(before)

    asked.clear()
    assert len(onboard("knows-nothing", asked.append)) == 10
    assert len(set(ids(asked))) == 20


def test_a_badge_stays_put_while_the_plain_prediction_drifts(recipe, client, films):
    badges, items = recipe("A predicted-rating badge").badges, list(films)
    history = [(one.item_id, one.rating) for one in client.ratings("user-7")]
    sitting = [(item, 1) for item in items if item not in dict(history)][:3]
    # The clock cannot be moved, so two users have one history, which lies further back for the second.
    for user, idle in (("just-rated", timedelta(0)), ("rated-last-month", timedelta(days=20))):
        latest = datetime.now(UTC) - idle
        client.add_ratings(
            {"user_id": user, "item_id": item, "rating": rating, "rated_at": latest - timedelta(days=age)}
            for age, ratings in ((200, history), (0, sitting))
            for item, rating in ratings
        )
    fresh, idle = (client.predict(user, items) for user in ("just-rated", "rated-last-month"))
    assert max(abs(one.rating - other.rating) for one, other in zip(fresh, idle, strict=True)) > 0.1

    shown = badges("just-rated", items)
    assert shown == badges("rated-last-month", items)
    assert 0 < len(shown) < len(badges("just-rated", items, max_variance=9))
    assert all(re.fullmatch(r"You will probably give this [1-5]\.\d", text) for text in shown.values())
    assert badges("has-rated-nothing", items, max_variance=9) == {}


def test_a_sold_out_item_leaves_the_next_list_and_comes_back(recipe, client):
    shop = recipe("Stock and prices")
    first, *others = ids(shop.available_for("user-30"))
    shop.set_stock(first, 0)
    assert ids(shop.available_for("user-30"))[:-1] == others
    shop.set_stock(first, 3)
    assert ids(shop.available_for("user-30")) == [first, *others]
    assert [feature.filter_only for feature in client.features() if feature.name == "in_stock"] == [True]


def test_a_page_on_another_origin_acts_for_its_own_user_only(recipe, client, demo, browser, site_origin):
    token, public = recipe("Calling from a browser").token_for("surfer"), client.admin.create_key("public").key
    with browser.new_page() as tab:
        tab.goto(site_origin)
        tab.add_script_tag(content=blocks(section(RECIPES, "Calling from a browser"), "js")[0])

        def call(connection, method, *arguments):
            script = "([to, method, given]) => connect(...to)[method](...given).catch((error) => error.message)"
            return tab.evaluate(script, [[demo.url, *connection], method, list(arguments)])

        listed = call([token, "surfer"], "list", {"n": 3})
        item = listed["recommendations"][0]["item_id"]
        call([token, "surfer"], "record", item, "consumed", listed["list_id"])
        stored = [(one.item_id, one.kind, one.list_id) for one in client.interactions("surfer", all=True)]
        assert stored == [(item, "consumed", listed["list_id"])]
        assert call([token, "user-7"], "list", {}).startswith("403")
        assert call([token + "x", "surfer"], "list", {}).startswith("401")

        for_visitor = call([public], "list", {"interactions": [{"item_id": item, "kind": "consumed"}]})
        assert len({entry["item_id"] for entry in for_visitor["recommendations"]} - {item}) == 10
        assert call([public], "record", item, "viewed").startswith("403")


def test_an_ab_test_counts_its_visitors_finds_the_better_variant_and_gives_it_to_everyone(recipe, client, films):
    test, rng = recipe("An A/B test", as_admin=True), random.Random(0)
    assert test.conclude().winner is None
    shown, bought = Counter(), Counter()
    for user in (f"shopper-{number}" for number in range(150)):
        listed = test.shelf(user)
        assert test.shelf(user).variant == listed.variant
        shown[listed.variant] += 1
        # These shoppers buy only from a shelf of mostly recent films, or else on a whim.
        recent = [film for film in ids(listed.recommendations) if films.get(film, {}).get("year", 0) >= 2010]
        if rng.random() < (0.7 if len(recent) > 3 else 0.1):
            test.record_purchase(user, listed.recommendations[0].item_id, listed.list_id)
            bought[listed.variant] += 1
    wait_for(lambda: sum(variant.lists for variant in client.admin.results("shelf").variants) == 2 * 150)

    results = test.conclude()
    assert {one.name: (one.users, round(one.rate * one.users)) for one in results.variants} == {
        name: (shown[name], bought[name]) for name in ("plain", "recent")
    }
    assert results.winner == "recent"
    [kept] = client.admin.scenario("shelf").variants
    assert (kept.share, len(kept.options.boost)) == (1, 1)
