"""Keep the cached properties of an object across a change that does not affect them."""


def hand_on[T](source: T, copy: T, *names: str) -> T:
    """Give a changed copy those of the named cached properties that its source has worked out."""
    vars(copy).update({name: vars(source)[name] for name in names if name in vars(source)})
    return copy
