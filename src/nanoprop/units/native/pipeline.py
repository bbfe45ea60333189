"""Numba's compiler, with errors that name the user's class, method and line in plain words."""

import builtins
import linecache
import operator
import re
import sysconfig
from collections.abc import Callable
from types import CodeType
from typing import Any

import numba
from numba.core import callconv, cgutils, compiler, cpu, ir, lowering, typed_passes
from numba.core.compiler_machinery import register_pass
from numba.core.errors import ForceLiteralArg, TypingError

from nanoprop.units import errors
from nanoprop.units.native import bytecode

# Numba buries the text of an inner error in pages of its own. These marks find ours again.
_PROBLEM = re.compile("⟦(.*?)⟧", re.DOTALL)
_PLACED = re.compile("⟪(.*?)⟫", re.DOTALL)
_CLUTTER = re.compile(r"\x1b\[\d*m|#[0-9a-f]{32}\.\d+\.\d")  # colours, and our types' hashes
_NEW_LINE = "¶"
_LIBRARIES = ("<frozen", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))

_BUILTINS = "|".join(dir(builtins))
# The first pattern that is found in Numba's text decides; the last takes its first real line.
_REWORDINGS = {
    f"Untyped global name '({_BUILTINS})'": r"the built-in \1() is not supported.",
    r"Untyped global name '(\w+)'": (
        r"compiled code cannot read '\1'. From outside it can read numbers, tuples, arrays and "
        r"functions; pass layers and Generators as arguments."
    ),
    r"NameError: (name '\w+' is not defined)": r"\1.",
    "compiler re-entrant": "a method cannot call itself. Write a loop, or a plain function.",
    "non-precise type pyobject": "arguments must be numbers, tuples, arrays, Generators or layers.",
    r">>> setitem\(readonly": "this array is read-only. Pass a writable array as an argument.",
    r"found for signature:\s+>>> (.*)": r"\1 is not supported.",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)": r"it cannot use \2.\1.",
    r"Cannot unify (.*) and (.*) for '(\w+).*": r"'\3' is sometimes \1 and sometimes \2.",
    r"(?m)^(?!Failed in|\s*$)(.*?)(\. Raised from.*)?$": r"\1",
}


def mistake(problem: str) -> Exception:
    """An error to raise while typing or lowering. It reaches the user with its place added."""
    error: Exception = TypingError(f"⟦{problem}⟧")
    return error


def placed_mistake(message: str) -> Exception:
    """The same, for a message that names its place already."""
    error: Exception = TypingError(f"⟪{message.replace(chr(10), _NEW_LINE)}⟫")
    return error


def explain(error: Exception, code: CodeType) -> str:
    """The plain message for an error that arose while `code` was compiled."""
    text = _CLUTTER.sub("", str(error))
    if placed := _PLACED.search(text):
        return placed[1].replace(_NEW_LINE, "\n")
    line = _line_of(error, code)
    if problem := _PROBLEM.search(text):
        reason = problem[1]
    else:
        matches = ((re.search(pattern, text), words) for pattern, words in _REWORDINGS.items())
        cause = next((match.expand(words) for match, words in matches if match), repr(error))
        reason = f"this cannot be compiled: {cause[:300]}"
    source = linecache.getline(code.co_filename, line).strip()
    return f"{errors.place(code, line)}: {reason}" + (f"\n    {source}" if source else "")


def _line_of(error: Exception, code: CodeType) -> int:
    location = getattr(error, "loc", None)
    if getattr(location, "filename", None) == code.co_filename:
        return int(location.line)  # type: ignore[union-attr]
    named = re.search(re.escape(code.co_filename) + r'(?: \(|", line )(\d+)', str(error))
    return int(named[1]) if named else code.co_firstlineno


class _CallConv(callconv.CPUCallConv):
    """Starts the message of each run-time check with the line that is being lowered."""

    def return_user_exc(
        self, builder: Any, exc: Any, exc_args: Any = None, loc: Any = None, func_name: Any = None
    ) -> None:
        is_check = func_name is None and exc_args and isinstance(exc_args[0], str)
        if is_check and hasattr(builder, "user_place"):
            exc_args = (f"{builder.user_place}: {exc_args[0]}",)
        super().return_user_exc(builder, exc, exc_args, loc, func_name)


class _Context(cpu.CPUContext):
    @property
    def call_conv(self) -> _CallConv:
        return _CallConv(self)


class _Lower(lowering.Lower):
    def init(self) -> None:
        super().init()
        self.context.__class__ = _Context  # this function's own copy of the context

    def lower_inst(self, inst: Any) -> None:
        self.builder.user_place = errors.place(self.func_ir.func_id.code, inst.loc.line)
        try:
            if isinstance(inst, ir.SetAttr):
                self._keep_type_of_value(inst)
            super().lower_inst(inst)
        except (TypingError, NotImplementedError) as error:
            raise TypingError(str(error), loc=inst.loc) from None

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        if op is operator.pow:
            self._require_whole_power(resty, [expr.lhs, expr.rhs])
        return super().lower_binop(resty, expr, op)

    def lower_call(self, resty: Any, expr: Any) -> Any:
        if getattr(self.typeof(expr.func.name), "typing_key", None) is pow and len(expr.args) == 2:
            self._require_whole_power(resty, expr.args)
        return super().lower_call(resty, expr)

    def _require_whole_power(self, result_type: Any, operands: list[Any]) -> None:
        """Numba's power of two ints is an int, so 2 ** -1 would be 0."""
        if not isinstance(result_type, numba.types.Integer):
            return
        builder = self.builder
        base, exponent = (self._cast_var(operand, numba.int64) for operand in operands)
        shrinks = builder.and_(*(builder.icmp_signed("!=", base, base.type(n)) for n in (1, -1)))
        is_fraction = builder.and_(shrinks, cgutils.is_neg_int(builder, exponent))
        with cgutils.if_unlikely(builder, is_fraction):
            self.call_conv.return_user_exc(builder, errors.UnitError, (errors.NEGATIVE_POWER,))

    def _keep_type_of_value(self, inst: Any) -> None:
        """Numba would cast the value first, and so drop a fraction without a word."""
        target, value = self.typeof(inst.target.name), self.typeof(inst.value.name)
        if _is_ours(target):
            dict.__setitem__(self.fndesc.calltypes, inst, numba.none(target, value))


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "nanoprop_unit_lowering"
    lowering_class = _Lower


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
        ]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        try:
            _refuse_generator_expressions(function.__code__)
            return super().compile_extra(function)
        except ForceLiteralArg:  # Numba's request to try again
            raise
        except Exception as error:
            code = function.__code__
            if code.co_filename.startswith(_LIBRARIES) and not any(map(_is_ours, self.state.args)):
                # The user's line that calls it says more than a line deep inside a library.
                raise mistake("this calls a library function that cannot be compiled.") from error
            raise placed_mistake(explain(error, code)) from error


def _refuse_generator_expressions(code: CodeType) -> None:
    """Numba cannot compile them, and how it fails depends on the version of Python."""
    for part in bytecode.nested(code):
        if part.co_name == "<genexpr>":
            problem = "write a list comprehension, [...], in place of a generator expression."
            raise TypingError(problem, loc=ir.Loc(code.co_filename, part.co_firstlineno))


def _is_ours(numba_type: Any) -> bool:
    return getattr(numba_type, "has_unit_members", False)


def jit_inner(function: Callable[..., Any]) -> Any:
    """A dispatcher for a method or helper, which only compiled code calls."""
    return _jit(function, forceinline=True, no_cpython_wrapper=True)


def jit_program(function: Callable[..., Any]) -> Any:
    return _jit(function, nogil=True)


def _jit(function: Callable[..., Any], **options: bool) -> Any:
    # No fastmath: results must equal those of the interpreter.
    options |= {"boundscheck": True, "no_cfunc_wrapper": True}
    return numba.njit(function, pipeline_class=_Compiler, **options)
