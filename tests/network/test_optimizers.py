import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nanoprop import LBFGS, SGD, Adam, DeltaRule, Muon, Rprop
from nanoprop.network import Factors
from tests.network import naive
from tests.network.naive import make_net, problem

RULES = [
    DeltaRule(0.05),
    DeltaRule(0.05, momentum=0.7),
    SGD(0.02, momentum=0.8),
    SGD(0.02, momentum=0.8, nesterov=True),
    Adam(0.01, betas=(0.8, 0.95), epsilon=1e-4, weight_decay=0.3),
    Muon(0.01, betas=(0.8, 0.95), epsilon=1e-4, weight_decay=0.3),
    Rprop(0.01),
]


@pytest.mark.parametrize("sizes", [(5, 17, 1), (70, 33, 1, 9, 2), (3, 2)], ids=str)
@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize("optimizer", RULES, ids=repr)
def test_rule_follows_its_formula(optimizer, batch, sizes):
    net, twin = make_net(sizes, optimizer=optimizer, l2=0.1), make_net(sizes)
    depth = len(sizes) - 1
    X, Y = problem(net, 24)
    net.train(X, Y, epochs=1, batch_size=batch, shuffle=False)
    rules = [naive.Optimizer(optimizer, hidden=i < depth - 1) for i in range(2 * depth)]
    for first in range(0, len(X), batch):
        weights, biases = twin.gradients(X[first : first + batch], Y[first : first + batch])
        for i, (w, b) in enumerate(zip(twin.weights, twin.biases, strict=True)):
            w[...] = rules[i].move(w, weights[i] + 0.1 * w, decay_factor=1)
            b[...] = rules[depth + i].move(b, biases[i])
    assert_allclose(naive.flat(net), naive.flat(twin), atol=1e-10)


@pytest.mark.parametrize("kind", [Adam, Muon])
def test_factors_and_input_scales_follow_their_formulas(kind):
    factors = Factors([0.5, 2], [0.1, 0.3], [1, 3], [0.5, 0], input_scale_rate=6)
    optimizer = kind(0.01, weight_decay=0.2)
    net, twin = make_net((53, 9, 2), optimizer=optimizer, factors=factors), make_net((53, 9, 2))
    X, Y = problem(net, 20)
    rules = [naive.Optimizer(optimizer, hidden=i == 0) for i in range(5)]
    (w0, w1, b0, b1), scales = naive.parameters(twin), np.ones((53, 1))
    for _ in range(10):
        net.step(X, Y)
        (g0, g1), (h0, h1) = twin.gradients(X, Y)
        scale_gradient = (g0 * w0).sum(axis=1, keepdims=True)
        w0, w1 = rules[0].move(w0, g0 * scales, 0.5, 1), rules[1].move(w1, g1, 2, 3)
        b0, b1 = rules[2].move(b0, h0, 0.1, 0.5), rules[3].move(b1, h1, 0.3, 0)
        scales = rules[4].move(scales, scale_gradient, 6, 1)
        twin.weights, twin.biases = [scales * w0, w1], [b0, b1]
    assert_allclose(naive.flat(net), naive.flat(twin), atol=1e-10)


@pytest.mark.parametrize("optimizer", [*RULES, LBFGS()], ids=repr)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_optimizer_learns(optimizer, dtype):
    net = make_net((2, 9, 1), optimizer=optimizer, dtype=dtype)
    X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    Y, before = np.sin(2 * X[:, 0]), net.error(X, np.sin(2 * X[:, 0]))
    history = net.train(X, Y, epochs=100)
    assert net.error(X, Y) < 0.2 * before
    assert history.errors[-1] < history.errors[0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("rows", [3, 200])
def test_muon_moves_equally_far_in_each_direction_of_the_gradient(rows, dtype):
    net = make_net((40, 25, 30), optimizer=Muon(0.5), dtype=dtype)
    before = net.weights[0].copy()
    net.step(*problem(net, rows))
    lengths = np.linalg.svdvals(net.weights[0] - before) / (0.5 * 0.2 * np.sqrt(40))
    assert_allclose(lengths[:rows], 1, atol=0.34)
    assert_allclose(lengths[rows:], 0, atol=1e-3)


def test_lbfgs_finds_the_ridge_solution():
    net = make_net((4, 1), optimizer=LBFGS(), l2=30.0, l2_per_batch=True)
    X, Y = problem(net, 50)
    X, weights = X - X.mean(axis=0), np.full(50, 3.0)
    first_error = net.error(X, Y)
    history = net.train(X, Y, epochs=200, sample_weight=weights)
    assert_allclose(net.weights[0], np.linalg.solve(X.T @ X + 10 * np.eye(4), X.T @ Y), atol=1e-7)
    assert history.stop == "minimum"
    assert history.errors[0] == pytest.approx(first_error)


@pytest.mark.parametrize("batch", [1, 5])
def test_penalty_is_reported_apart_from_the_error(batch):
    net = make_net(optimizer=SGD(0.0), l2=0.3, l2_per_batch=True)
    X, Y = problem(net, 20)
    history = net.train(X, Y, epochs=1, batch_size=batch)
    assert history.errors[0] == pytest.approx(net.error(X, Y))
    assert net.penalty == pytest.approx(0.15 / batch * sum((w**2).sum() for w in net.weights))


def test_a_new_rate_keeps_the_running_state_and_a_new_rule_drops_it():
    net, twin = make_net(optimizer=SGD(0.1, 0.5)), make_net(optimizer=SGD(0.1, 0.5))
    X, Y = problem(net, 9)
    twin.train(X, Y, epochs=2, schedule=lambda done: 1 - done)
    net.step(X, Y)
    net.optimizer = SGD(0.05, 0.5)
    net.step(X, Y)
    assert_allclose(naive.flat(net), naive.flat(twin), atol=1e-14)

    fresh = make_net(optimizer=Adam())
    fresh.weights, fresh.biases, net.optimizer = net.weights, net.biases, Adam()
    net.step(X, Y)
    fresh.step(X, Y)
    assert (naive.flat(net) == naive.flat(fresh)).all()


def test_settings_are_immutable_and_checked():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Adam().learning_rate = 1
    with pytest.raises(ValueError, match="learning_rate"):
        DeltaRule(float("nan"))
    with pytest.raises(ValueError, match="beta"):
        Adam(betas=(0.9, 1))
