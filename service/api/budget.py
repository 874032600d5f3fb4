"""How long the work for one answer may go on."""

import time
from collections.abc import Callable

from starlette.requests import ClientDisconnect

from priorly.model.numerics import cancellation
from priorly.service.api.connections import Peer
from priorly.service.errors import Overloaded, TooCostly


class WorkBudget:
    """A request may wait for a thread for `seconds`, and then work for as long again, while its client is there."""

    def __init__(self, seconds: float, peer: Peer) -> None:
        self._seconds, self._peer = seconds, peer
        self._deadline = time.monotonic() + seconds
        self.spent = 0.0
        """The processor time that the work took."""

    def run[T](self, work: Callable[[], T]) -> T:
        """Call this on the thread, in a context of its own. The model's checkpoints end the work."""
        if time.monotonic() > self._deadline:
            raise Overloaded(f"The request waited {self._seconds:g} seconds for its turn. Try again shortly.")
        self._deadline, began = time.monotonic() + self._seconds, time.thread_time()
        cancellation.check.set(self._check)
        try:
            self._check()
            return work()
        finally:
            self.spent = time.thread_time() - began

    def _check(self) -> None:
        if self._peer.has_left:
            raise ClientDisconnect
        if time.monotonic() > self._deadline:
            raise TooCostly(
                f"The answer was not ready after {self._seconds:g} seconds of work (PRIORLY_WORK_TIMEOUT). "
                "Ask for fewer users or entries at once, or loosen `max_variance`."
            )
