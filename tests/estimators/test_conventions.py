"""The estimators keep scikit-learn's conventions, and work inside its tools."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn import config_context, neural_network
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from nanoprop import Autoencoder, MLPClassifier, MLPRegressor
from tests.estimators.problems import SHORT_FITS, THREE_CLASSES, VALUES, X

pytestmark = SHORT_FITS

ESTIMATORS = [MLPClassifier(max_iter=100), MLPRegressor(max_iter=100), Autoencoder(2, max_iter=50)]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "name", ["check_dataframe_column_names_consistency", "check_param_validation"]
)
def test_the_checks_that_scikit_learn_keeps_for_its_own_estimators(estimator, name):
    getattr(estimator_checks, name)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("ours", [MLPClassifier, MLPRegressor])
def test_every_parameter_keeps_its_default_and_its_position(ours):
    theirs = getattr(neural_network, ours.__name__)
    assert theirs().get_params().items() <= ours().get_params().items()

    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    for method in ("__init__", "fit", "partial_fit"):
        assert positional(getattr(ours, method)) == positional(getattr(theirs, method))


@pytest.mark.parametrize("ours", [MLPClassifier, MLPRegressor])
@pytest.mark.parametrize("options", [{}, {"early_stopping": True}, {"solver": "lbfgs"}])
def test_every_public_member_is_there(ours, options):
    def members(kind):
        fitted = kind(max_iter=2, **options).fit(X, THREE_CLASSES)
        return {name for name in dir(fitted) if not name.startswith("_")}

    missing = members(getattr(neural_network, ours.__name__)) - members(ours)
    # scikit-learn's regressor offers partial_fit with lbfgs by a slip: it runs a whole fit.
    assert missing <= ({"partial_fit"} if "solver" in options else set())


def test_a_pipeline_in_a_parallel_grid_search_scores_as_in_a_serial_one():
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(tol=0.01, random_state=0))
    grid = {"mlpclassifier__hidden_layer_sizes": [(1,), (30,)]}
    serial, parallel = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=n_jobs).fit(X, THREE_CLASSES) for n_jobs in (1, 2)
    )
    assert parallel.best_params_ == {"mlpclassifier__hidden_layer_sizes": (30,)}
    scores = [search.cv_results_["mean_test_score"].tolist() for search in (serial, parallel)]
    assert scores[0] == scores[1]


def test_bagging():
    bag = BaggingRegressor(MLPRegressor(learning_rate_init=0.01), n_estimators=3, random_state=0)
    assert bag.fit(X, VALUES).score(X, VALUES) > 0.9


def test_calibration():
    calibrated = CalibratedClassifierCV(MLPClassifier(random_state=0), cv=2)
    assert calibrated.fit(X, THREE_CLASSES).score(X, THREE_CLASSES) > 0.85


def test_a_pipeline_can_route_and_scale_the_validation_set():
    with config_context(enable_metadata_routing=True):
        net = MLPRegressor(max_iter=5, random_state=0).set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline([("scale", StandardScaler()), ("net", net)], transform_input=["X_val"])
        pipeline.fit(9 * X[:90], VALUES[:90], X_val=9 * X[90:], y_val=VALUES[90:])
    assert net.best_validation_score_ == pytest.approx(pipeline.score(9 * X[90:], VALUES[90:]))


def test_a_clone_refits_to_the_same_net_and_a_pickle_holds_it():
    fitted = MLPClassifier(max_iter=5, dropout=0.2, random_state=0).fit(X, THREE_CLASSES)
    for twin in (clone(fitted).fit(X, THREE_CLASSES), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(twin.predict_proba(X), fitted.predict_proba(X))


def test_a_refit_forgets_the_last_fit_but_not_what_a_subclass_keeps():
    class Centred(MLPRegressor):
        def fit(self, X, y):
            self.mean_ = X.mean(axis=0)
            return super().fit(X - self.mean_, y)

    net = Centred(max_iter=2, early_stopping=True).fit(X, VALUES)
    net.set_params(early_stopping=False).fit(X[:, :2], VALUES)
    assert (len(net.mean_), net.t_, len(net.loss_curve_)) == (2, 2 * len(X), 2)
    assert net.validation_scores_ is None
