"""When training stops, and which weights it leaves."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from nanoprop import DivergenceError, MLPClassifier, MLPRegressor
from nanoprop.estimators.monitor import Monitor
from tests.estimators.problems import (
    SHORT_FITS,
    THREE_CLASSES,
    THREE_VALUES,
    TWO_CLASSES,
    VALUES,
    WEIGHTS,
    X,
    parameters,
)

both_kinds = pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])


@pytest.mark.parametrize("patience", [1, 5, 50])
def test_it_stops_once_more_than_n_iter_no_change_epochs_have_stalled(patience):
    net = MLPClassifier(tol=1e9, n_iter_no_change=patience).fit(X, TWO_CLASSES)
    assert net.n_iter_ == 1 + patience + 1


def test_endless_patience_runs_to_max_iter_and_warns():
    with pytest.warns(ConvergenceWarning, match=r"Maximum iterations \(30\)") as caught:
        net = MLPClassifier(tol=1e9, n_iter_no_change=np.inf, max_iter=30).fit(X, TWO_CLASSES)
    assert net.n_iter_ == 30
    assert caught[0].filename == __file__


def test_the_adaptive_rate_falls_below_a_millionth_before_stopping(capsys):
    net = MLPRegressor(solver="sgd", learning_rate="adaptive", tol=1e9, verbose=True).fit(X, VALUES)
    assert capsys.readouterr().out.count("Setting learning rate") == 5  # 0.001 / 5⁵ < 1e-6
    assert net.n_iter_ == 1 + 6 * 11


@SHORT_FITS
@pytest.mark.parametrize("labels", [list("abc"), np.array(["a", "b", "c"], object)])
def test_text_labels_stop_early_just_as_numbers_do(labels):
    for y in (TWO_CLASSES, THREE_CLASSES):
        net = MLPClassifier(early_stopping=True, random_state=0)
        expected = parameters(net.fit(X, y))
        assert np.array_equal(parameters(net.fit(X, np.asarray(labels)[y])), expected)


@both_kinds
def test_two_rows_are_too_few_for_early_stopping(kind):
    with pytest.raises(ValueError, match=r"validation set is too small.*early_stopping=False"):
        kind(early_stopping=True).fit(X[:2], [0, 1])


def test_a_split_with_all_the_weight_on_one_side_is_refused():
    with pytest.raises(ValueError, match="have a weight of zero"):
        MLPRegressor(early_stopping=True).fit(X, VALUES, np.arange(len(X)) == 0)


@SHORT_FITS
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(
    ("kind", "y"), [(MLPClassifier, THREE_CLASSES), (MLPRegressor, THREE_VALUES)]
)
def test_a_given_validation_set_picks_the_best_epoch(kind, y, early_stopping):
    net = kind(early_stopping=early_stopping, learning_rate_init=0.1, random_state=0)
    net.fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:], sample_weight_val=WEIGHTS[30:])
    assert net.t_ == 30 * net.n_iter_
    assert net.best_validation_score_ == max(net.validation_scores_) > net.validation_scores_[-1]
    assert net.score(X[30:], y[30:], WEIGHTS[30:]) == pytest.approx(net.best_validation_score_)


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        ({"X_val": X}, "needs both X_val and y_val"),
        ({"X_val": X[:, :2], "y_val": VALUES}, "In X_val.*has 2 features"),
        ({"X_val": X, "y_val": VALUES[:9]}, "In X_val.*inconsistent numbers"),
        ({"X_val": X, "y_val": THREE_VALUES}, "y_val must have the columns of y"),
    ],
)
def test_a_validation_set_that_does_not_match_is_refused(validation, message):
    with pytest.raises(ValueError, match=message):
        MLPRegressor().fit(X, VALUES, **validation)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_divergence_is_reported_as_divergence(dtype, early_stopping):
    net = MLPRegressor(solver="sgd", momentum=0, learning_rate_init=10, random_state=0)
    net.set_params(early_stopping=early_stopping)
    with pytest.raises(DivergenceError, match=r"diverged.*Lower the learning rate") as caught:
        net.fit((1e6 + X).astype(dtype), 1e6 + VALUES)
    assert "NaN" not in str(caught.value)


@pytest.mark.parametrize("limit", ["max_iter", "max_fun"])
def test_lbfgs_names_the_limit_that_cut_it_short(limit):
    with pytest.warns(ConvergenceWarning, match=f"Increase {limit}=3"):
        MLPRegressor(solver="lbfgs", **{limit: 3}).fit(X, VALUES)


@SHORT_FITS
def test_ctrl_c_keeps_what_was_learnt(monkeypatch):
    expected = parameters(MLPRegressor(max_iter=3, random_state=0).fit(X, VALUES))
    after_epoch, net = Monitor.after_epoch, MLPRegressor(random_state=0)

    def interrupt_the_third(*arguments):
        after_epoch(*arguments)
        if net.n_iter_ == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Monitor, "after_epoch", interrupt_the_third)
    with pytest.warns(UserWarning, match="interrupted"):
        net.fit(X, VALUES)
    assert np.array_equal(parameters(net), expected)


def test_ctrl_c_in_the_first_epoch_leaves_no_untrained_net(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Monitor, "after_epoch", interrupt)
    net = MLPRegressor()
    with pytest.raises(KeyboardInterrupt):
        net.fit(X, VALUES)
    assert not hasattr(net, "coefs_")


@pytest.mark.parametrize(("y_val", "weights"), [([3], None), ([3, 3], None), ([3, 4], [0, 1])])
def test_validation_targets_that_cannot_tell_epochs_apart_are_refused(y_val, weights):
    with pytest.raises(ValueError, match="y_val is the same in every row"):
        MLPRegressor().fit(X, VALUES, X_val=X[: len(y_val)], y_val=y_val, sample_weight_val=weights)
