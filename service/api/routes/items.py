"""Items and their features."""

from itertools import islice
from typing import Annotated

import numpy as np
from fastapi import Query
from pydantic import AfterValidator
from sqlalchemy import Connection

from priorly.service.api.paging import position, split_page
from priorly.service.api.routing import Call, PathId, keyed_router, needs
from priorly.service.errors import Invalid, NotFound
from priorly.service.schemas.base import Counts
from priorly.service.schemas.enums import Role
from priorly.service.schemas.items import (
    Feature,
    FeatureChange,
    Features,
    Item,
    ItemBatch,
    ItemChange,
    ItemPage,
    ItemSearch,
)
from priorly.service.schemas.values import check_feature_name
from priorly.service.store import features, items, retyping

router = keyed_router("items")


def _shown(item: items.ItemRow) -> Item:
    return Item(item_id=item.name, title=item.title, features=item.features, hidden=item.hidden)


def _get(connection: Connection, name: str, *, may_be_hidden: bool = True) -> Item:
    if (item := items.find(connection, [name]).get(name)) is None or (item.hidden and not may_be_hidden):
        raise NotFound(f"There is no item {name!r}.")
    return _shown(item)


def _change(name: str, body: ItemChange, *, replace: bool = False) -> items.Change:
    if body.item_id not in (None, name):
        raise Invalid(f"item_id: {body.item_id!r} is not the id in the path, {name!r}.")
    title = body.title if replace or "title" in body.model_fields_set else items.Keep.TITLE
    return items.Change(name, title, body.features or {}, body.hidden)


async def _write_one(call: Call, name: str, body: ItemChange, *, replace: bool) -> Item:
    def change(connection: Connection) -> Item:
        items.write(connection, [_change(name, body, replace=replace)], replace=replace)
        return _get(connection, name)

    return await call.runtime.write(change)


@router.get("/items/{item}", openapi_extra=needs(Role.PUBLIC))
async def get_item(call: Call, item: PathId) -> Item:
    """One item, hidden or not. For a public key, a hidden item does not exist."""
    return await call.runtime.read(_get, item, may_be_hidden=call.role.sees_hidden_items)


@router.put("/items/{item}", openapi_extra=needs(Role.WRITE))
async def put_item(call: Call, item: PathId, body: ItemChange) -> Item:
    """Create an item, or replace its title and features. A new item is placed by its features at once."""
    return await _write_one(call, item, body, replace=True)


@router.patch("/items/{item}", openapi_extra=needs(Role.WRITE))
async def patch_item(call: Call, item: PathId, body: ItemChange) -> Item:
    """Create an item, or change only what is given. Null removes a feature."""
    return await _write_one(call, item, body, replace=False)


@router.delete("/items/{item}", status_code=204, openapi_extra=needs(Role.WRITE))
async def delete_item(call: Call, item: PathId, purge: bool = False) -> None:
    """Hide an item and keep its ratings or, with `purge` and an admin key, erase both. It may be repeated."""
    if purge:
        call.require(Role.ADMIN)
    remove = items.purge if purge else items.hide
    await call.runtime.write(lambda connection: remove(connection, item), alone=purge)


@router.post("/items", openapi_extra=needs(Role.WRITE))
async def post_items(call: Call, body: ItemBatch) -> Counts:
    """Create or change many items as PATCH does, all or none."""
    changes = [_change(item.item_id, item) for item in body.items]
    outcome = await call.runtime.write(lambda connection: items.write(connection, changes))
    return Counts(
        created=outcome.created, updated=outcome.updated, unchanged=len(changes) - outcome.created - outcome.updated
    )


@router.get("/items", openapi_extra=needs(Role.PUBLIC))
async def list_items(call: Call, query: Annotated[ItemSearch, Query()]) -> ItemPage:
    """Search the catalogue, oldest first."""
    catalogue = (await call.runtime.views.at_least(call.stamp)).catalogue
    words = query.q.casefold().split()

    def has_words(id_: int) -> bool:
        text = f"{catalogue.titles[id_] or ''} {catalogue.names[id_]}".casefold()
        return all(map(text.__contains__, words))

    def search() -> list[int]:
        passes = catalogue.present & call.runtime.filters.passing(catalogue, query.where)
        if not call.role.sees_hidden_items:
            passes &= ~catalogue.hidden
        if query.hidden is not None:
            passes &= catalogue.hidden == query.hidden
        passes[: position(query.cursor) + 1] = False
        return list(islice(filter(has_words, map(int, np.flatnonzero(passes))), query.limit + 1))

    ids, next_cursor = split_page(await call.runtime.reads.run(search), query.limit, int)
    found = await call.runtime.read(lambda connection: list(items.with_ids(connection, ids)))
    found = [item for item in found if call.role.sees_hidden_items or not item.hidden]
    return ItemPage(items=[_shown(item) for item in found if item.name], next_cursor=next_cursor)


def _feature(name: str, feature: features.FeatureRow) -> Feature:
    return Feature(name=name, type=feature.kind if feature.is_typed else None, filter_only=feature.filter_only)


@router.get("/features", openapi_extra=needs(Role.PUBLIC))
async def list_features(call: Call) -> Features:
    """Every feature's name, with its type."""
    return Features(features=[_feature(*named) for named in (await call.runtime.read(features.every)).items()])


@router.patch("/admin/features/{name}", openapi_extra=needs(Role.ADMIN))
async def patch_feature(
    call: Call, name: Annotated[PathId, AfterValidator(check_feature_name)], body: FeatureChange
) -> Feature:
    """Set a feature's type, or whether it is for filters only, even before its first value.

    Stored values are converted, all or none. A change of what the model learns from queues a training.
    """

    def change(connection: Connection) -> features.FeatureRow:
        return retyping.change(connection, name, kind=body.type, order=body.date_format, filter_only=body.filter_only)

    return _feature(name, await call.runtime.write(change, alone=True))


@router.delete("/admin/features/{name}", status_code=204, openapi_extra=needs(Role.ADMIN))
async def delete_feature(call: Call, name: PathId) -> None:
    """Remove a feature from every item, and forget its name and type. It may be repeated."""
    await call.runtime.write(lambda connection: retyping.delete(connection, name), alone=True)
