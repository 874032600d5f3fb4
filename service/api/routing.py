"""What all routes that need a key share: the check of its role, the body's limit, and the cache of answers."""

import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Annotated, Any, TypeVar, get_type_hints
from urllib.parse import unquote

from fastapi import APIRouter, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import AfterValidator, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from priorly.model.data.ids import check_id
from priorly.service import limits
from priorly.service.api.runtime import Runtime
from priorly.service.errors import Forbidden, Malformed, TooLarge, Unauthorized
from priorly.service.recommender import Recommender
from priorly.service.schemas.enums import Role
from priorly.service.store.state import Stamp, UserStamp

F = TypeVar("F", bound=Callable[..., Any])

# Work is counted in ratings read and entries made; 200 items of the catalogue are about as much as one of those.
_SMALL_WORK, _LARGE_WORK, _ITEMS_A_UNIT = 600, 3_000, 200


def _decode_id(text: str) -> str:
    return check_id(unquote(text, errors="surrogateescape"))


PathId = Annotated[str, Path(description="Percent-encoded, `/` included."), AfterValidator(_decode_id)]
_PATH_IDS = TypeAdapter(dict[str, Annotated[str, AfterValidator(_decode_id)]])
PathNumber = Annotated[int, Path(ge=1, lt=2**31)]


class Call(Request):
    """A request whose key has been accepted. Routes take one as a parameter."""

    runtime: Runtime
    role: Role
    stamp: Stamp
    user_stamps: dict[str, UserStamp]
    """Has the user of the path, if there is one and they are known."""
    repeatable = True
    """Whether the same request would get the same answer."""

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise Forbidden(f"This needs a key with the role '{role}', and this one has '{self.role}'.")

    async def answer(
        self,
        make: Callable[[Recommender], dict[str, Any]],
        *,
        users: Sequence[str] = (),
        entries: int,
        may_wait: bool = False,
    ) -> Response:
        """Answer with `make`'s JSON and the model's version. `users` are those named outside the path.

        Small work is done on the spot, since handing it to a thread would cost as much again, unless it `may_wait`.
        """
        runtime = self.runtime
        if users:
            recommender = await runtime.recommender(users)
        else:
            view = await runtime.views.at_least(self.stamp)
            recommender = Recommender(runtime.database, view, runtime.filters, self.user_stamps)
            users = [unquote(self.path_params.get("user", ""))]

        def render() -> bytes:
            return to_json({"model_version": recommender.view.version, **make(recommender)})

        rows = sum(stamp.ratings + stamp.interactions for stamp in map(recommender.stamps.get, users) if stamp)
        work = rows + entries + len(users) * len(recommender.view.ids) // _ITEMS_A_UNIT
        if work < _SMALL_WORK and runtime.database.dialect.in_process and not may_wait:
            body = render()
        else:
            body = await (runtime.reads if work < _LARGE_WORK else runtime.large).run(render)
        return Response(body, media_type="application/json")

    async def _read_json(self) -> None:
        """Parse the body ahead of FastAPI, whatever its stated type, with a limit and errors that name the cause."""
        too_large = TooLarge(
            f"A body has at most {limits.BODY_BYTES // 2**20} MB: send smaller batches, or import a file."
        )
        if int(self.headers.get("content-length", 0)) > limits.BODY_BYTES:
            raise too_large
        body = bytearray()
        async for chunk in self.stream():
            body += chunk
            if len(body) > limits.BODY_BYTES:
                raise too_large
        self._body = bytes(body).removeprefix(b"\xef\xbb\xbf")
        try:
            self._json = from_json(self._body) if self._body else None
        except ValueError as error:
            raise Malformed(f"The body is not JSON in UTF-8: {error}.") from None
        self._headers = self.headers.mutablecopy()
        self._headers["content-type"] = "application/json"


def needs(role: Role) -> dict[str, Any]:
    """A route's `openapi_extra`. It both documents the role and is what the route enforces."""
    return {"x-role": role.value, "security": [{"key": []}]}


def cached(endpoint: F) -> F:
    """Marks a GET route whose answer depends only on its URL, the role, its user's data, the view, and the minute."""
    endpoint.is_cached = True  # type: ignore[attr-defined]
    return endpoint


async def _admit(request: Request, role: Role) -> Call:
    call = Call(request.scope, request.receive)
    scheme, _, secret = call.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret:
        raise Unauthorized("Send a key as the header 'Authorization: Bearer KEY'.")
    call.runtime = runtime = request.app.state.runtime
    try:
        users = [_decode_id(call.path_params["user"])] if "user" in call.path_params else []
    except ValueError:
        users = []  # the route's own validation says what is wrong with it
    call.stamp, call.user_stamps = await runtime.stamps.read(users)
    if (granted := await runtime.role_of(secret.strip(), call.stamp)) is None:
        raise Unauthorized("This key is not known. It may have been revoked.")
    call.role = granted
    call.require(role)
    return call


def _direct(endpoint: Callable[..., Awaitable[Response]]) -> Callable[[Call], Awaitable[Response]]:
    """Calls an endpoint that takes ids from the path and a `query` model.

    FastAPI would look into each field's type anew on every request, which costs a third of a top-10.
    """
    model = get_type_hints(endpoint)["query"]
    repeated = {
        name
        for name, field in model.model_json_schema()["properties"].items()
        if any(option.get("type") == "array" for option in field.get("anyOf", [field]))
    }

    async def handle(call: Call) -> Response:
        given = call.query_params
        values = {name: given.getlist(name) if name in repeated else given[name] for name in given}
        try:
            ids = _PATH_IDS.validate_python(call.path_params)
            query = model.model_validate(values)
        except ValidationError as error:
            raise RequestValidationError(
                [fault | {"loc": ("query", *fault["loc"])} for fault in error.errors()]
            ) from None
        return await endpoint(call, **ids, query=query)

    return handle


class KeyedRoute(APIRoute):
    """The key is checked before the body is read. A route that names no role cannot be declared."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler, role = super().get_route_handler(), Role((self.openapi_extra or {})["x-role"])
        has_body, is_cached = self.body_field is not None, hasattr(self.endpoint, "is_cached")
        direct = _direct(self.endpoint) if is_cached else handler

        async def handle(request: Request) -> Response:
            call = await _admit(request, role)
            if has_body:
                await call._read_json()
            if not is_cached:
                return await handler(call)
            cache = (await call.runtime.views.at_least(call.stamp)).cache
            user = call.user_stamps.get(unquote(call.path_params.get("user", "")))
            key = (call.scope["raw_path"], call.scope["query_string"], call.role, user, time.time() // 60)
            if (response := cache.get(key)) is None:
                response = await direct(call)
                if call.repeatable:
                    cache.put(key, response, 1_000 + len(key[1]) + len(response.body))
            return response  # type: ignore[no-any-return]

        return handle


def keyed_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=KeyedRoute)
