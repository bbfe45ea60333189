"""What callers may pass, and what they are told when they may not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from nanoprop import LBFGS, Network
from tests.network.naive import flat, make_net, problem

X, Y = np.zeros((4, 2)), np.zeros((4, 1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sizes": [3]}, "at least the inputs and the outputs"),
        ({"sizes": [3, 0, 1]}, "at least 1"),
        ({"sizes": [3, 2.5, 1]}, "whole number"),
        ({"sizes": [10**7, 10**7]}, "memory"),
        ({"activation": "softmax"}, "Unknown activation"),
        ({"activation": ["relu", "relu"]}, "1 hidden layers"),
        ({"output": "relu", "loss": "cross_entropy"}, "softmax or sigmoid"),
        ({"loss": "poisson"}, "exp"),
        ({"optimizer": "adam"}, "optimizer must be"),
        ({"init": (1, 0)}, "high end"),
        ({"init": "glorot"}, "init must be"),
        ({"dropout": 1}, "below 1"),
        ({"l2": -1}, "l2"),
        ({"dtype": "float16"}, "dtype"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Network(**({"sizes": [2, 3, 1]} | settings))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.zeros((4, 3))}, "2 inputs"),
        ({"X": np.zeros((4, 1, 2))}, "2 inputs"),
        ({"X": X[:0], "Y": Y[:0]}, "no rows"),
        ({"X": X + np.nan}, "X holds NaN"),
        ({"X": X + 1e300}, "too large for float32"),
        ({"X": np.ma.masked_equal(X, 0)}, "X holds NaN"),
        ({"X": [["a", "b"]] * 4}, "real numbers"),
        ({"X": X + 1j}, "real numbers"),
        ({"X": [[1, 2], [3]]}, "rectangular"),
        ({"Y": Y[:3]}, "X has 4 rows"),
        ({"Y": Y.T}, r"give shape \(4, 1\)"),
        ({"Y": Y - np.inf}, "Y holds NaN"),
        ({"Y": Y + 5}, "holds 5, but a sigmoid"),
        ({"epochs": -1}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"rows": [4]}, "from 0 to 3"),
        ({"rows": [-1]}, "from 0 to 3"),
        ({"rows": [0.5]}, "row indices"),
        ({"rows": []}, "no rows"),
        ({"validation": (X, Y[:2])}, "In validation"),
        ({"validation": np.array([9])}, "from 0 to 3"),
        ({"sample_weight": [1, 2]}, "4 rows"),
        ({"sample_weight": [1, -1, 1, 1]}, "not negative"),
        ({"sample_weight": [0, 0, 0, 1], "rows": [0, 1]}, "zero for every row"),
        ({"schedule": lambda _: np.nan}, "finite factors"),
        ({"callback": 3}, "function"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_training_arguments_change_nothing(arguments, message):
    net = Network([2, 3, 1])
    start = flat(net)
    with pytest.raises((ValueError, TypeError), match=message):
        net.train(**({"X": X, "Y": Y, "epochs": 1} | arguments))
    assert_array_equal(flat(net), start)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([0, np.nan], [0], "X holds NaN"),
        ([0, 0], [np.nan], "Y holds NaN"),
        ([0, 0], [5], "holds 5"),
        ([0, 0, 0], [0], "2 inputs"),
        ([0, 0], [0, 0], "1 outputs"),
    ],
)
def test_bad_steps_change_nothing(x, y, message):
    net = Network([2, 3, 1])
    net.step(np.ones(2, "float32"), np.ones(1, "float32"))
    start = flat(net)
    with pytest.raises(ValueError, match=message):
        net.step(np.array(x, "float32"), np.array(y, "float32"))
    assert_array_equal(flat(net), start)


def test_softmax_refuses_several_classes_in_a_row():
    with pytest.raises(ValueError, match="sums to 2"):
        Network([2, 2], output="softmax").train(X, np.ones((4, 2)), epochs=1)


def test_lbfgs_refuses_what_it_would_ignore():
    with pytest.raises(ValueError, match="whole set"):
        Network([2, 1], optimizer=LBFGS()).train(X, Y, epochs=1, batch_size=2)


@pytest.mark.parametrize("width", [1, 7, 8, 17])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_nan_is_found_wherever_it_is(width, dtype):
    net = Network([width, 1])
    for place in range(3 * width):
        inputs = np.zeros((3, width), dtype)
        inputs.flat[place] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            net.predict(inputs)
        with pytest.raises(ValueError, match="NaN"):
            net.train(inputs, np.zeros(3), epochs=1)


@pytest.mark.parametrize(("field", "value"), [("indices", 99), ("indices", -1), ("indptr", 99)])
def test_a_damaged_sparse_matrix_never_reaches_a_kernel(field, value):
    matrix = sparse.csr_array(X + 1)
    getattr(matrix, field)[1] = value
    with pytest.raises(ValueError, match="damaged"):
        Network([2, 1]).train(matrix, Y, epochs=1)
    with pytest.raises(ValueError, match="damaged"):
        Network([2, 1]).predict(matrix)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda a: a.astype(">f8"),
        lambda a: a.astype(object),
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.broadcast_to(a, a.shape),
    ],
)
def test_any_form_of_array_gives_the_same_result(form):
    net, twin = make_net(), make_net()
    inputs, targets = problem(net, 40)
    assert net.step(form(inputs), form(targets)) == twin.step(inputs, targets)
    assert_array_equal(net.predict(form(inputs)), twin.predict(inputs))


def test_shapes_of_answers():
    net = make_net()
    inputs, _ = problem(net, 4)
    assert_array_equal(net.predict(inputs[2]), net.predict(inputs)[2])
    assert_array_equal(net.predict(inputs[2].tolist()), net.predict(inputs)[2])
    assert net.predict(inputs[:0]).shape == (0, 3)
    assert [layer.shape for layer in net.activations(inputs[0])] == [(17,), (9,), (3,)]


def test_every_way_of_setting_weights_takes_effect():
    net = make_net((2, 32, 1), activation="identity")
    net.weights[0][...] = 1
    net.weights[1] = np.full((32, 1), 0.5)
    net.biases = [np.zeros(32), [3]]
    net.biases[1] *= 2
    assert_allclose(net.predict([1, 2]), [54])
    with pytest.raises(ValueError, match="shapes"):
        net.weights[1] = np.ones(32)


def test_init_range_and_seed():
    net = make_net(init=(2, 3))
    assert 2 <= flat(net).min() < 2.1
    assert 2.9 < flat(net).max() <= 3
    assert_array_equal(flat(make_net(seed=5)), flat(make_net(seed=5)))
    assert (flat(make_net(seed=None)) != flat(make_net(seed=None))).any()


def test_a_damaged_file_is_refused(tmp_path):
    path = tmp_path / "net"
    make_net().save(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut short"):
        Network.load(path)
