"""A model as C99 source that needs only math.h, allocates nothing and keeps no state."""

import math
import re
from pathlib import Path
from textwrap import indent
from typing import Any, assert_never

import numpy as np
from numpy.typing import ArrayLike

from nanoprop.export import c_header, c_library
from nanoprop.export.c_text import array, exact, identifier
from nanoprop.export.names import Names
from nanoprop.model import Model
from nanoprop.model.member import Member
from nanoprop.storage import atomic_write
from nanoprop.tables import encoding as steps
from nanoprop.tables.columns import GAP, UNSEEN, Column


class _Source:
    """The constants and functions so far. Each is written once, and only if it is used."""

    def __init__(self) -> None:
        self._names = Names()
        self._arrays: dict[tuple[str, bytes], str] = {}
        self.constants: list[str] = []
        self.functions: dict[str, None] = {}

    def array(self, wanted: str, values: ArrayLike, dtype: Any = np.float64) -> str:
        flat = np.asarray(values, dtype).ravel()
        key = (flat.dtype.name, flat.tobytes())
        if key not in self._arrays:
            self._arrays[key] = self._names.claim(wanted)
            if flat.dtype.kind == "i":
                element = "short" if flat.max() < 2**15 else "long"
                items = [str(x) for x in flat.tolist()]
            else:
                kind = _precision(flat.dtype)
                element, items = kind["real"], [exact(x, kind["f"]) for x in flat.tolist()]
            self.constants.append(array(element, self._arrays[key], items))
        return self._arrays[key]

    def each(self, wanted: str, values: tuple[float, ...]) -> str:
        """Feature i's constant."""
        return exact(values[0]) if len(set(values)) == 1 else f"{self.array(wanted, values)}[i]"

    def use(self, function: str) -> None:
        self.functions[function] = None

    def define(self, wanted: str, parameters: str, body: list[str]) -> str:
        name = self._names.claim(wanted)
        self.use(_function(f"static void {name}({parameters})", body))
        return name


def write_c(model: Model, source_path: Path, header_path: Path, prefix: str | None) -> None:
    name = _name(source_path, prefix)
    if header_path.exists() and not header_path.read_bytes().startswith(c_header.BANNER.encode()):
        raise ValueError(
            f"Exporting to {source_path} would replace {header_path}, which nanoprop did not "
            "write. Choose another name, or move that header."
        )
    source, header = _source(model, name, header_path.name), c_header.header(model, name)
    with atomic_write(source_path) as source_file, atomic_write(header_path) as header_file:
        source_file.write(source.encode())
        header_file.write(header.encode())


def _name(path: Path, prefix: str | None) -> str:
    if not path.stem.isprintable() or re.search(r"""["'\\]|\?\?""", path.stem):
        raise ValueError(f"C cannot #include a file named like {path.name!r}. Use a plainer name.")
    if prefix is None:
        prefix = path.stem if _is_name(path.stem) else identifier(path.stem)
        return prefix if _is_name(prefix) else f"model_{prefix}".rstrip("_")
    if not _is_name(prefix):
        raise ValueError(
            f"The prefix {prefix!r} is not a C name. Use letters, digits and underscores, "
            "starting with a letter or an underscore."
        )
    return prefix


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def _source(model: Model, name: str, header_name: str) -> str:
    c = _Source()
    _define_check(c, model.schema.inputs)
    n_outputs = model.target.n_outputs
    body = [
        f"double row[{name}_INPUTS], total[{model.members[0].sizes[-1]}] = {{0}};",
        f"double values[{name}_OUTPUTS];",
        "const int outside = check(in, row);",
    ]
    for encoding, members in model.members_by_encoding:
        real = _precision(members[0].dtype)["real"]
        encode = _define_features(c, "encode", encoding.groups, real)
        calls = [f"{_define_net(c, member)}(features, total);" for member in members]
        lines = [f"{real} features[{encoding.width}];", f"{encode}(row, features);", *calls]
        body += _block("", lines)
    decode = _define_features(c, "decode", (model.decoding.features,), "double")
    body.append(f"{decode}(total, values);")
    if model.decoding.softmax:
        body += _activate(c, "softmax", np.dtype(float), f"values, {n_outputs}")
    body += [
        f"for (long i = 0; i < {n_outputs}; i++) out[i] = (float)values[i];",
        "return outside;",
    ]
    signature = f"int {name}_predict(const double in[{name}_INPUTS], float out[{name}_OUTPUTS])"
    c.use(_function(signature, body))
    if model.target.task == "classification":
        chance = "out[{0}]"
        if model.decision_weights is not None:
            chance += f" * {c.array('class_weights', model.decision_weights)}[{{0}}]"
        c.use(
            c_library.CLASS.format(name=name, this=chance.format("i"), best=chance.format("best"))
        )
    opening = f'{c_header.BANNER} The header says how to call it. */\n#include "{header_name}"'
    parts = [opening, "#include <math.h>", "\n".join(c.constants), *c.functions]
    return "\n\n".join(parts) + "\n"


def _define_check(c: _Source, inputs: tuple[Column, ...]) -> None:
    def limits(column: Column) -> tuple[float, float]:
        if column.kind == "category":
            return 0, len(column.levels) - 1
        if column.low is None or column.high is None:
            return -math.inf, math.inf
        return column.low, column.high

    lows, highs = zip(*map(limits, inputs), strict=True)
    arrays = {
        "lows": c.array("lowest", lows),
        "highs": c.array("highest", highs),
        "is_category": c.array("is_category", [col.kind == "category" for col in inputs], int),
    }
    c.use(c_library.CHECK.format(n=len(inputs), gap=GAP, unseen=UNSEEN, **arrays))


def _define_features(c: _Source, name: str, groups: tuple[steps.Features, ...], real: str) -> str:
    body = []
    for group in groups:
        if not group.columns:
            continue
        n = len(group.columns)
        column = "i"
        if group.columns != tuple(range(n)):
            column = f"{c.array('columns', group.columns, int)}[i]"
        lines = [f"x = {_step(c, step)};" for step in group.steps]
        loop = [f"double x = from[{column}];", *lines, f"*to++ = ({real})x;"]
        body += _block(f"for (long i = 0; i < {n}; i++) ", loop)
    return c.define(name, f"const double *from, {real} *to", body)


def _step(c: _Source, step: steps.Step) -> str:
    """The step as an expression in x, the value of feature i."""
    if isinstance(step, steps.Lookup | steps.Clip | steps.SoftClip):
        c.use(c_library.CLIP)
    match step:
        case steps.Fill(values):
            return f"isnan(x) ? {c.each('fills', values)} : x"
        case steps.Flag():
            return "isnan(x) != 0"
        case steps.Equals(values):
            return f"x == {c.each('codes', values)}"
        case steps.Lookup(table):
            return f"{c.array('table', table)}[isnan(x) ? 0 : (long)clip(x, 0, {len(table) - 1})]"
        case steps.Affine(centres, factors):
            return f"(x - {c.each('centres', centres)}) * {c.each('factors', factors)}"
        case steps.Clip(lows, highs):
            return f"clip(x, {c.each('lows', lows)}, {c.each('highs', highs)})"
        case steps.SoftClip(limits):
            limit = c.each("limits", limits)
            ratio = f"clip(x / {limit}, -{steps.SATURATED:g}, {steps.SATURATED:g})"
            return f"{ratio};\nx = {limit} * x / sqrt(1 + x * x)"
        case steps.Sine():
            return f"sin({exact(math.tau)} * (x - floor(x)))"
        case steps.Log():
            return "log(x)"
        case _:
            assert_never(step)


def _define_net(c: _Source, member: Member) -> str:
    """A function that adds the net's weighted outputs to the total."""
    kind = _precision(member.dtype)
    c.use(c_library.DENSE.format(**kind))
    buffers = [f"h{i}[{width}]" for i, width in enumerate(member.sizes[1:])]
    body = [f"{kind['real']} {', '.join(buffers)};"]
    x = "x"
    for i, layer in enumerate(member.layers):
        m, n = layer.weights.shape
        weights = c.array("weights", layer.weights, member.dtype)
        biases = c.array("biases", layer.biases, member.dtype)
        body.append(f"dense{kind['f']}({x}, {m}, {weights}, {biases}, h{i}, {n});")
        x = f"h{i}"
        body += _activate(c, layer.activation, member.dtype, f"{x}, {n}")
    body.append(f"for (long i = 0; i < {n}; i++) total[i] += {exact(member.weight)} * {x}[i];")
    return c.define("net", f"const {kind['real']} *x, double *total", body)


def _activate(c: _Source, activation: str, dtype: np.dtype[Any], arguments: str) -> list[str]:
    if activation == "identity":
        return []
    kind = _precision(dtype)
    if activation == "softmax":
        c.use(c_library.SOFTMAX.format(**kind))
    else:
        formula = c_library.ACTIVATIONS[activation].format(**kind)
        c.use(c_library.EACH.format(activation=activation, formula=formula, **kind))
    return [f"apply_{activation}{kind['f']}({arguments});"]


def _precision(dtype: np.dtype[Any]) -> dict[str, str]:
    return {"real": "float", "f": "f"} if dtype == np.float32 else {"real": "double", "f": ""}


def _block(opening: str, lines: list[str]) -> list[str]:
    return [f"{opening}{{", indent("\n".join(lines), "    "), "}"]


def _function(signature: str, body: list[str]) -> str:
    return "\n".join([signature, *_block("", body)])
