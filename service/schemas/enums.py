"""The fixed words that the store, the API and the client share."""

from enum import StrEnum


class Role(StrEnum):
    """What a key may do. Each of `public`, `read` and `write` includes the one before, and `admin` includes all."""

    PUBLIC = "public"
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"
    METRICS = "metrics"

    def includes(self, other: Role) -> bool:
        return self in (other, Role.ADMIN) or other in _LESSER_ROLES.get(self, ())

    @property
    def sees_hidden_items(self) -> bool:
        return self.includes(Role.READ)


_LESSER_ROLES = {Role.READ: (Role.PUBLIC,), Role.WRITE: (Role.PUBLIC, Role.READ)}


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
