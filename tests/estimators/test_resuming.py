"""Going on from a fitted net: partial_fit, warm starts, pickles and assigned weights."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import neural_network

from nanoprop import Autoencoder, DivergenceError, MLPClassifier, MLPRegressor
from tests.estimators.problems import LABELS, SHORT_FITS, THREE_CLASSES, VALUES, X, parameters

pytestmark = SHORT_FITS


@pytest.fixture
def fitted():
    return MLPRegressor(hidden_layer_sizes=6, max_iter=3, random_state=0).fit(X, VALUES)


def by_hand(net):
    (first, second), (first_bias, second_bias) = net.coefs_, net.intercepts_
    return (np.maximum(X @ first + first_bias, 0) @ second + second_bias).ravel()


@pytest.mark.parametrize("duplicate", [lambda net: pickle.loads(pickle.dumps(net)), copy.deepcopy])
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_partial_fit_goes_on_from_a_copy_as_from_the_original(duplicate, solver):
    net = MLPClassifier(solver=solver, learning_rate="invscaling", batch_size=16, dropout=0.1)
    twin = duplicate(net.partial_fit(X, THREE_CLASSES, classes=[0, 1, 2]))
    before = parameters(net)
    for estimator in (net, twin):
        estimator.partial_fit(X, THREE_CLASSES).partial_fit(X, THREE_CLASSES)
    assert np.array_equal(parameters(twin), parameters(net))
    assert not np.array_equal(parameters(twin), before)


@pytest.mark.parametrize("options", [{"early_stopping": True}, {"solver": "lbfgs"}])
def test_partial_fit_follows_any_fit(options):
    net = MLPClassifier(random_state=0, max_iter=20, **options).fit(X, THREE_CLASSES)
    before = parameters(net)
    net.set_params(early_stopping=False, solver="adam").partial_fit(X, THREE_CLASSES)
    assert net.best_loss_ == net.loss_ == net.loss_curve_[-1]
    assert not np.array_equal(parameters(net), before)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_batch_may_lack_a_declared_class(warm_start):
    net, y = MLPClassifier(warm_start=warm_start), np.array(["a", "b", "c"])[THREE_CLASSES]
    for label in "aab":
        net.partial_fit(X[y == label], y[y == label], classes=["c", "b", "a"])
    assert net.predict_proba(X).shape == (len(X), 3)


@pytest.mark.parametrize(
    ("y", "message"),
    [([0, 7], r"\[7\] are not among"), (["a", "b"], "are not among"), (LABELS[:2], "one label")],
)
def test_a_batch_may_not_bring_new_labels(y, message):
    net = MLPClassifier().partial_fit(X, THREE_CLASSES, classes=[0, 1, 2])
    with pytest.raises(ValueError, match=message):
        net.partial_fit(X[:2], np.array(y))


def test_partial_fit_takes_up_a_new_learning_rate(fitted):
    before = parameters(fitted)
    fitted.set_params(learning_rate_init=1e-12).partial_fit(X, VALUES)
    assert_allclose(parameters(fitted), before, rtol=0, atol=1e-11)


@pytest.mark.parametrize("change", [{"learning_rate": "adaptve"}, {"batch_size": 2.5}, {"tol": -1}])
def test_partial_fit_checks_parameters_that_changed(fitted, change):
    fitted.partial_fit(X, VALUES).set_params(**change)
    for _ in range(2):
        with pytest.raises(ValueError, match=f"The '{next(iter(change))}' parameter"):
            fitted.partial_fit(X, VALUES)


def test_going_back_to_a_constant_rate_drops_the_schedule(fitted):
    scheduled = copy.deepcopy(fitted)
    fitted.set_params(solver="sgd", momentum=0).partial_fit(X, VALUES)
    scheduled.set_params(solver="sgd", momentum=0, learning_rate="invscaling")
    scheduled.partial_fit(X, VALUES).set_params(learning_rate="constant")
    for net in (fitted, scheduled):
        net.partial_fit(X, VALUES)
    assert np.array_equal(parameters(scheduled), parameters(fitted))


def test_a_warm_start_runs_max_iter_epochs_on_every_call():
    net = MLPRegressor(warm_start=True, max_iter=15, random_state=0)
    for call, scale in enumerate([1, 1, 100], start=1):  # the last never beats the earlier losses
        net.fit(X, scale * VALUES)
        assert (net.n_iter_, len(net.loss_curve_)) == (15, 15 * call)


def test_a_warm_start_after_a_stall_gets_its_full_patience():
    net = MLPRegressor(warm_start=True, tol=1e9)
    assert [net.fit(X, VALUES).n_iter_ for _ in range(2)] == [12, 12]


def test_a_warm_start_validates_on_the_same_rows_and_never_ends_worse():
    net = MLPRegressor(
        warm_start=True, early_stopping=True, learning_rate_init=0.01, random_state=0
    )
    net.fit(X, VALUES)
    score, weights = net.best_validation_score_, parameters(net)
    net.set_params(learning_rate_init=10, max_iter=2).fit(X, VALUES)
    assert net.best_validation_score_ == score
    assert np.array_equal(parameters(net), weights)


def test_a_warm_start_after_lbfgs_never_ends_worse(fitted):
    weights = parameters(fitted.set_params(solver="lbfgs", max_iter=50).fit(X, VALUES))
    fitted.set_params(solver="adam", warm_start=True, learning_rate_init=10, max_iter=2)
    assert np.array_equal(parameters(fitted.fit(X, VALUES, X_val=X, y_val=VALUES)), weights)


def test_a_warm_start_refuses_other_layers(fitted):
    with pytest.raises(ValueError, match=r"layers \(5, 6, 1\).*\(5, 7, 1\)"):
        fitted.set_params(warm_start=True, hidden_layer_sizes=7).fit(X, VALUES)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_failed_call_leaves_the_fitted_net(fitted, method):
    expected, curve = fitted.predict(X), list(fitted.loss_curve_)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        fitted.fit(pd.DataFrame({"other": [1.0, 2.0]}), [1.0])
    fitted.set_params(solver="sgd", learning_rate_init=10, batch_size=2)
    with pytest.raises(DivergenceError):
        getattr(fitted, method)(1e6 + X, VALUES)
    assert np.array_equal(fitted.predict(X), expected)
    assert fitted.loss_curve_ == curve


def test_a_failed_first_partial_fit_declares_no_classes():
    net = MLPClassifier()
    with pytest.raises(ValueError, match="classes not in"):
        net.partial_fit(X, THREE_CLASSES, classes=[0, 1])
    assert net.partial_fit(X, THREE_CLASSES, classes=[0, 1, 2]).n_outputs_ == 3


def test_a_first_partial_fit_tells_of_divergence_once():
    net = MLPClassifier(solver="sgd", learning_rate_init=1e30, batch_size=4, random_state=0)
    with pytest.raises(DivergenceError) as caught:
        net.partial_fit(1e6 * X, THREE_CLASSES, classes=[0, 1, 2])
    assert str(caught.value).count("non-finite") == 1


def test_every_way_of_changing_the_weights_takes_effect(fitted):
    fitted.coefs_[0] *= 2
    assert_allclose(fitted.predict(X), by_hand(fitted))
    fitted.intercepts_[1] = np.array([5.0])
    assert_allclose(fitted.predict(X), by_hand(fitted))
    fitted.coefs_ = mine = [np.ones((5, 6)), np.ones((6, 1))]
    assert_allclose(fitted.predict(X), by_hand(fitted))
    mine[1][3] = -9
    assert_allclose(fitted.predict(X), by_hand(fitted))
    fitted.coefs_, fitted.intercepts_[0] = [mine[0][:, :2], mine[1][:2]], np.zeros(2)
    assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(X), by_hand(fitted))
    assert_allclose(fitted.model_.predict(X), by_hand(fitted))


def test_weights_that_were_put_aside_can_be_put_back(fitted):
    expected, aside = fitted.predict(X), fitted.coefs_[0]
    fitted.coefs_[0] = np.zeros((5, 6))
    assert np.ptp(fitted.predict(X)) == 0
    fitted.coefs_[0] = aside
    assert np.array_equal(fitted.predict(X), expected)


def test_assigning_weights_keeps_the_optimizers_state(fitted):
    twin = copy.deepcopy(fitted)
    twin.coefs_ = [coef.copy() for coef in twin.coefs_]
    for net in (fitted, twin):
        net.partial_fit(X, VALUES)
    assert np.array_equal(parameters(twin), parameters(fitted))


def test_a_net_can_be_put_together_from_its_attributes():
    theirs = neural_network.MLPClassifier(max_iter=3).fit(X, THREE_CLASSES)
    ours = MLPClassifier()
    for name in ("coefs_", "intercepts_", "out_activation_", "classes_"):
        setattr(ours, name, getattr(theirs, name))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    ours.out_activation_ = "identity"  # the usual way to get logits
    assert np.array_equal(ours.predict_proba(X).argmax(axis=1), theirs.predict(X))


@pytest.mark.parametrize("net", [MLPClassifier(), MLPRegressor(), Autoencoder(2)], ids=repr)
def test_a_pickle_does_not_grow_with_the_rows(net):
    net.set_params(max_iter=2, early_stopping=True, random_state=0)
    small, large = (
        len(pickle.dumps(net.fit(np.tile(X, (copies, 1)), np.tile(THREE_CLASSES, copies))))
        for copies in (1, 100)
    )
    assert large < small + 50
