"""What is compiled when, and that old code is never run."""

import _thread
import os
import subprocess
import sys
import threading
from types import ModuleType, SimpleNamespace

import numba
import numpy as np
import pytest
from numba.core import event

from nanoprop.units import Each, Inputs, Layer, PerLink, Unit, at_random, dot, full, program

SCRIPT = """
from __future__ import annotations
from numba.core import event
from nanoprop.units import Each, Layer, Unit, program
import helpers

class Cell(Unit):
    y: float
    def fire(self, x: Each[float]):
        self.y = x + helpers.boost(1)
    def recurse(self):
        return depth(3)

def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)

@program
def run(layer):
    layer.fire(layer.y)
    return layer.y[0]

with event.install_recorder("numba:compile") as compiled:
    layer = Layer(Cell, 1)
    layer.fire([0.0])
    result = run(layer)

print(result, len(compiled.buffer) > 0, layer.recurse()[0])
"""

NOTEBOOK = """
from nanoprop.units import Layer, Unit, program
RATE = 1.0
def helper():
    return RATE
class Cell(Unit):
    GAIN = 1.0
    def inner(self):
        return helper()
    def value(self):
        return self.GAIN * self.inner() * TABLE[0] * config.scale * module.inner.factor * jitted()
@program
def first(layer):
    return layer.value()[0]
def jitted():
    return EXTRA
EXTRA = 1
"""


def test_a_second_process_loads_from_the_cache_until_something_is_edited(tmp_path):
    def run():
        """Types the script at the prompt, where functions have no source."""
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-i"]
        return subprocess.check_output(
            command, cwd=tmp_path, env=env, text=True, input=SCRIPT
        ).strip()

    (tmp_path / "helpers.py").write_text("GAIN = 2\ndef boost(x):\n    return GAIN * x")
    assert run() == "4.0 True 3"
    assert run() == "4.0 False 3"
    (tmp_path / "helpers.py").write_text("GAIN = 3\ndef boost(x):\n    return GAIN * x")
    assert run() == "6.0 True 3"


@pytest.mark.parametrize(
    "edit",
    [
        "RATE = 2.0",
        "def helper(): return 2.0",
        "helper.__code__ = (lambda: 2.0).__code__",
        "Cell.GAIN = 2.0",
        "Cell.inner = lambda self: 2.0",
        "Cell.value = lambda self: 2.0",
        "TABLE[0] = 2",
        "config.scale = 2",
        "module.inner.factor = 2",
        "EXTRA = 2",
    ],
)
def test_an_edit_takes_effect_in_a_running_process(edit):
    cells = {"TABLE": np.ones(1), "config": SimpleNamespace(scale=1), "module": ModuleType("m")}
    cells["module"].inner = SimpleNamespace(factor=1)
    exec(NOTEBOOK, cells)
    cells["jitted"] = numba.njit(cells["jitted"])
    layer = Layer(cells["Cell"], 1)
    assert (layer.value()[0], cells["first"](layer)) == (1, 1)
    exec(edit, cells)
    assert (layer.value()[0], cells["first"](layer)) == (2, 2)


def test_classes_from_one_factory_keep_their_own_closures():
    def adder(amount):
        class Adder(Unit):
            def value(self):
                return amount

        return Layer(Adder, 1)

    assert [adder(amount).value()[0] for amount in (1, 2, 1.5, 1)] == [1, 2, 1.5, 1]


def test_functions_as_arguments_are_not_confused():
    class Applier(Unit):
        def apply(self, function):
            return function(3.0)

    functions = [numba.njit(lambda x: x + 1), numba.njit(lambda x: x * 2)]
    assert [Layer(Applier, 1).apply(function)[0] for function in functions] == [4, 6]


class Learner(Unit):
    y: float
    x = Inputs()
    w = PerLink(x)

    def learn(self, target: Each[float], rate: float, steps: int) -> None:
        self.w.add(rate * steps * (target - dot(self.w, self.x)), self.x)


@program
def repeat(layer, rate: float, times):
    for _ in range(times):
        layer.learn(layer.y, rate, 1)


def learners(size, relation):
    layer = Layer(Learner, size)
    layer.x.connect(layer.y, relation)
    return layer


def test_sizes_wirings_and_values_compile_nothing_new():
    def use(layer, rate, steps):
        layer.learn(layer.y, rate, steps)
        repeat(layer, rate, steps)

    use(learners(3, full), 0.5, 1)
    with event.install_recorder("numba:compile") as compiled:
        use(learners(50, at_random(0.2, 0)), 1, 7)
    assert compiled.buffer == []


def test_ctrl_c_stops_a_program():
    layer = learners(100, full)
    repeat(layer, 0.0, 1)

    def run_for_long():
        threading.Timer(0.05, _thread.interrupt_main).start()
        repeat(layer, 0.0, 10**12)

    with pytest.raises(KeyboardInterrupt):
        run_for_long()


def test_calls_keep_no_reference_to_a_layer():
    layer = learners(3, full)
    layer.learn(layer.y, 0.5, 1)
    before = sys.getrefcount(layer._state.table)
    repeat(layer, 0.5, 3)
    layer.learn(layer.y, 0.5, 1)
    after = sys.getrefcount(layer._state.table)
    assert after == before
