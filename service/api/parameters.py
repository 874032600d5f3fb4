"""What a route takes from a request's path, query and body.

FastAPI reads a body before it runs any dependency, and so before the key is checked. A route therefore takes its body
through the dependency `json_body`. The busiest routes take their query through `query_model`, which is quicker
than `Query()`. `openapi.py` documents both as if FastAPI had parsed them.
"""

from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Body, Depends, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import AfterValidator, BaseModel, TypeAdapter, ValidationError

from priorly.model.data.ids import check_id
from priorly.service import limits
from priorly.service.api.bodies import faults_of, parse_body
from priorly.service.api.executors import Executors
from priorly.service.api.shares import Admission
from priorly.service.errors import Invalid, TooLarge

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_SMALL_BODY = 2**14
"""Up to this many bytes are parsed on the event loop."""
_BODY_MISSING = {"type": "missing", "loc": ("body",), "msg": "Field required"}


def decode_id(text: str) -> str:
    """An id from its percent-encoded form in a path. Raises ValueError."""
    return check_id(unquote(text, errors="surrogateescape"))


PathId = Annotated[str, Path(description="Percent-encoded, `/` included."), AfterValidator(decode_id)]
PathNumber = Annotated[int, Path(ge=1, lt=2**31)]

_PATH_IDS = TypeAdapter(dict[str, Annotated[str, AfterValidator(decode_id)]])


def path_faults(request: Request) -> list[dict[str, Any]]:
    """Bad ids in the path. A parser's error ends the request before FastAPI can report them, so the parser does."""
    try:
        _PATH_IDS.validate_python(request.path_params)
    except ValidationError as error:
        return faults_of(error, "path")
    return []


class Parser:
    """A dependency that parses a part of the request in FastAPI's place."""

    declaration: Callable[..., None]
    """A function that declares the same input in FastAPI's way. It is only read for the OpenAPI document."""


class QueryParser(Parser):
    def __init__(self, schema: type[BaseModel]) -> None:
        def declaration(query: Annotated[schema, Query()]) -> None: ...  # type: ignore[valid-type]

        self.declaration, self._schema = declaration, schema
        self._lists = {
            name
            for name, field in schema.model_json_schema()["properties"].items()
            if any(option.get("type") == "array" for option in field.get("anyOf", [field]))
        }

    async def __call__(self, request: Request) -> BaseModel:
        return self.parse(request)

    def parse(self, request: Request) -> BaseModel:
        values: dict[str, Any] = {}
        for name, value in request.query_params.multi_items():
            if name in self._lists:
                values.setdefault(name, []).append(value)
            else:
                values[name] = value
        try:
            return self._schema.model_validate(values)
        except ValidationError as error:
            raise RequestValidationError(path_faults(request) or faults_of(error, "query")) from None


def check_query(request: Request) -> None:
    """FastAPI takes time in the square of the number of names."""
    if len(request.scope["query_string"]) > 2 * limits.QUERY_NAMES and len(request.query_params) > limits.QUERY_NAMES:
        raise Invalid(f"A query has at most {limits.QUERY_NAMES} different parameters.")


async def _read_body(request: Request) -> bytes:
    admission: Admission = request.state.admission
    most = limits.BROWSER_BODY_BYTES if admission.caller.is_browser else limits.BODY_BYTES
    too_large = f"With this key, a body has at most {most // 2**20} MB: send smaller batches, or import a file."
    if int(request.headers.get("content-length", 0)) > most:
        raise TooLarge(too_large)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise TooLarge(too_large)
        if len(body) > _SMALL_BODY:
            admission.hold_body(len(chunk))
    return bytes(body).removeprefix(_BYTE_ORDER_MARK)


class _BodyParser(Parser):
    def __init__(self, schema: type[BaseModel], optional: bool) -> None:
        annotation: Any = schema | None if optional else schema
        default = Body(None if optional else ...)

        def declaration(body: annotation = default) -> None: ...

        self.declaration, self._optional = declaration, optional
        self._adapter: TypeAdapter[BaseModel | None] = TypeAdapter(annotation)

    async def __call__(self, request: Request) -> BaseModel | None:
        body = await _read_body(request)
        if not body and not self._optional:
            raise RequestValidationError([*path_faults(request), _BODY_MISSING])
        try:
            if len(body) <= _SMALL_BODY:
                return parse_body(body, self._adapter)
            executors: Executors = request.app.state.runtime.executors
            return await executors.bodies.run(parse_body, body, self._adapter)
        except RequestValidationError as error:
            raise RequestValidationError([*path_faults(request), *error.errors()]) from None


def query_model(schema: type[BaseModel]) -> Any:
    """The query's parameters as a schema: `query: Annotated[ListQuery, query_model(ListQuery)]`."""
    return Depends(QueryParser(schema))


def json_body(schema: type[BaseModel], *, optional: bool = False) -> Any:
    """The body as a schema, read as JSON whatever its content type: `body: Annotated[Merge, json_body(Merge)]`."""
    return Depends(_BodyParser(schema, optional))
