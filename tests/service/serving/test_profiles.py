"""Stored users and items as the model sees them."""

import time

from priorly.model import Recommender
from priorly.model.data import InteractionKind
from priorly.service.serving.offline import as_library
from priorly.service.settings import Settings
from priorly.service.store import events, item_writes
from priorly.service.store.database import Database
from priorly.service.store.events import Batch
from priorly.service.worker.foreground import train_now
from tests.service.serving.process import AT, Process
from tests.service.store.logs import write


def test_the_library_opens_the_services_model_and_gives_its_answers(process, tmp_path):
    process.describe("after the training", genres=["noir"], year=2030)
    process.write(item_writes.hide, "noir-7")
    as_library(process.database, process.settings).save(tmp_path / "shop.npz")
    library, served = Recommender.load(tmp_path / "shop.npz"), Process(process.database, process.settings)
    for options in ({}, {"where": ["year>=1980"]}, {"strategy": "newest"}, {"strategy": "explore", "seed": 3}):
        listed = library.recommend(10, 100, at=AT, **options)
        assert list(zip(listed["item_id"], listed["rating"], strict=True)) == served.top("10", **options)


def test_an_interaction_counts_on_the_next_read_with_its_amount(database):
    process, now = Process(database, Settings()), round(time.time() - 0.001, 3)
    for count, at in enumerate((AT, now), 1):
        process.write(write, [("ann", "x", InteractionKind.VIEWED, at, 7)])
        assert process.history("ann").interactions.amounts.tolist() == [7] * count
    responder = process.responder("ann")
    assert responder.time_for([responder.profile("ann")]) >= now


def test_an_edited_item_keeps_what_interactions_taught_about_it(tmp_path):
    settings = Settings(database_url=f"sqlite:///{tmp_path}/db")
    with Database.open(settings) as database:
        rows = [
            (str(user), f"item-{(user + step) % 20}", InteractionKind.VIEWED, None)
            for user in range(80)
            for step in range(4)
        ]
        with database.writing() as connection:
            events.write_interactions(connection, Batch.of(rows))
        train_now(database, settings, quick=True, show=lambda stage, done: None)
        process = Process(database, settings)
        before = process.top("0")
        process.describe("item-4", price=3)
        assert process.top("0") == [(item, rating.expected) for item, rating in before]
