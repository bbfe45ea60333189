import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline

from nanoprop import Model, Network

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(1, 2, size=(80, 3))
SMALL = {"hidden_layer_sizes": (6, 4), "max_iter": 5, "random_state": 0}


@pytest.mark.parametrize("sizes", [[3, 1], [3, 5, 4, 2]])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_network_is_copied_as_it_is(sizes, dtype):
    net = Network(sizes, activation="softsign", output="tanh", dtype=dtype, seed=0)
    model, expected = Model.from_network(net), net.predict(X)
    net.weights[0][:] = 0
    np.testing.assert_array_equal(model.predict(X), expected)
    assert (model.n_parameters, model.classes) == (net.n_parameters, None)


def test_a_network_with_classes_is_a_classifier():
    net = Network([3, 3], output="softmax", seed=0)
    model = Model.from_network(net, classes=["c", "a", "b"])
    assert model.predict(X).tolist() == ["cab"[i] for i in net.predict(X).argmax(axis=1)]
    with pytest.raises(ValueError, match="not probabilities of 2 classes"):
        Model.from_network(net, classes=["a", "b"])


@pytest.mark.parametrize(
    ("y", "activation"),
    [
        (X[:, 0] > 1, "relu"),
        (np.array(["a", "b", "c", "d"] * 20), "logistic"),
        (np.array([3.0, 1.0] * 40), "identity"),
        ((X > 1).astype(int), "tanh"),
    ],
)
def test_classifiers(y, activation):
    mlp = MLPClassifier(activation=activation, **SMALL).fit(X, y)
    model = Model.from_sklearn(mlp)
    np.testing.assert_array_equal(model.predict(X), mlp.predict(X), strict=True)
    np.testing.assert_allclose(model.predict_proba(X), mlp.predict_proba(X), rtol=1e-9)
    np.testing.assert_array_equal(model.classes, mlp.classes_)


@pytest.mark.parametrize("y", [X[:, 0] ** 2, X**2])
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_regressors(y, loss):
    mlp = MLPRegressor(loss=loss, **SMALL).fit(X, y)
    np.testing.assert_allclose(
        Model.from_sklearn(mlp).predict(X), mlp.predict(X), 1e-9, strict=True
    )


@pytest.mark.parametrize(
    "scaler",
    [
        preprocessing.StandardScaler(),
        preprocessing.StandardScaler(with_mean=False),
        preprocessing.StandardScaler(with_std=False),
        preprocessing.MinMaxScaler((-1, 2)),
        preprocessing.MinMaxScaler((1, 2), clip=True),
        preprocessing.MaxAbsScaler(clip=True),
        preprocessing.RobustScaler(),
        preprocessing.RobustScaler(with_centering=False, with_scaling=False),
        make_pipeline(preprocessing.MaxAbsScaler(), preprocessing.StandardScaler()),
        "passthrough",
    ],
    ids=str,
)
def test_scalers_and_column_names(scaler):
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(constant=5.0)
    pipeline = Pipeline([("scale", scaler), ("net", MLPRegressor(**SMALL))]).fit(frame, X[:, 0])
    predicted = Model.from_sklearn(pipeline).predict(2 * frame[["c", "constant", "a", "b"]])
    np.testing.assert_allclose(predicted, pipeline.predict(2 * frame), rtol=1e-9)


def test_what_cannot_be_held_is_named():
    with pytest.raises(ValueError, match="PCA step"):
        Model.from_sklearn(make_pipeline(PCA(), MLPRegressor(**SMALL)).fit(X, X[:, 0]))
    with pytest.raises(ValueError, match="not fitted"):
        Model.from_sklearn(MLPRegressor())
    with pytest.raises(TypeError, match="not Ridge"):
        Model.from_sklearn(Ridge().fit(X, X[:, 0]))
    with pytest.raises(TypeError, match="use from_sklearn"):
        Model.from_network(MLPRegressor())
