"""An import in a process of its own, so that it holds neither the server's GIL nor the server's memory."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import IO, TypeAlias, TypeVar

from priorly.service.errors import PriorlyError, Unavailable, disk_full
from priorly.service.files.options import ImportOptions
from priorly.service.settings import load_settings
from priorly.service.store.database import Database

T = TypeVar("T")
Importer: TypeAlias = Callable[[Database, IO[bytes], str, ImportOptions], T]

_JOB = "IMPORT_JOB"


def import_in_child_process(importer: Importer[T], file: IO[bytes], name: str, options: ImportOptions) -> T:
    """Run `importer` in a child. The file is its standard input, so it needs no path and no crash leaves it behind."""
    job = pickle.dumps((importer, name, options)).hex()
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.run(command, stdin=file, stdout=subprocess.PIPE, env=os.environ | {_JOB: job})
    if child.returncode < 0:
        raise Unavailable("The import was stopped, perhaps for lack of memory. It stores all or nothing: try again.")
    child.check_returncode()
    outcome: T | PriorlyError = pickle.loads(child.stdout)
    if isinstance(outcome, PriorlyError):
        raise outcome
    return outcome


def _main() -> None:
    importer, name, options = pickle.loads(bytes.fromhex(os.environ[_JOB]))
    try:
        with Database(load_settings()) as database:
            outcome = importer(database, sys.stdin.buffer, name, options)
    except PriorlyError as error:
        outcome = error
    except OSError as error:
        if (full := disk_full(error)) is None:
            raise
        outcome = full
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
