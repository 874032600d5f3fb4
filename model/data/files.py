"""Write a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` when the block ends without an error. Only its owner can read it.

    After an error, an earlier file is as it was and no partial one is left. A symbolic link is followed.
    """
    target = Path(path).resolve()
    # A rename is atomic only within one file system, so the temporary file lies beside the target.
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".priorly-", suffix=".part")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
