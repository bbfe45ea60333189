"""A model as one ONNX graph: encoding, nets and decoding."""

import json
import math
from typing import Any, assert_never

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from nanoprop.export.names import Names
from nanoprop.model import Model
from nanoprop.model.member import GELU_CUBIC, GELU_SCALE, LEAKY_SLOPE, Member
from nanoprop.storage import StrPath, atomic_write
from nanoprop.tables import encoding as steps
from nanoprop.tables.columns import GAP, UNSEEN, Column, Schema

# ONNX Runtime refuses the newest operator sets, which the onnx package would pick.
_OPSET, _ML_OPSET, _IR_VERSION = 20, 4, 9
_ML = "ai.onnx.ml"
_ROWS = "rows"


class _Graph:
    """Nodes and constants so far. A value is known by its name."""

    def __init__(self, schema: Schema) -> None:
        self.names = Names(column.name for column in schema.inputs)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = self.names.claim(operator)
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float64) -> str:
        name = self.names.claim("constant")
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def input(self, name: str, element: int, width: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, element, [_ROWS, width]))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, *width: int) -> None:
        name = self.names.claim(name)
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.outputs.append(helper.make_tensor_value_info(name, element, [_ROWS, *width]))


def write_onnx(model: Model, path: StrPath) -> None:
    serialized = _to_onnx(model).SerializeToString()
    with atomic_write(path) as file:
        file.write(serialized)


def _to_onnx(model: Model) -> ModelProto:
    g = _Graph(model.schema)
    table = _table(g, model.schema)
    terms = []
    for encoding, members in model.members_by_encoding:
        features = [_features(g, group, table) for group in encoding.groups if group.columns]
        matrix = g.cast(g("Concat", *features, axis=1), members[0].dtype)
        terms += [g("Mul", _net(g, m, matrix), g.constant(m.weight)) for m in members]
    outputs = _features(g, model.decoding.features, g("Sum", *terms))
    _answers(g, model, g("Softmax", outputs, axis=1) if model.decoding.softmax else outputs)

    opsets = [helper.make_opsetid("", _OPSET)]
    if any(node.domain == _ML for node in g.nodes):
        opsets.append(helper.make_opsetid(_ML, _ML_OPSET))
    graph = helper.make_graph(g.nodes, "nanoprop", g.inputs, g.outputs, g.constants)
    proto = helper.make_model(
        graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="nanoprop"
    )
    about = {"targets": model.target.names, "classes": model.target.labels}
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in about.items() if value})
    return proto


def _table(g: _Graph, schema: Schema) -> str:
    """The graph's inputs as one (rows, columns) matrix of parsed values."""
    if schema.plain:
        table = g.input("X", TensorProto.DOUBLE, len(schema.inputs))
    else:
        table = g("Concat", *(_column(g, column) for column in schema.inputs), axis=1)
    return g("Where", g("IsInf", table), g.constant(math.nan), table)


def _column(g: _Graph, column: Column) -> str:
    name = column.name or g.names.claim("unnamed")
    if column.kind != "category":
        return g.input(name, TensorProto.DOUBLE, 1)
    codes = {"": GAP} | {level: code for code, level in enumerate(column.levels)}
    found = g(
        "LabelEncoder",
        g.input(name, TensorProto.STRING, 1),
        domain=_ML,
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=UNSEEN,
    )
    return g.cast(found, np.float64)


def _features(g: _Graph, group: steps.Features, table: str) -> str:
    x = g("Gather", table, g.constant(group.columns, np.int64), axis=1)
    for step in group.steps:
        x = _step(g, step, x)
    return x


def _step(g: _Graph, step: steps.Step, x: str) -> str:
    c = g.constant
    match step:
        case steps.Fill(values):
            return g("Where", g("IsNaN", x), c(values), x)
        case steps.Flag():
            return g.cast(g("IsNaN", x), np.float64)
        case steps.Equals(values):
            return g.cast(g("Equal", x, c(values)), np.float64)
        case steps.Lookup(table):
            within = g("Clip", g("Where", g("IsNaN", x), c(0), x), c(0), c(len(table) - 1))
            return g("Gather", c(table), g.cast(within, np.int64))
        case steps.Affine(centres, factors):
            return g("Mul", g("Sub", x, c(centres)), c(factors))
        case steps.Clip(lows, highs):
            return g("Min", g("Max", x, c(lows)), c(highs))
        case steps.SoftClip(limits):
            ratio = g("Clip", g("Div", x, c(limits)), c(-steps.SATURATED), c(steps.SATURATED))
            length = g("Sqrt", g("Add", c(1), g("Mul", ratio, ratio)))
            return g("Div", g("Mul", c(limits), ratio), length)
        case steps.Sine():
            return g("Sin", g("Mul", c(math.tau), g("Sub", x, g("Floor", x))))
        case steps.Log():
            return g("Log", x)
        case _:
            assert_never(step)


def _net(g: _Graph, member: Member, x: str) -> str:
    dtype = member.dtype
    for layer in member.layers:
        product = g("MatMul", x, g.constant(layer.weights, dtype))
        x = _activate(
            g, layer.activation, g("Add", product, g.constant(layer.biases, dtype)), dtype
        )
    return g.cast(x, np.float64)


def _activate(g: _Graph, activation: str, x: str, dtype: DTypeLike) -> str:
    """ONNX Runtime has no float64 Softsign, LeakyRelu or Gelu, so those are spelt out."""

    def c(value: float) -> str:
        return g.constant(value, dtype)

    match activation:
        case "identity":
            return x
        case "softsign":
            return g("Div", x, g("Add", c(1), g("Abs", x)))
        case "leaky_relu":
            return g("Max", x, g("Mul", x, c(LEAKY_SLOPE)))
        case "silu":
            return g("Mul", x, g("Sigmoid", x))
        case "gelu":
            bend = g("Add", c(GELU_SCALE), g("Mul", c(GELU_SCALE * GELU_CUBIC), g("Mul", x, x)))
            return g("Mul", x, g("Add", c(0.5), g("Mul", c(0.5), g("Tanh", g("Mul", x, bend)))))
        case _:  # Sigmoid, Tanh, Relu, Softmax and Exp
            return g(activation.capitalize(), x)


def _answers(g: _Graph, model: Model, outputs: str) -> None:
    """The prediction, in the shape that `Model.predict` gives it, and then any probabilities."""
    task, width = model.target.task, model.target.n_outputs
    if task == "classification":
        weighted = outputs
        if model.decision_weights is not None:
            weighted = g("Mul", outputs, g.constant(model.decision_weights))
        labels = model.target.classes
        dtype: DTypeLike = object if labels.dtype.kind == "U" else labels.dtype
        chosen = g("ArgMax", weighted, axis=1, keepdims=0)
        g.output("prediction", g("Gather", g.constant(labels, dtype), chosen), dtype)
    else:
        dtype, values = np.float64, outputs
        if task == "multilabel":
            dtype, values = np.int64, g.cast(g("Greater", outputs, g.constant(0.5)), np.int64)
        if model.squeeze and width == 1:
            g.output("prediction", g("Squeeze", values, g.constant([1], np.int64)), dtype)
        else:
            g.output("prediction", values, dtype, width)
    if task != "regression":
        g.output("probabilities", outputs, np.float64, width)
