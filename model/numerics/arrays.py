"""Arrays in the form that kernels and versions of a model can share."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def frozen(array: Any, dtype: DTypeLike) -> NDArray[Any]:
    """Contiguous, of a fixed type and read-only, as a stored model's arrays are. A kernel is then compiled once."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@dataclass
class _Buffer:
    rows: NDArray[Any]
    used: int
    lock: threading.Lock = field(default_factory=threading.Lock)


class GrowingArray:
    """A read-only array to which rows are appended at their own cost, since its versions share one buffer."""

    def __init__(self, array: NDArray[Any], buffer: _Buffer | None = None) -> None:
        self.array, self._buffer = frozen(array, array.dtype), buffer

    def __len__(self) -> int:
        return len(self.array)

    def __reduce__(self) -> tuple[Any, ...]:
        return GrowingArray, (self.array,)

    def appended(self, rows: NDArray[Any]) -> GrowingArray:
        """This version stays as it is. Only the longest version can grow in place, and any other is copied."""
        old, new, buffer = len(self), len(self) + len(rows), self._buffer
        if buffer is not None:
            with buffer.lock:
                if is_in_place := buffer.used == old and new <= len(buffer.rows):
                    buffer.used = new
        if buffer is None or not is_in_place:
            buffer = _Buffer(np.empty((new + old // 2 + 16, *self.array.shape[1:]), self.array.dtype), new)
            buffer.rows[:old] = self.array
        buffer.rows[old:new] = rows
        return GrowingArray(buffer.rows[:new], buffer)
