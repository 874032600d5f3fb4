"""From a JSON body to its schema, in bounded time and memory.

Pydantic reports every fault that it finds, and each takes about a kilobyte. So a body's values are counted before it
is parsed, and one with many is first tried a few rows at a time.
"""

from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from priorly.service import limits
from priorly.service.errors import Invalid, Malformed, TooLarge

_MANY_VALUES = 100_000
_ROWS_AT_ONCE = 25


def faults_of(error: ValidationError, source: str) -> list[dict[str, Any]]:
    faults = error.errors(include_url=False, include_context=False, include_input=False)
    return [{**fault, "loc": (source, *fault["loc"])} for fault in faults]


def parse_body[T](body: bytes, adapter: TypeAdapter[T]) -> T:
    """Raises `RequestValidationError` for a body of the wrong shape. An empty body is read as null."""
    values = body.count(b",") + body.count(b"[") + body.count(b"{")
    if values > limits.BODY_VALUES:
        raise TooLarge(
            f"A body has at most {limits.BODY_VALUES:,} values, counted by its commas and opening brackets: "
            "send smaller batches, or import a file."
        )
    try:
        value = from_json(body) if body else None
    except ValueError as error:
        raise Malformed(f"The body is not JSON in UTF-8: {error}.") from None
    if values > _MANY_VALUES and isinstance(value, dict):
        _check_fields(value)
        if faults := _first_faults_in_rows(value, adapter):
            raise RequestValidationError(faults)
    return _validate(value, adapter)


def _validate[T](value: Any, adapter: TypeAdapter[T]) -> T:
    try:
        # `from_attributes` is how FastAPI validates, and keeps the names of our classes out of the messages.
        return adapter.validate_python(value, from_attributes=True)
    except ValidationError as error:
        raise RequestValidationError(faults_of(error, "body")) from None


def _check_fields(value: dict[str, Any] | list[Any]) -> None:
    if isinstance(value, dict) and len(value) > limits.OBJECT_FIELDS:
        raise Invalid(f"An object has at most {limits.OBJECT_FIELDS:,} fields, not {len(value):,}.")
    for part in value.values() if isinstance(value, dict) else value:
        if isinstance(part, dict | list):
            _check_fields(part)


def _first_faults_in_rows(body: dict[str, Any], adapter: TypeAdapter[Any]) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for name, rows in body.items():
        # A longer list is refused for its length, with no look at the further rows.
        for start in range(0, min(len(rows), limits.BATCH + 1) if isinstance(rows, list) else 0, _ROWS_AT_ONCE):
            try:
                _validate({name: rows[start : start + _ROWS_AT_ONCE]}, adapter)
            except RequestValidationError as error:
                for fault in error.errors():
                    match fault["loc"]:
                        case (source, field, int(index), *within) if field == name:
                            found.append(fault | {"loc": (source, name, start + index, *within)})
            if len(found) >= limits.FAULTS_SHOWN:
                return found
    return found
