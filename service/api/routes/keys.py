"""Keys."""

from typing import Annotated

from fastapi import APIRouter

from priorly.service.api.dependencies import TransactionsDep, needs
from priorly.service.api.parameters import PathNumber, json_body
from priorly.service.schemas.admin import Key, KeyChange, KeyRequest, Keys, NewKey
from priorly.service.schemas.enums import Role
from priorly.service.store import keys

router = APIRouter(prefix="/v1/admin", tags=["keys"])


@router.post("/keys", status_code=201, dependencies=[needs(Role.ADMIN)])
async def create_key(body: Annotated[KeyRequest, json_body(KeyRequest)], transactions: TransactionsDep) -> NewKey:
    """Make a key. Only its hash is stored, so this is the one time that it is shown."""
    key, secret = await transactions.write(
        lambda connection: keys.create(connection, body.name, body.role, body.rate_limit)
    )
    return NewKey(**key._asdict(), key=secret)


@router.get("/keys", dependencies=[needs(Role.ADMIN)])
async def list_keys(transactions: TransactionsDep) -> Keys:
    """The stored keys. One given as a setting is not among them."""
    return Keys(keys=[Key.model_validate(key) for key in await transactions.read(keys.every)])


@router.patch("/keys/{id}", dependencies=[needs(Role.ADMIN)])
async def patch_key(
    id: PathNumber, body: Annotated[KeyChange, json_body(KeyChange)], transactions: TransactionsDep
) -> Key:
    """Set a key's rate limit. Every replica follows it from the next request on."""
    return Key.model_validate(
        await transactions.write(lambda connection: keys.set_rate_limit(connection, id, body.rate_limit))
    )


@router.delete("/keys/{id}", status_code=204, dependencies=[needs(Role.ADMIN)])
async def revoke_key(id: PathNumber, transactions: TransactionsDep) -> None:
    """Revoke a key. Every replica refuses it from the next request on."""
    await transactions.write(lambda connection: keys.revoke(connection, id))
