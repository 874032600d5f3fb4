"""A value that is kept in a temporary file, and takes memory only while it is read."""

import mmap
import pickle
import tempfile
from typing import Any

from priorly.model.data import ModelError

_ALIGNMENT = 64


class OnDisk[T]:
    """The file has no name, so only its owner can read it. It goes with this object, or when the process dies."""

    def __init__(self, value: T) -> None:
        arrays: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, 5, buffer_callback=arrays.append)
        self._spans: list[slice] = []
        try:
            with tempfile.TemporaryFile() as file:
                for part in (memoryview(outline), *(array.raw() for array in arrays)):
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    self._spans.append(slice(file.tell(), file.tell() + part.nbytes))
                    file.write(part)
                file.flush()
                self._mapped = mmap.mmap(file.fileno(), 0, trackfd=False)
        except OSError as error:
            raise ModelError(
                f"The data could not be written to {tempfile.gettempdir()}: {error.strerror}. "
                "Make room there, or name another folder in TMPDIR."
            ) from error

    def load(self) -> T:
        """Its arrays are views of the file, and must not be changed."""
        outline, *arrays = (memoryview(self._mapped)[span] for span in self._spans)
        value: T = pickle.loads(outline, buffers=arrays)
        return value

    def release(self) -> None:
        """Give back the memory that reading took. What was loaded stays valid."""
        self._mapped.madvise(mmap.MADV_DONTNEED)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets a file of its own."""
        return OnDisk, (self.load(),)
