"""The known files of ratings and interactions. The first that fits a header is taken."""

from priorly.model.data import FeatureType, Scale
from priorly.service.files.layouts.known_export import ExportFeature, KnownExport
from priorly.service.files.layouts.words import YES, StatusRule

_FIVE_STARS = Scale(1, 5)

# Shopify's file of products has no numeric id, so a product's handle comes before that.
_REVIEWS = (
    KnownExport(
        name="Shopify",
        roles={"user": "email", "item": "product_handle", "rating": "rating", "time": "created_at"},
        marks=("state", "author"),
        is_shop=True,
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Judge.me",
        roles={
            "user": "reviewer_email|reviewer.email",
            "item": "product_handle|product_id|product_external_id|product_sku|product_url",
            "rating": "rating",
            "time": "review_date|created_at",
        },
        marks=("curated|picture_urls|product_handle", "reviewer_name"),
        is_shop=True,
        statuses=(
            StatusRule("unapproved", "hidden", YES),
            StatusRule("ignored", "product_handle", "judgemeshopreviews"),
        ),
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Yotpo",
        roles={
            "user": "Reviewer Email|email",
            "item": "Product Handle|Product ID|Product SKU|Product URL|Product Title",
            "rating": "Review Score",
            "time": "Review Creation Date|date",
        },
        marks=("Review Content|Review Title", "Reviewer Display Name|display_name"),
        is_shop=True,
        statuses=(StatusRule("ignored", "Product ID|Product SKU", "yotpositereviews"),),
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Yotpo",
        roles={"user": "email", "item": "sku", "rating": "score", "time": "created_at"},
        marks=("reviewer_type", "votes_up"),
        is_shop=True,
        statuses=(StatusRule("ignored", "sku", "yotpositereviews"),),
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="WooCommerce",
        roles={
            "user": "user_id|comment_author_email",
            "item": "comment_post_ID|product_SKU",
            "rating": "rating|meta:rating",
            "time": "comment_date_gmt|comment_date",
        },
        marks=("comment_post_ID|comment_author",),
        is_shop=True,
        scale=_FIVE_STARS,
        unrated="0",
    ),
    KnownExport(
        name="WooCommerce",
        roles={"user": "reviewer_email", "item": "product_id", "rating": "rating", "time": "date_created_gmt"},
        marks=("date_created_gmt", "reviewer"),
        is_shop=True,
        scale=_FIVE_STARS,
        unrated="0",
    ),
)

_UNPAID = StatusRule("cancelled", "status|Order Status", "pending")

# The columns `line.*` are those that `order_lines` makes, where one row holds a whole order.
_ORDERS = (
    KnownExport(
        name="Shopify",
        roles={
            "user": "Email",
            "item": "Lineitem sku|Lineitem name",
            "time": "Created at|Paid at",
            "amount": "Lineitem quantity",
            "order": "Name",
        },
        marks=("Name", "Lineitem quantity"),
        is_shop=True,
    ),
    KnownExport(
        name="Shopify",
        roles={
            "user": "email|contact_email|customer.email",
            "item": "line.sku|line.product_id|line.name",
            "time": "created_at",
            "amount": "line.quantity",
            "order": "name|id",
        },
        marks=("financial_status", "name|id"),
        is_shop=True,
        statuses=(StatusRule("ignored", "test", YES),),
    ),
    KnownExport(
        name="Matrixify",
        roles={
            "user": "Email|Customer: Email",
            "item": "Line: Product Handle|Line: SKU|Line: Product ID|Line: Name",
            "time": "Processed At|Created At",
            "amount": "Line: Quantity",
            "order": "Name|ID",
        },
        marks=("Line: Type", "Name|ID"),
        is_shop=True,
        # Shipments, refunds and fees have lines too, some of which name the product again.
        statuses=(StatusRule("ignored", "Line: Type", "lineitem", is_not=True),),
    ),
    KnownExport(
        name="WooCommerce",
        roles={
            "user": "customer_id|customer_user|customer_email|billing_email",
            "item": "line.product_id|line.sku|line.name",
            "time": "date_created_gmt|order_date|date_created",
            "amount": "line.quantity",
            "order": "order_id|order_number|id",
        },
        marks=("order_id|order_number|id", "status"),
        is_shop=True,
        statuses=(_UNPAID,),
    ),
    KnownExport(
        name="WooCommerce",
        roles={
            "user": "Customer User ID|Email (Billing)|Customer User Email",
            "item": "Product Id|Variation Id|SKU|Item Name|Name",
            "time": "Order Date",
            "amount": "Quantity (- Refund)|Quantity",
            "order": "Order Number|Order ID",
        },
        marks=("Order Number|Order ID", "Email (Billing)|Customer User ID"),
        is_shop=True,
        statuses=(_UNPAID,),
    ),
    KnownExport(
        name="WooCommerce",
        roles={"user": "Customer", "item": "Product(s)", "order": "Order #"},
        marks=("Customer type", "Items sold"),
        refusal="this report of WooCommerce's Analytics has no id of a customer or a product. "
        "Export the orders with their lines",
    ),
)

_LOGS = (
    KnownExport(
        name="Gorse",
        roles={"user": "UserId", "item": "ItemId", "interaction": "FeedbackType", "amount": "Value"},
        marks=("FeedbackType",),
    ),
)

_LETTERBOXD = {"item": "Letterboxd URI", "rating": "Rating", "time": "Date", "title": "Name"}
_YEAR = {"Year": ExportFeature("year", FeatureType.NUMBER)}

_COLLECTIONS = (
    KnownExport(
        name="Goodreads",
        roles={"item": "Book Id", "rating": "My Rating", "time": "Date Read|Date Added", "title": "Title"},
        scale=_FIVE_STARS,
        unrated="0",
        features={
            "Author": ExportFeature("author", FeatureType.LABEL),
            "Original Publication Year": ExportFeature("year", FeatureType.NUMBER),
        },
    ),
    KnownExport(
        name="StoryGraph",
        roles={
            "item": "ISBN/UID|Title",
            "rating": "Star Rating",
            "time": "Last Date Read|Date Added",
            "title": "Title",
        },
        marks=("ISBN/UID",),
    ),
    KnownExport(
        name="IMDb",
        roles={"item": "Const", "rating": "Your Rating", "time": "Date Rated", "title": "Title"},
        scale=Scale(1, 10),
        features={
            **_YEAR,
            "Genres": ExportFeature("genres", FeatureType.LABELS),
            "Directors": ExportFeature("directors", FeatureType.LABELS),
        },
    ),
    KnownExport(
        name="Letterboxd",
        roles=_LETTERBOXD,
        marks=("Rewatch",),
        refusal="its links name diary entries, not films. Import the whole zip, or its ratings.csv",
    ),
    KnownExport(name="Letterboxd", roles=_LETTERBOXD, scale=Scale(0.5, 5), features=_YEAR),
    KnownExport(
        name="Amazon",
        roles={"user": "user_id", "item": "parent_asin", "rating": "rating", "time": "timestamp"},
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Amazon",
        roles={"user": "reviewerID", "item": "asin", "rating": "overall", "time": "unixReviewTime"},
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Amazon",
        roles={
            "user": "customer_id",
            "item": "product_id",
            "rating": "star_rating",
            "time": "review_date",
            "title": "product_title",
        },
        marks=("marketplace",),
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Amazon",
        roles={"user": "user", "item": "item", "rating": "rating", "time": "time"},
        header=("item", "user", "rating", "time"),
        first_row=r"(B[0-9A-Z]{9}|\d{9}[\dX]),A[0-9A-Z]{8,},\d(\.0)?,\d+",
        scale=_FIVE_STARS,
    ),
    KnownExport(
        name="Amazon",
        roles={"user": "user", "item": "item", "rating": "rating", "time": "time"},
        header=("user", "item", "rating", "time"),
        first_row=r"A[0-9A-Z]{8,},(B[0-9A-Z]{9}|\d{9}[\dX]),\d(\.0)?,\d+",
        scale=_FIVE_STARS,
    ),
)

EVENT_EXPORTS = (*_REVIEWS, *_ORDERS, *_LOGS, *_COLLECTIONS)
