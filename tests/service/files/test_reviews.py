import json

import pytest

from tests.service.files.service import json_lines
from tests.service.files.shops import SHOPIFY_ORDERS, SHOPIFY_PRODUCTS, WOOCOMMERCE_PRODUCTS

# Each has a review by Ann, one that is not published, and two by guests with one name and no address.
REVIEWS = {
    "Shopify": (
        "product_handle,state,rating,title,author,email,body,created_at\n",
        "linen-apron,{status},{rating},Love it,{name},{email},Fine,2024-03-01 10:00:00 UTC\n",
        ("published", "unpublished"),
    ),
    "Judge.me": (
        "title,body,rating,review_date,source,curated,reviewer_name,reviewer_email,product_id,product_handle\n",
        "Love it,Fine,{rating},2024-03-01 10:00:00 UTC,web,{status},{name},{email},901,linen-apron\n",
        ("ok", "spam"),
    ),
    "Yotpo": (
        "Review ID,Review Creation Date,Review Status,Review Score,Review Title,Reviewer Display Name,Reviewer Email,"
        "Product ID,Product Handle\n",
        "1,2024-03-01T10:00:00Z,{status},{rating},Love it,{name},{email},901,linen-apron\n",
        ("Published", "Rejected"),
    ),
    "Yotpo's template": (
        "product_id,product_title,product_url,date,review_content,review_score,display_name,email,published\n",
        "901,Apron,https://x.example/products/linen-apron,2024-03-01 10:00,Fine,{rating},{name},{email},{status}\n",
        ("true", "false"),
    ),
    "WooCommerce": (
        "comment_ID,comment_post_ID,comment_author,comment_author_email,comment_date,comment_date_gmt,"
        "comment_approved,user_id,rating\n",
        "1,linen-apron,{name},{email},2024-03-01 12:00:00,2024-03-01 10:00:00,{status},0,{rating}\n",
        ("1", "0"),
    ),
    "another shop": (
        "sku,nickname,email,stars,title,status,date\n",
        "AP-S,{name},{email},{rating},Love it,{status},2024-03-01 10:00\n",
        ("Approved", "Not Approved"),
    ),
}


@pytest.mark.parametrize("source", REVIEWS)
def test_reviews_keep_people_apart_and_leave_out_the_unapproved(service, source):
    header, row, (shown, withheld) = REVIEWS[source]
    content = header + "".join(
        row.format(name=name, email=email, rating=rating, status=status)
        for name, email, rating, status in [
            ("Ann", "Ann@Example.com", 5, shown),
            ("Ads", "ads@example.com", 4, withheld),
            ("Anonymous", "", 1, shown),
            ("Anonymous", "", 1, shown),
        ]
    )
    service.load_items(SHOPIFY_PRODUCTS)
    summary = service.load(content)
    assert (summary.created, summary.unapproved, summary.skipped) == (3, 1, 1)
    assert service.ratings()["ann@example.com", "linen-apron"] == (5, "2024-03-01T10:00:00Z")
    assert {item for _, item in service.ratings()} == {"linen-apron"}
    assert service.load(content).unchanged == 3
    assert service.load(content, columns="status=").created == 1
    assert "priorly import`" in service.refusal(content, items=True)


def test_a_review_of_the_shop_itself_is_left_out(service):
    header, row, _ = REVIEWS["Yotpo"]
    row = row.format(name="Ann", email="a@example.com", rating=5, status="Published")
    content = header + row + row.replace("901,linen-apron", "yotpo_site_reviews,") + row.replace("901,linen-apron", ",")
    assert (service.load(content).ignored, len(service.ratings())) == (2, 1)


def test_a_review_goes_to_the_id_that_the_catalogue_has(service):
    service.load_items(WOOCOMMERCE_PRODUCTS)
    header, row, _ = REVIEWS["Judge.me"]
    service.load(
        header + row.format(name="Ann", email="a@example.com", rating=5, status="not-yet").replace("901", "40")
    )
    assert list(service.ratings()) == [("a@example.com", "40")]


@pytest.mark.parametrize(
    ("emails", "users"),
    [(("a@x.example", "b@x.example"), {"a@x.example", "b@x.example"}), (("a@x.example",) * 2, {"0"})],
)
def test_the_user_0_is_a_guest_only_if_it_has_several_addresses(service, emails, users):
    service.load("user_id,email,item,rating\n" + "".join(f"0,{email},i{n},3\n" for n, email in enumerate(emails)))
    assert {user for user, _ in service.ratings()} == users


@pytest.mark.parametrize(
    ("content", "options", "cause", "insist"),
    [
        (
            "reviewer_name,product_id,rating\nAnonymous,1,5\nAnonymous,2,1\nAnn,1,3\n",
            {},
            "nobody's",
            "user=reviewer_name",
        ),
        ("reviewer_name,product_id,rating\nJo,1,5\nJo,1,1\nAnn,1,3\n", {}, "two ratings", "user=reviewer_name"),
        (
            "user,email,item,rating\nJo,a@x.example,1,5\nJo,b@x.example,2,1\nAnn,,1,3\n",
            {},
            "'email' differs",
            "user=user",
        ),
        (
            "Title,Author,Rating\nHome,A. Reed,5\nHome,B. Moss,5\nSalt,B. Moss,1\n",
            {"user": "bo"},
            "'Author' differs",
            "item=Title",
        ),
        ("user,film,year,rating\nann,Home,1990,5\nbo,Home,2015,1\nbo,Salt,,1\n", {}, "'year' differs", "item=film"),
    ],
)
def test_a_name_that_would_merge_people_or_items_is_refused(service, content, options, cause, insist):
    message = service.refusal(content, **options)
    assert all(part in message for part in ("2 bad rows", "stands for several", cause))
    assert service.load(content, skip_bad=True, dry_run=True, **options).created == 1
    assert cause in " ".join(service.load(content, columns=insist, **options).notes)


@pytest.mark.parametrize(
    ("content", "options", "items"),
    [
        (
            "Title,Authors,ISBN/UID,Star Rating\nHome,A,11,5\nHome,B,12,1\nSalt,B,,2\n",
            {"user": "bo"},
            ["11", "12", "Salt"],
        ),
        ("title,rating,email,handle\nHi,5,a@x.example,mug\nHi,4,a@x.example,pan\n", {}, ["mug", "pan"]),
        (json_lines({"rating": 4, "movie": {"title": "Home", "ids": {"imdb": "tt1"}}}), {"user": "bo"}, ["tt1"]),
        ("id,title,rating\n11,Home,5\n12,Home,1\n", {"user": "bo"}, ["11", "12"]),
        ("user,title,series_animedb_id,score\nbo,Home,11,5\nbo,Home,12,1\n", {}, ["11", "12"]),
        ("id,user,title,genre_id,rating\n1,bo,Home,7,5\n2,bo,Salt,8,1\n", {}, ["Home", "Salt"]),
        ("user,title,studio_id,rating\nbo,Home,7,5\nbo,Salt,7,1\n", {}, ["Home", "Salt"]),
    ],
)
def test_a_title_is_the_item_only_where_there_is_no_id(service, content, options, items):
    service.load(content, **options)
    assert [item for _, item in service.ratings()] == items


def test_a_headline_is_never_the_item(service):
    assert "no column for the item" in service.refusal("email,title,body,rating\na@x.example,Love it,Fine,5\n")


@pytest.mark.parametrize("columns", [None, "rating=rating"])
def test_the_summary_always_names_the_columns(service, columns):
    notes = service.load("user_id,item_id,rating\na,b,3\n", columns=columns).notes
    assert notes == ["Read the user from 'user_id', item from 'item_id', rating from 'rating'."]


def test_many_rows_that_collapse_are_explained(service):
    notes = " ".join(service.load("user,item,shade,rating\n" + "".join(f"a,mug,s{n},3\n" for n in range(9))).notes)
    assert all(part in notes for part in ("8 of 9 rows", "'mug'", "differ in 'shade'"))


def test_a_year_of_publication_is_no_time(service):
    service.load("Book Id,Title,Date,Rating\n1,Emma,1815,4\n2,Salt,2001,3\n", user="bo")
    assert [time for _, time in service.ratings().values()] == [None, None]


@pytest.mark.parametrize(
    "content",
    [
        "userId,movieId,rating,timestamp\n1,10,4,964982703\n",
        "id,product_id,user_id,title,rating\n1,10,7,Love it,5\n",
        "user_id,item_id\n1,10\n",
        json_lines({"user_id": "a", "item_id": "b", "rating": 3, "rated_at": None}),
        json_lines({"FeedbackType": "like", "UserId": "a", "ItemId": "b"}),
        "Const,Your Rating,Date Rated,Title\ntt1,7,2024-08-08,One\n",
        SHOPIFY_ORDERS,
    ],
    ids=range(7),
)
def test_ratings_and_orders_are_not_taken_for_items(service, content):
    assert "Import it with `priorly import`" in service.refusal(content, items=True)
    assert "POST /v1/admin/imports/ratings" in service.refusal(content, items=True, over_http=True)


def test_ratings_with_no_header_get_the_command_too(service):
    assert "`priorly import`" in service.refusal("1\t50\t4\t881250949\n", items=True)


def test_a_catalogue_may_name_sellers_and_average_ratings(service):
    assert service.load_items("product_id,title,user_id,rating\n1,Mug,7,4.5\n2,Pan,7,3\n").created == 2


@pytest.mark.parametrize(
    "content",
    [
        "movieId,title,genres\n1,One,War\n",
        "1::One (1995)::War\n",
        "sku,name,price,rating\nA,Mug,7,4.5\n",
        json.dumps([{"item_id": "a", "title": "A", "hidden": False, "features": {"year": 1}}]),
        SHOPIFY_PRODUCTS,
        WOOCOMMERCE_PRODUCTS,
    ],
    ids=range(6),
)
def test_items_are_not_taken_for_ratings(service, content):
    assert "priorly import-items" in service.refusal(content)


_YOTPO = {"score": 5, "votes_up": 0, "reviewer_type": "verified_buyer", "created_at": "2024-03-01"}


@pytest.mark.parametrize(
    "content",
    [
        "rating,review_date,reviewer_name,reviewer_email,product_url,product_id,product_handle\n"
        "5,2024-03-01,Ann,ann@example.com,https://example.com/products/linen-apron,,\n",
        "Review Creation Date,Review Status,Review Score,Review Title,Reviewer Display Name,Email,Product SKU\n"
        "2024-03-01,Published,5,Good,Ann,ann@example.com,AP-S\n2024-03-01,Escalated,1,Bad,Bo,bo@example.com,AP-S\n",
        json_lines(
            _YOTPO | {"email": "ann@example.com", "sku": "AP-S", "updated_at": "2024-05-01"},
            _YOTPO | {"email": "bo@example.com", "sku": "yotpo_site_reviews"},
        ),
    ],
    ids=["Judge.me by link", "Yotpo's moderation", "Yotpo's API"],
)
def test_only_the_published_review_of_a_product_is_stored(service, content):
    service.load_items(SHOPIFY_PRODUCTS)
    service.load(content)
    assert service.ratings() == {("ann@example.com", "linen-apron"): (5, "2024-03-01T00:00:00Z")}
