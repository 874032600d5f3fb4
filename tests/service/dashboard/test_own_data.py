"""From an empty service to one's own data, on whatever scale."""

import numpy as np
from playwright.sync_api import expect

from tests.service.dashboard.site import MARKUP, button, card, stat


def upload(page, text, action="Import"):
    file = {"name": "<b>.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    button(page, action).click()


def test_an_empty_service_leads_to_an_import_which_reports_its_errors_and_its_counts(empty_site, page):
    page.expected = [422]
    for name, says in {"try": "no model yet", "items": "no items yet", "training": "No model has been"}.items():
        empty_site.open(page, name)
        expect(page.get_by_role("main")).to_contain_text(says)
    empty_site.open(page, "overview")
    card(page, "What to do next").get_by_role("link", name="Import a file").click()
    result = card(page, "Result")

    ratings = "user_id,item_id,rating\nann,a,9\nann,b,2\nbob,a,7\nbob,b,<i>\n"
    page.get_by_text("Options").click()
    page.locator("[name=scale]").fill("1:10")
    upload(page, ratings)
    expect(result.get_by_role("alert")).to_contain_text("<i>")
    page.get_by_label("Leave out bad rows").check()
    upload(page, ratings, "Check only")
    expect(result).to_contain_text("<b>.csv was checked, and nothing was stored")
    assert empty_site.call("GET", "/v1/admin/status")["ratings"] == 0
    upload(page, ratings)
    expect(result).to_contain_text("is imported")
    expect(stat(result, "New")).to_have_text("3")
    expect(stat(result, "Skipped")).to_have_text("1")
    assert empty_site.call("GET", "/v1/about")["scale"] == {"low": 1, "high": 10}

    page.get_by_role("radio", name="Items").check()
    upload(page, 'item_id,title,year\na,"{}",1999\n'.format(MARKUP.replace('"', '""')))
    expect(result).to_contain_text("year (number)")

    empty_site.open(page, "explore", user="somebody")
    expect(card(page, "Recommendations")).to_contain_text("from the scale alone")
    expect(card(page, "Recommendations")).to_contain_text(MARKUP)

    # Three ratings are too few to hold any out, which every page must bear.
    empty_site.train()
    empty_site.open(page, "overview")
    expect(card(page, "On held-out ratings")).to_contain_text("Too few ratings")


def test_a_visitor_can_rate_on_any_scale(empty_site, page):
    rng = np.random.default_rng(0)
    scales = [
        (np.arange(1, 11) / 2, [f"{level / 2:g}" for level in range(1, 11)], "5"),
        (np.arange(11), [str(level) for level in range(11)], "10"),
        (np.array([-1, 1]), ["Dislike", "Like"], "Like"),
        (np.arange(0, 101, 5), ["Rate 50"], "100"),
        (np.linspace(-10, 10, 2001), ["Rate 0"], "10"),
    ]
    page.set_viewport_size({"width": 360, "height": 740})
    for levels, buttons, highest in scales:
        empty_site.call("PUT", "/v1/admin/scale", {"low": -100, "high": 100})
        values = rng.permutation(np.resize(rng.permutation(levels), 240)).tolist()
        empty_site.rate([(row // 12, row % 12, value) for row, value in enumerate(values)])
        empty_site.call("PUT", "/v1/admin/scale", {"low": float(levels[0]), "high": float(levels[-1])})
        empty_site.train()

        page.goto("about:blank")
        empty_site.open(page, "try")
        control = page.locator(".questions").get_by_role("group").first
        expect(control.get_by_role("button")).to_have_text(buttons)
        if len(buttons) == 1:
            control.get_by_role("slider").press("End")
        control.get_by_role("button").last.click()
        expect(page.locator(".given .chip b")).to_have_text(highest)
        expect(page.get_by_role("status")).to_contain_text("after 1 rating")
        ticks = page.locator(".axis .tick").all_inner_texts()
        assert len(ticks) >= 2
        assert all(levels[0] <= float(tick.replace("−", "-")) <= levels[-1] for tick in ticks)
        assert "NaN" not in page.get_by_role("main").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
