"""The fixed words that the store, the API and the client share."""

from enum import StrEnum


class Role(StrEnum):
    """What a key may do. `write` includes `read`, `admin` includes all, and `metrics` can do nothing else."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"
    METRICS = "metrics"

    def includes(self, other: "Role") -> bool:
        return self is other or self is Role.ADMIN or (self is Role.WRITE and other is Role.READ)


class Basis(StrEnum):
    """What a prediction rests on: the first that applies."""

    NO_MODEL = "no_model"
    UNKNOWN_ITEM = "unknown_item"
    NEW_ITEM = "new_item"
    NEW_USER = "new_user"
    PERSONAL = "personal"


class Strategy(StrEnum):
    """How a list is ordered."""

    BEST = "best"
    SAFE = "safe"
    EXPLORE = "explore"
    RATING = "rating"
    POPULAR = "popular"
    NEWEST = "newest"


class Status(StrEnum):
    """Of a training."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_open(self) -> bool:
        return self in (Status.QUEUED, Status.RUNNING)
