"""Keys."""

from priorly.service.api.routing import Call, PathNumber, keyed_router, needs
from priorly.service.schemas.admin import Key, KeyRequest, Keys, NewKey
from priorly.service.schemas.enums import Role
from priorly.service.store import keys

router = keyed_router("keys", "/v1/admin")


@router.post("/keys", status_code=201, openapi_extra=needs(Role.ADMIN))
async def create_key(call: Call, body: KeyRequest) -> NewKey:
    """Make a key. Only its hash is stored, so this is the one time that it is shown."""
    key, secret = await call.runtime.write(lambda connection: keys.create(connection, body.name, body.role))
    return NewKey(**key._asdict(), key=secret)


@router.get("/keys", openapi_extra=needs(Role.ADMIN))
async def list_keys(call: Call) -> Keys:
    """The stored keys. One given as a setting is not among them."""
    return Keys(keys=[Key.model_validate(key) for key in await call.runtime.read(keys.every)])


@router.delete("/keys/{id}", status_code=204, openapi_extra=needs(Role.ADMIN))
async def revoke_key(call: Call, id: PathNumber) -> None:
    """Revoke a key. Every replica refuses it from the next request on."""
    await call.runtime.write(lambda connection: keys.revoke(connection, id))
