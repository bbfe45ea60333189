"""The recorded runs of CBackProp and of JLayer's encoder, number for number."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nanoprop import DeltaRule, Network, train_many


def runs(name):
    return json.loads((Path(__file__).parents[1] / "reference" / f"{name}_runs.json").read_text())


def start(run):
    optimizer = DeltaRule(run["learning_rate"], run.get("momentum", 0))
    net = Network(run["sizes"], optimizer=optimizer, dtype="float64")
    net.weights, net.biases = run["start"]["weights"], run["start"]["biases"]
    return net


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-9)


def assert_ends_as_recorded(net, run):
    recorded = (*run["end"]["weights"], *run["end"]["biases"])
    for actual, expected in zip((*net.weights, *net.biases), recorded, strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("run", runs("momentum"))
def test_momentum_run_step_by_step(run):
    net, X, Y = start(run), run["inputs"], run["targets"]
    errors = [net.step(X[t % len(X)], Y[t % len(X)]) for t in range(len(run["step_errors"]))]
    assert_close(errors, run["step_errors"])
    assert_ends_as_recorded(net, run)


@pytest.mark.parametrize("run", runs("momentum"))
@pytest.mark.parametrize(
    "train", [Network.train, lambda net, *a, **k: train_many([net], *a, **k)[0]]
)
def test_momentum_run_in_whole_epochs(run, train):
    net = start(run)
    expected = np.reshape(run["step_errors"], (-1, len(run["inputs"]))).mean(axis=1)
    history = train(net, run["inputs"], run["targets"], epochs=len(expected), shuffle=False)
    assert_close(history.errors, expected)
    assert_ends_as_recorded(net, run)


@pytest.mark.parametrize("run", runs("encoder"))
def test_encoder_run(run):
    net, patterns = start(run), np.eye(run["sizes"][0])
    errors = [np.mean([np.sqrt(2 * net.step(p, p)) for p in patterns]) for _ in run["epoch_errors"]]
    assert_close(errors, run["epoch_errors"])
    assert_ends_as_recorded(net, run)
