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
