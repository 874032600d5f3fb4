"""Every page, on the demo's data."""

import math
import re

import pytest
from playwright.sync_api import expect

from priorly.service.store import trainings
from tests.deployment import wait_for
from tests.service.dashboard.site import MARKUP, button, card, stat
from tests.shop import purchases


def listed(page):
    return page.locator(".forest > ol > li > .row .name a")


def titles(site, **request):
    return [entry["title"] for entry in site.call("POST", "/v1/recommendations", request)["recommendations"]]


def tabs(page):
    return page.get_by_role("navigation", name="Pages").get_by_role("link")


def test_a_key_in_the_link_leaves_the_address_and_stays_in_the_tab(site, page):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    site.open(page, "try")
    expect(listed(page)).to_have_count(8)
    assert page.url == f"{site.url}/#try"
    assert all(address.startswith(site.url) and site.key not in address for address in addresses)
    assert page.evaluate("[Object.values(sessionStorage), localStorage.length, document.cookie]") == [[site.key], 0, ""]
    page.reload()
    button(page, "Sign out").click()
    expect(page.get_by_label("API key")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_key_that_is_wrong_or_revoked_leads_to_the_sign_in_with_the_reason(site, page):
    page.expected = [401, 403]
    reader = site.new_key("read")
    page.goto(site.url)
    for key, reason in [(site.new_key("metrics")["key"], "role"), ("wrong “key”", "not known")]:
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(reason)
    page.get_by_label("API key").fill(f" {reader['key']} ")
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_count(8)
    site.call("DELETE", f"/v1/admin/keys/{reader['id']}")
    tabs(page).last.click()
    expect(page.get_by_role("alert")).to_contain_text("revoked")


@pytest.mark.parametrize(("role", "explanations"), [("read", 0), ("write", 10)])
def test_a_lesser_key_sees_only_what_its_role_allows(site, page, role, explanations):
    site.open(page, "training", key=site.new_key(role)["key"])
    expect(tabs(page)).to_have_text(["Try it", "Explore"])
    expect(page.get_by_role("heading", level=1)).to_have_text("Try it")
    tabs(page).last.click()
    page.get_by_label("User id").fill("user-7")
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_count(10)
    expect(page.get_by_role("button", name="Why")).to_have_count(explanations)
    expect(card(page, "Their ratings")).to_contain_text("need a write key" if role == "read" else "The ")


def test_a_link_with_a_public_key_opens_try_it_and_the_items(site, page):
    site.open(page, "try", key=site.new_key("public")["key"])
    expect(tabs(page)).to_have_text(["Try it", "Items"])
    button(page.locator(".questions li").first, "5").click()
    expect(page.get_by_role("status")).to_contain_text("after 1 rating")
    page.get_by_label("Or search for one you know").fill("Silent Witness")
    expect(page.locator(".questions").nth(1)).to_contain_text("The Silent Witness")
    listed(page).first.click()
    expect(page.locator(".similar li")).to_have_count(10)
    expect(page.get_by_role("link", name="Users", exact=True)).to_have_count(0)


def test_a_visitors_ratings_change_the_list_and_narrow_it_and_are_not_stored(site, page):
    page.emulate_media(reduced_motion="no-preference")
    before = site.call("GET", "/v1/admin/status")
    site.open(page, "try")
    expect(listed(page)).to_have_text(titles(site, n=8))
    ratings = []
    for _ in range(6):
        question = page.locator(".questions li").first
        item = question.get_attribute("data-item")
        rating = 5 if {"comedy", "mystery"} & set(site.call("GET", f"/v1/items/{item}")["features"]["genres"]) else 3
        ratings.append({"item_id": item, "rating": rating})
        button(question, str(rating)).click()
        expect(question).not_to_have_attribute("data-item", item)
    expect(page.get_by_role("status")).to_contain_text("narrower after 6 ratings")
    expect(listed(page)).to_have_text(titles(site, n=8, ratings=ratings))
    assert titles(site, n=8, ratings=ratings) != titles(site, n=8)

    listed(page).first.click()
    expect(page.get_by_role("heading", name="Similar items")).to_be_visible()
    page.go_back()
    page.get_by_role("button", name="Take back").first.click()
    expect(listed(page)).to_have_text(titles(site, n=8, ratings=ratings[1:]))
    button(page, "Start again").click()
    expect(listed(page)).to_have_text(titles(site, n=8))
    after = site.call("GET", "/v1/admin/status")
    assert (after["ratings"], after["users"]) == (before["ratings"], before["users"])


def test_a_visitor_can_rate_and_skip_by_keyboard_alone(site, page):
    site.open(page, "try")
    question = page.locator(".questions li").first
    first = question.get_attribute("data-item")
    for key in ("Tab", "Enter", "Tab", "Enter"):  # past the masthead, and then skip
        page.keyboard.press(key)
    expect(question).not_to_have_attribute("data-item", first)
    second = question.get_attribute("data-item")
    for key in ("Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Take back 2 for")).to_have_count(1)
    expect(question).not_to_have_attribute("data-item", second)
    expect(button(question, "2")).to_be_focused()


def test_each_interval_is_drawn_where_the_api_puts_it(site, page):
    site.open(page, "explore", user="user-7", strategy="popular")
    entries = site.call("GET", "/v1/users/user-7/recommendations?strategy=popular")["recommendations"]
    expect(listed(page)).to_have_text([entry["title"] for entry in entries])
    for entry, track in zip(entries, page.locator(".forest li .track").all(), strict=True):
        whole = track.bounding_box()
        error = math.sqrt(entry["variance"])
        for part, ends in {
            "whisker": (entry["low"], entry["high"]),
            "band": (max(entry["rating"] - error, 1), min(entry["rating"] + error, 5)),
        }.items():
            box = track.locator(f".{part}").bounding_box()
            drawn = [1 + 4 * (x - whole["x"]) / whole["width"] for x in (box["x"], box["x"] + box["width"])]
            assert drawn == pytest.approx(ends, abs=0.06)


def test_a_users_list_follows_the_strategy_and_explains_itself(site, page):
    site.open(page, "explore")
    expect(page.get_by_label("User id")).to_have_value("user-1")
    page.get_by_role("radio", name="Safe").check()
    expect(listed(page)).to_have_text(titles(site, user_id="user-1", strategy="safe"))
    page.reload()
    expect(page.get_by_role("radio", name="Safe")).to_be_checked()

    page.get_by_role("button", name="Why").first.click()
    expect(page.locator(".why .value")).to_have_count(8)
    *terms, total = (float(text.replace("−", "-")) for text in page.locator(".why .value").all_inner_texts())
    assert sum(terms) == pytest.approx(total, abs=0.04)
    assert total == pytest.approx(float(page.locator(".forest li .value b").first.inner_text()), abs=0.011)

    ratings = card(page, "Their ratings")
    expect(ratings.get_by_role("listitem")).to_have_count(12)
    button(ratings, "Show more").click()
    expect(ratings.get_by_role("listitem")).to_have_count(24)


def test_items_can_be_searched_and_lead_to_similar_ones(site, page):
    site.open(page, "items")
    page.get_by_role("searchbox").fill("llama WORST")
    found = card(page, "Catalogue").get_by_role("link")
    expect(found).to_have_text([re.compile("The Worst Llama")])
    found.click()
    [item] = site.call("GET", "/v1/items?q=worst+llama")["items"]
    similar = site.call("GET", f"/v1/items/{item['item_id']}/similar")["items"]
    expect(card(page, item["title"]).get_by_role("link")).to_have_text([entry["title"] for entry in similar])


def test_ids_titles_and_features_that_look_like_html_stay_text(site, page):
    site.open(page, "explore", user=MARKUP)
    expect(page.get_by_label("User id")).to_have_value(MARKUP)
    page.get_by_role("button", name="Why").first.click()
    expect(page.locator(".why").first).to_contain_text(f"Gave 5 to {MARKUP}")
    card(page, "Their ratings").get_by_role("link", name=MARKUP).click()
    expect(card(page, MARKUP).locator("h2, dt, dd")).to_have_text([MARKUP, "id", MARKUP, MARKUP, MARKUP])

    page.get_by_role("link", name="Try it").click()
    expect(listed(page)).to_have_count(8)
    page.get_by_role("searchbox").fill("<img")
    button(page.get_by_role("group", name=f"Rate {MARKUP}").last, "4").click()
    expect(page.locator(".given .chip span")).to_have_text(MARKUP)
    assert page.locator("img").count() == 0


def test_the_browser_itself_refuses_markup(site, page):
    site.open(page, "try")
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>bold</b>'")
    wait_for(lambda: page.evaluate("1") and any(error.startswith("CSP") for error in page.errors))
    page.errors.clear()


def test_the_overview_shows_the_counts_the_figures_and_three_plots(site, page):
    site.rate([("newcomer", f"film-{number}", 4) for number in range(1, 6)])
    status = wait_for(lambda: (status := site.call("GET", "/v1/admin/status"))["live_error"] and status)
    report = status["model"]["report"]
    site.open(page, "overview")
    expect(stat(page, "Ratings")).to_have_text(f"{status['ratings']:,}")
    expect(stat(page, "Live model")).to_have_text(f"No. {status['model']['version']}")
    figures = card(page, "On held-out ratings").locator(".widths b").all_inner_texts()
    expected = [report[whose][figure] for figure in ("rmse", "mae") for whose in ("held_out", "baseline")]
    assert list(map(float, figures)) == pytest.approx(expected, rel=0.005)
    plots = {
        "Learning curve": report["curve"],
        "Calibration": report["calibration"],
        "Live error": status["live_error_by_hour"],
    }
    for title, points in plots.items():
        assert points
        expect(page.get_by_role("img", name=title).locator("circle")).to_have_count(len(points))


def test_the_overview_of_a_model_of_picks_alone_shows_no_figures_on_ratings(empty_site, page):
    rows = purchases()
    empty_site.call("POST", "/v1/interactions", {"interactions": rows})
    empty_site.train()
    empty_site.open(page, "overview")
    expect(stat(page, "Interactions")).to_have_text(f"{len(rows):,}")
    expect(card(page, "A model of picks alone")).to_contain_text(f"{len(rows):,} interactions and no ratings")
    expect(card(page, "On held-out ratings")).to_have_count(0)


def test_a_training_is_followed_from_the_queue_to_its_failure_and_another_is_cancelled(site, page):
    site.open(page, "training")
    latest = page.get_by_role("table", name="History").locator("tbody tr").first
    button(page, "Train now").click()
    expect(page.get_by_role("heading", name="Waiting for a worker")).to_be_visible()
    with site.database.writing() as connection:
        lease = trainings.claim(connection, 600)
        trainings.renew(connection, lease, 600, "calibrating", 0.4)
    expect(page.get_by_role("heading", name="Calibrating")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "0.4")
    with site.database.writing() as connection:
        trainings.fail(connection, lease, MARKUP)
    expect(latest).to_contain_text(MARKUP)

    button(page, "Train now").click()
    button(page, "Cancel").click()
    expect(latest).to_contain_text("cancelled")


def test_a_new_model_appears_and_can_be_rolled_back(site, page):
    site.open(page, "training")
    before = site.call("GET", "/v1/about")["model_version"]
    live = page.get_by_role("table", name="Models").get_by_role("row").filter(has=page.locator(".live"))
    page.get_by_label("Quick and rougher").check()
    button(page, "Train now").click()
    expect(button(page, "Cancel")).to_be_visible()
    assert site.call("GET", "/v1/admin/status")["training"]["quick"]
    expect(live).to_contain_text(f"No. {site.train()}")
    button(page, f"Roll back: model {before}").click()
    expect(live).to_contain_text(f"No. {before}")
    assert site.call("GET", "/v1/about")["model_version"] == before


def test_every_page_fits_a_small_phone(site, page):
    page.set_viewport_size({"width": 320, "height": 640})
    last_parts = {"try": ".forest li", "overview": ".chart svg", "explore": ".forest li", "items": ".similar"}
    for name, part in (last_parts | {"training": "table", "import": ".drop"}).items():
        site.open(page, name, item=MARKUP)
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320, name


def test_the_colours_follow_the_system(site, page):
    def brightness(name):
        colour = page.evaluate("(name) => getComputedStyle(document.body)[name]", name)
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    page.goto(site.url)
    assert brightness("backgroundColor") > 220 > 50 > brightness("color")
    page.emulate_media(color_scheme="dark")
    assert brightness("color") > 220 > 50 > brightness("backgroundColor")
