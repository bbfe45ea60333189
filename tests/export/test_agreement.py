"""ONNX Runtime and compiled C give what `predict` gives."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from nanoprop import Model, Network
from nanoprop.model.decoding import Decoding
from nanoprop.model.member import ACTIVATIONS, Member
from tests.export.runners import run_c, run_onnx
from tests.model import examples


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert np.all(np.abs(actual - expected) <= 1e-4 * np.abs(expected).max(axis=0))


def assert_onnx_agrees(model, folder, data):
    prediction, *probabilities = run_onnx(model, folder, data)
    if model.target.task == "regression":
        assert_close(prediction, model.predict(data))
        assert not probabilities
    else:
        assert prediction.tolist() == model.predict(data).tolist()
        assert_close(probabilities[0], model.predict_proba(data))


def assert_c_agrees(model, folder, data, **options):
    columns = model.schema.parse(data).columns
    _, chosen, outputs = run_c(model, folder, np.transpose(columns), **options)
    assert_close(outputs, model.outputs(columns))
    if model.target.task == "classification":
        assert model.classes[chosen].tolist() == model.predict(data).tolist()


both = pytest.mark.parametrize("assert_agrees", [assert_onnx_agrees, assert_c_agrees])


@both
@pytest.mark.parametrize("kind", examples.TARGETS)
def test_every_task_with_gaps_dates_and_unseen_categories(assert_agrees, kind, tmp_path):
    assert_agrees(examples.model(kind), tmp_path, examples.table())


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_activation_alone(assert_agrees, dtype, tmp_path):
    """Each net's output lands in a column of its own, so no other can hide its error."""
    encoding, n = examples.encodings()[0], len(ACTIVATIONS) - 1
    members = []
    for i, name in enumerate(name for name in ACTIVATIONS if name != "softmax"):
        (layer,) = examples.layers((encoding.width, n), [name], i, dtype)
        own = np.arange(n, dtype=dtype) == i
        members.append(
            Member(encoding, [replace(layer, weights=layer.weights * 3 * own)]),
        )
    target = examples.Target(tuple(map(str, range(n))), "regression")
    model = Model(examples.SCHEMA, target, members, Decoding.unchanged(n))
    assert_agrees(model, tmp_path, examples.table())


@both
def test_members_of_both_precisions(assert_agrees, tmp_path):
    single, double = examples.model("multi-class"), examples.model("multi-class", np.float64)
    mixed = replace(single, members=[*single.members[:3], *double.members[1:]])
    assert_agrees(mixed, tmp_path, examples.table())


@both
def test_extreme_values(assert_agrees, tmp_path):
    data = examples.table(8)
    data["size"][:] = [1e300, -1e300, np.inf, -np.inf, 5e-324, 1e40, -0.0, 1e9]
    assert_agrees(examples.model("multi-class"), tmp_path, data)


def test_optimised_c(tmp_path):
    assert_c_agrees(examples.model("multi-target"), tmp_path, examples.table(), flags=["-O2"])


@both
@pytest.mark.parametrize(("output", "width"), [("sigmoid", 1), ("softmax", 3)])
def test_from_network(assert_agrees, output, width, tmp_path):
    net = Network([5, 6, width], activation="gelu", output=output, init=(-1, 1), seed=0)
    assert_agrees(Model.from_network(net), tmp_path, np.random.default_rng(0).normal(size=(30, 5)))


@both
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_from_sklearn(assert_agrees, tmp_path):
    X = np.random.default_rng(0).normal(50, 9, size=(60, 4))
    mlp = MLPClassifier((5,), solver="lbfgs", max_iter=10, random_state=0)
    pipeline = make_pipeline(MinMaxScaler(clip=True), StandardScaler(), mlp)
    pipeline.fit(X, np.where(X[:, 0] > 50, 7, -2))
    assert_agrees(Model.from_sklearn(pipeline), tmp_path, X * 1.1)


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_a_gap_that_a_model_cannot_fill_gives_nan_not_a_number_that_looks_right(
    activation, tmp_path
):
    model = Model.from_network(Network([2, 16, 1], activation=activation, seed=0))
    X = np.array([[0.5, np.nan], [0.5, 0.5]])
    assert np.isnan(run_onnx(model, tmp_path, X)[0]).tolist() == [[True], [False]]
    assert np.isnan(run_c(model, tmp_path, X, flags=[])[2]).tolist() == [[True], [False]]
