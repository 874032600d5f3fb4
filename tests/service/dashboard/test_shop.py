"""A shop with no ratings, on PostgreSQL, behind nginx and under a path prefix."""

import re

import pytest
from playwright.sync_api import expect

from tests import shop
from tests.deployment import wait_for
from tests.service.dashboard.firefox import open_firefox
from tests.service.dashboard.site import button, card, listed, open_site, stat, titles


@pytest.fixture(scope="module")
def site(chromium, new_database_url, tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("shop"), new_database_url("postgresql"), is_proxied=True) as site:
        site.call("POST", "/v1/items", {"items": shop.catalogue()})
        site.call("POST", "/v1/interactions", {"interactions": shop.purchases()})
        site.train()
        yield site


def test_the_overview_judges_the_lists_and_shows_no_figures_on_ratings(site, page):
    status = site.call("GET", "/v1/admin/status")
    site.open(page, "overview")
    expect(stat(page, "Interactions")).to_have_text(f"{status['interactions']:,}")
    verdicts = card(page, "Is it working?").get_by_role("heading", level=3)
    expect(verdicts).to_have_text(["Lists beat the best-sellers", "It predicts no ratings"])
    expect(page.get_by_role("main")).not_to_contain_text("RMSE")


def test_a_visitor_views_and_adds_to_a_cart(site, page):
    site.open(page, "try", key=site.new_key("public")["key"])
    page.get_by_role("searchbox").fill("nóir-1")
    found = page.locator(".questions").nth(1)
    expect(found.locator("b")).to_have_text(["Noir-1", "Noir-10", "Noir-11", "Noir-12"])
    button(page, "Show more").click()
    button(found.get_by_role("group", name="Noir-13"), "View").click()
    for kind in ("viewed", "wanted"):
        page.get_by_label("What you did with Noir-13").select_option(kind)
        session = {"interactions": [{"item_id": "noir-13", "kind": kind}], "exclude": ["noir-13"]}
        expect(listed(page)).to_have_text(titles(site, n=8, **session))
    expect(page.locator(".forest li .meter").first).to_be_visible()
    expect(page.locator(".forest li .track").first).to_be_hidden()
    button(page, "Add to cart").first.click()
    expect(page.get_by_role("status")).to_contain_text("after 2 interactions")


def test_a_users_list_is_explained_by_their_purchases_and_an_open_reason_is_renewed(site, page):
    site.open(page, "explore", user="shopper")
    expect(page.get_by_role("radio", name="Safe")).to_have_count(0)
    expect(card(page, "Their interactions")).to_contain_text("no interactions")
    page.get_by_role("radio", name="Newest").check()
    button(page, "Why Musical-29?").click()
    expect(page.locator(".why:visible")).to_contain_text("Nothing that this user did")

    for item in ("musical-3", "musical-4", "musical-5"):
        shop.interact(site.server, "shopper", item, "consumed")
    page.get_by_role("radio", name="Newest").dispatch_event("change")
    reasons = site.call("GET", "/v1/users/shopper/explanations/musical-29")["reasons"]
    assert reasons
    expect(page.locator(".reasons li")).to_have_text([f"bought {reason['title']}" for reason in reasons])
    page.get_by_role("radio", name="Trending").check()
    expect(listed(page)).to_have_text(titles(site, user_id="shopper", strategy="trending"))


def test_rules_are_previewed_and_kept_and_an_experiment_runs_to_its_winner(site, page):
    page.expected = [422]
    page.on("dialog", lambda dialog: dialog.accept())
    site.open(page, "scenarios")
    page.get_by_label("New scenario").fill("home/top")
    button(page, "Create").click()
    page.get_by_label("For the user").fill("2")
    page.get_by_label("Only items where").fill("colour=red")
    expect(card(page, "Preview").get_by_role("alert")).to_contain_text("colour")
    page.get_by_label("Only items where").fill("year>=1960\ngenres=musical")
    page.get_by_label("Length").fill("3")
    button(page, "Add a boost").click()
    button(page, "Add a pin").click()
    page.get_by_label("Pin the item").fill("musical-20")
    options = {"n": 3, "where": ["year>=1960", "genres=musical"], "pin": [{"item_id": "musical-20", "place": 1}]}
    expect(listed(page)).to_have_text(titles(site, user_id="2", **options))
    page.reload()
    expect(listed(page)).to_have_text(titles(site, user_id="2", **options))
    assert site.call("GET", "/v1/admin/scenarios")["scenarios"] == []

    button(page, "Compare with another variant").click()
    page.get_by_label("Variant’s name").fill("popular")
    page.get_by_label("Order").select_option("popular")
    button(page, "Start the experiment").click()
    experiment, route = card(page, "Experiment"), "/v1/admin/scenarios/home%2Ftop"
    expect(experiment).to_contain_text("No user has been shown")
    expect(page.get_by_role("radio", name="Bought")).to_be_checked()
    default, popular = site.call("GET", route)["variants"]
    assert default["options"].items() >= (options | {"strategy": "best", "boost": []}).items()
    assert popular["options"] == default["options"] | {"strategy": "popular"}

    batch = {"user_ids": [f"new-{number}" for number in range(300)], "scenario": "home/top"}
    lists = site.call("POST", "/v1/recommendations/batch", batch)["lists"]
    wait_for(lambda: sum(variant["users"] for variant in site.call("GET", f"{route}/results")["variants"]) == 300)
    views = [
        {"user_id": one["user_id"], "item_id": "musical-20", "kind": "viewed"}
        for one in lists
        if one["variant"] == "popular"
    ]
    site.call("POST", "/v1/interactions", {"interactions": views})
    page.get_by_role("radio", name="Viewed").check()
    expect(experiment).to_contain_text("popular wins: 100.0% of its users viewed something from it, against 0.0%")
    expect(experiment.get_by_role("img")).to_have_count(2)
    button(experiment, "Keep popular").click()
    expect(experiment).to_have_count(0)
    assert [variant["options"] for variant in site.call("GET", route)["variants"]] == [popular["options"]]
    button(page, "Delete").click()
    expect(page.get_by_role("main")).to_contain_text("no scenarios yet")


def test_a_list_that_hangs_or_fails_gives_way_to_the_reason_and_comes_back(site, page):
    page.expected = ["ERR_FAILED"]
    page.clock.install()
    site.open(page, "explore", user="2")
    expect(listed(page)).to_have_count(10)
    hanging = []
    page.route("**/v1/recommendations", lambda route: hanging.append(route))
    page.get_by_role("radio", name="Newest").check()
    expect(page.locator(".forest")).to_have_css("opacity", "0.4")
    hanging.pop().abort()
    expect(card(page, "Recommendations").get_by_role("alert")).to_contain_text("cannot be reached. Trying again")
    expect(listed(page)).to_have_count(0)
    page.unroute("**/v1/recommendations")
    page.clock.fast_forward(2_000)
    expect(listed(page)).to_have_text(titles(site, user_id="2", strategy="newest"))
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_request_that_gets_no_answer_is_given_up(site, page):
    page.add_init_script(
        "const { set } = Object.getOwnPropertyDescriptor(XMLHttpRequest.prototype, 'timeout');"
        "Object.defineProperty(XMLHttpRequest.prototype, 'timeout', { set(time) { set.call(this, time / 100) } })"
    )
    page.route("**/v1/about", lambda route: None)
    site.open(page, "overview")
    expect(page.get_by_role("alert")).to_contain_text("no answer in 30 seconds")


def test_the_overview_says_that_it_is_stale_for_as_long_as_an_outage_lasts(site, page):
    page.expected = [502]
    page.clock.install()
    site.open(page, "overview")
    expect(stat(page, "Items")).to_have_text("60")
    page.route("**/v1/admin/status", lambda route: route.fulfill(status=502))
    page.clock.fast_forward(10_000)
    expect(page.get_by_role("alert")).to_contain_text(re.compile("502.*What is below is from"))
    expect(page.locator(".stale")).to_contain_text("Is it working?")
    page.unroute("**/v1/admin/status")
    page.clock.fast_forward(2_000)
    expect(page.locator(".stale, [role=alert]")).to_have_count(0)


def test_back_returns_to_the_user_and_the_item_before_and_a_phone_shows_what_was_tapped(site, page):
    page.set_viewport_size({"width": 360, "height": 640})
    site.open(page, "explore", user="1")
    button(page, "2").click()
    page.go_back()
    expect(listed(page)).to_have_text(titles(site, user_id="1"))
    first = listed(page).first.inner_text()
    listed(page).first.click()
    expect(page.get_by_role("heading", name=first, exact=True)).to_be_in_viewport()
    last = card(page, "Catalogue").get_by_role("link").filter(has_not_text=first).last
    second = last.inner_text()
    last.click()
    expect(page.get_by_role("heading", name=second, exact=True)).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_role("heading", name=first, exact=True)).to_be_in_viewport()


def test_every_page_works_in_firefox(site, tmp_path):
    (users := tmp_path / "users.csv").write_text("customer_id,age\nfox,31\n")
    with open_firefox(tmp_path) as firefox:
        site.open(firefox, "try")
        firefox.click("Add to cart")
        firefox.wait_for_text("after 1 interaction")
        for name, says in {"overview": "Is it working?", "training": "succeeded", "items": "Similar items"}.items():
            site.open(firefox, name)
            firefox.wait_for_text(says)
        site.open(firefox, "scenarios", name="new")
        firefox.type("//label[span = 'Length']/input", "3")
        firefox.find("//div[contains(@class, 'forest')]/ol[count(li) = 3]")
        site.open(firefox, "explore", user="2")
        firefox.click("Why?")
        firefox.wait_for_text("Because they")
        site.open(firefox, "import")
        firefox.type("//input[@type = 'file']", str(users))
        firefox.wait_for_text("customer_id")
        firefox.click("Import")
        firefox.wait_for_text("users.csv is imported")
    assert site.call("GET", "/v1/users/fox")["features"] == {"age": 31}
