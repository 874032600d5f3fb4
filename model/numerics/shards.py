"""Data that is cut into shards of users, and passes over them. The passes run on threads or on a cluster.

A function that is given to a pass must be pure, and must carry no more than it needs: on a cluster it is sent to the
workers, and is run again for the shards of a worker that dies.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Protocol, cast

from priorly.model.numerics.on_disk import OnDisk
from priorly.model.numerics.threads import Heartbeat, Threads

type Handles = Sequence[tuple[Any, ...]]
"""For each shard, what stands for each of its values."""


class Executor(Protocol):
    """Where shards are kept and worked on. A value stays for as long as its handle does."""

    def keep(self, values: Sequence[Any]) -> Sequence[Any]:
        """A handle for each value."""

    def derive(self, function: Callable[..., Any], shards: Handles, heartbeat: Heartbeat) -> Sequence[Any]:
        """A handle for the function's result on each shard, which is kept beside the shard."""

    def run[R](self, function: Callable[..., R], shards: Handles, heartbeat: Heartbeat) -> Iterator[R]:
        """The function's result on each shard, in order. `heartbeat` is called every second."""


class ThisProcess:
    """The default executor: a thread for each core. A handle is the value itself."""

    def keep(self, values: Sequence[Any]) -> Sequence[Any]:
        return values

    def derive(self, function: Callable[..., Any], shards: Handles, heartbeat: Heartbeat) -> Sequence[Any]:
        return list(self.run(function, shards, heartbeat))

    def run[R](self, function: Callable[..., R], shards: Handles, heartbeat: Heartbeat) -> Iterator[R]:
        with Threads.start(heartbeat) as threads:
            yield from threads.map(lambda values: function(*values), shards)


def added[R](total: R, part: R) -> R:
    """The sum of two numbers or arrays, or of two tuples member by member."""
    if not isinstance(total, tuple):
        return cast(R, cast(Any, total) + part)
    sums = map(added, total, cast(Any, part), strict=True)
    return cast(R, getattr(type(total), "_make", tuple)(sums))


@dataclass(frozen=True)
class Shards[*Values]:
    """Each shard has these values, in memory or `OnDisk`. What is made from one on disk goes to disk too."""

    executor: Executor = field(default_factory=ThisProcess)
    handles: Handles = ()
    heartbeat: Heartbeat = lambda: None

    def __len__(self) -> int:
        return len(self.handles)

    def __add__(self, other: Shards[*Values]) -> Shards[*Values]:
        return replace(self, handles=[*self.handles, *other.handles])

    def take(self, places: Iterable[int]) -> Shards[*Values]:
        return replace(self, handles=[self.handles[place] for place in places])

    def beating(self, heartbeat: Heartbeat) -> Shards[*Values]:
        """Passes over these, and over what is made from them, call `heartbeat` in their caller's thread."""
        return replace(self, heartbeat=heartbeat)

    def like[T](self, values: Sequence[T | OnDisk[T]]) -> Shards[T]:
        """A shard for each value, on the same executor."""
        return self._of(self.executor.keep(values))

    def beside[T](self, other: Shards[T]) -> Shards[*Values, T]:
        """Each shard with its value in `other` as well."""
        handles = [(*own, *more) for own, more in zip(self.handles, other.handles, strict=True)]
        return Shards(self.executor, handles, self.heartbeat)

    def map[T](self, function: Callable[[*Values], T], *, to_disk: bool = False) -> Shards[T]:
        if not self.handles:
            return self._of(())
        return self._of(self.executor.derive(partial(_stored, function, to_disk), self.handles, self.heartbeat))

    def each[R](self, function: Callable[[*Values], R]) -> Iterator[R]:
        if self.handles:
            yield from self.executor.run(partial(_applied, function), self.handles, self.heartbeat)

    def sum[R](self, function: Callable[[*Values], R], start: R | None = None) -> R:
        """In the shards' order, so that every executor rounds alike. With no shards it needs a `start`."""
        return reduce(added, self.each(function)) if start is None else reduce(added, self.each(function), start)

    def sum_with[T, R](self: Shards[T], sample: T, function: Callable[[T], R]) -> R:
        """The sum over a sample that is in memory, and over these shards."""
        return self.sum(function, function(sample))

    def map_and_sum[T, R](
        self, function: Callable[[*Values], tuple[T, R]], start: R | None = None
    ) -> tuple[Shards[T], R]:
        """For a function that gives a value to keep, and one to add up."""
        both = self.map(function)
        total = both.sum(_second, start)
        return both.map(_first), total

    def _of[T](self, handles: Sequence[Any]) -> Shards[T]:
        return Shards(self.executor, [(handle,) for handle in handles], self.heartbeat)


NO_SHARDS: Shards[Any] = Shards()


def _applied[R](function: Callable[..., R], *values: Any) -> R:
    result = function(*(value.load() if isinstance(value, OnDisk) else value for value in values))
    _release(values)
    return result


def _stored(function: Callable[..., Any], to_disk: bool, *values: Any) -> Any:
    result = _applied(function, *values)
    if to_disk or any(isinstance(value, OnDisk) for value in values):
        result = OnDisk(result)
        _release(values)
    return result


def _release(values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, OnDisk):
            value.release()


def _first[T](pair: tuple[T, Any]) -> T:
    return pair[0]


def _second[R](pair: tuple[Any, R]) -> R:
    """A copy, since a view would bring its file's pages back into memory for as long as the whole pass is kept."""
    return deepcopy(pair[1])
