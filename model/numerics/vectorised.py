"""exp, log and tanh for loops over float32. Numba's own call the C library, one number at a time."""

import numpy as np

from priorly.model.numerics.compiled import inner

_F = np.float32
_LN_2 = _F(np.log(2))
_ROOT_OF_HALF = np.int32(_F(0.5**0.5).view(np.int32))


@inner
def exp(value: np.float32) -> np.float32:
    """To about six digits. Beyond ±87 it stays at its value there."""
    value = min(max(value, _F(-87)), _F(87))
    doublings = np.floor(value * _F(1 / _LN_2) + _F(0.5))
    rest, series = value - doublings * _LN_2, _F(1 / 720)
    for coefficient in (_F(1 / 120), _F(1 / 24), _F(1 / 6), _F(1 / 2), _F(1), _F(1)):
        series = series * rest + coefficient
    return _F(series * np.int32(np.int32(doublings + _F(127)) << 23).view(np.float32))


@inner
def log(value: np.float32) -> np.float32:
    """Of a positive number. It is a power of two times a number near 1, whose log is twice an inverse tanh."""
    bits = _F(value).view(np.int32)
    doublings = np.int32(np.int32(bits - _ROOT_OF_HALF) >> 23)
    near_one = np.int32(bits - np.int32(doublings << 23)).view(np.float32)
    ratio, series = (near_one - _F(1)) / (near_one + _F(1)), _F(2 / 7)
    for coefficient in (_F(2 / 5), _F(2 / 3), _F(2)):
        series = series * (ratio * ratio) + coefficient
    return _F(series * ratio + _F(doublings) * _LN_2)


@inner
def tanh(value: np.float32) -> np.float32:
    return _F(1) - _F(2) / (exp(value + value) + _F(1))
