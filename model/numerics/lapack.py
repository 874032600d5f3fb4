"""SciPy's BLAS and LAPACK for kernels, in place and on contiguous float32.

Fortran sees each matrix transposed, so its lower triangle is the upper one here. A Cholesky factor L is kept as Lᵀ.
"""

from collections.abc import Callable
from typing import Any, cast

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from priorly.model.data import Floats
from priorly.model.numerics.compiled import inner

_LOWER, _UPPER, _AS_IT_IS, _TRANSPOSED, _LEFT, _RIGHT, _NOT_UNIT = b"LUNTLRN"
_BAND = 24


def _routine(library: str, name: str) -> Callable[[tuple[Any, ...]], None]:
    """It takes a tuple, and passes each member by its address, as Fortran wants: integers as int32, floats as float32.

    The routine is called through a symbol and not an address, so that the compiled code can be cached.
    """
    symbol = f"priorly_{name}"
    llvmlite.binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def address(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, value).data
        narrow = context.cast(builder, value, kind, types.float32 if isinstance(kind, types.Float) else types.int32)
        return cgutils.alloca_once_value(builder, narrow)  # type: ignore[no-untyped-call]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        members = zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True)  # type: ignore[no-untyped-call]
        addresses = [builder.bitcast(address(context, builder, *member), cgutils.voidptr_t) for member in members]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(addresses))
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), addresses)  # type: ignore[no-untyped-call]

    return cast(Any, intrinsic(lambda context, members: (types.void(members), generate)))  # type: ignore[no-any-return]


_sgemm, _ssyrk, _strmm = (_routine("blas", name) for name in ("sgemm", "ssyrk", "strmm"))
_strsm, _strsv = (_routine("blas", name) for name in ("strsm", "strsv"))
_spotrf, _strtri, _slauum = (_routine("lapack", name) for name in ("spotrf", "strtri", "slauum"))


@inner
def add_product(left: Floats, right: Floats, out: Floats) -> None:
    """out += left rightᵀ."""
    (count, depth), width = left.shape, len(right)
    if count and width and depth:
        _sgemm((_TRANSPOSED, _AS_IT_IS, width, count, depth, 1.0, right, depth, left, depth, 1.0, out, width))


@inner
def add_transposed_product(left: Floats, right: Floats, out: Floats) -> None:
    """out += leftᵀ right."""
    (depth, count), width = left.shape, right.shape[1]
    if count and width and depth:
        _sgemm((_AS_IT_IS, _TRANSPOSED, width, count, depth, 1.0, right, width, left, count, 1.0, out, width))


@inner
def factorise_with_gram(rows: Floats, out: Floats) -> bool:
    """The upper triangle of `out` becomes the Cholesky factor of out + rows rowsᵀ. False if there is none."""
    (count, depth), failure = rows.shape, np.zeros(1, np.int32)
    if count and depth:
        _ssyrk((_LOWER, _TRANSPOSED, count, depth, 1.0, rows, depth, 1.0, out, count))
    if count:
        _spotrf((_LOWER, count, out, count, failure))
    return bool(failure[0] == 0)


@inner
def invert_cholesky(square: Floats) -> bool:
    """The lower triangle becomes L⁻¹. False if it has no Cholesky factor L.

    It goes a band of rows at a time, so nearly all the work is in products. For a few hundred rows, that is three
    times as fast as LAPACK's own factorisation and inverse.
    """
    matrix, size, failure = square.reshape(-1), len(square), np.zeros(1, np.int32)
    for done in range(0, size, _BAND):
        rows, band, corner = min(_BAND, size - done), matrix[done * size :], matrix[done * size + done :]
        if done:
            _strmm((_LEFT, _UPPER, _TRANSPOSED, _NOT_UNIT, done, rows, 1.0, matrix, size, band, size))
            _ssyrk((_UPPER, _TRANSPOSED, rows, done, -1.0, band, size, 1.0, corner, size))
        _spotrf((_UPPER, rows, corner, size, failure))
        if failure[0]:
            return False
        _strtri((_UPPER, _NOT_UNIT, rows, corner, size, failure))
        if done:
            _strmm((_LEFT, _UPPER, _AS_IT_IS, _NOT_UNIT, done, rows, -1.0, matrix, size, band, size))
            _strmm((_RIGHT, _UPPER, _AS_IT_IS, _NOT_UNIT, done, rows, 1.0, corner, size, band, size))
    return True


@inner
def triangle_gram(square: Floats, leading: int) -> None:
    """The lower triangle T of the `leading` rows becomes that of TᵀT."""
    if leading:
        _slauum((_UPPER, leading, square, len(square), np.zeros(1, np.int32)))


@inner
def whiten_rows(cholesky: Floats, rows: Floats) -> None:
    """Each row becomes L⁻¹ times itself."""
    count, size = rows.shape
    if count and size:
        _strsm((_LEFT, _LOWER, _AS_IT_IS, _NOT_UNIT, size, count, 1.0, cholesky, size, rows, size))


@inner
def solve_triangular(cholesky: Floats, vector: Floats, transposed: bool) -> None:
    """The vector's leading entries become L⁻¹, or its transpose, times themselves."""
    if len(cholesky):
        size = len(cholesky)
        _strsv((_LOWER, _TRANSPOSED if transposed else _AS_IT_IS, _NOT_UNIT, size, cholesky, size, vector, 1))
