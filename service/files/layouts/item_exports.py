"""The known files of items. The first that fits a header is taken."""

import html
import math
from collections.abc import Sequence

from priorly.model.data import FeatureType
from priorly.model.data.features import read_number
from priorly.service.files.cells.markup import (
    category_path,
    category_paths,
    comma_list,
    html_to_text,
    wordpress_to_text,
)
from priorly.service.files.layouts.known_export import ExportFeature, KnownExport, gather
from priorly.service.files.layouts.words import DRAFT_RULE, NO, YES, StatusRule

LABEL, LABELS, NUMBER, TEXT = FeatureType.LABEL, FeatureType.LABELS, FeatureType.NUMBER, FeatureType.TEXT

# An order or a review that names one of these counts for the product that has it.
SKUS = ExportFeature("skus", LABELS, lambda text: [text.removeprefix("'")], gather, filter_only=True)
OTHER_IDS = SKUS._replace(name="other_ids")


def _total(counts: Sequence[str]) -> str:
    numbers = [number for number in map(read_number, counts) if not math.isnan(number)]
    return str(sum(numbers)) if numbers else counts[0]


def _in_stock(text: str) -> str:
    return "false" if text in ("0", "outofstock") else "true"


_TAGS = ExportFeature("tags", LABELS, comma_list)

_WOOCOMMERCE = KnownExport(
    name="WooCommerce",
    roles={"item": "ID|SKU", "title": "Name", "parent": "Parent"},
    marks=("Type", "Regular price|Visibility in catalog", "Published|Parent|Categories"),
    is_shop=True,
    statuses=(
        StatusRule("hidden", "Published", YES, is_not=True),
        StatusRule("hidden", "Visibility in catalog|Visibility in catalogue|catalog_visibility", "hidden"),
        DRAFT_RULE,
    ),
    features={
        "Description": ExportFeature("description", TEXT, wordpress_to_text),
        "Short description": ExportFeature("short_description", TEXT, wordpress_to_text),
        "Categories|categories.name": ExportFeature("categories", LABELS, category_paths),
        "Tags|tags.name": _TAGS,
        "Brands|brands.name": ExportFeature("brands", LABELS, category_paths),
        "Regular price|price": ExportFeature("price", NUMBER),
        "Sale price": ExportFeature("sale_price", NUMBER, filter_only=True),
        "Date sale price starts": ExportFeature("sale_starts", FeatureType.DATE, filter_only=True),
        "Date sale price ends": ExportFeature("sale_ends", FeatureType.DATE, filter_only=True),
        "In stock?|stock_status": ExportFeature("in_stock", LABEL, _in_stock, filter_only=True),
        "Is featured?": ExportFeature("featured", LABEL, lambda text: str(text == "1").lower()),
        "Images|images.src": ExportFeature("images", LABELS, comma_list, gather, filter_only=True),
        "External URL|permalink": ExportFeature("url", LABEL, html.unescape, filter_only=True),
        "SKU": SKUS,
        "variations|ID": OTHER_IDS,
    },
    attributes=("Attribute {0} name", "Attribute {0} value(s)"),
    read_attribute=comma_list,
    ignored="type$|gtin|tax|stock|lowstock|backorders|soldindividually|weight|length|width|height|allowcustomer|"
    "purchasenote|shipping|download|grouped|upsell|crosssell|buttontext|position|attribute|meta|cost|swatches|"
    "pricehtml|parentid|relatedids|datemodified|datecreatedgmt|slug|links|menuorder|manage",
)
# In German, Spanish and French.
_WOOCOMMERCE_NAMES = {
    "Type": "Typ|Tipo",
    "SKU": "Artikelnummer|UGS",
    "Name": "Nombre|Nom",
    "Parent": "Übergeordnetes Produkt|Superior",
    "Published": "Veröffentlicht|Publicado|Publié",
    "Is featured?": "Ist hervorgehoben?|¿Está destacado?|Mis en avant ?",
    "Visibility in catalog": "Sichtbarkeit im Katalog|Visibilidad en el catálogo|Visibilité dans le catalogue",
    "Short description": "Kurzbeschreibung|Descripción corta|Description courte",
    "Description": "Beschreibung|Descripción",
    "In stock?": "Vorrätig?|¿En inventario?|¿Existencias?|En stock ?",
    "Sale price": "Angebotspreis|Precio rebajado|Tarif promo",
    "Regular price": "Regulärer Preis|Precio normal|Tarif régulier",
    "Categories": "Kategorien|Categorías|Catégories",
    "Tags": "Schlagwörter|Etiquetas|Étiquettes",
    "Brands": "Marken|Marcas|Marques",
    "Images": "Bilder|Imágenes",
    "Attribute {0} name": "Attribut {0} Name|Nombre del atributo {0}|Nom de l'attribut {0}",
    "Attribute {0} value(s)": "Attribut {0} Wert(e)|Valor(es) del atributo {0}|Valeur(s) de l'attribut {0}",
}

_SHOPS = (
    KnownExport(
        name="Shopify",
        roles={"item": "Handle|URL handle", "title": "Title"},
        marks=("Body (HTML)|URL handle|Variant SKU|Variant Price|Option1 Value|variants",),
        is_shop=True,
        statuses=(
            DRAFT_RULE,
            StatusRule("hidden", "Published|Published on online store", NO),
        ),
        features={
            "Body (HTML)|Description": ExportFeature("description", TEXT, html_to_text),
            "Vendor": ExportFeature("vendor", LABEL),
            "Type|Custom Product Type|product_type": ExportFeature("type", LABEL),
            "Product Category|Standardized Product Type|Standard Product Type": ExportFeature(
                "categories", LABELS, category_path
            ),
            "Tags": _TAGS,
            "Variant Price|Price|variants.price": ExportFeature("price", NUMBER),
            "Variant Compare At Price|Compare-at price": ExportFeature("compare_at_price", NUMBER, filter_only=True),
            "Variant Inventory Qty|Inventory quantity|variants.inventory_quantity": ExportFeature(
                "stock", NUMBER, join=_total, filter_only=True
            ),
            "Image Src|Product image URL|images.src": ExportFeature("image", LABEL, filter_only=True),
            "Google Shopping / Gender": ExportFeature("gender", LABEL),
            "Variant SKU|SKU|variants.sku": SKUS,
            "ID": OTHER_IDS,
        },
        attributes=("Option{0} Name", "Option{0} Value"),
        ignored="variant|option|image|google|seo|giftcard|cost|included|price|compareat|unitprice|barcode|inventory|"
        "chargetax|taxcode|continueselling|weight|requiresshipping|fulfillment|updatedat|publishedscope|template|admin|"
        "command|tagscommand|row$|toprow",
    ),
    _WOOCOMMERCE,
    _WOOCOMMERCE.translated(_WOOCOMMERCE_NAMES),
    KnownExport(
        name="WooCommerce",
        roles={"item": "ID|sku", "title": "post_title", "parent": "post_parent"},
        marks=("post_title", "regular_price"),
        is_shop=True,
        statuses=(DRAFT_RULE, StatusRule("hidden", "visibility", "hidden")),
        features={
            "post_content": ExportFeature("description", TEXT, wordpress_to_text),
            "post_excerpt": ExportFeature("short_description", TEXT, wordpress_to_text),
            "tax:product_cat": ExportFeature("categories", LABELS, lambda text: category_paths(text.replace("|", ","))),
            "tax:product_tag": ExportFeature("tags", LABELS, lambda text: text.split("|")),
            "regular_price": ExportFeature("price", NUMBER),
            "sale_price": ExportFeature("sale_price", NUMBER, filter_only=True),
            "stock_status": ExportFeature("in_stock", LABEL, _in_stock, filter_only=True),
            "images": ExportFeature("image", LABEL, lambda text: text.strip().partition(" ")[0], filter_only=True),
            "sku": SKUS,
            "ID": OTHER_IDS,
        },
        ignored="(?!postdate|productpageurl)",
    ),
)

_RECOMMENDERS = (
    KnownExport(
        name="Amazon Personalize",
        roles={"item": "ITEM_ID"},
        marks=("CREATION_TIMESTAMP",),
        features={"CREATION_TIMESTAMP": ExportFeature("creation_timestamp", FeatureType.DATE)},
    ),
    KnownExport(
        name="Gorse",
        roles={"item": "ItemId", "hidden": "IsHidden"},
        marks=("IsHidden", "Labels"),
        features={
            "Comment|description": ExportFeature("description"),
            "Timestamp": ExportFeature("timestamp", FeatureType.DATE),
        },
    ),
)

_MOVIELENS = {"item": "movieId", "title": "title"}
_FLAGS = (
    "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama", "Fantasy",
    "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western",
)  # fmt: skip
NO_LABELS = "(no genres listed)"

_DATA_SETS = (
    KnownExport(name="MovieLens", roles=_MOVIELENS, marks=("title", "genres"), year_in_title=True),
    KnownExport(
        name="MovieLens",
        roles=_MOVIELENS,
        header=("movieId", "title", "genres"),
        first_row=r"\d+::.*",
        year_in_title=True,
    ),
    KnownExport(
        name="MovieLens",
        roles=_MOVIELENS,
        header=("movieId", "title", "", "", "", "", *_FLAGS),
        first_row=r"\d+\|.*(\|[01]){19}",
        flags=_FLAGS,
        year_in_title=True,
    ),
)

ITEM_EXPORTS = (*_SHOPS, *_RECOMMENDERS, *_DATA_SETS)
