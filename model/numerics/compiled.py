"""Compiling with Numba. Importing it takes most of a second, so only the modules that hold kernels import this one."""

import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast
from zlib import crc32

import numba
import numpy as np
from numba.core import event

from priorly.model.data import Floats, Ints

unsigned = np.uint32
"""An unsigned index needs no test for a negative value, which would keep a loop from being vectorised."""

_BUCKETS, _BUCKET_BITS = 1024, 17
"""64 buckets for each halving of a value."""
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from priorly\.model\.([\w.]+) import (\w*)", re.MULTILINE)


class _Announcer(event.Listener):
    """Says once, in a process that finds no cached kernels, what it is waiting for."""

    has_spoken = False

    def on_start(self, started: event.Event) -> None:
        if not self.has_spoken and started.data["dispatcher"].py_func.__module__.startswith("priorly."):
            self.has_spoken = True
            logging.getLogger(__name__).warning("Compiling for this machine. That takes about a minute, and only once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]


def compiled[F: Callable[..., Any]](function: F) -> F:
    """A kernel that releases the GIL, and is cached on disk."""
    return _jit(function, nogil=True)


def brief[F: Callable[..., Any]](function: F) -> F:
    """A kernel so short that getting the GIL back would take longer, so it keeps it."""
    return _jit(function)


def inner[F: Callable[..., Any]](function: F) -> F:
    """A kernel that only kernels may call. It compiles sooner, since it has no wrapper for Python."""
    return _jit(function, no_cpython_wrapper=True)


def _jit[F: Callable[..., Any]](function: F, **options: Any) -> F:
    # Numba renews a cached kernel only when its own file changes, but files the cache under the kernel's name.
    sources = sorted(_with_imports(Path(function.__code__.co_filename)))
    function.__qualname__ += f"_{crc32(b''.join(map(_checksum, sources))):x}"
    options |= {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(F, numba.njit(**options)(function))


@cache
def _with_imports(source: Path) -> frozenset[Path]:
    """A file, and every module of the model that it imports, directly or through others."""
    found = {source}
    for module, name in _IMPORT.findall(source.read_text("utf-8")):
        stem = _PACKAGE.joinpath(*module.split("."))
        found = found.union(
            *(_with_imports(path) for path in (stem / f"{name}.py", stem.with_suffix(".py")) if path.is_file())
        )
    return frozenset(found)


@cache
def _checksum(source: Path) -> bytes:
    return crc32(source.read_bytes()).to_bytes(4)


@inner
def dot(left: Floats, right: Floats) -> np.float32:
    """Over the length of `left`."""
    total = np.float32(0)
    for place in range(len(left)):
        total += left[place] * right[place]
    return total


@inner
def highest(values: Floats) -> np.float32:
    """The largest float32, or 0 if none is positive. Compared by their bits, they can be vectorised."""
    bits, found = values.view(np.int32), np.int32(0)
    for place in range(len(bits)):
        found = max(found, bits[place])
    return np.int32(found).view(np.float32)


@inner
def stable_order(keys: Floats) -> Ints:
    is_sorted = True
    for place in range(1, len(keys)):
        is_sorted &= keys[place - 1] <= keys[place]
    return np.arange(len(keys)) if is_sorted else np.argsort(keys, kind="mergesort")


@compiled
def largest(values: Floats, n: int) -> Ints:
    """`top.top` for kernels: the places of at most n positive values, largest first. The first places win a tie."""
    # A positive float32 orders as its bits do. A counting sort by their distance from the largest nearly sorts them.
    bits, top, starts = (
        values.view(np.int32),
        np.float32(highest(values)).view(np.int32),
        np.zeros(_BUCKETS + 1, np.int32),
    )
    for place in range(len(bits)):
        if bits[place] > 0:
            starts[unsigned(1 + min((top - bits[place]) >> _BUCKET_BITS, _BUCKETS - 1))] += 1
    last = 0
    while last < _BUCKETS and starts[last] < n:
        starts[last + 1] += starts[last]
        last += 1
    places = np.empty(starts[last], np.int32)
    least = 0 if last == _BUCKETS else max(top - (last << _BUCKET_BITS), 0)
    for place in range(len(bits)):
        if bits[place] > least:
            bucket = unsigned(min((top - bits[place]) >> _BUCKET_BITS, _BUCKETS - 1))
            places[unsigned(starts[bucket])] = place
            starts[bucket] += 1
    # An insertion sort does the rest, among the first n alone.
    for start in range(1, len(places)):
        place, hole = places[start], min(start, n)
        while hole and bits[unsigned(places[hole - 1])] < bits[unsigned(place)]:
            places[hole], hole = places[hole - 1], hole - 1
        places[hole] = place
    return places[:n]
