"""The service's errors. The API answers each as a problem document; the command line prints its message."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Fault:
    """One bad part of the input: the cause, and the row of a batch or the field that it is in."""

    detail: str
    index: int | None = None
    field: str | None = None


class PriorlyError(Exception):
    """Something that the caller can put right. The message says what was wrong, where, and what to do."""

    status: ClassVar[int]
    type: ClassVar[str]

    def __init__(self, detail: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(detail)
        self.faults = faults


class Invalid(PriorlyError):
    status, type = 422, "invalid-input"


class OutOfScale(Invalid):
    type = "out-of-scale"


class TooCostly(Invalid):
    type = "too-costly"


class Malformed(PriorlyError):
    status, type = 400, "malformed-request"


class Unauthorized(PriorlyError):
    status, type = 401, "unauthorized"


class Forbidden(PriorlyError):
    status, type = 403, "forbidden"


class NotFound(PriorlyError):
    status, type = 404, "not-found"


class TooSlow(PriorlyError):
    status, type = 408, "too-slow"


class Conflict(PriorlyError):
    status, type = 409, "conflict"


class Expired(PriorlyError):
    status, type = 410, "cursor-expired"


class TooLarge(PriorlyError):
    status, type = 413, "too-large"


class RateLimited(PriorlyError):
    status, type = 429, "rate-limited"

    def __init__(self, detail: str, retry_after: int) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class Unavailable(PriorlyError):
    """Worth trying again shortly."""

    status, type = 503, "unavailable"


class Overloaded(Unavailable):
    type = "overloaded"


class Busy(Unavailable):
    """Another writer holds a lock."""


class Refused(Unavailable):
    """It will go on failing until an admin changes something, such as a right."""


class CannotWrite(Refused):
    """Reads work, but nothing can be stored."""


def disk_full(error: BaseException) -> CannotWrite | None:
    """For an error of the file system that means no room."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return CannotWrite(f"The disk is full ({error.strerror}). Make room, or point TMPDIR at a larger disk.")
    return None
