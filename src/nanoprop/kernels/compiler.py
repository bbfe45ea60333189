"""The one owner of compile options. Compiled code comes in three kinds:

- a `primitive` emits a few LLVM instructions;
- a `part` is a Python function that only other compiled code calls;
- a `Kernel` is called from Python, compiled once per dtype, and cached on disk.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import codegen, compiler, registry, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu_options import FastMathOptions
from numba.core.typing import templates
from numba.extending import lower_builtin

from nanoprop.kernels.cache import ContentCache, source_hash
from nanoprop.kernels.host import HOST
from nanoprop.kernels.types import numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    # Fused multiply-add is the only liberty taken: sums keep their order, and NaN stays visible.
    "fastmath": FastMathOptions({"contract"}),
    "error_model": "numpy",
    "nrt": False,
    "no_rewrites": True,
    "no_cfunc_wrapper": True,
}
_SOURCES = f"{source_hash(Path(__file__).parent)} {HOST}"


def _declare(function: Callable[..., Any], result_type: Callable[..., Any]) -> None:
    """Tell Numba the type that `function` returns; None means "not for these arguments"."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            arguments = [types.unliteral(argument) for argument in arguments]
            result = result_type(*arguments)
            return None if result is None else result(*arguments)

    templates.infer_global(function, types.Function(Template))


class Emitter:
    """What a primitive's body works with: LLVM's builder and the types of the call."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context = context
        self.builder = builder
        self.argument_types = signature.args
        self.result_type = signature.return_type


def primitive(
    result_type: Callable[..., Any], *, implements: Any = None, on: tuple[Any, ...] = ()
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `body(emitter, *values)` callable from compiled code, without the emitter.

    `result_type` maps the arguments' types to the result's. With `implements`, the body gives
    that operator its meaning for the argument types `on`.
    """

    def register(body: Callable[..., Any]) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = body(Emitter(context, builder, signature), *values)
            return context.get_dummy_value() if result is None else result

        def matching_type(*arguments: Any) -> Any:
            matches = all(isinstance(a, kind) for a, kind in zip(arguments, on, strict=False))
            return result_type(*arguments) if matches else None

        _declare(implements or body, matching_type)
        lower_builtin(implements or body, *(on or [types.VarArg(types.Any)]))(lower)
        return body

    return register


class _PartLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Holds a part as plain LLVM code, to be optimised once, inside the kernel that uses it.

    Numba would optimise it and make machine code again at every level of the call tree.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Optimises a kernel and its parts together, leaving the loops as they were written.

    They are vector loops already, and often short: unrolling them only adds set-up and spills.
    """

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_unrolling = tuning.loop_interleaving = False
        tuning.loop_vectorization = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


def _compile(function: Callable[..., Any], arguments: Any, library: type, **options: bool) -> Any:
    flags = compiler.Flags()
    for name, value in (_OPTIONS | options).items():
        setattr(flags, name, value)
    contexts = registry.cpu_target.typing_context, registry.cpu_target.target_context
    code = library(contexts[1].codegen(), function.__name__)
    code.enable_object_caching()
    return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, code)


def _part(function: Function, *, inline: bool) -> Function:
    @cache
    def compiled(*arguments: Any) -> Any:
        options = {"no_compile": True, "no_cpython_wrapper": True, "forceinline": inline}
        return _compile(function, arguments, _PartLibrary, **options)

    @lower_builtin(function, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal_no_propagate(builder, result.fndesc, signature, values)[1]

    _declare(function, lambda *arguments: compiled(*arguments).signature.return_type)
    return function


def part(function: Function) -> Function:
    """Compile `function` into each of its callers. It may neither raise nor allocate."""
    return _part(function, inline=True)


def shared_part(function: Function) -> Function:
    """A `part` too large to copy into each caller."""
    return _part(function, inline=False)


class Kernel(dict[np.dtype[Any], Callable[..., Any]]):
    """`kernel[dtype](...)` runs the function without the GIL, typed by its annotations.

    Nothing is checked on the way in. Arrays arrive as bare pointers, so the caller answers for
    their dtype, order and size.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._cache = ContentCache(f"{function.__name__} {_SOURCES}", allocates=False)

    def __missing__(self, dtype: np.dtype[Any]) -> Callable[..., Any]:
        return self.load(dtype)

    def load(
        self, dtype: np.dtype[Any], on_compile: Callable[[], object] | None = None
    ) -> Callable[..., Any]:
        """The compiled function. `on_compile` is called first if it is not in the cache."""
        with global_compiler_lock:
            if dtype not in self:
                self[dtype] = self._load(dtype, on_compile).entry_point
        return self[dtype]

    def _load(self, dtype: np.dtype[Any], on_compile: Callable[[], object] | None) -> Any:
        hints = get_type_hints(self._function, include_extras=True)
        del hints["return"]
        signature = tuple(numba_type(hint, numba.from_dtype(dtype)) for hint in hints.values())
        context = registry.cpu_target.target_context
        if result := self._cache.load_overload(signature, context):
            return result
        if on_compile:
            on_compile()
        result = _compile(self._function, signature, _KernelLibrary, release_gil=True)
        self._cache.save_overload(signature, result)
        return result
