"""Import and export of whole files. Their libraries are loaded on first use, so that a server starts quickly."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Generator
from functools import partial
from typing import IO, Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response, StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from priorly.model.numerics import cancellation
from priorly.service.api.dependencies import RuntimeDep, needs
from priorly.service.api.executors import BoundedExecutor
from priorly.service.errors import Overloaded
from priorly.service.files.child_process import Importer, import_in_child_process
from priorly.service.files.formats.archives import check_size
from priorly.service.files.options import ImportOptions
from priorly.service.processor import check_processor
from priorly.service.schemas.enums import Role
from priorly.service.schemas.files import (
    Contents,
    ExportQuery,
    FilePreview,
    Format,
    ItemsImported,
    ItemsUpload,
    PreviewUpload,
    RatingsImported,
    RatingsUpload,
    Upload,
    UsersImported,
    UsersUpload,
)
from priorly.service.store.database import Database

router = APIRouter(prefix="/v1/admin", tags=["files"])

_SMALL_UPLOAD = 2**18
"""Up to this many bytes, an import takes less time than starting a process for it."""
_EXPORTS_AT_ONCE = 4
"""Each holds a connection to the database for as long as its client takes."""
_MEDIA_TYPES = {
    Format.JSONL: "application/x-ndjson",
    Format.CSV: "text/csv",
    Format.PARQUET: "application/vnd.apache.parquet",
}
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_UPLOAD = {"requestBody": {"required": True, "content": {"application/octet-stream": _BYTES}}}
_BAD_ROWS: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"text/csv": _BYTES}}}}
_DOWNLOAD: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": dict.fromkeys(_MEDIA_TYPES.values(), _BYTES)}},
}

_imports = BoundedExecutor("imports", threads=2, capacity=8)
_exports = BoundedExecutor("exports", threads=_EXPORTS_AT_ONCE, capacity=2 * _EXPORTS_AT_ONCE)


def _importer(what: str) -> Callable[..., Any]:
    from priorly.service.files import importing, user_files

    if what == "users":
        return user_files.import_users
    return importing.import_items if what == "items" else importing.import_ratings


def _bad_row_lister(what: str) -> Importer[bytes]:
    from priorly.service.files import importing

    return partial(importing.list_bad_rows, _importer(what))


def _previewer(contents: Contents | None) -> Importer[FilePreview]:
    from priorly.service.files import preview

    return partial(preview.preview, contents)


async def _read_upload[T](request: Request, database: Database, query: Upload, load: Callable[[], Importer[T]]) -> T:
    """Give the body to the function that `load` returns. Loading is slow at first, so it too is done on a thread."""
    check_processor()
    options = ImportOptions(**query.model_dump(exclude={"filename", "contents"}), over_http=True)
    name = query.filename or "The upload"
    check_size(name, int(request.headers.get("content-length", 0)))

    def stop_if_abandoned() -> None:
        if request.state.peer.has_left:
            raise ClientDisconnect

    def work(file: IO[bytes]) -> T:
        cancellation.check.set(stop_if_abandoned)
        importer = load()
        is_small = file.tell() <= _SMALL_UPLOAD
        file.seek(0)
        if is_small:
            return importer(database, file, name, options)
        return import_in_child_process(importer, file, name, options)

    with tempfile.TemporaryFile() as file:
        async for piece in request.stream():
            check_size(name, file.tell() + len(piece))
            await asyncio.to_thread(file.write, piece)
        return await _imports.run(work, file)


async def _bad_rows(request: Request, database: Database, query: Upload, what: str) -> Response:
    return Response(await _read_upload(request, database, query, partial(_bad_row_lister, what)), media_type="text/csv")


@router.post("/imports/ratings", dependencies=[needs(Role.ADMIN)], openapi_extra=_UPLOAD)
async def import_ratings(
    request: Request, query: Annotated[RatingsUpload, Query()], runtime: RuntimeDep
) -> RatingsImported:
    """Import ratings, reviews, orders or a log of events: all of the file, or none. The body is the file itself."""
    summary: RatingsImported = await _read_upload(request, runtime.database, query, partial(_importer, "ratings"))
    return summary


@router.post("/imports/items", dependencies=[needs(Role.ADMIN)], openapi_extra=_UPLOAD)
async def import_items(request: Request, query: Annotated[ItemsUpload, Query()], runtime: RuntimeDep) -> ItemsImported:
    """Import the items in a file: an id, a title, and every other column as a feature. The body is the file itself."""
    summary: ItemsImported = await _read_upload(request, runtime.database, query, partial(_importer, "items"))
    return summary


@router.post("/imports/users", dependencies=[needs(Role.ADMIN)], openapi_extra=_UPLOAD)
async def import_users(request: Request, query: Annotated[UsersUpload, Query()], runtime: RuntimeDep) -> UsersImported:
    """Import the users in a file: an id, and every other column as a feature. The body is the file itself."""
    summary: UsersImported = await _read_upload(request, runtime.database, query, partial(_importer, "users"))
    return summary


@router.post("/imports/preview", dependencies=[needs(Role.ADMIN)], openapi_extra=_UPLOAD)
async def preview_import(
    request: Request, query: Annotated[PreviewUpload, Query()], runtime: RuntimeDep
) -> FilePreview:
    """What a file holds, its first rows, and how an import with these options would read them. Nothing is stored."""
    return await _read_upload(request, runtime.database, query, partial(_previewer, query.contents))


@router.post("/imports/ratings/bad-rows", dependencies=[needs(Role.ADMIN)], openapi_extra=_UPLOAD, **_BAD_ROWS)
async def list_bad_ratings(request: Request, query: Annotated[RatingsUpload, Query()], runtime: RuntimeDep) -> Response:
    """Every row that an import of this file would refuse, as CSV, with its line and reason. Nothing is stored."""
    return await _bad_rows(request, runtime.database, query, "ratings")


@router.post("/imports/items/bad-rows", dependencies=[needs(Role.ADMIN)], openapi_extra=_UPLOAD, **_BAD_ROWS)
async def list_bad_items(request: Request, query: Annotated[ItemsUpload, Query()], runtime: RuntimeDep) -> Response:
    """Every row that an import of these items would refuse, as CSV, with its line and reason. Nothing is stored."""
    return await _bad_rows(request, runtime.database, query, "items")


@router.post("/imports/users/bad-rows", dependencies=[needs(Role.ADMIN)], openapi_extra=_UPLOAD, **_BAD_ROWS)
async def list_bad_users(request: Request, query: Annotated[UsersUpload, Query()], runtime: RuntimeDep) -> Response:
    """Every row that an import of these users would refuse, as CSV, with its line and reason. Nothing is stored."""
    return await _bad_rows(request, runtime.database, query, "users")


class _Download(StreamingResponse):
    """Streams an export, and returns its database connection to the pool however the response ends."""

    running = 0

    def __init__(self, database: Database, what: str, format: Format) -> None:
        check_processor()
        self._database, self._what, self._format = database, what, format
        self._pieces, self._piece = self._export(), b""
        headers = {"Content-Disposition": f'attachment; filename="{what}.{format}"', "Cache-Control": "no-store"}
        super().__init__(self._stream(), headers=headers, media_type=_MEDIA_TYPES[format])

    def _export(self) -> Generator[bytes]:
        from priorly.service.files import exporting

        exports = {
            "ratings": exporting.export_ratings,
            "items": exporting.export_items,
            "users": exporting.export_users,
        }
        yield from exports[self._what](self._database, self._format)

    async def _advance(self) -> None:
        # A client that leaves cancels this, but not the thread, which has to finish before the export is closed.
        self._step = asyncio.ensure_future(_exports.run(lambda: next(self._pieces, b"")))
        self._piece = await asyncio.shield(self._step)

    async def _stream(self) -> AsyncIterator[bytes]:
        while self._piece:
            yield self._piece
            await self._advance()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        pool = self._database.pool
        if _Download.running >= min(_EXPORTS_AT_ONCE, pool // 3 if pool else _EXPORTS_AT_ONCE):
            raise Overloaded(f"{_Download.running} exports are running already. Try again shortly.")
        _Download.running += 1
        try:
            # The first piece is read before the status is sent, so that a database that is down gives a 503.
            await self._advance()
            await super().__call__(scope, receive, send)
        finally:
            _Download.running -= 1
            await asyncio.wait([self._step])
            await asyncio.to_thread(self._pieces.close)


@router.get("/exports/ratings", dependencies=[needs(Role.ADMIN)], **_DOWNLOAD)
async def export_ratings(query: Annotated[ExportQuery, Query()], runtime: RuntimeDep) -> StreamingResponse:
    """All ratings and interactions, as they were at one moment."""
    return _Download(runtime.database, "ratings", query.format)


@router.get("/exports/items", dependencies=[needs(Role.ADMIN)], **_DOWNLOAD)
async def export_items(query: Annotated[ExportQuery, Query()], runtime: RuntimeDep) -> StreamingResponse:
    """All items, hidden ones too, as they were at one moment."""
    return _Download(runtime.database, "items", query.format)


@router.get("/exports/users", dependencies=[needs(Role.ADMIN)], **_DOWNLOAD)
async def export_users(query: Annotated[ExportQuery, Query()], runtime: RuntimeDep) -> StreamingResponse:
    """All users who have features, as they were at one moment."""
    return _Download(runtime.database, "users", query.format)
