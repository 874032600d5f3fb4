import json

import polars as pl
import pytest

from priorly.service.store import features
from tests.service.files.service import Service, json_lines, written, zipped
from tests.service.files.shops import SHOPIFY_PRODUCTS, WOOCOMMERCE_PRODUCTS

NEW_SHOPIFY_NAMES = {
    "Handle": "URL handle",
    "Body (HTML)": "Description",
    "Published": "Published on online store",
    "Variant SKU": "SKU",
    "Variant Price": "Price",
    "Variant Inventory Qty": "Inventory quantity",
    "Image Src": "Product image URL",
}


def filter_only(service):
    with service.database.reading() as connection:
        return {name for name, feature in features.every(connection).items() if feature.filter_only}


@pytest.mark.parametrize("names", [{}, NEW_SHOPIFY_NAMES], ids=["export", "template"])
def test_shopifys_rows_of_variants_and_images_make_one_product(database, names):
    service, content = Service(database), SHOPIFY_PRODUCTS
    for old, new in names.items():
        content = content.replace(old, new, 1)
    summary = service.load_items(content)
    assert service.items()["linen-apron"] == {
        "title": "Linen Apron",
        "hidden": False,
        "features": {
            "description": "Washed linen & two pockets. Made to last",
            "vendor": "Fernhill",
            "type": "Apron",
            "categories": ["Home", "Home > Kitchen"],
            "tags": ["kitchen", "linen"],
            "price": 24,
            "stock": 7,
            "image": "https://cdn.example.com/a1.jpg?v=1",
            "skus": ["AP-S", "0042"],
            "size": ["Small", "Large"],
            "Care": "30",
        },
    }
    assert [item["hidden"] for item in service.items().values()] == [False, True, False]
    assert "size" not in service.items()["oak-spoon"]["features"]
    assert filter_only(service) == {"stock", "image", "skus"}
    assert "'Cost per item'" in " ".join(summary.notes)
    assert service.load_items(content).unchanged == 3
    service.load_items(content.replace("draft", "active").replace("FALSE", "TRUE"))
    assert not service.items()["oak-spoon"]["hidden"]


def test_woocommerces_variations_join_their_parent(service):
    summary = service.load_items(WOOCOMMERCE_PRODUCTS)
    assert service.items()["40"] == {
        "title": "Apron & Ties",
        "hidden": False,
        "features": {
            "description:text": "Washed linen. Two pockets.",
            "categories": ["Home", "Home > Kitchen", "Gifts, small"],
            "price": 24.5,
            "in_stock": "true",
            "images": ["https://example.com/a.jpg", "https://example.com/b.jpg"],
            "skus": ["AP", "AP-S", "AP-L"],
            "other_ids": ["39", "42"],
            "size": ["Small", "Large"],
            "sale_starts": "2024-03-01",
        },
    }
    assert {name: item["hidden"] for name, item in service.items().items()} == {"40": False, "41": True, "43": True}
    assert (summary.created, summary.repeated) == (3, 3)
    assert "not in the file were left out: 1" in " ".join(summary.notes)


def test_a_plugins_export_of_wordpress_posts(service):
    service.load_items(
        "post_title,ID,post_status,sku,post_parent,regular_price,tax:product_cat,images,menu_order\n"
        "Apron,4,draft,A,0,,Home > Kitchen|Gifts,https://x.example/a.jpg ! alt : Apron,0\n"
        "Apron S,5,publish,AS,4,3,,,1\n"
    )
    described = {"categories": ["Home", "Home > Kitchen", "Gifts"], "image": "https://x.example/a.jpg", "price": 3}
    described |= {"skus": ["A", "AS"], "other_ids": ["5"]}
    assert service.items() == {"4": {"title": "Apron", "hidden": True, "features": described}}


def test_variations_under_other_headers_are_pointed_out_and_can_be_joined(service):
    content = "ID,Typ,Artikelnummer,Name,Oberprodukt\n1,variable,A,Schürze,\n2,variation,A1,Schürze - S,A\n"
    assert "--columns parent=NAME" in " ".join(service.load_items(content, dry_run=True).notes)
    assert service.load_items(content, columns="parent=Oberprodukt").created == 1


def test_shopifys_json_gives_the_same_features(service):
    product = {
        "id": 901,
        "handle": "apron",
        "title": "Apron",
        "body_html": "<p>Linen</p>",
        "status": "draft",
        "tags": "a, b",
        "variants": [{"sku": "AP-S", "price": "24.00"}, {"sku": "AP-L", "price": "26.00"}],
        "images": [],
    }
    service.load_items(json.dumps({"products": [product]}))
    described = {
        "description:text": "Linen",
        "tags": ["a", "b"],
        "price": 24,
        "skus": ["AP-S", "AP-L"],
        "other_ids": ["901"],
    }
    assert service.items() == {"apron": {"title": "Apron", "hidden": True, "features": described}}


def test_an_items_first_filled_value_wins_and_only_all_blanks_remove(service):
    service.load_items("id,title,year,brand\na,Old,1990,x\n")
    summary = service.load_items("id,title,year,brand,sku\na,,,,A1\nb,B,1,y,B1\na,New,2000,,A2\na,Newer,2001,,\n")
    described = {"year": 2000, "sku": "A1", "skus": ["A1", "A2"]}
    assert service.items()["a"] == {"title": "New", "hidden": False, "features": described}
    assert "the titles 'New' and 'Newer'" in " ".join(summary.notes)


def test_a_bad_row_keeps_its_whole_item_out(service):
    service.load_items("id,title,year\na,A,1990\n")
    assert service.load_items("id,title,year\na,A,soon\na,,\nb,B,1\n", skip_bad=True).bad == 2
    assert service.feature("year") == [1990, 1]


def test_an_id_that_would_merge_most_items_is_refused_unless_it_is_named(service):
    content = "product,name\nmug,Blue\nmug,Red\nmug,Green\n"
    assert "would merge different items" in service.refusal(content, items=True)
    assert service.load_items(content, columns="item=product").created == 1


def test_html_becomes_text_and_links_are_not_learnt_from_in_any_file(service, new_service):
    service.load_items(
        "id,about,rule,page,photo\n"
        'a,"<div><style>p {}</style><p>So<b>ft</b>&nbsp;wool</p><p>Warm | dry</p></div>",'
        "a<b and c>d,https://x.example/a,a.png\n"
    )
    assert service.feature("about:text") == ["Soft wool Warm | dry"]
    assert service.feature("rule") == ["a<b and c>d"]
    assert filter_only(service) == {"page", "photo"}
    service.load_items(json_lines({"item_id": "b", "features": {"about": "<p>As sent</p>"}}))
    copy = new_service()
    copy.load_items(service.export("csv", items=True))
    assert copy.items() == service.items()


def test_drafts_in_another_file_are_pointed_out_and_can_be_hidden(service):
    content = "id,title,status\na,A,draft\nb,B,live\n"
    assert "--columns status=NAME" in " ".join(service.load_items(content, dry_run=True).notes)
    service.load_items(content, columns="status=status")
    assert [item["hidden"] for item in service.items().values()] == [True, False]


GORSE = {"ItemId": "1", "IsHidden": True, "Timestamp": "0001-01-01T00:00:00Z", "Labels": ["a"], "Comment": ""}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "item_id:token\tmovie_title:token_seq\tyear:float\tclass:token_seq\tv:float_seq\n"
            "1\tSalt Road\t1995\tWar Drama\t1 2\n",
            {"title": "Salt Road", "features": {"year": 1995, "class": ["War", "Drama"]}},
        ),
        (
            "ITEM_ID,GENRE,CREATION_TIMESTAMP\n1,horror|comedy,1612137600\n",
            {"features": {"GENRE": ["horror", "comedy"], "creation_timestamp": "2021-02-01"}},
        ),
        (json_lines(GORSE), {"hidden": True, "features": {"Labels": ["a"]}}),
        (
            "item_id,is_hidden,categories,time_stamp,labels\n1,false,x,2021-02-01 00:00:00 +0000 UTC,a|b\n",
            {"features": {"categories": ["x"], "timestamp": "2021-02-01", "labels": ["a", "b"]}},
        ),
        (json_lines({"item_id": "1", "features": []}), {"features": {}}),
        ('id,pages,price\n1,"1,104",9.99\n', {"features": {"pages": 1104, "price": 9.99}}),
        ("id;pages;price\n1;1.104;9,99\n", {"features": {"pages": 1104, "price": 9.99}}),
    ],
    ids=["RecBole", "Personalize", "Gorse", "Gorse's CSV", "PHP", "point elsewhere", "comma elsewhere"],
)
def test_other_programs_items(service, content, expected):
    service.load_items(content)
    assert service.items() == {"1": {"title": None, "hidden": False} | expected}


def test_a_recbole_zip_brings_both_files(service):
    members = {
        "shop/shop.inter": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t2\t4\t978300760\n",
        "shop/shop.item": "item_id:token\tgenre:token_seq\n2\tDrama, Slice of Life\n",
        "shop/shop.user": "user_id:token\tage:token\n1\t30\n",
    }
    assert service.load(zipped(members)).created == 1
    assert service.feature("genre") == [["Drama", "Slice of Life"]]


@pytest.mark.parametrize("as_parquet", [False, True])
def test_a_nested_key_is_an_id_or_a_feature_when_it_is_named(service, as_parquet):
    rows = [{"ids": {"imdb": "tt1"}, "title": "One", "details": {"brand": "Fernhill", "box": 2}}]
    content = written(pl.DataFrame(rows).write_parquet) if as_parquet else json_lines(*rows)
    summary = service.load_items(content, columns="item=ids.imdb", types="details.brand=label")
    assert service.items() == {"tt1": {"title": "One", "hidden": False, "features": {"details.brand": "Fernhill"}}}
    assert "'details' holds objects" in " ".join(summary.notes)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,title,genre\n1,Salt, Again,\n2,Two,war\n", {}),
        ("1,One\n2,Salt, Again\n3,Three\n", {"columns": "item=1,title=2"}),
    ],
)
def test_an_unquoted_comma_cuts_no_title(service, content, options):
    assert "line 2" in (message := service.refusal(content, items=True, **options))
    assert "needs quotes" in message


def test_woocommerces_json_keeps_what_its_csv_does(service):
    product = {"id": 40, "name": "Apron", "type": "variable", "status": "publish", "catalog_visibility": "hidden"}
    product |= {"price": "10", "regular_price": "", "price_html": "<b>10</b>", "variations": [41, 42]}
    service.load_items(json.dumps([product | {"categories": [{"id": 1, "name": "Home"}], "tags": []}]))
    features = {"price": 10, "categories": ["Home"], "other_ids": ["41", "42"]}
    assert service.items() == {"40": {"title": "Apron", "hidden": True, "features": features}}


@pytest.mark.parametrize(
    "content",
    [
        "Handle,Title,Variant Price,Published\na,A,n/a,FALSCH\na,,4,\nb,B,5,WAHR\n",
        "ID,Type,Name,Published,Visibility in catalogue,Regular price\n1,simple,A,1,hidden,4\n2,simple,B,1,visible,5\n",
    ],
)
def test_a_shops_products_may_be_spelled_for_another_country(service, content):
    service.load_items(content)
    assert ([item["hidden"] for item in service.items().values()], service.feature("price")) == ([True, False], [4, 5])


@pytest.mark.parametrize(
    "header",
    [
        "ID,Typ,Artikelnummer,Name,Veröffentlicht,Regulärer Preis,Übergeordnetes Produkt,Attribut 1 Name,"
        "Attribut 1 Wert(e),Steuerstatus",
        "ID,Tipo,SKU,Nombre,Publicado,Precio normal,Superior,Nombre del atributo 1,Valor(es) del atributo 1,Posición",
        "ID,Type,UGS,Nom,Publié,Tarif régulier,Parent,Nom de l’attribut 1,Valeur(s) de l’attribut 1,Classe de TVA",
    ],
    ids=["German", "Spanish", "French"],
)
def test_woocommerces_translated_headers_give_the_same_items(new_service, header):
    rows = "\n40,variable,AP,Apron,1,,,Size,S,0\n41,variation,AP-S,Apron - S,1,9,AP,Size,S,0\n"
    rows += "42,simple,M,Mug,-1,3,,,,0\n"
    english, translated = new_service(), new_service()
    english.load_items(
        "ID,Type,SKU,Name,Published,Regular price,Parent,Attribute 1 name,Attribute 1 value(s),Position" + rows
    )
    translated.load_items(header + rows)
    assert translated.items() == english.items()
    assert [item["hidden"] for item in translated.items().values()] == [False, True]
