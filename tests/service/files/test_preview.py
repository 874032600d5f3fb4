"""What a preview says of a file, before anything is stored."""

import io
import zipfile

import pytest
from openpyxl import Workbook

from priorly.service.errors import Invalid
from priorly.service.files.options import ImportOptions
from priorly.service.files.preview import preview
from priorly.service.schemas.files import Contents
from priorly.service.settings import Settings
from priorly.service.store.database import Database
from tests.service.files.shops import SHOPIFY_ORDERS, SHOPIFY_PRODUCTS


@pytest.fixture(scope="module")
def look(new_database_url):
    with Database.open(Settings(database_url=new_database_url("sqlite"))) as database:

        def look(content, contents=None, **options):
            file = io.BytesIO(content.encode() if isinstance(content, str) else content)
            return preview(contents and Contents(contents), database, file, "file", ImportOptions(**options))

        yield look


def roles(shown):
    return " ".join(column.role or "-" for column in shown.columns)


@pytest.mark.parametrize(
    ("content", "contents", "read_as", "problem"),
    [
        ("userId,movieId,rating,timestamp\n1,2,4,964982703\n", "ratings", "user item rating time", None),
        ("1\t2\t4\t964982703\n", "ratings", "user item rating time", None),
        ("user,item,title,rating\nann,a,A,4\nann,b,B,3\n", "ratings", "user item - rating", None),
        ("item,rating\na,4\n", "ratings", "item rating", "--user"),
        ("visitor_id,sku,event\nv,a,view\nv,a,purchase\n", "interactions", "user item interaction", None),
        ("InvoiceNo,StockCode,Quantity,CustomerID\n5,a,2,c\n", "interactions", "order item amount user", None),
        ("customer_id,product_id\nc,a\nc,b\n", "interactions", "user item", "--kind"),
        ("movieId,title,genres\n1,Heat,Crime|Drama\n", "items", "item title feature", None),
        ("id,name,rating,price\n1,Vase,4.2,9\n", "items", "item title feature feature", None),
        ("sku,colour\na,red\n", "items", "item feature", None),
        ('{"item_id": "a", "title": "A", "year": 1999}\n', "items", "item title feature", None),
        ("user_id,age,region\nann,31,north\n", "users", "user feature feature", None),
        ("customer_id,name,plan_id\nc,Ann,3\nd,Bo,3\n", "users", "user feature feature", None),
        ("id,name,gender\n1,Ann,f\n", "users", "user feature feature", None),
        ('{"user_id": "ann", "features": {"age": 31}}\n', "users", "user - -", None),
        ("who,what,how\nann,a,4\n", "ratings", "- - -", "--columns"),
    ],
)
def test_it_tells_what_a_file_holds_and_which_column_is_what(look, content, contents, read_as, problem):
    shown = look(content)
    assert (shown.contents, roles(shown)) == (contents, read_as)
    assert problem in shown.problem if problem else shown.problem is None


def test_each_column_has_a_key_that_the_option_takes(look):
    content = 'Our survey\nwho,"a, b",x,x\nann,film,3,4\n'
    shown = look(content)
    assert [column.key for column in shown.columns] == ["who", "2", "3", "4"]
    assert shown.rows == [["ann", "film", "3", "4"]]
    chosen = look(content, columns="user=who,item=2,rating=4")
    assert (roles(chosen), chosen.problem, chosen.rows) == ("user item - rating", None, shown.rows)


def test_a_file_with_no_header_has_numbers_for_keys_and_loses_no_row(look):
    shown = look("1,2,4\n1,3,5\n")
    assert [(column.name, column.key) for column in shown.columns] == [(None, "1"), (None, "2"), (None, "3")]
    assert len(shown.rows) == 2
    unusual = "4,ann,heat\n5,bo,heat\n"
    for columns, read_as in {None: "- - -", "user=2": "- user -", "user=2,item=3,rating=1": "rating user item"}.items():
        shown = look(unusual, "ratings", columns=columns)
        assert (roles(shown), [column.key for column in shown.columns], len(shown.rows)) == (
            read_as,
            ["1", "2", "3"],
            2,
        )


def test_features_have_the_types_that_an_import_would_give(look):
    content = f"id,size,tags,about\na,38,x|y,{'word ' * 100}\n"
    assert look(content).features == {"size": "number", "tags": "labels", "about": "text"}
    assert look(content, types="size=label").features["size"] == "label"
    assert len(look(content).rows[0][3]) == 200
    assert "no feature" in look(content, types="weight=number").problem


def test_contents_that_do_not_fit_are_shown_with_the_reason(look):
    content = "userId,movieId,rating\n1,2,4\n"
    assert "looks like a file of ratings" in look(content, "items").problem
    assert "a file of items" in look("sku,colour\na,red\n", "users").problem


def test_a_shops_exports_are_known_by_name(look):
    products, orders = look(SHOPIFY_PRODUCTS), look(SHOPIFY_ORDERS)
    assert (products.contents, orders.contents, products.problem, orders.problem) == (
        "items",
        "interactions",
        None,
        None,
    )
    assert "Shopify" in products.source


def test_a_workbook_names_its_sheets(look):
    book = Workbook()
    for title, rows in {"people": [("user_id", "age"), ("ann", 31)], "stock": [("sku", "title"), ("a", "A")]}.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    assert look(saved.getvalue()).parts == ["Sheet", "people", "stock"]
    shown = [look(saved.getvalue(), part=part) for part in ("people", "stock")]
    assert [(one.contents, one.rows) for one in shown] == [("users", [["ann", "31"]]), ("items", [["a", "A"]])]


def test_a_zip_names_its_parts(look):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("ratings.csv", "user,item,rating\nann,a,4\n")
        archive.writestr("movies.csv", "movieId,title\na,A\n")
    shown = look(packed.getvalue())
    assert (shown.contents, sorted(shown.parts)) == ("ratings", ["movies.csv", "ratings.csv"])
    assert look(packed.getvalue(), part="movies.csv").contents == "items"


@pytest.mark.parametrize("contents", [None, *Contents])
@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n"])
def test_what_is_no_table_is_refused(look, content, contents):
    with pytest.raises(Invalid):
        look(content, contents)
