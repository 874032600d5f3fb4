"""Items and their features."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import AfterValidator
from sqlalchemy import Connection

from priorly.service.api.dependencies import CallerDep, RuntimeDep, TransactionsDep, ViewDep, get_transactions, needs
from priorly.service.api.parameters import PathId, json_body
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
from priorly.service.schemas.paging import position, split_page
from priorly.service.schemas.values import check_feature_name
from priorly.service.serving.search import Closeness, SearchIndex
from priorly.service.store import features, item_changes, item_writes, items, retyping

router = APIRouter(prefix="/v1", tags=["items"])

_index = SearchIndex()


def _shown(item: items.ItemRow) -> Item:
    return Item(item_id=item.name, title=item.title, features=item.features, hidden=item.hidden)


def _get(connection: Connection, name: str, *, may_be_hidden: bool) -> Item:
    if (item := items.find(connection, [name]).get(name)) is None or (item.hidden and not may_be_hidden):
        raise NotFound(f"There is no item {name!r}.")
    return _shown(item)


def _change(name: str, body: ItemChange, *, replace: bool = False) -> item_changes.Change:
    if body.item_id not in (None, name):
        raise Invalid(f"item_id: {body.item_id!r} is not the id in the path, {name!r}.")
    title = body.title if replace or "title" in body.model_fields_set else item_changes.Keep.TITLE
    return item_changes.Change(name, title, body.features or {}, body.hidden)


async def _write_one(request: Request, name: str, body: ItemChange, *, replace: bool) -> Item:
    # Stock updates are frequent, and FastAPI takes a tenth of their time on the event loop for each dependency.
    transactions = await get_transactions(request)
    changes = [_change(name, body, replace=replace)]
    outcome = await transactions.write(lambda connection: item_writes.write(connection, changes, replace=replace))
    return _shown(outcome.stored[name])


@router.get("/items/{item}", dependencies=[needs(Role.PUBLIC)])
async def get_item(item: PathId, caller: CallerDep, transactions: TransactionsDep) -> Item:
    """One item, hidden or not. For a public key, a hidden item does not exist."""
    return await transactions.read(_get, item, may_be_hidden=caller.role.sees_hidden_items)


@router.put("/items/{item}", dependencies=[needs(Role.WRITE)])
async def put_item(item: PathId, body: Annotated[ItemChange, json_body(ItemChange)], request: Request) -> Item:
    """Create an item, or replace its title and features. A new item is placed by its features at once."""
    return await _write_one(request, item, body, replace=True)


@router.patch("/items/{item}", dependencies=[needs(Role.WRITE)])
async def patch_item(item: PathId, body: Annotated[ItemChange, json_body(ItemChange)], request: Request) -> Item:
    """Create an item, or change only what is given. Null removes a feature."""
    return await _write_one(request, item, body, replace=False)


@router.delete("/items/{item}", status_code=204, dependencies=[needs(Role.WRITE)])
async def delete_item(item: PathId, caller: CallerDep, transactions: TransactionsDep, purge: bool = False) -> None:
    """Hide an item and keep its ratings or, with `purge` and an admin key, erase both. It may be repeated."""
    if purge:
        caller.require(Role.ADMIN)
    remove = item_writes.purge if purge else item_writes.hide
    await transactions.write(lambda connection: remove(connection, item), alone=purge)


@router.post("/items", dependencies=[needs(Role.WRITE)])
async def post_items(body: Annotated[ItemBatch, json_body(ItemBatch)], transactions: TransactionsDep) -> Counts:
    """Create or change many items as PATCH does, all or none."""
    changes = [_change(item.item_id, item) for item in body.items]
    outcome = await transactions.write(lambda connection: item_writes.write(connection, changes))
    return Counts(
        created=outcome.created, updated=outcome.updated, unchanged=len(changes) - outcome.created - outcome.updated
    )


@router.get("/items", dependencies=[needs(Role.PUBLIC)])
async def list_items(
    query: Annotated[ItemSearch, Query()], caller: CallerDep, view: ViewDep, runtime: RuntimeDep
) -> ItemPage:
    """Search the catalogue: exact matches first, then whole words, then parts of words, each oldest first."""
    catalogue = view.catalogue
    last_id, last_closeness = divmod(position(query.cursor), len(Closeness))

    def search() -> list[tuple[int, int]]:
        passes = catalogue.present & view.filters.passing(catalogue, query.where)
        if not caller.role.sees_hidden_items:
            passes &= ~catalogue.hidden
        if query.hidden is not None:
            passes &= catalogue.hidden == query.hidden
        return list(islice(_index.find(catalogue, query.q, passes, (last_closeness, last_id)), query.limit + 1))

    matches = await runtime.executors.reads.run(search)
    page, next_cursor = split_page(matches, query.limit, lambda match: match[1] * len(Closeness) + match[0])
    places = {id_: place for place, (_, id_) in enumerate(page)}
    found = await runtime.transactions.read(lambda connection: list(items.with_ids(connection, list(places))))
    found.sort(key=lambda item: places[item.id])
    found = [item for item in found if caller.role.sees_hidden_items or not item.hidden]
    return ItemPage(items=[_shown(item) for item in found if item.name], next_cursor=next_cursor)


def _feature(name: str, feature: features.FeatureRow) -> Feature:
    return Feature(name=name, type=feature.kind if feature.is_typed else None, filter_only=feature.filter_only)


@router.get("/features", dependencies=[needs(Role.PUBLIC)])
async def list_features(transactions: TransactionsDep) -> Features:
    """Every feature's name, with its type."""
    return Features(features=[_feature(*named) for named in (await transactions.read(features.every)).items()])


@router.patch("/admin/features/{name}", dependencies=[needs(Role.ADMIN)])
async def patch_feature(
    name: Annotated[PathId, AfterValidator(check_feature_name)],
    body: Annotated[FeatureChange, json_body(FeatureChange)],
    transactions: TransactionsDep,
) -> Feature:
    """Set a feature's type, or whether it is for filters only, even before its first value.

    Stored values are converted, all or none. A change of what the model learns from queues a training.
    """

    def change(connection: Connection) -> features.FeatureRow:
        return retyping.change(connection, name, kind=body.type, order=body.date_format, filter_only=body.filter_only)

    return _feature(name, await transactions.write(change, alone=True))


@router.delete("/admin/features/{name}", status_code=204, dependencies=[needs(Role.ADMIN)])
async def delete_feature(name: PathId, transactions: TransactionsDep) -> None:
    """Remove a feature from every item, and forget its name and type. It may be repeated."""
    await transactions.write(lambda connection: retyping.delete(connection, name), alone=True)
