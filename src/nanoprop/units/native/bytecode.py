"""Reading what a function refers to, and rewriting `super()`, which Numba cannot compile."""

import dis
import sys
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import PurePath
from types import CodeType

_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
# What follows the name `super` in `super().name`, up to Python 3.11 and after it.
_SUPER_CALLS = (
    ("PRECALL", "CALL", "LOAD_METHOD"),
    ("PRECALL", "CALL", "LOAD_ATTR"),
    ("LOAD_DEREF", "LOAD_", "LOAD_SUPER_ATTR"),
)
_SUBSCRIPT = next(
    following.co_code[step.offset : -2]  # with its inline cache, without the return
    for following in [compile("a[b]", "", "eval")]
    for step in dis.get_instructions(following)
    if step.opname.startswith("BINARY")
)


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the comprehensions and functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def describe(code: CodeType) -> tuple[object, ...]:
    """All that decides what the code does, and which lines its errors name."""
    constants = [describe(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    arguments = (code.co_argcount, code.co_kwonlyargcount, code.co_flags)
    place = (PurePath(code.co_filename).name, code.co_qualname, code.co_firstlineno)
    return (
        code.co_code,
        code.co_exceptiontable,
        constants,
        names,
        arguments,
        place,
        code.co_linetable,
    )


def reads(code: CodeType, opname: str) -> dict[str, list[list[str]]]:
    """The names that `opname` loads, each with the chains of attributes that are taken from it."""
    found: dict[str, list[list[str]]] = {}
    for part in nested(code):
        steps = _steps(part)
        for i, step in enumerate(steps):
            if step.opname == opname:
                chain = takewhile(lambda s: s.opname in _ATTRIBUTE_LOADS, steps[i + 1 :])
                found.setdefault(step.argval, []).append([s.argval for s in chain])
    return found


def without_super(code: CodeType, key_of: Callable[[str], str]) -> CodeType:
    """The code with each `super().name` turned into `self[key_of(name)]`, in the same bytes."""
    if "__class__" not in code.co_freevars or not code.co_argcount:
        return code
    patched, constants = bytearray(code.co_code), list(code.co_consts)
    steps = _steps(code)
    for i, step in enumerate(steps):
        following = steps[i + 1 : i + 4]
        if (step.opname, step.argval) != ("LOAD_GLOBAL", "super") or not _is_super(following):
            continue
        constants.append(key_of(following[-1].argval))
        load_self = "LOAD_DEREF" if code.co_varnames[0] in code.co_cellvars else "LOAD_FAST"
        new = _op(load_self) + _op("LOAD_CONST", len(constants) - 1) + _SUBSCRIPT
        if _loads_for_call(following[-1]):
            null = _op("PUSH_NULL")
            new = null + new if sys.version_info < (3, 13) else new + null
        end = steps[i + 4].offset
        patched[step.offset : end] = new + _op("NOP") * ((end - step.offset - len(new)) // 2)
    return code.replace(co_code=bytes(patched), co_consts=tuple(constants))


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _is_super(steps: list[dis.Instruction]) -> bool:
    return any(
        len(steps) == len(form) and all(map(str.startswith, (s.opname for s in steps), form))
        for form in _SUPER_CALLS
    )


def _loads_for_call(step: dis.Instruction) -> bool:
    if step.opname == "LOAD_SUPER_ATTR":
        return bool((step.arg or 0) & 1)
    return step.opname == "LOAD_METHOD"


def _op(name: str, argument: int = 0) -> bytes:
    return bytes([dis.opmap[name], argument])
