"""An array of which each revision of the catalogue has its own version, made at the cost of what changed."""

import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import Ints


class _Memory:
    """What some versions, which differ only in length, have their entries in."""

    def __init__(self, entries: NDArray[Any], used: int) -> None:
        self.entries, self.used = entries, used
        self._lent: weakref.ref[NDArray[Any]] | None = None

    def lend(self) -> NDArray[Any]:
        """A read-only array that stays alive for as long as any slice of it does."""
        if (lent := self._lent() if self._lent else None) is None:
            # NumPy makes each slice refer to this array, and not to `entries`, since a memoryview lies between them.
            lent = np.frombuffer(self.entries.data.toreadonly(), self.entries.dtype)
            self._lent = weakref.ref(lent)
        return lent[: self.used]

    def take(self, size: int) -> NDArray[Any] | None:
        """Give up the entries, if there are enough of them and nobody can read them any more."""
        if len(self.entries) < size or (self._lent and self._lent() is not None):
            return None
        entries, self.entries = self.entries, np.empty(0)
        return entries


class _Earlier(NamedTuple):
    """The memory of the version before. It has the first `size` entries of the present one, but for `places`."""

    memory: _Memory
    size: int
    places: Ints


class VersionedArray:
    """`array` never changes. One thread at a time may call `changed` on the versions of one array.

    Entries are appended in place. Any other change goes into the memory of the version before, if its last reader has
    finished, and into a copy if not.
    """

    __slots__ = ("_earlier", "_memory", "array")

    def __init__(self, memory: _Memory, earlier: _Earlier | None = None) -> None:
        self.array, self._memory, self._earlier = memory.lend(), memory, earlier

    @classmethod
    def of(cls, array: NDArray[Any]) -> VersionedArray:
        return cls(_Memory(_with_room(array, len(array)), len(array)))

    def changed(self, places: Ints, values: Any, size: int = 0, fill: int = 0) -> VersionedArray:
        """At least `size` long, filled up with `fill`, and with `values` at `places`. It is `self` if that is so."""
        array, memory, earlier = self.array, self._memory, self._earlier
        old, size = len(array), max(size, len(array))
        if size == old:
            if not np.count_nonzero(differs := array[places] != values):
                return self
        else:
            is_old = places < old
            differs = is_old & (array.take(places, mode="clip") != values) if old else is_old
        if size > old and memory.used == old and size <= len(memory.entries) and not differs.any():
            memory.used = size
        else:
            if earlier is None or (entries := earlier.memory.take(size)) is None:
                entries = _with_room(array, size)
            else:
                entries[earlier.size : old] = array[earlier.size :]
                entries[earlier.places] = array[earlier.places]
            memory, earlier = _Memory(entries, size), _Earlier(memory, old, places[differs])
        memory.entries[old:size] = fill
        memory.entries[places] = values
        return VersionedArray(memory, earlier)


def _with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    entries = np.empty(size + size // 8 + 64, array.dtype)
    entries[: len(array)] = array
    return entries
