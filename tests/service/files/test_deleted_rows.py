from priorly.service.settings import Settings
from priorly.service.store import item_writes, users
from priorly.service.store.database import Database

GOODREADS = "Book Id,Title,My Rating,Date Read,Date Added\n1,Emma,4,2020/01/05,2020/01/01\n2,Ulysses,2,,2020/01/01\n"


def test_the_title_in_a_row_that_is_left_out_brings_no_purged_item_back(service):
    service.load(GOODREADS, user="ann")
    with service.database.writing(alone=True) as connection:
        item_writes.purge(connection, "2")
    assert (service.load(GOODREADS, user="ann").deleted, list(service.items())) == (1, ["1"])
    assert service.load(GOODREADS, user="ann", restore=True).created == 1
    assert service.items()["2"]["title"] == "Ulysses"


def test_the_command_counts_deleted_rows_and_can_restore_them(sqlite_deployment):
    with Database.open(Settings(database_url=sqlite_deployment.database_url)) as database, database.writing() as writer:
        users.erase(writer, "ann")
    (sqlite_deployment.folder / "r.csv").write_text("user,item,rating\nann,x,4\nbo,x,2\n")
    said = sqlite_deployment.run("import", "r.csv").stdout
    assert "1 new, 0 changed, 0 unchanged, 1 skipped (1 deleted)" in said
    assert "--restore" in said
    assert "1 new, 0 changed, 1 unchanged, 0 skipped" in sqlite_deployment.run("import", "r.csv", "--restore").stdout


def test_a_purged_item_can_be_described_anew_but_its_old_ratings_stay_out(service):
    service.load(ratings := "user,item,rating,time\nann,x,4,2020-01-05\n")
    with service.database.writing(alone=True) as connection:
        item_writes.purge(connection, "x")
    assert service.load_items("id,title\nx,Salt\n").created == 1
    assert (service.load(ratings).deleted, service.ratings()) == (1, {})
