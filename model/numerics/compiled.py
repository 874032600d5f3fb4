"""Compiling with Numba. Importing it takes most of a second, so only the modules that hold kernels import this one."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
import numpy as np

from priorly.model.data import Floats, Ints

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """A kernel that releases the GIL, and is cached on disk. It may call the kernels of its own folder, and these."""
    return _jit(function)


def inner(function: F) -> F:
    """A kernel that only kernels may call. It compiles sooner, since it has no wrapper for Python."""
    return _jit(function, no_cpython_wrapper=True)


def _jit(function: F, **options: Any) -> F:
    # Numba renews a cached kernel only when its own file changes, but files the cache under the kernel's name.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):x}"
    options |= {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(F, numba.njit(**options)(function))


@cache
def _checksum(folder: Path) -> int:
    return crc32(b"".join(path.read_bytes() for path in [Path(__file__), *sorted(folder.glob("*.py"))]))


@compiled
def largest(values: Floats, n: int) -> Ints:
    """`top.top` for kernels: the places of at most n positive values, largest first. The first places win a tie."""
    # A positive float32 orders as its bits do, so a value and its place make one integer, and those form a heap.
    bits, heap, size = values.view(np.int32), np.empty(n + 1, np.int64), 0
    for place in range(len(values)):
        key = (np.int64(bits[place]) << 32) - place
        if bits[place] <= 0 or n == 0:
            continue
        if size < n:
            size += 1
            hole = size
            while hole > 1 and heap[hole // 2] > key:
                heap[hole] = heap[hole // 2]
                hole //= 2
            heap[hole] = key
        elif key > heap[1]:
            _replace_least(heap, size, key)
    places = np.empty(size, np.int32)
    for left in range(size, 0, -1):
        places[left - 1] = -heap[1] & 0xFFFFFFFF
        _replace_least(heap, left - 1, heap[left])
    return places


@inner
def _replace_least(heap: Ints, size: int, key: np.int64) -> None:
    hole = 1
    while 2 * hole <= size:
        child = 2 * hole + (2 * hole < size and heap[2 * hole + 1] < heap[2 * hole])
        if heap[child] >= key:
            break
        heap[hole], hole = heap[child], child
    heap[hole] = key
