import json
import re
import runpy
import sys
from pathlib import Path

import mypy.api
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from nanoprop import DeltaRule, Network
from nanoprop.demos import unit_encoder

ROOT = Path(__file__).parents[2]
RUNS = json.loads((ROOT / "tests/reference/encoder_runs.json").read_text())


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Runs an example as a script, checks that it prints and draws, and gives its variables."""

    def run(name):
        picture = tmp_path / "picture.png"
        monkeypatch.setattr(sys, "argv", [name, str(picture)])
        variables = runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        assert capsys.readouterr().out
        assert picture.read_bytes().startswith(b"\x89PNG")
        return variables

    return run


@pytest.mark.parametrize("run", RUNS, ids=lambda run: str(run["sizes"]))
def test_the_encoder_reproduces_the_recorded_runs(mode, run):
    n, m, _ = run["sizes"]
    inputs, *layers = unit_encoder.build(n, m, seed=0)
    for i, layer in enumerate(layers):
        layer.w[...] = np.transpose(run["start"]["weights"][i])
        layer.bias[...] = run["start"]["biases"][i]
    errors = np.empty(len(run["epoch_errors"]))
    unit_encoder.train(inputs, *layers, np.eye(n), run["learning_rate"], errors)
    assert_allclose(errors, run["epoch_errors"], rtol=0, atol=1e-9)
    for i, layer in enumerate(layers):
        assert_allclose(layer.w.matrix().toarray().T, run["end"]["weights"][i], rtol=0, atol=1e-9)
        assert_allclose(layer.bias, run["end"]["biases"][i], rtol=0, atol=1e-9)


def test_the_encoder_agrees_with_network():
    _, *layers = unit_encoder.build(8, 3, seed=5)
    net = Network([8, 3, 8], optimizer=DeltaRule(0.5), dtype="float64")
    for weights, biases, layer in zip(net.weights, net.biases, layers, strict=True):
        weights[...], biases[...] = layer.w[...].T, layer.bias
    patterns = np.eye(8)
    net.train(patterns, patterns, epochs=500, shuffle=False)
    _, codes, outputs = unit_encoder.train_encoder(8, 3, 0.5, epochs=500, seed=5)
    assert_allclose(codes, net.activations(patterns)[0], rtol=0, atol=1e-9)
    assert_allclose(outputs, net.predict(patterns), rtol=0, atol=1e-9)


def test_the_encoder_example_repeats_every_pattern(run_example):
    assert_allclose(run_example("unit_encoder.py")["outputs"], np.eye(8), atol=0.1)


def test_life(run_example):
    life = run_example("life.py")
    assert_array_equal(life["boards"][16], np.roll(life["boards"][0], (4, 4), axis=(0, 1)))
    board = np.random.default_rng(0).random((17, 23)) < 0.4
    cells = life["world"](board)
    for _ in range(10):
        count = ndimage.convolve(board.astype(int), np.ones((3, 3), int), mode="wrap") - board
        board = (count == 3) | (board & (count == 2))
        cells.step()
    assert_array_equal(cells.alive, board)


def test_hopfield_recalls_the_letters(run_example):
    hopfield = run_example("hopfield.py")
    assert (hopfield["damaged"] != hopfield["LETTERS"]).mean() > 0.1
    assert_array_equal(hopfield["results"]["recalled"], hopfield["LETTERS"])


def test_the_kohonen_map_spreads_out_in_order(run_example):
    kohonen = run_example("kohonen.py")
    sheet = kohonen["sheet"]
    assert kohonen["mean_distance"](sheet, kohonen["points"][:500]) < 0.05
    for axis in (0, 1):
        assert np.linalg.norm(np.diff(sheet.w[...], axis=axis), axis=-1).max() < 0.16


def test_the_docs_page_runs():
    page = (ROOT / "docs/units.md").read_text(encoding="utf-8")
    variables = {"__name__": "docs"}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, variables)
    assert variables["error"] < 0.1


def test_files_of_units_pass_mypy_and_mistakes_do_not(tmp_path, monkeypatch):
    wrong = tmp_path / "wrong.py"
    wrong.write_text(
        "from nanoprop.units import Inputs, Unit\n"
        "class Cell(Unit):\n"
        "    n: int\n"
        "    x = Inputs()\n"
        "    def fire(self) -> None:\n"
        "        self.n = self.x[0]\n"
        "        self.m = self.bais\n"
    )
    monkeypatch.chdir(ROOT)
    examples = [f"examples/{name}.py" for name in ("life", "hopfield", "kohonen", "unit_encoder")]
    options = ["--cache-dir", ".mypy_cache/units", "--follow-imports", "silent"]
    report, _, _ = mypy.api.run([*options, *examples, str(wrong)])
    assert re.findall(r"(\w+\.py:\d+): error", report) == ["wrong.py:6", "wrong.py:7"]
