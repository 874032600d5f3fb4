"""What is kept for a user lasts for exactly as long as it is true."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from priorly.model.data import InteractionKind, Seen
from priorly.model.lists.shortlist import ENTRY, MOST_KEPT
from priorly.service.serving import present
from priorly.service.serving.shortlists import ShortlistCache
from priorly.service.settings import Settings
from priorly.service.store import histories, item_changes, item_writes, state, users
from tests import shop
from tests.service.serving.process import Process
from tests.service.store.logs import write

ITEMS = [item["item_id"] for item in shop.catalogue()]
GENRES = sorted({genre for item in shop.catalogue() for genre in item["features"]["genres"]})


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(present, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def assert_same(kept, computed):
    assert (kept["notes"], bool(kept["next_cursor"])) == (computed["notes"], bool(computed["next_cursor"]))
    assert kept["recommendations"] == [
        {name: pytest.approx(value, rel=2e-3) if isinstance(value, float) else value for name, value in entry.items()}
        for entry in computed["recommendations"]
    ]


CHANGES = {
    "a price": lambda process: process.describe("noir-1", price=3),
    "a hidden item": lambda process: process.write(item_writes.hide, "noir-3"),
    "a new item": lambda process: process.describe("fresh", price=1),
    "another user's rating": lambda process: process.rate("1", "noir-2", 3),
    "another user's merge": lambda process: process.write(histories.merge, "2", "3"),
    "another user's erasure": lambda process: process.write(users.erase, "4"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_shortlist_outlives_what_does_not_bear_on_it(process, clock, change):
    process.page("0")
    CHANGES[change](process)
    # In so small a shop, a new item could come first in any list that allows it.
    options = {"n": 3, "where": ["genres=noir"]}
    kept = process.page("0", **options)
    assert process.recalled
    assert_same(kept, Process(process.database, process.settings, 0).page("0", **options))


def test_rows_leave_a_shortlist_for_later_lists_unless_they_are_of_another_history_or_time(process, clock):
    process = Process(process.database, process.settings)
    for options in ({"interactions": [{"item_id": "noir-1", "kind": "viewed"}]}, {"at": 1e9}):
        process.rows("0", {"n": 2}, {"n": 2}, **options)
        assert not process.view.shortlists.has("0")
    process.rows("0", {"n": 2}, {"n": 2})
    process.page("0", n=3)
    assert process.recalled


def random_options(rng):
    options = {
        "where": [f"genres={rng.choice(GENRES)}"],
        "exclude": rng.choice(ITEMS, 5).tolist(),
        "boost": [{"where": ["year>=1980"], "by": rng.choice([0.5, 2]).item()}],
        "cap": [{"feature": "genres", "most": 4}],
        "seen": "include",
    }
    return {name: value for name, value in options.items() if rng.random() < 0.25} | {
        "n": rng.choice([1, 5, 12]).item()
    }


def test_the_kept_answer_always_equals_the_computed_one(process, clock):
    rng, fresh, names = (
        np.random.default_rng(0),
        Process(process.database, process.settings, 0),
        ["20", "21", "22", "23"],
    )
    recalled = 0
    for step in range(400):
        name, other, item = str(rng.choice(names)), str(rng.choice(names)), str(rng.choice(ITEMS))
        new, kind = f"new-{rng.integers(6)}", InteractionKind(rng.integers(1, 5))
        match rng.integers(28):
            case 0:
                process.rate(name, str(rng.choice([item, new])), int(rng.integers(1, 6)))
            case 1:
                process.write(write, [(name, str(rng.choice([item, new])), kind, None, None)])
            case 2 | 3 | 4:
                process.describe(new, genres=[str(rng.choice(GENRES))], year=int(rng.integers(1950, 2020)))
            case 5:
                process.describe(item, year=int(rng.integers(1950, 2020)))
            case 6:
                process.write(item_writes.write, [item_changes.Change(item, hidden=rng.random() < 0.6)])
            case 7 | 8:
                clock.now += 10 ** rng.uniform(0, 6)
            case 9 if step % 3 == 0:
                process.write(users.erase, name)
            case 10 if step % 3 == 0 and name != other:
                process.write(histories.merge, name, other)
            case 11 if step % 3 == 0:
                process.write(item_writes.purge, new)
        if step == 200:
            process.train()
        options = random_options(rng)
        for _ in range(2):
            kept = process.page(name, **options)
            assert_same(kept, fresh.page(name, **options))
            recalled += process.recalled
            assert not fresh.recalled
            options["cursor"] = kept["next_cursor"]
        if step % 4 == 0:
            rows = [random_options(rng) for _ in range(3)]
            for row, computed in zip(process.rows(other, *rows), fresh.rows(other, *rows), strict=True):
                assert_same(row, computed)
    assert recalled > 200


def test_rounding_the_present_moves_no_rating_by_a_hundredth(process, clock):
    responder, moved = process.responder("30"), []
    user, recommender, start = responder.profile("30"), responder.view.recommender, clock.now
    user.history.times[-5:] = start
    for idle in np.geomspace(1e4, 1e9, 60):
        clock.now = start + idle
        rounded = responder.time_for([user])
        exact, found = (recommender.predict(user, ITEMS, at).predictions.rating for at in (clock.now, rounded))
        assert np.abs(exact - found).max() < 0.01
        moved.append(clock.now - rounded)
    assert 10_000 < max(moved) < 86_400


def test_an_erased_users_shortlist_is_dropped_and_a_slow_request_cannot_put_it_back(process):
    process.page("8")
    slow, cache = process.responder("8"), process.view.shortlists
    kept = cache.get("8", Seen.EXCLUDE, slow.revisions["8"], slow.view.ids)
    process.write(users.erase, "8")
    cache.forget_erased(process.database, state.read_revisions(process.database)[0].erased)
    cache.put("8", Seen.EXCLUDE, kept, slow.erased)
    assert not cache.has("8")


def test_the_default_cache_holds_100_000_users_and_drops_those_unused_for_longest(process):
    process.page("9")
    responder = process.responder("9")
    kept = responder.view.shortlists.get("9", Seen.EXCLUDE, revision := responder.revisions["9"], responder.view.ids)
    kept.shortlist.entries, kept.shortlist.query = np.empty(MOST_KEPT, ENTRY), np.empty((2, 48), np.float32)
    assert 100_000 * kept.bytes < Settings().cache_mb * 2**20
    cache = ShortlistCache(2 * kept.bytes)
    for name in "abc":
        cache.put(name, Seen.EXCLUDE, kept, 0)
        cache.get("a", Seen.EXCLUDE, revision, responder.view.ids)
    assert list(map(cache.has, "abc")) == [True, False, True]
