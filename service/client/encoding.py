"""Python values as paths and JSON."""

import json
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from priorly.model.data.ids import Id, check_id
from priorly.service.client.errors import BadInput

type Time = datetime | str | float
type Row = Mapping[str, Any] | BaseModel


def to_json_types(value: Any) -> Any:
    """The value in JSON's types. NumPy's values, which arrays and data frames hand out, become Python's."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        return {name: to_json_types(part) for name, part in value.items()}
    if hasattr(value, "isoformat"):
        return None if value != value else value.isoformat()  # pandas's NaT is a datetime, and means none
    if hasattr(value, "tolist"):
        # `tolist` would turn times finer than microseconds into bare integers.
        is_time = str(getattr(value, "dtype", "")).startswith("datetime64[") and not hasattr(value, "index")
        return to_json_types((value.astype("datetime64[us]") if is_time else value).tolist())
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, str):
        return str(value)
    if hasattr(value, "__iter__") and not isinstance(value, bytes):
        return [to_json_types(part) for part in value]
    raise BadInput(f"{value!r} cannot be sent: give text, a number, a time, a list or a dict.")


def path(template: str, *ids: Id) -> str:
    """Put an id in each `{}`. An id that would change the route, such as `..`, is refused."""
    try:
        return template.format(*(quote(check_id(to_json_types(id_)), safe="") for id_ in ids))
    except ValueError as error:
        raise BadInput(str(error)) from None


def parameters(query: Mapping[str, Any]) -> dict[str, Any]:
    """The options for a URL, in which an object is JSON text."""

    def flat(value: Any) -> Any:
        if isinstance(value, list):
            return [flat(part) for part in value]
        return json.dumps(value, separators=(",", ":")) if isinstance(value, dict) else value

    return {name: flat(value) for name, value in without_none(query).items()}


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are not None."""
    return {name: to_json_types(value) for name, value in values.items() if value is not None}
