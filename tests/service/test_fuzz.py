"""Each reader of outside text either reads a damaged input or refuses it. `--fuzz-seconds` makes this a long run."""

import gzip
import io
import itertools
import random
import time
import traceback
import zipfile

import polars as pl
import pytest
from pydantic import ValidationError

from priorly.model.data import ModelError
from priorly.model.data.times import format_time, read_time
from priorly.service.api import tokens
from priorly.service.api.routes.interactions import _log_position
from priorly.service.errors import PriorlyError
from priorly.service.schemas.enums import Role
from priorly.service.schemas.lists import ListQuery
from priorly.service.schemas.paging import position
from priorly.service.serving.cursors import Pager
from priorly.service.settings import Settings
from priorly.service.store.database import Database
from tests.model.lists.test_conditions import FEATURES, passed
from tests.service.files.service import Service

PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"'\\,;|:.-+=<>!~_/[]{}09eTZ\xff"),
    *(
        text.encode()
        for text in ("é", "²", "٣", "\ufeff", "İ", "nan", "inf", "null", "true", "1e999", "now-", "+24:00")
    ),
    *(b"9" * 20, b"9" * 400, b"9" * 5_000, b"0001-01-01", b"9999-12-31T23:59:59", b"\\ud800", b"[" * 300),
]


def damage(rng, samples):
    data = rng.choice(samples)
    for _ in range(rng.choice((1, 1, 2, 4))):
        start, other = rng.randint(0, len(data)), rng.choice(samples)
        piece = rng.choice([b"", rng.randbytes(1), rng.choice(PIECES), other[rng.randint(0, len(other)) :][:20]])
        data = data[:start] + piece + data[start + rng.choice((0, 0, 1, 1, len(piece), 8)) :]
    return data


def conditions(database):
    values = ("1999", "acme|a", "2024-02", "now-30d", "2/15/2021", "2024-01-31T15:00+02:00", "true")
    samples = [f"{name}{sign}{value}" for name in FEATURES for sign in ("=", "!=", ">=") for value in values]
    samples += ['{"any": ["year<3", {"any": ["brand=a"]}]}'] * 20
    return samples, lambda text: passed(*ListQuery(where=[text]).where), (ValidationError, ModelError)


def cursors(database):
    def pager(text):
        return Pager(database, ListQuery(cursor=text), [None], [None], Role.READ)

    def read(text):
        if text[:1].isdigit():
            return _log_position(text) if "_" in text else position(text)
        assert not text or pager(text).shown == [3, 5]
        return None

    samples = [pager(None).next_cursor([3, 5], 60), "~abc", "123", "1700000000000000_12_1"]
    return samples, read, (PriorlyError, ValidationError)


def browser_tokens(database):
    with database.reading() as connection:
        token, _ = tokens.issue(connection, "hash", "ann", 86_400)

    def read(text):
        with database.reading() as connection:
            assert tokens.verify(connection, text, ["hash"]) == ("hash", "ann")

    return [token, tokens.PREFIX + "WyJhIiwiYiIsMSwyLDNd.x"], read, (PriorlyError,)


def times(database):
    def read(text):
        try:
            seconds = read_time(text)
        except ValueError:
            return
        format_time(seconds)

    samples = ["2024-01-05T12:00:00.25+02:00", "2024-01-05", "20240105120000", "1700000000.5", "2024-W01-5", "-86400"]
    return samples, read, ()


def files(database):
    service = Service(database)
    table = b'user,item,rating,time\nann,x,4.5,2024-01-05 10:00\n"bo",y,1,1/15/2021\n'
    items = b"item_id;title;genres;year;added\nx;Am\xc3\xa9lie;a|b;2001;2024-01-05\ny;It;b;1.990,5;\n"
    lines = b'{"user_id": 1, "item_id": "x", "interaction": "viewed", "amount": 2, "rated_at": 1700000000}\n'
    service.load(table.replace(b"1/15/2021", b""))
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("ratings.csv", table)
    document = b'[{"item_id": "x", "title": "T", "features": {"year": 1999, "tags": ["a"]}}]'
    packed_samples = [gzip.compress(table, mtime=0), archive.getvalue(), service.export("parquet")]

    def read(data):
        (service.load_items if b"title" in data else service.load)(data, dry_run=True)

    return [table, table.replace(b",", b"\t"), items, lines * 2, document, *packed_samples], read, (PriorlyError,)


@pytest.mark.parametrize("reader", [conditions, cursors, browser_tokens, times, files])
def test_damaged_input_is_read_or_refused(reader, request, tmp_path):
    seconds, rng, found = request.config.getoption("fuzz_seconds"), random.Random(1), {}
    with Database.open(Settings(database_url=f"sqlite:///{tmp_path}/priorly.db")) as database:
        samples, read, refusals = reader(database)
        is_text, deadline = isinstance(samples[0], str), time.monotonic() + seconds
        samples = [sample.encode() for sample in samples] if is_text else samples
        for count in itertools.count():
            if count >= (60 if reader is files else 500) and time.monotonic() > deadline:
                break
            data = damage(rng, samples)
            try:
                read(data.decode(errors="replace") if is_text else data)
            except refusals:
                pass
            except KeyboardInterrupt, SystemExit:
                raise
            except BaseException as error:  # A panic in Polars is no `Exception`.
                places = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
                found.setdefault(places[-1], f"{error!r:.200} from {data!r:.300} at {places[-4:]}")
    print(f"{count:,} inputs")
    assert not found, "\n".join(found.values())


def test_files_that_a_long_run_found_are_refused(tmp_path):
    far = pl.DataFrame({"user": ["a"], "item": ["x"], "rating": [3], "time": pl.Series([-(2**62)]).cast(pl.Datetime)})
    far.write_parquet(parquet := io.BytesIO())
    with zipfile.ZipFile(nameless := io.BytesIO(), "w") as archive:
        archive.writestr("ratings.csv", "a,x,3")
    with Database.open(Settings(database_url=f"sqlite:///{tmp_path}/priorly.db")) as database:
        assert "year" in Service(database).refusal(parquet.getvalue())
        assert Service(database).refusal(nameless.getvalue().replace(b"ratings.csv", b"\0atings.csv"))


def test_a_parquet_file_that_would_end_its_reader_is_refused(tmp_path):
    table = pl.DataFrame({"user": ["a", "b"], "item": ["x", "y"], "rating": [3.0, None]})
    table.write_parquet(parquet := io.BytesIO(), compression="uncompressed", statistics=False)
    # The ratings' page now says that it has -2 values.
    damaged = parquet.getvalue().replace(b"\x1c,\x15\x04", b"\x1c,\x15\x03")
    with Database.open(Settings(database_url=f"sqlite:///{tmp_path}/priorly.db")) as database:
        assert "cannot be read as Parquet. Is it damaged" in Service(database).refusal(damaged)
