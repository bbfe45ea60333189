import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nanoprop import SGD, Adam, DeltaRule, DivergenceError, Network, Rprop, train_many
from nanoprop.demos.classic import parity_table
from tests.network import naive
from tests.network.naive import flat, make_net, problem


def mixed_nets():
    optimizers = [DeltaRule(0.02), DeltaRule(0.01, 0.5), SGD(0.003, 0.7, True), Rprop(1e-7)]
    optimizers += [Adam(0.002, weight_decay=0.1), Adam(0.001, betas=(0.5, 0.9))]
    return [
        make_net(sizes, optimizer=optimizer, l2=0.01 * seed, seed=seed)
        for sizes in [(5, 3), (5, 7, 4, 3), (5, 200, 3)]
        for optimizer in optimizers
        for seed in range(2)
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"batch_size": 1},
        {"batch_size": 1, "shuffle": False},
        {"batch_size": 1, "schedule": np.cos},
        {"batch_size": 4, "validation": np.arange(3)},
    ],
)
def test_each_net_follows_its_solo_training_and_can_go_on(arguments):
    nets, twins = mixed_nets(), mixed_nets()
    X, Y = problem(nets[0], 10)
    for epochs in (3, 100):
        histories = train_many(nets, X, Y, epochs=epochs, **arguments)
        for net, twin, history in zip(nets, twins, histories, strict=True):
            assert_allclose(
                history.errors, twin.train(X, Y, epochs=epochs, **arguments).errors, atol=1e-9
            )
            assert_allclose(flat(net), flat(twin), rtol=0, atol=1e-9)


def test_each_net_stops_at_its_own_tolerance_whatever_its_companions():
    X, Y = parity_table(3)
    nets = [
        Network([3, 4, 1], optimizer=DeltaRule(0.5 + s / 20, 0.5), init=(-1, 1), seed=s)
        for s in range(50)
    ]
    twins = copy.deepcopy(nets)
    histories = train_many(nets, X, Y, epochs=5000, tolerance=1e-3)
    assert len({history.epochs for history in histories}) > 30
    for net, twin, history in zip(nets, twins, histories, strict=True):
        assert history.converged == (naive.row_errors(net, X, Y).max() < 1.0001e-3)
        assert len(history.errors) == min(history.epochs, 1000)
        (alone,) = train_many([twin], X, Y, epochs=5000, tolerance=1e-3, n_jobs=1)
        assert_array_equal(alone.errors, history.errors)
        assert_array_equal(flat(twin), flat(net))


def test_a_thinned_history_keeps_its_first_and_last_error():
    net, twin = make_net(optimizer=DeltaRule(0.001)), make_net(optimizer=DeltaRule(0.001))
    X, Y = problem(net, 4)
    (history,) = train_many([net], X, Y, epochs=2500)
    assert (history.epochs, len(history.errors)) == (2500, 1000)
    assert_allclose(history.errors[[0, -1]], twin.train(X, Y, epochs=2500).errors[[0, -1]])


@pytest.mark.parametrize("batch_size", [1, 5])
def test_one_diverging_net_does_not_cost_the_others_their_training(batch_size):
    nets = [make_net(activation="identity", optimizer=SGD(rate)) for rate in (0.01, 50, 0.01)]
    (X, Y), start = problem(nets[0], 20), flat(nets[1])
    with pytest.raises(DivergenceError, match=r"1 of 3 nets diverged.*Net 1") as caught:
        train_many(nets, X, Y, epochs=30, batch_size=batch_size)
    assert [history and history.epochs for history in caught.value.histories] == [30, None, 30]
    assert_array_equal(flat(nets[1]), start)
    assert nets[2].error(X, Y) < nets[1].error(X, Y)


def test_mistakes_are_found_before_any_net_is_trained():
    net = make_net()
    (X, Y), start = problem(net, 4), flat(net)
    with pytest.raises(ValueError, match="twice"):
        train_many([net, net], X, Y, epochs=1)
    with pytest.raises(ValueError, match="2 inputs"):
        train_many([net, make_net((2, 3))], X, Y, epochs=1)
    assert_array_equal(flat(net), start)
    assert train_many([], X, Y, epochs=1) == []
