import io
import tempfile

import pytest

from priorly.service.errors import Invalid
from priorly.service.files.exporting import export_users
from priorly.service.files.importing import import_items, import_ratings
from priorly.service.files.options import ImportOptions
from priorly.service.files.user_files import import_users
from priorly.service.schemas.files import Format
from priorly.service.store import user_features, users
from tests.service.files.shops import SHOPIFY_ORDERS

CSV = b"Customer ID,age,zip,tags,joined\n007,12,01234,a|b,2021-02-15\nbo,40.5,99999,c,\n\n=cy,,,,\n"
STORED = {
    "007": {"age": 12, "zip": "01234", "tags": ["a", "b"], "joined": "2021-02-15"},
    "bo": {"age": 40.5, "zip": "99999", "tags": ["c"]},
    "=cy": {},
}


def load(database, content, **options):
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        return import_users(database, file, "users", ImportOptions(**options))


def stored(database):
    with database.snapshot() as connection:
        return {user: held for piece in user_features.scan(connection) for user, held in piece}


def test_users_are_imported_and_come_back_from_every_export(database):
    assert (load(database, CSV, dry_run=True).created, stored(database)) == (3, {})
    assert (load(database, CSV).created, load(database, CSV).unchanged, stored(database)) == (3, 3, STORED)
    for format in Format:
        exported = b"".join(export_users(database, format))
        with database.writing() as connection:
            for user in STORED:
                users.erase(connection, user)
        assert (load(database, exported).deleted, stored(database)) == (3, {})
        assert (load(database, exported, restore=True).created, stored(database)) == (3, STORED)


def test_a_bad_row_is_named_and_stores_nothing_unless_skipped(database):
    load(database, CSV)
    changed = b"who,age\nbo,old\n007,\n,3\n"
    with pytest.raises(Invalid, match="--columns user=NAME"):
        load(database, changed)
    with pytest.raises(Invalid, match=r"(?s)2 bad rows.*line 2: in 'age'.*line 4: the id is missing"):
        load(database, changed, columns="user=who")
    assert stored(database) == STORED
    assert load(database, changed, columns="user=who", skip_bad=True).updated == 1
    assert ["age" in stored(database)[user] for user in ("007", "bo")] == [False, True]


def test_the_commands_import_and_export_users(sqlite_deployment, tmp_path):
    (tmp_path / "users.csv").write_bytes(CSV)
    assert "Users: 3 new" in sqlite_deployment.run("import-users", "users.csv").stdout
    assert sqlite_deployment.run("export", "--users").stdout.splitlines()[-1] == '{"user_id":"=cy","features":{}}'


def test_users_are_read_as_items_are(service):
    content = b"Our members\n\nEmail,age:number,joined\nAnn@example.com,3,13/02/2021\n"
    content += b"ann@example.com,,\nbo@example.com,,01/02/2021\n"
    assert load(service.database, content).notes[-1] == "Read the user from 'Email'."
    assert stored(service.database) == {
        "ann@example.com": {"age": 3, "joined": "2021-02-13"},
        "bo@example.com": {"joined": "2021-02-01"},
    }
    listed, bad = [], b"user_id,age\n" + b"cy,old\n" * 7 + b"di,4\nTotal,4\n"
    assert load(service.database, bad, skip_bad=True, write_bad_rows=listed.extend).bad == 8
    assert (len(listed), b"a row of totals, not a user" in listed[-1]) == (9, True)


def test_shopifys_customers_are_the_users_of_its_orders(service):
    customers = (
        b"Customer ID,First Name,Email,Accepts Email Marketing,Default Address Country Code,Phone,Total Spent,Tags\n"
        b"'701,Ann,Ann@example.com,yes,GB,'+44100,10.50,\"vip, local\"\n"
        b"'702,Bo,,no,GB,'+44101,0.00,\n"
    )
    assert "no email address were left out: 1" in load(service.database, customers).notes[0]
    service.load(SHOPIFY_ORDERS)
    assert stored(service.database) == {
        "ann@example.com": {"country": "GB", "total_spent": 10.5, "tags": ["vip", "local"]}
    }


@pytest.mark.parametrize(
    ("importer", "content", "advice"),
    [
        (import_users, "user_id,movieId,rating\nann,1,4\n", "`priorly import`"),
        (import_users, SHOPIFY_ORDERS, "`priorly import`"),
        (import_users, "id,name,price\n1,Salt,4\n", "`priorly import-items`"),
        (import_items, "id,name,email,age\n1,Ann,ann@example.com,30\n", "`priorly import-users`"),
        (import_ratings, "user_id,age,region\nann,30,north\n", "`priorly import-users`"),
        (import_users, "user_id,age,age\nann,3,4\n", "two columns"),
    ],
)
def test_a_file_of_another_kind_is_refused(service, importer, content, advice):
    with pytest.raises(Invalid, match=advice):
        importer(service.database, io.BytesIO(content.encode()), "file", ImportOptions())


@pytest.mark.parametrize("format", Format)
def test_an_export_is_read_back_whatever_its_features_are_called(service, format):
    with service.database.writing() as connection:
        user_features.write(connection, {"sum": {"movie": "Heat", "rating": 4, "email": "A@example.com", "id": 3}})
    assert load(service.database, b"".join(export_users(service.database, format))).unchanged == 1
