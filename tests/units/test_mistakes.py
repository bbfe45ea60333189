import inspect
import pickle
import statistics
import time

import numpy as np
import pytest

from nanoprop.units import (
    Each,
    Inputs,
    Layer,
    PerLink,
    Unit,
    UnitError,
    Vector,
    dot,
    full,
    order,
    program,
)

RNG = np.random.default_rng(0)


class Clumsy(Unit):
    """The last line of each method is at fault."""

    bias: float
    count: int
    LIMIT = 1.0
    x = Inputs()
    unwired = Inputs()
    w = PerLink(unwired)
    v = Vector(3)

    def read_misspelt(self):
        self.count = 1
        self.bias = self.bais

    def write_misspelt(self):
        self.bais = 1.0

    def write_constant(self):
        self.LIMIT = 2.0

    def write_vector(self):
        self.v = self.x

    def use_unwired(self):
        return sum(self.w)

    def drop_fraction(self):
        self.count = 4.0
        self.count = self.count / 3

    def assign_text(self):
        self.bias = "high"

    def mix_lengths(self):
        return dot(self.v, self.x)

    def index_by_float(self):
        return self.v[self.bias]

    @order("synchronous")
    def write_input(self):
        self.x[0] = 1.0

    def use_generator_expression(self):
        return sum(entry for entry in self.v)

    def use_global_generator(self):
        return RNG.random()

    def use_unknown_name(self):
        return nowhere  # noqa: F821

    def use_python_only(self):
        return open("file")  # noqa: PTH123

    def use_library(self):
        return statistics.fmean(self.v)

    def use_clock(self):
        return time.time()

    def add_text(self):
        return self.bias + "1"

    def use_import(self):
        import os  # noqa: F401

    def call_wrongly(self):
        self.write_at()

    def delegate(self):
        self.read_misspelt()

    def write_at(self, i):
        self.v[i] = 1.0

    def read_array(self, array, i):
        return array[i]

    def add_up(self, array, indices):
        return array[indices].sum()

    def sometimes(self):
        return 1.0 if self.index[0] else None

    def show(self, value: Each[float], rate: float = 1.0):
        self.bias = value


@pytest.fixture
def layer():
    layer = Layer(Clumsy, 2)
    layer.x.connect(layer.bias, full)
    return layer


def last_line(function):
    lines, first = inspect.getsourcelines(function)
    name = function.__qualname__.rpartition("<locals>.")[2]
    return f"{name} (test_mistakes.py, line {first + len(lines) - 1}): "


def message_of(call, *arguments, kind=UnitError):
    with pytest.raises(kind) as caught:
        call(*arguments)
    assert len(str(caught.value)) < 400
    return str(caught.value)


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("read_misspelt", "no field, vector or method 'bais'. Did you mean 'bias'?"),
        ("write_misspelt", "Did you mean 'bias'?"),
        ("write_constant", "Clumsy.LIMIT cannot be assigned"),
        ("write_vector", "Clumsy.v cannot be assigned"),
        ("use_unwired", "Clumsy.w is not wired yet. Call layer.unwired.connect(...)"),
        ("drop_fraction", "an int cannot hold this value"),
        ("assign_text", "expected a number"),
        ("mix_lengths", "differ in length"),
        ("index_by_float", "index must be an int"),
        ("write_input", "read-only in a synchronous method"),
    ],
)
def test_mistakes_name_the_class_method_and_line(mode, layer, method, words):
    message = message_of(getattr(layer, method))
    assert message.startswith(last_line(getattr(Clumsy, method)))
    assert words in message


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("use_generator_expression", "write a list comprehension"),
        ("use_global_generator", "cannot read 'RNG'"),
        ("use_unknown_name", "'nowhere' is not defined"),
        ("use_python_only", "the built-in open()"),
        ("use_library", "a library function that cannot be compiled"),
        ("use_clock", "cannot use time.time"),
        ("add_text", "add(float64, "),
        ("use_import", "IMPORT_NAME"),
        ("call_wrongly", "missing a required argument: 'i'"),
    ],
)
def test_what_cannot_be_compiled_is_never_run_slowly(layer, method, words):
    message = message_of(getattr(layer, method))
    assert message.startswith(last_line(getattr(Clumsy, method)))
    assert words in message


def test_the_innermost_line_is_named(mode, layer):
    @program
    def run(layer):
        layer.delegate()

    assert message_of(run, layer).startswith(last_line(Clumsy.read_misspelt))


@pytest.mark.parametrize("index", [3, -4, 2**62, -(2**63), np.uint64(2**64 - 1)])
def test_an_index_out_of_range_touches_nothing(mode, layer, index):
    message = message_of(layer.write_at, index, kind=IndexError)
    assert message.startswith(last_line(Clumsy.write_at))
    assert not layer.v[...].any()


def test_run_time_checks_of_numba_name_the_line_too(layer):
    message = message_of(layer.read_array, np.zeros(2), 2, kind=IndexError)
    assert message.startswith(last_line(Clumsy.read_array))
    message_of(layer.add_up, np.zeros(2), np.array([0, 2]), kind=IndexError)


def test_programs_check_their_indices(mode, layer):
    @program
    def poke(layer, i, j, k):
        layer.bias[i] = layer.v[j][k]

    for indices in [(2, 0, 0), (0, 2, 0), (0, -3, 0), (0, 0, 3)]:
        message_of(poke, layer, *indices, kind=IndexError)


@pytest.mark.parametrize("value", [np.zeros(3), np.zeros(1), np.zeros((2, 1)), 1.0, ["a", "b"]])
def test_each_of_the_wrong_shape(mode, layer, value):
    @program
    def show(layer, value):
        layer.show(value)

    for message in (message_of(layer.show, value), message_of(show, layer, value)):
        assert "Clumsy.show (test_mistakes.py, line" in message
        assert "'value' is an Each argument" in message


def test_wrong_calls(mode, layer):
    assert "shape (3,) for a layer of shape (2,)" in message_of(layer.show, np.zeros(3))
    assert "Each[float]" in message_of(layer.show, np.zeros(2), np.zeros(2))
    assert "missing a required argument: 'value'" in message_of(layer.show)
    assert "always a number" in message_of(layer.sometimes)
    assert "Did you mean 'bias'" in message_of(getattr, layer, "bais")
    assert "Did you mean 'bias'" in message_of(setattr, layer, "bais", 0)
    assert "an int cannot hold" in message_of(setattr, layer, "count", 0.5)
    assert not hasattr(layer, "bais")


def test_what_a_program_cannot_take(layer):
    @program
    def reach_out():
        layer.delegate()

    @program
    def ignore(anything):
        pass

    assert "pass layers and Generators as arguments" in message_of(reach_out)
    assert "arguments must be numbers" in message_of(ignore, {})


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"__annotations__": {"name": str}}, "a field is a float, int or bool"),
        ({"__annotations__": {"n": int}, "n": 0.5}, "cannot start at 0.5"),
        ({"__annotations__": {"index": int}}, "Rename Bad.index"),
        ({"__init__": lambda self: None}, "would never run"),
        ({"w": PerLink(Clumsy.x)}, "does not have"),
    ],
)
def test_bad_classes(members, words):
    assert words in message_of(Layer, type("Bad", (Unit,), members), 1)


@pytest.mark.parametrize("shape", [0, -1, 2.0, (), (1, 1, 1, 1), "8", (10**6, 10**6)])
def test_bad_shapes(shape):
    assert "a layer" in message_of(Layer, Clumsy, shape)


def test_bad_declarations():
    assert "subclass of Unit" in message_of(Layer, object, 1)
    assert "'synchronous'" in message_of(order, "parallel")
    assert "float, int or bool" in message_of(Inputs, str)
    assert "whole number" in message_of(Vector, -1)
    assert "PerLink(x)" in message_of(PerLink, "x")


def test_a_layer_is_not_loaded_into_a_class_that_has_changed(layer, monkeypatch):
    saved = pickle.dumps(layer)
    monkeypatch.setitem(globals(), "Clumsy", type("Clumsy", (Unit,), {}))
    assert "other fields or vectors" in message_of(pickle.loads, saved)


def test_a_negative_power_of_an_int_is_never_rounded_to_zero(monkeypatch):
    class Power(Unit):
        def by_operator(self, base, exponent):
            return base**exponent

        def by_function(self, base, exponent):
            return pow(base, exponent)

    monkeypatch.setenv("NANOPROP_INTERPRET", "0")
    layer = Layer(Power, 1)
    for power in (layer.by_operator, layer.by_function):
        assert [power(2, 3)[0], power(2.0, -1)[0], power(-1, -3)[0]] == [8, 0.5, -1]
        with pytest.raises(UnitError, match=r"Power\.by_.* Make the base a float"):
            power(2, -1)
