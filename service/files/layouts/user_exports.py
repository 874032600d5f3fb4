"""The known files of users. The first that fits a header is taken."""

from priorly.model.data import FeatureType
from priorly.service.files.cells.markup import comma_list
from priorly.service.files.layouts.known_export import ExportFeature, KnownExport

USER_EXPORTS = (
    # Shopify's files of orders and reviews have no customer's id, so the email address is the id here too.
    KnownExport(
        name="Shopify",
        roles={"user": "Email"},
        marks=("Accepts Email Marketing|Accepts Marketing", "Total Spent"),
        is_shop=True,
        features={
            "Default Address Country Code|Country Code": ExportFeature("country", FeatureType.LABEL),
            "Default Address Province Code|Province Code": ExportFeature("province", FeatureType.LABEL),
            "Default Address City|City": ExportFeature("city", FeatureType.LABEL),
            "Total Spent": ExportFeature("total_spent", FeatureType.NUMBER),
            "Total Orders": ExportFeature("total_orders", FeatureType.NUMBER),
            "Tags": ExportFeature("tags", FeatureType.LABELS, comma_list),
        },
        ignored="customerid|firstname|lastname|defaultaddress|company|address|province|country|zip|phone|note|accepts|tax",
    ),
)
