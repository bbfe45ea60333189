"""The forward pass against NumPy, and the real update against finite differences."""

import copy
from itertools import chain

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from nanoprop import SGD, train_many
from tests.network import naive
from tests.network.naive import make_net, problem

# None of these divides a vector or a tile.
SHAPES = [(3, 7, 1), (1, 17, 3, 7), (17, 100, 1, 17), (7, 100, 3), (100, 3, 100), (7, 17)]
BATCHES = [1, 3, 7, 17, 100]


def assert_update_follows_differences(net, X, Y, update):
    """With plain descent at rate 1, an update is the gradient itself."""
    before, rng, h = naive.parameters(net), np.random.default_rng(2), 1e-7
    assert update(net, X, Y) == pytest.approx(naive.row_errors(net, X, Y, before).mean(), rel=1e-11)
    for index, after in enumerate(naive.parameters(net)):
        direction = rng.normal(size=after.shape)
        errors = []
        for sign in (1, -1):
            moved = list(before)
            moved[index] = before[index] + sign * h * direction
            errors.append(naive.row_errors(net, X, Y, moved).mean())
        slope = np.vdot(before[index] - after, direction)
        assert slope == pytest.approx((errors[0] - errors[1]) / (2 * h), rel=1e-4, abs=2e-6)


def step(net, X, Y):
    return net.step(X, Y)


def step_in_a_lane(net, X, Y):
    return train_many([net], X, Y, epochs=1, batch_size=1)[0].errors[0]


@pytest.mark.parametrize(("output", "loss"), naive.PAIRINGS)
@pytest.mark.parametrize("activation", naive.ACTIVATIONS)
def test_every_pairing(activation, output, loss):
    for sizes in SHAPES:
        settings = {"activation": activation, "output": output, "loss": loss, "init": (-0.3, 0.3)}
        start = make_net(sizes, optimizer=SGD(1.0), **settings)
        for batch, update in [*((batch, step) for batch in BATCHES), (1, step_in_a_lane)]:
            net = copy.deepcopy(start)
            assert_update_follows_differences(net, *problem(net, batch), update)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("output", naive.OUTPUTS)
def test_every_layer_matches_numpy(output, dtype):
    sizes = (5, 33, 7, 64, 1, 17, 3, 300, 20, 11)
    net = make_net(sizes, activation=list(naive.ACTIVATIONS), output=output, dtype=dtype)
    X, _ = problem(net, 211)
    tolerance = 1e-4 if dtype == "float32" else 1e-12
    for actual, expected in zip(net.activations(X), naive.activations(net, X), strict=True):
        assert actual.dtype == dtype
        assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("seed", range(40))
def test_float32_gradients_match_float64_on_random_shapes(seed):
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(0, 6.3, rng.integers(2, 6))).astype(int).tolist()
    activation = ["relu", "silu"][seed % 2]
    single, double = (
        make_net(sizes, activation=activation, dtype=d) for d in ("float32", "float64")
    )
    double.weights = single.weights
    X, Y = problem(double, int(np.exp(rng.uniform(0, 7))))
    assert_allclose(single.predict(X), naive.activations(double, X)[-1], atol=1e-4)
    for ours, exact in zip(*(chain(*net.gradients(X, Y)) for net in (single, double)), strict=True):
        assert np.linalg.norm(ours - exact) <= 2e-3 * np.linalg.norm(exact)


def test_gradients_of_a_batch_larger_than_the_workspace():
    net = make_net(optimizer=SGD(1.0))
    X, Y = problem(net, 1301)
    before = naive.parameters(net)
    weight_gradients, bias_gradients = net.gradients(X, Y)
    assert_update_follows_differences(net, X, Y, step)
    pairs = zip(before, naive.parameters(net), weight_gradients + bias_gradients, strict=True)
    for old, new, gradient in pairs:
        assert_allclose(old - new, gradient, atol=1e-12)


def test_dropout_gradient_matches_its_own_errors():
    start = make_net(activation=["relu", "silu"], dropout=0.4, optimizer=SGD(1.0))
    X, Y = problem(start, 17)
    nets = [copy.deepcopy(start) for _ in range(3)]  # copies drop the same units
    direction = np.random.default_rng(0).normal(size=start.weights[0].shape)
    nets[0].weights[0] += 1e-7 * direction
    nets[1].weights[0] -= 1e-7 * direction
    up, down, error = (net.step(X, Y) for net in nets)
    assert error != pytest.approx(start.error(X, Y), rel=1e-3)
    slope = np.vdot(start.weights[0] - nets[2].weights[0], direction)
    assert slope == pytest.approx((up - down) / 2e-7, rel=1e-5)


def test_dropout_drops_its_share_and_keeps_the_mean():
    net = make_net((1, 100, 1), activation="identity", dropout=0.25, optimizer=SGD(0.0))
    net.weights = [np.ones((1, 100)), np.full((100, 1), 0.01)]
    variance = 2 * net.step(np.ones((20_000, 1)), np.ones(20_000))
    assert variance == pytest.approx(0.25 / 0.75 / 100, rel=0.05)


@pytest.mark.parametrize("batch_size", [1, 7, None])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_inputs_train_like_dense_ones(form, batch_size):
    dense, thin = (make_net((61, 17, 3), activation="relu", init=(-0.5, 0.5)) for _ in range(2))
    X, Y = problem(dense, 600)
    X[abs(X) < 2] = 0
    dense.train(X, Y, epochs=2, batch_size=batch_size)
    thin.train(form(X), Y, epochs=2, batch_size=batch_size)
    assert_allclose(naive.flat(thin), naive.flat(dense), atol=1e-10)
    assert_allclose(thin.predict(form(X)), dense.predict(X), atol=1e-10)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_exp_and_log_are_accurate_over_their_range(dtype):
    net = make_net((1, 1), output="exp", loss="poisson", dtype=dtype)
    net.weights = [[[1]]]
    z, epsilon = np.linspace(-80, 80, 10_001, dtype=dtype), float(np.finfo(dtype).eps)
    assert_allclose(net.predict(z[:, None]).ravel(), np.exp(z.astype(float)), rtol=4 * epsilon)
    for t in np.geomspace(3, 1e30, 200, dtype=dtype).tolist():
        assert net.error([0], [t]) == pytest.approx(t * np.log(t) - t + 1, rel=8 * epsilon)


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_cross_entropy_stays_exact_when_the_outputs_saturate(output):
    net = make_net((1, 2), output=output, loss="cross_entropy", dtype="float32")
    net.weights = [[[1, -1]]]
    assert net.error([1000], [0, 1]) == pytest.approx(2000)
    assert_allclose(net.gradients([1000], [0, 1])[1][0], [1, -1])
