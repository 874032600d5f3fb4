"""Load the live model. Processes on one host map the same file, and so share one copy of it."""

import fcntl
import hashlib
import logging
import mmap
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from priorly.model.data.files import atomic_write
from priorly.model.lists.warm_up import load_kernels
from priorly.model.storage import FORMAT
from priorly.service.errors import Unavailable
from priorly.service.settings import Settings
from priorly.service.store import models, trainings
from priorly.service.store.bundle import Bundle, unpack
from priorly.service.store.database import Database

log = logging.getLogger(__name__)


class LiveModel(NamedTuple):
    version: int
    bundle: Bundle


def load_live_model(database: Database, settings: Settings, loaded: LiveModel | None = None) -> LiveModel | None:
    """A model whose checksum is wrong is marked as damaged, and the one before it is loaded."""
    folder = _cache_folder(database, settings)
    while True:
        with database.snapshot() as connection:
            if (stored := models.live(connection)) is None:
                _clear(folder)
                return None
            if loaded and loaded.version == stored.version:
                return loaded
            if stored.format > FORMAT:
                raise Unavailable(f"Model {stored.version} was trained by a newer Priorly: upgrade this process.")
            data = _fetch(folder, stored.checksum, partial(models.chunks, connection, stored.version))
        if data is not None:
            bundle = unpack(data, stored.format)
            load_kernels(bundle.model)
            return LiveModel(stored.version, bundle)
        log.error("model %d does not match its checksum, and is passed over", stored.version)
        with database.writing() as connection:
            models.mark_damaged(connection, stored.version)
            trainings.request(connection, f"model {stored.version} is damaged")


def _cache_folder(database: Database, settings: Settings) -> Path:
    if database.file and not settings.model_cache:
        return database.file.with_name(f"{database.file.name}-models")
    # The URL is rendered without its password.
    name = hashlib.sha256(f"{os.getuid()} {database.file or database.url}".encode()).hexdigest()[:16]
    return (settings.model_cache or Path(tempfile.gettempdir())) / f"priorly-models-{name}"


def _clear(folder: Path, but: Path | None = None) -> None:
    """A process that still maps a removed file goes on reading it."""
    with suppress(OSError):
        for path in set(_own(folder).iterdir()) - {but}:
            path.unlink(missing_ok=True)


def _own(folder: Path) -> Path:
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to someone else")
    return folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Processes take turns, so that the first writes the file and the others share it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _fetch(folder: Path, checksum: str, chunks: Callable[[], Iterable[bytes]]) -> mmap.mmap | bytes | None:
    """The model's bytes, or None if they do not have that checksum."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = _own(folder) / checksum
        with _locked(folder):
            _clear(folder, but=path)
            if (mapped := _map(path)) is None:
                with atomic_write(path) as file:
                    file.writelines(chunks())
                mapped = _map(path)
        if mapped is not None:
            return mapped
    except OSError as error:
        log.warning("the model is kept in this process's memory, since it cannot be shared: %s", error)
    data = b"".join(chunks())
    return data if models.checksum(data) == checksum else None


def _map(path: Path) -> mmap.mmap | None:
    """The file, if its name is its checksum. Otherwise it is removed."""
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except FileNotFoundError:
        return None
    except ValueError:  # it is empty
        mapped = None
    if mapped is None or models.checksum(mapped) != path.name:
        path.unlink(missing_ok=True)
        return None
    return mapped
