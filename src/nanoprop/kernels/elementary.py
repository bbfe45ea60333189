"""exp and log of whole vectors, to within a few units in the last place."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from nanoprop.kernels.compiler import Emitter, part, primitive
from nanoprop.kernels.types import Vector
from nanoprop.kernels.vector import CONTRACT, at_least, at_most, repeated, where

_SQRT2 = math.sqrt(2)
_LN2 = math.log(2)
# ln 2 in two pieces, the first so short that its multiples are exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.121944400546905827679e-4
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(14))
_ATANH_SERIES = tuple(1 / (2 * n + 1) for n in range(10))


def _format(emit: Emitter) -> np.finfo[Any]:
    return np.finfo(emit.argument_types[0].dtype.name)


def _integers(emit: Emitter) -> Any:
    return ir.VectorType(ir.IntType(_format(emit).bits), emit.argument_types[0].lanes)


@primitive(lambda x, _: x)
def _series(emit: Emitter, x: Any, coefficients: Any) -> Any:
    """A power series, cut to half its terms for float32.

    Estrin's scheme pairs the terms up, which makes a shorter chain of steps than Horner's.
    """
    builder, vector = emit.builder, emit.result_type
    terms = []
    for index in range(len(emit.argument_types[1]) * vector.dtype.bitwidth // 64):
        term = builder.extract_value(coefficients, index)
        term = emit.context.cast(builder, term, types.float64, vector.dtype)
        terms.append(repeated(builder, term, vector.lanes))
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[-1:] if len(terms) % 2 else []
        terms = [
            builder.fadd(low, builder.fmul(high, x, flags=CONTRACT), flags=CONTRACT)
            for low, high in pairs
        ] + odd_one
        x = builder.fmul(x, x)
    return terms[0]


@primitive(lambda _: types.float64)
def _exp_limit(emit: Emitter, like: Any) -> Any:
    """The largest x for which exp(x) and exp(-x) are both normal numbers."""
    return ir.DoubleType()(float(math.floor(-math.log(_format(emit).tiny))))


@primitive(lambda _: types.float64)
def _rounder(emit: Emitter, like: Any) -> Any:
    """Adding this rounds to an integer n, and leaves the exponent field of 2^n in the low bits."""
    number = _format(emit)
    return ir.DoubleType()(1.5 * 2.0**number.nmant + number.maxexp - 1)


@primitive(lambda x: x)
def _low_bits_as_exponent(emit: Emitter, x: Any) -> Any:
    integers = _integers(emit)
    bits = emit.builder.shl(emit.builder.bitcast(x, integers), integers(_format(emit).nmant))
    return emit.builder.bitcast(bits, x.type)


@primitive(lambda x: types.UniTuple(x, 2))
def _split(emit: Emitter, x: Any) -> Any:
    """m in [1, 2) and n with x = m 2^n, for positive x."""
    builder, number, integers = emit.builder, _format(emit), _integers(emit)
    bits = builder.bitcast(x, integers)
    power = builder.sub(builder.lshr(bits, integers(number.nmant)), integers(number.maxexp - 1))
    mantissa = builder.sub(bits, builder.shl(power, integers(number.nmant)))
    # Few processors convert 64-bit integers in vectors.
    power = builder.trunc(power, ir.VectorType(ir.IntType(32), integers.count))
    pieces = builder.bitcast(mantissa, x.type), builder.sitofp(power, x.type)
    return emit.context.make_tuple(builder, emit.result_type, pieces)


@part
def exp(x: Vector) -> Vector:
    """e^x = 2^n e^r with |r| <= ln 2 / 2. It levels off where it would overflow or vanish."""
    x = at_most(at_least(x, -_exp_limit(x)), _exp_limit(x))
    rounded = x * (1 / _LN2) + _rounder(x)
    n = rounded - _rounder(x)
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    return _series(r, _EXP_SERIES) * _low_bits_as_exponent(rounded)


@part
def log(x: Vector) -> Vector:
    """ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)) for x = m 2^n > 0. It is finite at zero."""
    m, n = _split(x)
    is_high = m > _SQRT2
    m = where(is_high, 0.5 * m, m)
    n = where(is_high, n + 1, n)
    s = (m - 1) / (m + 1)
    return n * _LN2 + 2 * s * _series(s * s, _ATANH_SERIES)
