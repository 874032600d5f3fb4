"""Arrays with an entry for each row of a file. A long one is kept on disk, and worked on a block at a time.

Its temporary file has no name, so no other user can open it, and it goes with the array or with the process.
"""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from priorly.service.files import limits


class _OnDisk(NamedTuple):
    offset: int
    dtype: np.dtype[Any]


def _is_constant(block: NDArray[Any]) -> bool:
    """Whether it repeats one value, which takes no memory. In a plain file that holds for nearly every mask."""
    return block.strides == (0,)


class Spooled(NDArrayOperatorsMixin):
    """An array that never changes. Operators and NumPy's elementwise functions give a new one.

    Every block but the last has `limits.BLOCK_ROWS` entries. An array of one block stays in memory.
    """

    def __init__(self, blocks: Iterable[NDArray[Any]] = ()) -> None:
        self._blocks: list[NDArray[Any] | _OnDisk] = []
        self.sizes: list[int] = []
        for block in blocks:
            self.append(block)

    @classmethod
    def of(cls, array: NDArray[Any]) -> Spooled:
        return cls(array[start : start + limits.BLOCK_ROWS] for start in range(0, len(array), limits.BLOCK_ROWS))

    @classmethod
    def full(cls, count: int, value: Any) -> Spooled:
        return cls.of(np.broadcast_to(value, count))

    def append(self, block: NDArray[Any]) -> None:
        """Only for building the array."""
        if block.dtype == bool and not _is_constant(block) and np.count_nonzero(block) in (0, len(block)):
            block = np.broadcast_to(block[0], len(block))
        self._blocks.append(block)
        self.sizes.append(len(block))
        for number in (0, -1) if len(self._blocks) > 1 else ():
            if isinstance(held := self._blocks[number], np.ndarray) and not _is_constant(held):
                self._blocks[number] = _OnDisk(self._file.seek(0, 2), held.dtype)
                self._file.write(np.ascontiguousarray(held).data)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def block(self, number: int, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """One block, or a slice of it."""
        if isinstance(held := self._blocks[number], np.ndarray):
            return held[start:stop]
        entries = np.empty((self.sizes[number] if stop is None else stop) - start, held.dtype)
        self._file.seek(held.offset + start * entries.itemsize)
        self._file.readinto(entries.data)  # type: ignore[attr-defined]
        return entries

    def blocks(self) -> Iterator[NDArray[Any]]:
        return map(self.block, range(len(self._blocks)))

    def __len__(self) -> int:
        return sum(self.sizes)

    def __getitem__(self, row: int) -> Any:
        number, place = divmod(row, limits.BLOCK_ROWS)
        return self.block(number, place, place + 1).item()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> Spooled:
        return blockwise(ufunc, *operands)

    def __and__(self, other: Spooled | bool) -> Spooled:
        return blockwise(np.logical_and, self, other)

    def __or__(self, other: Spooled | bool) -> Spooled:
        return blockwise(np.logical_or, self, other)

    def __invert__(self) -> Spooled:
        return blockwise(np.logical_not, self)

    def is_nan(self) -> Spooled:
        return blockwise(np.isnan, self)

    def is_in(self, values: Any) -> Spooled:
        return blockwise(lambda block: np.isin(block, values), self)

    def look_up(self, table: NDArray[Any]) -> Spooled:
        """`table[self]`."""
        if len(table) and (table == table[0]).all():
            return Spooled.full(len(self), table[0])
        return blockwise(table.take, self)

    def count(self) -> int:
        """How many entries are true."""
        counts = (len(block) * bool(block[0]) if _is_constant(block) else block.sum() for block in self.blocks())
        return int(sum(counts))

    def any(self) -> bool:
        return any(block[0] if _is_constant(block) else block.any() for block in self.blocks())

    def true_rows(self) -> Iterator[NDArray[np.intp]]:
        """The positions of the true entries, a block at a time."""
        for number, block in enumerate(self.blocks()):
            if block[0] or not _is_constant(block):
                yield np.flatnonzero(block) + number * limits.BLOCK_ROWS

    def first(self) -> int:
        """The position of the first true entry. There must be one."""
        return int(next(rows[0] for rows in self.true_rows() if len(rows)))

    def select(self, rows: Spooled) -> Iterator[NDArray[Any]]:
        """`self[rows]`, a block at a time. A block with no such row is left out."""
        for number, chosen in enumerate(rows.blocks()):
            if not _is_constant(chosen):
                yield self.block(number)[chosen]
            elif chosen[0]:
                yield self.block(number)

    def sample(self, rows: Spooled, size: int) -> NDArray[Any]:
        """About so many of those rows' entries, evenly spaced."""
        step = rows.count() // size + 1
        return np.concatenate([np.empty(0), *(block[::step].copy() for block in self.select(rows))])

    def histogram(self, rows: Spooled, codes: int) -> NDArray[np.int64]:
        """How many of those rows have each of so many codes."""
        return sum((np.bincount(block, minlength=codes) for block in self.select(rows)), np.zeros(codes, np.int64))


type Mask = Spooled
"""True or false for each row."""


def blockwise(function: Callable[..., Any], *operands: Any) -> Spooled:
    """Apply an elementwise function. At least one operand is `Spooled`, and the others are single values."""
    result, sizes = Spooled(), next(operand.sizes for operand in operands if isinstance(operand, Spooled))
    for number, size in enumerate(sizes):
        blocks = [one.block(number) if isinstance(one, Spooled) else np.broadcast_to(one, size) for one in operands]
        if all(map(_is_constant, blocks)):
            result.append(np.broadcast_to(function(*(block[:1] for block in blocks)), size))
        else:
            result.append(function(*blocks))
    return result


def either(rows: Mask, chosen: Spooled | float, other: Spooled) -> Spooled:
    """`chosen` in those rows, and `other` in the rest."""
    if not rows.any():
        return other
    return chosen if isinstance(chosen, Spooled) and not (~rows).any() else blockwise(np.where, rows, chosen, other)


class SpoolWriter:
    """Makes a `Spooled` array from pieces of any length."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._array, self._dtype = Spooled(), dtype
        self._pending: list[NDArray[Any]] = []

    def add(self, piece: NDArray[Any]) -> None:
        self._pending.append(piece)
        while sum(map(len, self._pending)) >= limits.BLOCK_ROWS:
            self._write()

    def _write(self) -> None:
        joined = np.concatenate(self._pending, dtype=self._dtype, casting="unsafe")
        self._array.append(joined[: limits.BLOCK_ROWS])
        self._pending = [joined[limits.BLOCK_ROWS :].copy()]

    def finish(self) -> Spooled:
        if any(map(len, self._pending)):
            self._write()
        return self._array
