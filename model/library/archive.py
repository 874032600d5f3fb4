"""The `.npz` file of `Recommender.save`: plain arrays and JSON, with no pickle."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from priorly.model import storage
from priorly.model.data import Features, FeatureType, Interactions, ModelError, Ratings
from priorly.model.data.files import atomic_write
from priorly.model.data.ids import Ids
from priorly.model.library.items import ItemTable
from priorly.model.model import Model


class Archive(NamedTuple):
    model: Model
    users: Ids
    items: ItemTable
    ratings: Ratings
    interactions: Interactions
    user_features: Mapping[int, Features]


def write(path: Path, archive: Archive) -> None:
    model, users, items, ratings, interactions, user_features = archive
    arrays = {f"model.{name}": array for name, array in storage.encode(model).items()} | {
        "format": np.array(storage.FORMAT),
        "users.ids": _as_json(users.names),
        "users.features": _as_json(list(user_features.items())),
        "items.ids": _as_json(items.ids.names),
        "items.features": _as_json(items.features),
        "items.types": _as_json(items.types),
        "items.listable": items.listable,
        "items.arrivals": items.arrivals,
        "ratings.users": ratings.users,
        "ratings.items": ratings.items,
        "ratings.values": ratings.values,
        "ratings.times": ratings.times,
        "interactions.users": interactions.users,
        "interactions.items": interactions.items,
        "interactions.kinds": interactions.kinds,
        "interactions.times": interactions.times,
    }
    if interactions.amounts is not None:
        arrays["interactions.amounts"] = interactions.amounts
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read(path: Path) -> Archive:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            if (format := int(arrays["format"])) <= storage.FORMAT:
                return _decode(_from_format_1(dict(arrays)) if format == 1 else arrays, format)
    except (BadZipFile, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is damaged, or was not written by Recommender.save.") from error
    raise ModelError(f"{path} has format {format}, and this release reads up to {storage.FORMAT}. Upgrade Priorly.")


def _decode(arrays: Mapping[str, NDArray[Any]], format: int) -> Archive:
    model = {name.removeprefix("model."): arrays[name] for name in arrays if name.startswith("model.")}
    items = ItemTable(
        Ids(tuple(_from_json(arrays["items.ids"]))),
        _from_json(arrays["items.features"]),
        {name: FeatureType(type_) for name, type_ in _from_json(arrays["items.types"]).items()},
        arrays["items.listable"],
        arrays["items.arrivals"],
    )
    interactions = Interactions(*(arrays[f"interactions.{name}"] for name in ("users", "items", "kinds", "times")))
    return Archive(
        storage.decode(model, format),
        Ids(tuple(_from_json(arrays["users.ids"]))),
        items,
        Ratings(*(arrays[f"ratings.{name}"] for name in ("users", "items", "values", "times"))),
        replace(interactions, amounts=arrays.get("interactions.amounts")),
        dict(_from_json(arrays["users.features"])),
    )


def _from_format_1(arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Format 1 kept neither the items' features nor interactions."""
    users, items = (_from_json(arrays[f"{part}.:json"])["names"] for part in ("users", "items"))
    return arrays | {
        "users.ids": _as_json(users),
        "users.features": _as_json([]),
        "items.ids": _as_json(items),
        "items.features": _as_json([{}] * len(items)),
        "items.types": _as_json({}),
        "items.listable": np.ones(len(items), bool),
        "items.arrivals": np.arange(len(items)) + 1,
        **{f"interactions.{name}": np.empty(0, np.int32) for name in ("users", "items", "kinds")},
        "interactions.times": np.empty(0),
    }


def _as_json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _from_json(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())
