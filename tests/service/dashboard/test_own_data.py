"""From an empty service to one's own data, on whatever scale."""

import os

import numpy as np
from playwright.sync_api import expect

from tests.service.dashboard.site import MARKUP, button, card, stat


def choose_file(page, text, name="<b>.csv"):
    page.get_by_label("File", exact=True).set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    )


def reading(page, column):
    return page.get_by_label(f"Read {column} as")


def store(page):
    button(page, "Import").click()
    expect(card(page, "Result")).to_contain_text("is imported")


def test_the_first_steps_lead_from_an_empty_service_through_previewed_imports_to_titles(empty_site, page, tmp_path):
    site, page.expected = empty_site, [422]
    for name, says in {"try": "no model yet", "items": "no items yet", "training": "No model has been"}.items():
        site.open(page, name)
        expect(page.get_by_role("main")).to_contain_text(says)
    site.open(page, "overview")
    card(page, "What to do next").get_by_role("link", name="Import a file").click()
    result = card(page, "Result")

    choose_file(page, "who,what,stars\nann,a,9\nann,b,2\nbob,a,10\nbob,b,<i>\n")
    expect(page.get_by_role("table", name="First rows")).to_contain_text("<i>")
    expect(page.get_by_role("alert")).to_contain_text("Name the columns with the menus above the columns.")
    for column, role in {"who": "user", "what": "item"}.items():
        reading(page, column).select_option(role)
    expect(reading(page, "stars")).to_have_value("rating")
    button(page, "Import").click()
    expect(result.get_by_role("alert")).to_contain_text("<i>")
    expect(result).not_to_contain_text("parameter")
    button(result, "“Set the service’s scale: 1:10”").click()
    page.get_by_role("checkbox", name="Leave out bad rows").check()
    button(page, "Check only").click()
    expect(result).to_contain_text("<b>.csv was checked, and nothing was stored")
    assert site.call("GET", "/v1/admin/status")["ratings"] == 0
    store(page)
    page.reload()
    expect(stat(result, "New")).to_have_text("3")
    expect(stat(result, "Skipped")).to_have_text("1")
    assert site.call("GET", "/v1/about")["scale"] == {"low": 1, "high": 10}

    training = site.call("POST", "/v1/admin/trainings")
    site.call("POST", f"/v1/admin/trainings/{training['id']}/cancel")
    result.get_by_role("link", name="See what to do next").click()
    expect(card(page, "What to do next")).to_contain_text("was cancelled")
    expect(page.get_by_role("main")).not_to_contain_text("within seconds")
    # Three ratings are too few to hold any out, which every page must bear.
    site.train()
    expect(card(page, "Is it working?")).to_contain_text("too few ratings")
    expect(page.locator(".steps li:not(.done) h3")).to_have_text(["Bring the items’ titles"])

    page.get_by_role("link", name="Import your catalogue").click()
    choose_file(page, 'item_id,title,size\na,"{}",38\nb,Bee,40\n'.format(MARKUP.replace('"', '""')))
    expect(page.get_by_role("radio", name="Items")).to_be_checked()
    expect(reading(page, "size")).to_have_value("number")
    reading(page, "size").select_option("label")
    store(page)
    expect(result).to_contain_text("size (label)")
    site.open(page, "overview")
    expect(card(page, "What to do next")).to_contain_text("Put a list on your site")

    site.open(page, "import")
    expect(result).to_contain_text("size (label)")
    (file := tmp_path / "orders.csv").write_text("customer_id,product_id\n" + "cy,\n" * 7 + "cy,a\n")
    page.get_by_label("File", exact=True).set_input_files(file)
    expect(page.get_by_role("radio", name="Interactions")).to_be_checked()
    button(page, "“Every row is: A purchase”").click()
    button(page, "Import").click()
    with page.expect_download() as download:
        button(result, "this download").click()
    assert download.value.path().read_text().count("the item is missing") == 7
    page.get_by_role("checkbox", name="Leave out bad rows").check()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    file.write_text("customer_id,product_id,event\ncy,a,view\n")
    os.utime(file, (0, 1e9))
    button(page, "Import").click()
    expect(result).to_contain_text("has changed or moved since you chose it")
    page.get_by_label("File", exact=True).set_input_files(file)
    expect(reading(page, "event")).to_have_value("interaction")
    expect(page.get_by_role("checkbox", name="Leave out bad rows")).not_to_be_checked()
    store(page)
    assert [row["kind"] for row in site.call("GET", "/v1/users/cy/interactions")["interactions"]] == ["viewed"]


def test_a_visitor_can_rate_on_any_scale(empty_site, page):
    rng = np.random.default_rng(0)
    scales = [
        (np.arange(1, 11) / 2, [f"{level / 2:g}" for level in range(1, 11)]),
        (np.arange(11), [str(level) for level in range(11)]),
        (np.array([-1, 1]), ["Dislike", "Like"]),
        (np.arange(0, 101, 5), ["Rate 50"]),
        (np.linspace(-10, 10, 2001), ["Rate 0"]),
    ]
    page.set_viewport_size({"width": 360, "height": 740})
    for levels, buttons in scales:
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
        expect(page.get_by_label("Your rating of")).to_have_value(f"{levels[-1]:g}")
        expect(page.get_by_role("status")).to_contain_text("after 1 rating")
        ticks = page.locator(".axis .tick").all_inner_texts()
        assert len(ticks) >= 2
        assert all(levels[0] <= float(tick.replace("−", "-")) <= levels[-1] for tick in ticks)
        assert "NaN" not in page.get_by_role("main").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        button(page, "Start again").click()


def test_a_site_of_ratings_alone_reads_its_experiment_by_likes_and_a_price_has_its_name(empty_site, page):
    empty_site.rate([("ann", "kettle", 5)])
    item = {"title": "Kettle", "features": {"brand": "Brill", "price": 12.75, "year": 2020}}
    empty_site.call("PUT", "/v1/items/kettle", item)
    variants = [{"name": name, "share": 0.5} for name in ("one", "other")]
    empty_site.call("PUT", "/v1/admin/scenarios/home", {"variants": variants})
    empty_site.open(page, "scenarios")
    expect(page.get_by_role("radio", name="Rated highly")).to_be_checked()
    empty_site.open(page, "items")
    expect(page.get_by_text("Brill · price 12.75 · 2020")).to_be_visible()
