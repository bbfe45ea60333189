"""Weights, options, kinds of input, and what goes beyond scikit-learn."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils.class_weight import compute_sample_weight

from nanoprop import Autoencoder, MLPClassifier, MLPRegressor
from tests.estimators.problems import (
    LABELS,
    SHORT_FITS,
    THREE_CLASSES,
    THREE_VALUES,
    TWO_CLASSES,
    VALUES,
    WEIGHTS,
    X,
    parameters,
)

pytestmark = SHORT_FITS

both_kinds = pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])

# Each option: another value for it, and the settings under which it counts.
SGD = {"solver": "sgd"}
CHANGES = {
    "hidden_layer_sizes": (5, {}),
    "activation": ("gelu", {}),
    "loss": ("absolute_error", {}),
    "solver": ("sgd", {}),
    "alpha": (1, {}),
    "batch_size": (7, {}),
    "learning_rate": ("invscaling", SGD),
    "learning_rate_init": (0.02, {}),
    "power_t": (0.1, SGD | {"learning_rate": "invscaling"}),
    "max_iter": (3, {}),
    "shuffle": (False, {}),
    "random_state": (1, {}),
    "tol": (10, {"n_iter_no_change": 1}),
    "warm_start": (True, {}),
    "momentum": (0.5, SGD),
    "nesterovs_momentum": (False, SGD),
    "early_stopping": (True, {}),
    "validation_fraction": (0.3, {"early_stopping": True}),
    "beta_1": (0.5, {}),
    "beta_2": (0.5, {}),
    "epsilon": (0.1, {}),
    "n_iter_no_change": (1, {"tol": 10}),
    "max_fun": (2, {"solver": "lbfgs"}),
    "dropout": (0.3, {}),
    "class_weight": ("balanced", {}),
    "code_size": (3, {}),
    "code_activation": ("tanh", {}),
    "output_activation": ("identity", {}),
}
# These leave the weights alone, and have tests of their own.
NEUTRAL = {"verbose", "n_jobs"}


@pytest.mark.parametrize(
    ("kind", "required", "option"),
    [
        (kind, required, option)
        for kind, required in [
            (MLPClassifier, {}),
            (MLPRegressor, {}),
            (Autoencoder, {"code_size": 2}),
        ]
        for option in sorted(kind(**required).get_params().keys() - NEUTRAL)
    ],
)
def test_every_option_changes_something(kind, required, option):
    value, context = CHANGES[option]
    usual = {"hidden_layer_sizes": 8, "batch_size": 32, "max_iter": 6, "random_state": 0} | context

    def outcome(options):
        net, shares = kind(**required | options), 1 / (1 + np.exp(X))
        return parameters(net.fit(shares, THREE_CLASSES).fit(shares, THREE_CLASSES)).tolist()

    assert outcome(usual | {option: value}) != pytest.approx(outcome(usual), abs=1e-6)


def test_n_jobs_reaches_the_engine_and_leaves_the_result_alone():
    wide = np.random.default_rng(0).normal(size=(2000, 200))
    one, two = (
        MLPRegressor(max_iter=3, random_state=0, n_jobs=n_jobs).fit(wide, wide[:, 0])
        for n_jobs in (1, 2)
    )
    assert np.array_equal(parameters(one), parameters(two))
    with pytest.raises(ValueError, match="n_jobs must not be 0"):
        MLPRegressor(n_jobs=0).fit(X, VALUES)


@pytest.mark.parametrize(
    ("kind", "y", "loss"),
    [
        (MLPRegressor, THREE_VALUES, "squared_error"),
        (MLPRegressor, THREE_VALUES, "absolute_error"),
        (MLPRegressor, THREE_VALUES, "huber"),
        (MLPRegressor, abs(THREE_VALUES), "poisson"),
        (MLPRegressor, np.tanh(THREE_VALUES) ** 2, "log_loss"),
        (MLPClassifier, THREE_CLASSES, "log_loss"),
        (MLPClassifier, THREE_CLASSES, "squared_error"),
        (MLPClassifier, LABELS, "log_loss"),
    ],
)
def test_with_three_outputs_the_gradient_is_that_of_the_reported_loss(kind, y, loss):
    options = {"solver": "sgd", "momentum": 0, "learning_rate_init": 1e-7, "alpha": 0.5}
    net = kind(loss=loss, activation="tanh", max_iter=1, random_state=0, **options).fit(X, y)
    before = parameters(net)
    loss_before = net.partial_fit(X, y).loss_
    gradient = (before - parameters(net)) / 1e-7
    fall = loss_before - net.partial_fit(X, y).loss_
    assert fall / 1e-7 == pytest.approx(gradient @ gradient, rel=1e-4)


def test_ten_weighted_rows_in_a_thousand_are_learnt():
    rng = np.random.default_rng(0)
    rows, y, weights = rng.normal(size=(1000, 5)), rng.normal(size=1000), np.arange(1000) % 100 == 0
    net = MLPRegressor(batch_size=32, max_iter=60, random_state=0)
    expected = parameters(net.fit(rows, y, weights))
    assert net.score(rows[weights], y[weights]) > 0.95
    assert np.array_equal(parameters(net.fit(rows, np.where(weights, y, 50), weights)), expected)


@both_kinds
@pytest.mark.parametrize(("weight", "message"), [(0, "non-zero"), (-1, "Negative")])
def test_weights_that_are_all_zero_or_negative_are_refused(kind, weight, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, TWO_CLASSES, np.full(len(X), weight))


@pytest.mark.parametrize("class_weight", ["balanced", {"0": 5.0, "2": 0.5}])
def test_class_weights_are_sample_weights(class_weight):
    y, net = THREE_CLASSES.astype(str), MLPClassifier(max_iter=5, random_state=0)
    if class_weight == "balanced":
        weights, by_class = None, compute_sample_weight("balanced", y)
    else:
        weights, by_class = WEIGHTS, WEIGHTS * np.array([5, 1, 0.5])[THREE_CLASSES]
    expected = parameters(net.fit(X, y, by_class))
    net.set_params(class_weight=class_weight)
    assert_allclose(parameters(net.fit(X, y, weights)), expected)


@pytest.mark.parametrize(("batch_size", "n_rows"), [(1, 10), ("auto", 1)])
def test_class_weights_warn_that_batches_of_one_row_cancel_them(batch_size, n_rows):
    net = MLPClassifier(class_weight={1: 9}, batch_size=batch_size)
    with pytest.warns(UserWarning, match="no effect on a batch of one row") as caught:
        net.partial_fit(X[:n_rows], TWO_CLASSES[:n_rows], classes=[0, 1]).partial_fit(X[:1], [1])
    assert caught[-1].filename == __file__


@pytest.mark.parametrize(
    ("net", "y", "message"),
    [
        (MLPClassifier(class_weight={"1": 3}), TWO_CLASSES, "Spell the keys"),
        (MLPClassifier(class_weight={1: -3}), TWO_CLASSES, "not negative"),
        (MLPClassifier(class_weight={0: 0, 1: 0}), TWO_CLASSES, "weight of zero"),
        (MLPClassifier(class_weight="balanced"), LABELS, "one label per row"),
        (MLPClassifier(), 2 * LABELS - 1, "only 0 and 1"),
        (MLPClassifier(), VALUES, "Unknown label type"),
        (MLPClassifier((4, 0)), TWO_CLASSES, "hidden_layer_sizes must be > 0"),
        (MLPClassifier((4, 4), ["relu"]), TWO_CLASSES, "1 names, but .* 2 layers"),
        (MLPClassifier(4, ["rleu"]), TWO_CLASSES, "Unknown activation 'rleu'"),
        (MLPRegressor("poisson"), VALUES, "needs targets from 0"),
        (MLPRegressor(solver="lbfgs", dropout=0.1), VALUES, "neither dropout"),
    ],
)
def test_refusals_name_the_cause(net, y, message):
    with pytest.raises(ValueError, match=message):
        net.fit(X, y)


@both_kinds
def test_a_flat_and_a_one_column_target_both_work(kind):
    net = kind(max_iter=3, random_state=0)
    expected = net.fit(X, THREE_CLASSES).predict(X)
    with pytest.warns(DataConversionWarning):
        net.fit(X, THREE_CLASSES[:, None])
    assert np.array_equal(net.predict(X), expected)


def test_hidden_activations_with_an_activation_per_layer():
    net = MLPClassifier((4, 3), ["tanh", "logistic"], max_iter=3).fit(X, TWO_CLASSES)
    first, second = net.hidden_activations(X)
    assert_allclose(first, np.tanh(X @ net.coefs_[0] + net.intercepts_[0]))
    assert_allclose(second, 1 / (1 + np.exp(-first @ net.coefs_[1] - net.intercepts_[1])))


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (MLPClassifier, np.array(["no", "yes"])[TWO_CLASSES]),
        (MLPClassifier, THREE_CLASSES),
        (MLPClassifier, LABELS),
        (MLPRegressor, VALUES),
        (MLPRegressor, THREE_VALUES),
    ],
)
def test_the_model_predicts_as_the_estimator_does(kind, y):
    net = kind(hidden_layer_sizes=(4, 3), activation=["silu", "logistic"], max_iter=3)
    with pytest.raises(NotFittedError):
        net.model_.predict(X)
    frame = pd.DataFrame(X, columns=list("abcde"))
    expected = net.fit(frame, y).partial_fit(frame, y).predict(frame)
    assert net.model_.predict(frame).ravel().tolist() == pytest.approx(expected.ravel().tolist())


@pytest.mark.parametrize(
    "net",
    [MLPClassifier(2), MLPRegressor(hidden_layer_sizes=2, solver="lbfgs"), Autoencoder(2)],
    ids=repr,
)
def test_sparse_input_is_never_made_dense_whole(net):
    wide = sparse.random_array((20_000, 2000), density=1e-4, format="csr", rng=0)
    net.set_params(max_iter=1, early_stopping=True, batch_size=50)
    y = np.arange(20_000) % 2
    net.fit(wide[:100], y[:100])  # loading the compiled code is not to be traced
    tracemalloc.start()
    try:
        net.fit(wide, y).score(wide, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2000 * 20_000 * 8 / 5


FORKING = """
import multiprocessing, warnings
import numpy as np
from nanoprop import MLPRegressor

def fit(seed):
    X = np.random.default_rng(0).normal(size=(2000, 200))
    return MLPRegressor(max_iter=5, n_jobs=2, random_state=seed).fit(X, X[:, 0]).loss_

warnings.simplefilter("ignore")
expected = fit(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(fit, [0, 0]).get(timeout=120) == [expected, expected])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_fit_followed_by_fits_in_forked_workers_finishes():
    result = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert result.stdout == "True\n", result.stderr
