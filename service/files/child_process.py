"""An import in a process of its own, so that it holds neither the server's GIL nor the server's memory."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from priorly.model.numerics.cancellation import checkpoint
from priorly.service.errors import PriorlyError, Unavailable, disk_full
from priorly.service.files.options import ImportOptions
from priorly.service.settings import load_settings
from priorly.service.store.database import Database

type Importer[T] = Callable[[Database, IO[bytes], str, ImportOptions], T]

_JOB = "IMPORT_JOB"


def import_in_child_process[T](importer: Importer[T], file: IO[bytes], name: str, options: ImportOptions) -> T:
    """Run `importer` in a child, which is killed if a `checkpoint` raises.

    The file is its standard input, so it needs no path and no crash leaves it behind.
    """
    job = pickle.dumps((importer, name, options)).hex()
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, env=os.environ | {_JOB: job}) as child:
        try:
            output = _wait_for_output(child)
        finally:
            child.kill()
    if child.returncode < 0:
        raise Unavailable("The import was stopped, perhaps for lack of memory. It stores all or nothing: try again.")
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    outcome: T | PriorlyError = pickle.loads(output)
    if isinstance(outcome, PriorlyError):
        raise outcome
    return outcome


def _wait_for_output(child: subprocess.Popen[bytes]) -> bytes:
    while True:
        checkpoint()
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=0.1)[0]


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
