import io

import pytest

from priorly.service.errors import Invalid
from priorly.service.files.options import ImportOptions
from priorly.service.files.user_files import export_users, import_users
from priorly.service.schemas.files import Format
from priorly.service.store import user_features, users

CSV = b"Customer ID,age,zip,tags,joined\n007,12,01234,a|b,2021-02-15\nbo,40.5,99999,c,\n\n=cy,,,,\n"
STORED = {
    "007": {"age": 12, "zip": "01234", "tags": ["a", "b"], "joined": "2021-02-15"},
    "bo": {"age": 40.5, "zip": "99999", "tags": ["c"]},
    "=cy": {},
}


def load(database, content, **options):
    return import_users(database, io.BytesIO(content), "users", ImportOptions(**options))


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
    with pytest.raises(Invalid, match=r"(?s)2 bad rows.*line 2: in 'age'.*line 4: in 'who'"):
        load(database, changed, columns="user=who")
    assert stored(database) == STORED
    assert load(database, changed, columns="user=who", skip_bad=True).updated == 1
    assert ["age" in stored(database)[user] for user in ("007", "bo")] == [False, True]


def test_the_commands_import_and_export_users(sqlite_deployment, tmp_path):
    (tmp_path / "users.csv").write_bytes(CSV)
    assert "Users: 3 new" in sqlite_deployment.run("import-users", "users.csv").stdout
    assert sqlite_deployment.run("export", "--users").stdout.splitlines()[-1] == '{"user_id":"=cy","features":{}}'
