"""Each caller's share of one API process: its rate, its requests in flight, and the memory of their bodies."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from cachetools import LRUCache

from priorly.service import limits
from priorly.service.api.auth import Caller
from priorly.service.errors import Overloaded, RateLimited

LARGE_READS_PER_KEY = 2
_SECONDS_PER_REQUEST = 0.01
"""A large read counts as one more request for each such stretch of processor time."""
_MOST_BUCKETS = 100_000


class RateLimiter:
    """A token bucket for each caller, which holds a minute's requests. It is kept as the time when it is full again."""

    def __init__(self) -> None:
        self._full_at: LRUCache[Hashable, float] = LRUCache(_MOST_BUCKETS)

    def admit(self, caller: Hashable, per_minute: int, now: float) -> None:
        wait = self._full_at.get(caller, now) - now + 60 / per_minute - 60
        if wait > 1e-6:
            seconds = math.ceil(wait)
            raise RateLimited(f"The limit is {per_minute:,} requests a minute. Try again in {seconds} s.", seconds)
        self.charge(caller, per_minute, now, 1)

    def charge(self, caller: Hashable, per_minute: int, now: float, requests: int) -> None:
        """A debt lasts for a minute at most."""
        full_at = max(self._full_at.get(caller, now), now) + 60 * requests / per_minute
        self._full_at[caller] = min(full_at, now + 120)


@dataclass
class _Usage:
    requests: int = 0
    body_bytes: int = 0
    large_reads: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(LARGE_READS_PER_KEY))


class Shares:
    """A key may use three quarters of what there is, and a quarter if browsers hold it. For the event loop only."""

    def __init__(self, max_in_flight: int) -> None:
        self.max_in_flight, self.body_bytes = max_in_flight, 0
        self.rates = RateLimiter()
        self._usage: defaultdict[Hashable, _Usage] = defaultdict(_Usage)

    def admit(self, caller: Caller) -> Admission:
        """The request must `release` what this returns."""
        usage, fraction = self._usage[caller.key_hash, caller.is_browser], 0.25 if caller.is_browser else 0.75
        if usage.requests >= max(1, fraction * self.max_in_flight):
            raise Overloaded(f"This key has {usage.requests:,} requests in flight, its full share. Try again shortly.")
        if caller.rate_limit:
            self.rates.admit(caller.identity, caller.rate_limit, time.monotonic())
        usage.requests += 1
        return Admission(self, caller, usage, fraction)


@dataclass(slots=True)
class Admission:
    """What one request holds of its caller's share."""

    shares: Shares
    caller: Caller
    usage: _Usage
    fraction: float
    body_bytes: int = 0

    def hold_body(self, size: int) -> None:
        """Count more bytes of the body as held, until the request ends."""
        most = limits.BODY_BYTES_IN_FLIGHT
        if self.shares.body_bytes + size > most or self.usage.body_bytes + size > self.fraction * most:
            raise Overloaded("Too many large bodies are in flight. Try again shortly.")
        self._count(size)

    def charge(self, seconds: float) -> None:
        """Count the processor time of a large read against the rate."""
        if limit := self.caller.rate_limit:
            self.shares.rates.charge(self.caller.identity, limit, time.monotonic(), int(seconds / _SECONDS_PER_REQUEST))

    def release(self) -> None:
        self.usage.requests -= 1
        if self.body_bytes:
            self._count(-self.body_bytes)

    def _count(self, size: int) -> None:
        self.body_bytes += size
        self.usage.body_bytes += size
        self.shares.body_bytes += size
