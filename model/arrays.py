"""Nested frozen dataclasses as named arrays and back: how a model is stored without a pickle."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_JSON = ":json"


def flatten(value: Any, prefix: str = "") -> dict[str, NDArray[Any]]:
    """Name each array in `value` by its path. Any other field must be a dataclass or fit in JSON."""
    arrays: dict[str, NDArray[Any]] = {}
    plain = {}
    for field in fields(value):
        part = getattr(value, field.name)
        if is_dataclass(part):
            arrays |= flatten(part, f"{prefix}{field.name}.")
        elif isinstance(part, np.ndarray):
            if part.dtype.hasobject:
                raise TypeError(f"{prefix}{field.name} holds objects, which cannot be stored.")
            arrays[prefix + field.name] = part
        else:
            plain[field.name] = part.item() if isinstance(part, np.generic) else part
    arrays[prefix + _JSON] = np.frombuffer(json.dumps(plain).encode(), np.uint8)
    return arrays


def restore(cls: type[T], arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> T:
    """Undo `flatten`. The arrays are used where they lie, so a memory map stays shared."""
    plain = json.loads(arrays[prefix + _JSON].tobytes())
    hints = get_type_hints(cls)
    parts = {}
    for field in fields(cls):  # type: ignore[arg-type]
        name, hint = field.name, _without_none(hints[field.name])
        if name in plain:
            parts[name] = tuple(plain[name]) if get_origin(hint) is tuple and plain[name] is not None else plain[name]
        elif prefix + name in arrays:
            # A plain view: indexing through the memmap subclass costs microseconds a call.
            parts[name] = np.asarray(arrays[prefix + name])
        elif f"{prefix}{name}.{_JSON}" in arrays:
            parts[name] = restore(hint, arrays, f"{prefix}{name}.")
    return cls(**parts)


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType):
        return next(option for option in get_args(hint) if option is not NoneType)
    return hint
