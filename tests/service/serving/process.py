"""What an API process does for a request, without the HTTP."""

import pytest

from priorly.service.scenarios.recorder import ImpressionRecorder
from priorly.service.scenarios.saved import SavedScenarios
from priorly.service.schemas.enums import Role
from priorly.service.schemas.lists import ListQuery, RowsRequest
from priorly.service.serving.listing import Listing
from priorly.service.serving.live_model import load_live_model
from priorly.service.serving.pages import Page
from priorly.service.serving.responder import Responder
from priorly.service.serving.view import build_view
from priorly.service.store import events, item_changes, item_writes, state
from priorly.service.store.events import Batch
from priorly.service.worker.foreground import train_now
from tests import shop

AT = 1_750_000_000


def chosen_ratings():
    """Most users rate only what they like, so that their picks say something about them."""
    return [row for row in shop.ratings(120) if row["rating"] > 2 or row["user_id"] % 10 == 7]


class Process:
    def __init__(self, database, settings, cache_bytes=2**24):
        self.database, self.settings, self.cache_bytes = database, settings, cache_bytes
        self.live, self.view, self.recalled = None, None, False

    def responder(self, name):
        self.live = load_live_model(self.database, self.settings, self.live)
        self.view = build_view(self.database, self.live, self.view, self.cache_bytes)
        shared, revisions = state.read_revisions(self.database, [name])
        return Responder(self.database, self.view, revisions, shared.erased)

    def history(self, name):
        return self.responder(name).profile(name).history

    def page(self, name, **options):
        responder = self.responder(name)
        listing = Listing(responder, Role.ADMIN, SavedScenarios(), ImpressionRecorder())
        page = Page(listing, ListQuery(**options), [name], has_session=False)
        self.recalled = bool(ranked := page.recall())
        return page.answer(ranked or page.compute([responder.profile(name)]), 60)

    def rows(self, name, *rows, **options):
        responder, request = self.responder(name), RowsRequest(user_id=name, rows=rows, **options)
        user, at = responder.with_session(request, request.at)
        listing = Listing(responder, Role.ADMIN, SavedScenarios(), ImpressionRecorder())
        found = listing.rows(request.model_copy(update={"at": at}), [user])["rows"]
        return [row | {"next_cursor": None} for row in found]

    def top(self, name, **options):
        listed = self.page(name, n=100, at=AT, **options)["recommendations"]
        return [(entry["item_id"], pytest.approx(entry["rating"], abs=6e-4)) for entry in listed]

    def write(self, change, *arguments):
        with self.database.writing() as connection:
            change(connection, *arguments)

    def rate(self, user, item, rating, at=None):
        self.write(events.write_ratings, Batch.of([(user, item, rating, at)]))

    def describe(self, item, **features):
        self.write(item_writes.write, [item_changes.Change(item, features=features)])

    def train(self):
        train_now(self.database, self.settings, quick=True, show=lambda stage, done: None)

    def stock(self):
        self.write(
            item_writes.write,
            [item_changes.Change(one["item_id"], features=one["features"]) for one in shop.catalogue()],
        )
        rows = [(str(row["user_id"]), row["item_id"], row["rating"], row["rated_at"]) for row in chosen_ratings()]
        self.write(events.write_ratings, Batch.of(rows))
        self.train()
        return self
