"""A file is read a block at a time. Whatever the blocks' size, the outcome is that of reading it whole."""

import tracemalloc

import numpy as np
import pytest

from priorly.model.data import Scale
from priorly.service.files import importing, limits
from priorly.service.files.cells.spooled import Spooled, SpoolWriter
from priorly.service.files.events.partitions import Partitions
from priorly.service.files.options import ImportOptions

ROWS = 300


def table(**choices):
    rng = np.random.default_rng(0)
    columns = [rng.choice(texts, ROWS) for texts in choices.values()]
    return "\n".join(map(",".join, [choices, *zip(*columns, strict=True)]))


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


DAYS = [f"{day:02}/02/2021" for day in range(1, 14)]
FILES = {
    "ratings and interactions, one user with half of them": table(
        user_id=["busy"] * 20 + names("u", 20) + [""],
        item_id=names("i", 12),
        rating=["1", "4", "5", "", "", "", "x"],
        event=["view", "purchase", "refund", "zoom"],
        amount=["", "1", "2", "0"],
        timestamp=[*DAYS, "", "never"],
    ),
    "orders whose lines lie apart": table(
        order_id=[*names("o", 60), ""],
        customer_id=["", "", *names("c", 9)],
        product_id=names("p", 6),
        quantity=["1", "3", "-1"],
        status=["", "", "", "paid", "refunded"],
        date=["", "", "1600000000", "1600000500", "20210203", "soon"],
    ),
    "reviews by display name": table(
        reviewer_name=[*names("Name ", 150), "", "Anonymous"], product_id=names("p", 3), rating=["1", "5"]
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_small_blocks_store_and_report_the_same_as_one(new_service, name):
    outcomes = []
    for block_rows in (ROWS, 64, 7):
        service, listed = new_service(), []
        service.block_rows = block_rows
        summaries = [service.load(FILES[name], skip_bad=True, write_bad_rows=listed.extend) for _ in range(2)]
        outcomes.append((summaries, listed, service.ratings(), service.interactions()))
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert summaries[0].bad > limits.FAULTS_SHOWN
    assert summaries[0].repeated > 0


def test_each_pair_is_in_one_part_in_the_order_of_the_file(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 50)
    rng = np.random.default_rng(0)
    users, items, wanted = rng.zipf(1.6, 1000) % 100, rng.integers(200, size=1000), rng.random(1000) < 0.9
    parts = list(Partitions(Spooled.of(wanted), 100, *map(Spooled.of, (users, items, np.arange(1000)))))
    assert sorted(np.concatenate([rows for _, _, rows in parts])) == np.flatnonzero(wanted).tolist()
    assert sum(len(set(zip(user, item, strict=True))) for user, item, _ in parts) == len(
        set(zip(users[wanted], items[wanted], strict=True))
    )
    for user, item, rows in parts:
        assert (user == users[rows]).all() & (item == items[rows]).all() & (np.diff(rows) > 0).all()
        assert len(rows) <= 3 * limits.BLOCK_ROWS


def test_pieces_of_any_length_make_one_array(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 4)
    writer = SpoolWriter(np.int32)
    for piece in np.split(np.arange(23), [0, 1, 12, 16]):
        writer.add(piece)
    array = writer.finish()
    assert array.sizes == [4, 4, 4, 4, 4, 3]
    assert [array[row] for row in range(23)] == list(range(23))
    assert ((array > 8).first(), (array > 8).count()) == (9, 14)


def test_reading_takes_no_more_memory_for_more_rows(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 10_000)
    monkeypatch.setattr(limits, "LINE_LENGTH", 100_000)
    lines = "".join(f"{row % 100},{row % 97},4,{1_600_000_000 + row}\n" for row in range(50_000))
    peaks = []
    for times in (1, 8):
        (path := tmp_path / "ratings.csv").write_text(lines * times)
        tracemalloc.start()
        with path.open("rb") as file:
            read = importing.read_ratings_file(file, "file", ImportOptions(), Scale(1, 5), 2e9, lambda done: None)
        assert sum(map(len, read.ratings)) == 50_000 * times
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # NumPy counts the mask of bad rows, at a byte a row, though the system gives it no memory until a row is bad.
    assert peaks[1] - peaks[0] < 3 * 7 * 50_000


@pytest.mark.parametrize("dry_run", [False, True])
def test_the_indexes_are_back_after_a_large_import(service, dry_run):
    def schema():
        with service.database.reading() as connection:
            return sorted(connection.exec_driver_sql("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL"))

    before, service.block_rows = schema(), 7
    service.load(FILES["ratings and interactions, one user with half of them"], skip_bad=True, dry_run=dry_run)
    assert schema() == before
    assert bool(service.ratings()) == bool(service.interactions()) != dry_run
