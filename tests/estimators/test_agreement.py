"""From the same seed, unshuffled and in float64, training follows scikit-learn's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network

from nanoprop import MLPClassifier, MLPRegressor
from tests.estimators import problems
from tests.estimators.problems import SHORT_FITS, VALUES, WEIGHTS, X, parameters

pytestmark = SHORT_FITS

TASKS = {
    "two classes": (MLPClassifier, problems.TWO_CLASSES, {}),
    "three classes": (MLPClassifier, np.array(["b", "c", "a"])[problems.THREE_CLASSES], {}),
    "many labels": (MLPClassifier, problems.LABELS, {}),
    "one target": (MLPRegressor, VALUES, {}),
    "counts": (MLPRegressor, problems.COUNTS, {"loss": "poisson"}),
}
SOLVERS = {
    "adam": {},
    "adam, tuned": {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-3, "learning_rate": "invscaling"},
    "nesterov": {"solver": "sgd"},
    "momentum": {"solver": "sgd", "nesterovs_momentum": False},
    "plain": {"solver": "sgd", "momentum": 0},
    "invscaling": {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.2},
    "adaptive": {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.05, "n_iter_no_change": 1},
    "stalling": {"tol": 0.05, "n_iter_no_change": 2},
    "early stopping": {"early_stopping": True, "n_iter_no_change": 3, "validation_fraction": 0.2},
}


def pair(ours, **options):
    options = {
        "hidden_layer_sizes": (9, 4),
        "alpha": 0.1,
        "batch_size": 50,
        "learning_rate_init": 0.01,
        "max_iter": 20,
        "shuffle": False,
        "random_state": 3,
    } | options
    return ours(**options), getattr(neural_network, ours.__name__)(**options)


def assert_same_weights(ours, theirs):
    assert_allclose(parameters(ours), parameters(theirs), rtol=0, atol=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("task", TASKS)
def test_weights_record_and_predictions(task, solver):
    kind, y, options = TASKS[task]
    ours, theirs = (net.fit(X, y) for net in pair(kind, **options, **SOLVERS[solver]))
    assert_same_weights(ours, theirs)
    for name in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name)
    for name in (
        "loss_",
        "loss_curve_",
        "best_loss_",
        "validation_scores_",
        "best_validation_score_",
    ):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), abs=1e-8)
    if kind is MLPClassifier:
        assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
        assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), strict=True)
    else:
        assert_allclose(ours.predict(X), theirs.predict(X), strict=True)


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize("hidden", [(), 7, [3, 20]], ids=str)
def test_every_activation_and_depth(activation, hidden):
    nets = pair(MLPRegressor, activation=activation, hidden_layer_sizes=hidden)
    assert_same_weights(*(net.fit(X, VALUES) for net in nets))


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_weighted_rows_with_three_targets(kind, container, early_stopping):
    y = problems.LABELS if kind is MLPClassifier else problems.THREE_VALUES
    nets = pair(kind, early_stopping=early_stopping)
    ours, theirs = (net.fit(container(X * (X > 0)), y, WEIGHTS) for net in nets)
    assert_same_weights(ours, theirs)
    assert ours.validation_scores_ == pytest.approx(theirs.validation_scores_)


@pytest.mark.parametrize("solver", ["adam", "nesterov", "invscaling", "adaptive"])
def test_partial_fit_after_a_fit_and_a_warm_start(solver):
    options = SOLVERS[solver] | {"max_iter": 1 if solver == "adaptive" else 3}
    ours, theirs = pair(MLPRegressor, warm_start=solver != "adaptive", **options)
    for net in (ours, theirs):
        net.fit(X, VALUES).fit(X, VALUES)
        for _ in range(8):
            net.partial_fit(X[:70], VALUES[:70])
    assert_same_weights(ours, theirs)
    assert ours.loss_curve_ == pytest.approx(theirs.loss_curve_)


@pytest.mark.parametrize("task", TASKS)
def test_lbfgs_takes_the_same_first_steps(task):
    kind, y, options = TASKS[task]
    nets = pair(kind, solver="lbfgs", activation="tanh", max_iter=8, **options)
    ours, theirs = (net.fit(X, y, WEIGHTS) for net in nets)
    assert_same_weights(ours, theirs)
    assert (ours.n_iter_, ours.loss_) == pytest.approx((theirs.n_iter_, theirs.loss_))


@pytest.mark.parametrize("solver", ["adaptive", "stalling", "early stopping"])
def test_verbose_prints_the_same_lines(solver, capsys):
    printed = []
    for net in pair(MLPRegressor, verbose=True, max_iter=40, **SOLVERS[solver]):
        net.fit(X, VALUES)
        printed.append(capsys.readouterr().out)
    assert "Iteration 1, loss" in printed[0]
    assert printed[0] == printed[1]


def test_sparse_labels_give_sparse_predictions():
    y = sparse.csr_matrix(problems.LABELS)
    ours, theirs = (net.fit(X, y).predict(X) for net in pair(MLPClassifier))
    assert_array_equal(ours.toarray(), theirs.toarray())
