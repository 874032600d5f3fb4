import json

import pytest

from tests.service.files.service import Service, json_lines
from tests.service.files.shops import SHOPIFY_ORDERS, SHOPIFY_PRODUCTS, WOOCOMMERCE_PRODUCTS


def test_shopifys_order_lines_count_for_their_products(database):
    service = Service(database)
    service.load_items(SHOPIFY_PRODUCTS)
    summary = service.load(SHOPIFY_ORDERS)
    assert service.interactions() == [
        ("ann@example.com", "linen-apron", "consumed", "2024-03-01T14:00:00Z", 3),
        ("ann@example.com", "oak-spoon", "consumed", "2024-03-05T14:00:00Z", 4),
        ("ann@example.com", "tin-mug", "consumed", "2024-03-01T14:00:00Z", 1),
    ]
    assert (summary.cancelled, summary.repeated, summary.skipped) == (3, 1, 4)
    assert service.load(SHOPIFY_ORDERS).interactions.unchanged == 3


def test_orders_before_products_are_pointed_out_by_both_imports(service):
    assert "Import the products first" in " ".join(service.load(SHOPIFY_ORDERS).notes)
    assert "from earlier orders" in " ".join(service.load_items(SHOPIFY_PRODUCTS).notes)


def test_each_order_with_no_customer_is_one_guests(service):
    service.load("InvoiceNo,StockCode,Quantity,CustomerID\n1,a,1,\n1,b,1,\n2,a,1,\n3,a,2,7\nC4,b,-1,7\n")
    users = [user for user, *_ in service.interactions()]
    assert sorted(map(users.count, set(users))) == [1, 1, 2]


def order(**fields):
    lines = [{"product_id": 40, "sku": "AP-L", "quantity": 2}, {"product_id": 0, "sku": "SP", "quantity": 1}]
    return {"id": 1, "customer_id": 0, "billing": {"email": "a@x.example"}, "line_items": lines} | fields


WOOCOMMERCE_ORDERS = {
    "a row a line": "Order Number,Order Status,Order Date,Email (Billing),SKU,Item Name,Quantity,Quantity (- Refund)\n"
    "1,Completed,2024-03-01 10:00,a@x.example,AP-L,Apron - Large,3,2\n"
    "1,Completed,2024-03-01 10:00,a@x.example,SP,Spoon,1,1\n"
    "1,Completed,2024-03-01 10:00,a@x.example,,Mug,1,0\n"
    "2,Cancelled,2024-03-02 10:00,b@x.example,SP,Spoon,1,1\n",
    "numbered columns": "order_id,order_date,status,customer_id,billing_email,Product Item 1 id,Product Item 1 SKU,"
    "Product Item 1 Quantity,Product Item 2 id,Product Item 2 SKU,Product Item 2 Quantity\n"
    "1,2024-03-01 10:00:00,completed,0,a@x.example,42,AP-L,2,41,SP,1\n"
    "2,2024-03-02 10:00:00,pending,5,b@x.example,41,SP,1,,,\n3,2024-03-02 10:00:00,wc-refunded,5,,41,SP,1,,,\n",
    "packed cells": "order_id,order_date,status,customer_id,billing_email,line_item_1,line_item_2\n"
    "1,2024-03-01 10:00:00,processing,0,a@x.example,name:Apron|product_id:40|quantity:2,name:Spoon|sku:SP|quantity:1\n"
    "2,2024-03-02 10:00:00,failed,5,,product_id:40|quantity:2,product_id:41|quantity:1\n",
    "JSON": json.dumps(
        [order(status="completed", date_created_gmt="2024-03-01T10:00:00"), order(id=2, status="cancelled")]
    ),
}


@pytest.mark.parametrize("layout", WOOCOMMERCE_ORDERS)
def test_woocommerces_orders(service, layout):
    service.load_items(WOOCOMMERCE_PRODUCTS)
    assert service.load(WOOCOMMERCE_ORDERS[layout]).cancelled == 2
    assert service.interactions() == [
        ("a@x.example", "40", "consumed", "2024-03-01T10:00:00Z", 2),
        ("a@x.example", "41", "consumed", "2024-03-01T10:00:00Z", 1),
    ]
    assert "priorly import`" in service.refusal(WOOCOMMERCE_ORDERS[layout], items=True)


def test_a_report_that_has_only_names_is_refused(service):
    content = (
        'Date,Order #,Status,Customer,Customer type,Product(s),Items sold\n2024-03-01,1,ok,Ann,new,"2× A, 1× B",3\n'
    )
    assert "no id of a customer" in service.refusal(content)


TIME = "2023-11-14T22:13:20Z"


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE,TIMESTAMP\n1,50,Click,15,1700000000\n", {}, ("viewed", TIME, None)),
        ("timestamp,visitorid,event,itemid,transactionid\n1700000000000,1,addtocart,50,\n", {}, ("wanted", TIME, None)),
        (
            json_lines({"FeedbackType": "star", "UserId": "1", "ItemId": "50", "Value": 0, "Timestamp": TIME}),
            {},
            ("wanted", TIME, None),
        ),
        (
            json_lines(
                {"FeedbackType": "read", "UserId": "1", "ItemId": "50", "Value": 3, "Timestamp": "0001-01-01T00:00:00Z"}
            ),
            {},
            ("viewed", None, 3),
        ),
        (
            "feedback_type,user_id,item_id,time_stamp\nlike,1,50,2023-11-15 06:13:20 +0800 CST\n",
            {},
            ("wanted", TIME, None),
        ),
        (
            json_lines({"user": {"id": 1}, "product": {"id": 50}, "type": "purchase", "at": TIME}),
            {},
            ("consumed", TIME, None),
        ),
        ("user_id:token\titem_id:token\tlabel:float\n1\t50\t1\n1\t51\t0\n", {"kind": "viewed"}, ("viewed", None, None)),
        ("user,artist,plays\n1,50,7\n1,50,5\n1,51,0\n", {"kind": "consumed"}, ("consumed", None, 12)),
        ("user,item,rating\n1,50,3362\n", {"kind": "consumed"}, ("consumed", None, 3362)),
        ("user,item,rating\n1,50,4\n", {"kind": "consumed"}, ("consumed", None, None)),
        ("user,item,event\n1,50,click\n", {"kind": "wanted"}, ("wanted", None, None)),
        ("user,item,what\n1,50,kauf\n1,51,maus\n", {"kinds": "Kauf=consumed,maus=-"}, ("consumed", None, None)),
        ("user,item,behavior_type\n1,50,4\n", {"kinds": "1=viewed,4=consumed"}, ("consumed", None, None)),
        (
            "user_id,session_id,item_id,event\n,1,50,view\n,1,,page_view\n,1,50,remove_from_cart\n",
            {},
            ("viewed", None, None),
        ),
        ("1 50\n", {"kind": "viewed"}, ("viewed", None, None)),
        ("1,50,2,1700000000\n", {"kind": "consumed"}, ("consumed", TIME, 2)),
        ("user_id,item_id,timestamp\n1,50,\n,,\n", {"kind": "consumed"}, ("consumed", None, None)),
        (
            "order_id,customer_id,product_id,amount,status\n9,1,50,19.99,paid\n8,1,51,5,Refunded\n",
            {},
            ("consumed", None, None),
        ),
    ],
    ids=lambda value: "",
)
def test_a_log_gives_its_interaction(service, content, options, expected):
    service.load(content, **options)
    assert (service.interactions(), service.ratings()) == ([("1", "50", *expected)], {})


def test_a_value_is_a_rating_only_in_a_row_that_says_so(service):
    summary = service.load("user,item,event,value\na,b,rate,4\na,c,like,1\n")
    assert (service.ratings(), service.interactions()) == ({("a", "b"): (4, None)}, [("a", "c", "wanted", None, None)])
    assert "'like' as wanted" in " ".join(summary.notes)


@pytest.mark.parametrize(
    ("content", "options", "advice"),
    [
        ("user,item,time\n1,50,1700000000\n", {}, "--kind consumed"),
        ("1,50,1700000000\n", {}, "--kind consumed"),
        ("user,artist,plays\n1,50,7\n", {}, "--kind consumed"),
        ("user,item,value\n1,50,1\n1,51,1\n", {}, "--kind wanted"),
        ("user,item,event\n1,50,view\n1,50,zoom\n", {}, "--kinds zoom=KIND"),
        ("user,item,event\n1,50,view\n", {"kinds": "view=seen"}, "A word means"),
        ("user,item\n1,50\n", {"kinds": "buy=consumed"}, "--kind"),
        ("user,item\n1,50\n", {"kind": "bought"}, "is one of viewed"),
        ("user,item,quantity\n1,50,lots\n", {"kind": "consumed"}, "the amount 'lots' is not a number"),
    ],
)
def test_a_log_that_leaves_doubt_is_refused_with_the_option(service, content, options, advice):
    assert advice in service.refusal(content, **options)


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_a_log_comes_back_from_its_export_even_where_an_item_is_named_as_a_sku(service, new_service, format):
    service.load(SHOPIFY_ORDERS)
    service.load(
        "user_id,item_id,rated_at,interaction,amount\na,b,,viewed,0\na,b,1700000000,viewed,1.234\na,b,,wanted,\n"
    )
    copy = new_service()
    copy.load_items(SHOPIFY_PRODUCTS)
    copy.load(service.export(format))
    assert copy.interactions() == service.interactions()
    assert [amount for user, *_, amount in copy.interactions() if user == "a"] == [0, 1.234, None]


_ORDER = {"name": "#1", "email": "ann", "financial_status": "partially_refunded", "created_at": "2024-03-01"}
_LINES = [{"sku": "mug", "quantity": 3, "current_quantity": 2}, {"sku": "cup", "quantity": 1, "current_quantity": 0}]


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        (json_lines(_ORDER | {"line_items": _LINES}, _ORDER | {"name": "#2", "test": True, "line_items": _LINES}), 3),
        (
            "Name,Created At,Email,Line: Type,Line: Product Handle,Line: Name,Line: Quantity\n"
            "#1,2024-03-01,ann,Line Item,mug,Mug,2\n#1,2024-03-01,ann,Shipping Line,,Post,\n"
            "#1,2024-03-01,ann,Fulfillment Line,mug,Mug,2\n",
            2,
        ),
        (
            "Order ID,Email,Financial Status,Created at,quantity-purchased,SKU\n"
            "1,ann,refunded,2024-03-01,1,cup\n1,,,,1,jug\n2,ann,paid,2024-03-01,2,mug\n",
            2,
        ),
        (
            "event_name,user_id,item_id,quantity,date\npage_view,ann,(not set),,2024-03-01\n"
            "add_payment_info,ann,mug,2,2024-03-01\npurchase,ann,mug,2,2024-03-01\n",
            2,
        ),
    ],
    ids=["Shopify's refunds and tests", "Matrixify", "a status in the first line", "Google Analytics"],
)
def test_only_what_was_bought_and_kept_is_stored(service, content, skipped):
    assert service.load(content).skipped == skipped
    assert service.interactions() == [("ann", "mug", "consumed", "2024-03-01T00:00:00Z", 2)]


def test_a_bad_first_line_spares_the_rest_of_an_order_that_has_no_time(service):
    assert service.load("order_id,user_id,sku\n1,ann,\n1,ann,mug\n", skip_bad=True).bad == 1
