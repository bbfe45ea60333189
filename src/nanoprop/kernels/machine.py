"""Control of the processor itself: its floating-point mode, and waiting for other threads."""

import sys
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from nanoprop.kernels.compiler import Emitter, part, primitive
from nanoprop.kernels.host import CACHE_LINE, IS_ARM, IS_X86
from nanoprop.kernels.types import Indices
from nanoprop.kernels.vector import INT32, call_function

_INT64 = ir.IntType(64)
_FLUSH_TO_ZERO = 0x8040 if IS_X86 else 1 << 24
_SPINS_BEFORE_YIELDING = 1000

# Each thread counts its arrivals on a cache line of its own, and the line before them says "stop".
SIGNAL_SPACING = 2 * CACHE_LINE // 8


@primitive(lambda: types.int64)
def _float_mode(emit: Emitter) -> Any:
    builder = emit.builder
    if IS_X86:
        mode = cgutils.alloca_once(builder, INT32)
        call_function(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), mode)
        return builder.zext(builder.load(mode), _INT64)
    return call_function(builder, "llvm.aarch64.get.fpcr", _INT64) if IS_ARM else _INT64(0)


@primitive(lambda _: types.none)
def set_float_mode(emit: Emitter, mode: Any) -> None:
    builder = emit.builder
    if IS_X86:
        address = cgutils.alloca_once_value(builder, builder.trunc(mode, INT32))
        call_function(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), address)
    elif IS_ARM:
        call_function(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), mode)


@part
def flush_denormals() -> int:
    """Treat denormal numbers, which are slow, as zero. Returns the mode to set again afterwards."""
    mode: int = _float_mode()
    set_float_mode(mode | _FLUSH_TO_ZERO)
    return mode


@primitive(lambda *_: types.int64)
def _acquire(emit: Emitter, pointer: Any) -> Any:
    return emit.builder.load_atomic(pointer, "acquire", align=8)


@primitive(lambda *_: types.none)
def _release(emit: Emitter, pointer: Any, value: Any) -> None:
    emit.builder.store_atomic(value, pointer, "release", align=8)


@primitive(lambda: types.none)
def _yield_core(emit: Emitter) -> None:
    call_function(
        emit.builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32
    )


@part
def meet(signals: Indices, worker: int, workers: int) -> bool:
    """Wait until every worker has come this far. False if Python called the work off instead."""
    if workers == 1:
        return True
    own = signals + (worker + 1) * SIGNAL_SPACING
    arrivals = own[0] + 1
    _release(own, arrivals)
    for other in range(workers):
        spins = 0
        while _acquire(signals + (other + 1) * SIGNAL_SPACING) < arrivals:
            spins += 1
            if spins > _SPINS_BEFORE_YIELDING:
                if _acquire(signals):
                    return False
                _yield_core()
    return True
