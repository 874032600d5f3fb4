"""Batches of any size, cut into parts that the service accepts."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from priorly.service import limits
from priorly.service.client.encoding import Row, to_json_types
from priorly.service.client.errors import ApiError, BadInput, BatchError, ClientError
from priorly.service.client.transport import Transport
from priorly.service.schemas.base import Counts

_PART_BYTES = limits.BODY_BYTES - 1_000
"""This leaves room in a request's body for the JSON around the rows."""


class BatchPart(NamedTuple):
    start: int
    rows: list[Any]


def split(name: str, rows: Iterable[Row], schema: type[BaseModel]) -> list[BatchPart]:
    """Every row is checked before any is sent, so that a malformed one stores nothing."""
    parts, size = [BatchPart(0, [])], 0
    for index, row in enumerate(map(to_json_types, rows)):
        try:
            schema.model_validate(row)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join([f"{name}[{index}]", *map(str, fault["loc"])])
            raise BadInput(f"{place}: {fault['msg'].removeprefix('Value error, ')}") from None
        length = len(json.dumps(row))
        if parts[-1].rows and (len(parts[-1].rows) == limits.BATCH or size + length > _PART_BYTES):
            parts.append(BatchPart(index, []))
            size = 0
        parts[-1].rows.append(row)
        size += length
    return parts


def timed(rows: Iterable[Row]) -> Iterator[Row]:
    """Give the present to the rows that have no `at`.

    Each part gets another microsecond. Twins in two parts would otherwise be one row, whose later amount replaced the
    earlier.
    """
    now = time.time()
    for index, row in enumerate(map(to_json_types, rows)):
        is_untimed = isinstance(row, dict) and row.get("at") is None
        yield row | {"at": now + index // limits.BATCH / 1e6} if is_untimed else row


@contextmanager
def numbered_from(start: int) -> Iterator[None]:
    """Make the row numbers of a refusal count from the start of the whole batch."""
    try:
        yield
    except ApiError as error:
        problem = error.problem
        problem.detail = re.sub(r"^(\w+)\[(\d+)\]", lambda row: f"{row[1]}[{int(row[2]) + start}]", problem.detail)
        for fault in problem.errors:
            if fault.index is not None:
                fault.index += start
        raise


def store[C: Counts](
    transport: Transport, name: str, rows: Iterable[Row], schema: type[BaseModel], answer: type[C]
) -> C:
    """Post the parts in order. Each is stored whole or not at all."""
    total = answer(**dict.fromkeys(answer.model_fields, 0))
    for part in split(name, rows, schema):
        try:
            with numbered_from(part.start):
                counts = transport.call(answer, "POST", f"/v1/{name}", body={name: part.rows})
        except ClientError as error:
            if part.start:
                raise BatchError(total, str(error)) from error
            raise
        total = answer(**{field: getattr(total, field) + number for field, number in counts})
    return total
