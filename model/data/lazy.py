"""An attribute that is worked out when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """As `functools.cached_property`, which on Python 3.11 makes all instances of a class share one lock."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


def hand_on(source: T, copy: T, *names: str) -> T:
    """Give a changed copy those of the named lazy attributes that its source has worked out, since they still hold."""
    vars(copy).update({name: vars(source)[name] for name in names if name in vars(source)})
    return copy
