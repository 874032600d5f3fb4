"""A trained model as it is stored: plain arrays, laid out so that they can be used straight from a memory map.

The bytes are the length of a header (8 bytes, little-endian), the header (JSON: each array's name, type, shape and
offset), and the arrays, each starting on a multiple of 64 bytes.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorly.model.data import Ints
from priorly.model.model import Model
from priorly.model.storage import decode, encode

_ALIGNMENT = 64
_MODEL = "model/"


@dataclass(frozen=True)
class Bundle:
    """A model, with the id and the edition of the item in each of its rows."""

    model: Model
    item_ids: Ints
    item_editions: Ints


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def pack(bundle: Bundle) -> memoryview:
    arrays = {_MODEL + name: array for name, array in encode(bundle.model).items()}
    arrays |= {"item_ids": bundle.item_ids, "item_editions": bundle.item_editions}
    layout, size = {}, 0
    for name, array in arrays.items():
        layout[name] = (array.dtype.str, array.shape, size)
        size += _aligned(array.nbytes)
    header = json.dumps(layout).encode()
    data = memoryview(bytearray(_aligned(8 + len(header)) + size))
    data[: 8 + len(header)] = len(header).to_bytes(8, "little") + header
    for name, place in _arrays(data).items():
        place[...] = arrays[name]
    return data


def _arrays(data: Any) -> dict[str, np.ndarray[Any, Any]]:
    end = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data, dtype, int(np.prod(shape)), _aligned(end) + offset).reshape(shape)
        for name, (dtype, shape, offset) in json.loads(bytes(data[8:end])).items()
    }


def unpack(data: Any, format: int) -> Bundle:
    """The arrays stay in `data`, any buffer."""
    arrays = _arrays(data)
    model = {name.removeprefix(_MODEL): array for name, array in arrays.items() if name.startswith(_MODEL)}
    return Bundle(decode(model, format), arrays["item_ids"], arrays["item_editions"])
