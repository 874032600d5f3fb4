"""Every page, on the demo's data."""

import math
import re

import pytest
from playwright.sync_api import expect

from priorly.service.store import trainings
from tests.deployment import wait_for
from tests.service.dashboard.site import MARKUP, button, card, listed, stat, titles
from tests.shop import escape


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
    expect(page.get_by_role("heading", level=1)).to_have_text("Training")
    expect(page.get_by_role("main")).to_contain_text(f"needs the role admin, and this key has the role {role}")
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


def test_a_visitors_ratings_change_the_list_outlast_a_reload_and_are_not_stored(site, page):
    page.emulate_media(reduced_motion="no-preference")
    before = site.call("GET", "/v1/admin/status")
    site.open(page, "try")
    expect(listed(page)).to_have_text(titles(site, n=8))
    ratings = []
    for _ in range(3):
        question = page.locator(".questions li").first
        item = question.get_attribute("data-item")
        rating = 5 if {"comedy", "mystery"} & set(site.call("GET", f"/v1/items/{item}")["features"]["genres"]) else 3
        ratings.append({"item_id": item, "rating": rating})
        button(question, str(rating)).click()
        expect(question).not_to_have_attribute("data-item", item)
    expect(page.get_by_role("status")).to_contain_text("changed after 3 ratings")
    expect(listed(page)).to_have_text(titles(site, n=8, ratings=ratings))
    assert titles(site, n=8, ratings=ratings) != titles(site, n=8)

    listed(page).first.click()
    expect(page.get_by_role("heading", name="Similar items")).to_be_visible()
    page.go_back()
    page.reload()
    page.get_by_label("Your rating of").last.select_option("1")
    ratings[-1]["rating"] = 1
    expect(listed(page)).to_have_text(titles(site, n=8, ratings=ratings))
    page.get_by_role("button", name="Take back").first.dblclick(delay=60)
    expect(listed(page)).to_have_text(titles(site, n=8, ratings=ratings[1:]))
    button(page, "Start again").click()
    expect(listed(page)).to_have_text(titles(site, n=8))
    after = site.call("GET", "/v1/admin/status")
    assert (after["ratings"], after["users"]) == (before["ratings"], before["users"])


def test_a_visitor_can_rate_and_skip_by_keyboard_alone(site, page):
    site.open(page, "try")
    question = page.locator(".questions li").first
    first = question.get_attribute("data-item")
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):  # past the masthead and the switch, and then skip
        page.keyboard.press(key)
    expect(question).not_to_have_attribute("data-item", first)
    second = question.get_attribute("data-item")
    for key in ("Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_label("Your rating of")).to_have_value("2")
    expect(question).not_to_have_attribute("data-item", second)
    expect(button(question, "2")).to_be_focused()


def test_a_double_tap_answers_one_question_and_a_skip_can_be_undone(site, page):
    site.open(page, "try")
    question = page.locator(".questions li").first
    first, box = question.get_attribute("data-item"), button(question, "4").bounding_box()
    # The page's timers stand still, so the second tap comes at once however slow the machine is.
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
    for _ in range(2):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        expect(question).not_to_have_attribute("data-item", first)
    page.clock.resume()
    second = question.get_attribute("data-item")
    question.get_by_role("button", name="Skip").click()
    expect(page.locator(".given .chip")).to_have_count(2)
    page.locator(".given .chip", has_text="Skipped").get_by_role("button").click()
    expect(page.locator(".given .chip")).to_have_count(1)
    expect(question).to_have_attribute("data-item", second)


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
    expect(page.locator(".why .row")).to_have_count(5)
    stranger, total, *terms = (
        float(text.replace("−", "-")) for text in page.locator(".why :is(h3 b, .value)").all_inner_texts()
    )
    assert stranger + sum(terms) == pytest.approx(total, abs=0.04)
    assert total == pytest.approx(float(page.locator(".forest li .value b").first.inner_text()), abs=0.011)
    item = site.call("GET", "/v1/users/user-1/recommendations?strategy=safe")["recommendations"][0]["item_id"]
    [unrated] = site.call("GET", "/v1/users/nobody/predictions", params={"item_id": item})["predictions"]
    assert stranger == pytest.approx(unrated["rating"], abs=0.011)
    reasons = site.call("GET", f"/v1/users/user-1/explanations/{escape(item)}")["reasons"]
    expect(page.locator(".reasons a")).to_have_text([reason["title"] for reason in reasons[:3]])

    ratings = card(page, "Their ratings")
    expect(ratings.get_by_role("listitem")).to_have_count(8)
    button(ratings, "Show more").click()
    expect(ratings.get_by_role("listitem")).to_have_count(16)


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


def test_the_overview_has_verdicts_and_then_the_counts_the_figures_and_three_plots(site, page):
    site.rate([("newcomer", f"film-{number}", 4) for number in range(1, 6)])
    status = wait_for(lambda: (status := site.call("GET", "/v1/admin/status"))["live_error"] and status)
    report = status["model"]["report"]
    site.open(page, "overview")
    expect(stat(page, "Ratings")).to_have_text(f"{status['ratings']:,}")
    expect(stat(page, "Live model")).to_have_text(f"No. {status['model']['version']}")
    verdicts = card(page, "Is it working?")
    expect(verdicts.get_by_role("heading", level=3)).to_have_text(
        ["Lists beat the best-sellers", "Predictions beat plain averages", "Its confidence is true"]
    )
    expect(verdicts).to_contain_text(
        re.compile(f"off by {report['held_out']['mae']:.2f} stars.*off by {report['baseline']['mae']:.2f}")
    )
    assert report["picks"]["hit_rate"] > report["picks"]["popularity_hit_rate"] > 10 / status["items"]
    expect(verdicts).to_contain_text(f"in their top ten {report['picks']['hit_rate'] + 1e-9:.0%} of the time")
    assert 0.8 < report["held_out"]["rmse"] < 1, "the demo is as noisy as real ratings"
    _, *figures, _ = page.get_by_role("row", name="RMSE").get_by_role("cell").all_inner_texts()
    assert list(map(float, figures)) == pytest.approx(
        [report[whose]["rmse"] for whose in ("held_out", "baseline")], rel=0.005
    )
    plots = {
        "Learning curve": report["curve"],
        "Calibration": report["calibration"],
        "Live error": status["live_error_by_hour"],
    }
    for title, points in plots.items():
        assert points
        expect(page.get_by_role("img", name=title).locator("circle")).to_have_count(len(points))


def test_the_overview_says_when_a_model_is_no_good(site, page):
    status = site.call("GET", "/v1/admin/status")
    status["model"]["report"]["held_out"] |= {"mae": 2, "variance_ratio": 2.25}
    status["model"]["report"]["picks"] = {"personal": False}
    page.route("**/v1/admin/status", lambda route: route.fulfill(json=status))
    site.open(page, "overview")
    expect(page.locator(".verdicts .doubtful")).to_contain_text(
        ["not personal", "trail plain", "50% larger than it says"]
    )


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

    button(page, "Train now").dblclick()
    expect(button(page, "Train now")).to_be_disabled()
    button(page, "Cancel").hover()
    page.mouse.down()
    with site.database.writing() as connection:
        trainings.claim(connection, 600)
    page.wait_for_event("requestfinished", lambda request: request.url.endswith("/models"))
    page.mouse.up()
    expect(page.get_by_role("table", name="History").locator(".badge").nth(1)).to_have_text("failed")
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
    expect(live).to_contain_text("Not comparable")
    button(page, f"Roll back: model {before}").click()
    expect(live).to_contain_text(f"No. {before}")
    assert site.call("GET", "/v1/about")["model_version"] == before


def test_every_page_fits_a_small_phone(site, page):
    page.set_viewport_size({"width": 320, "height": 640})
    last_parts = {"try": ".forest li", "overview": ".chart svg", "explore": ".forest li", "items": ".similar"}
    for name, part in (last_parts | {"training": "table", "import": ".drop", "scenarios": ".forest li"}).items():
        site.open(page, name, item=MARKUP, name="new")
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
