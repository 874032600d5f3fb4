"""Impressions wait in memory, and are written in batches off the requests' path."""

import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import islice

from priorly.model.data import Ints
from priorly.service.errors import Unavailable
from priorly.service.scenarios.saved import Assignment
from priorly.service.store import impressions, state
from priorly.service.store.database import Database
from priorly.service.store.impressions import Impression

ROOM = 64 * 2**20
"""Bytes for what waits: about 150,000 lists of ten."""
_BATCH = 5_000
_TICK = 0.001
"""SQLite's clock is rounded to this many seconds, and a list must not seem to come after a click on it."""


def _size(impression: Impression) -> int:
    return 400 + len(impression.item_ids)


class ImpressionRecorder:
    """Safe across threads. `on_loss` is told the number of lists that will never be written."""

    def __init__(self, on_loss: Callable[[int], None] = lambda count: None, room: float = ROOM) -> None:
        self._waiting: deque[Impression] = deque()
        """Their times are those of `time.monotonic`."""
        self._on_loss, self._room = on_loss, room
        self._lock, self._writing = threading.Lock(), threading.Lock()

    def add(self, user: str, list_id: str, variant: Assignment, item_ids: Ints) -> None:
        packed = impressions.pack(item_ids)
        shown = Impression(user, list_id, time.monotonic(), variant.scenario, variant.revision, variant.number, packed)
        size = _size(shown)
        with self._lock:
            if self._room < size:
                self._on_loss(1)
            else:
                self._room -= size
                self._waiting.append(shown)

    def flush(self, database: Database, wait: float | None = None) -> None:
        """Write what waits now. After `Unavailable` it waits on; after any other error the batch is lost."""
        with self._writing:
            for _ in range(0, len(self._waiting), _BATCH):
                with self._lock:
                    batch = list(islice(self._waiting, _BATCH))
                try:
                    with database.writing(wait=wait, brief=wait is not None) as connection:
                        # The times become those of the database's clock, which also times the users' interactions.
                        offset = state.now(connection) - time.monotonic() - _TICK
                        impressions.add(connection, batch, offset)
                except Unavailable:
                    raise
                except Exception:
                    self._drop(len(batch))
                    self._on_loss(len(batch))
                    raise
                self._drop(len(batch))

    def _drop(self, count: int) -> None:
        with self._lock:
            self._room += sum(_size(self._waiting.popleft()) for _ in range(count))
