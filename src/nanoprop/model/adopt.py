"""A model's parts, from a net that was trained elsewhere.

Estimators are read through their public fitted attributes, so scikit-learn is never imported.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nanoprop.model.decoding import Decoding
from nanoprop.model.member import Dense, Member
from nanoprop.tables.columns import Column, Schema
from nanoprop.tables.encoding import Affine, Clip, Encoding, Features, Step, floats
from nanoprop.tables.targets import Label, Target

if TYPE_CHECKING:
    from nanoprop.network import Network

_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


def network_parts(net: Network, classes: Sequence[Label] | None) -> dict[str, Any]:
    if not hasattr(net, "sizes"):
        raise TypeError(
            f"from_network takes a Network, not {type(net).__name__}. "
            "For an estimator, use from_sklearn."
        )
    n_inputs, *_, n_outputs = net.sizes
    member = Member.of(Encoding((Features(tuple(range(n_inputs))),)), net)
    if classes is None:
        ending = _values(n_outputs, "regression")
    else:
        ending = _classes(classes, member.layers[-1])
    return {"schema": Schema.of_numbers(n_inputs), "members": [member], "squeeze": False} | ending


def estimator_parts(fitted: Any) -> dict[str, Any]:
    *scalers, mlp = list(_stages(fitted)) or [fitted]
    layers = _layers(mlp)
    n_inputs, n_outputs = len(layers[0].weights), len(layers[-1].biases)
    steps = tuple(step for scaler in scalers for step in _scaling(scaler, n_inputs))
    member = Member(Encoding((Features(tuple(range(n_inputs)), steps),)), layers)
    if not hasattr(mlp, "classes_"):
        ending = _values(n_outputs, "regression")
    elif n_outputs > 1 and layers[-1].activation != "softmax":
        ending = _values(n_outputs, "multilabel")
    else:
        ending = _classes(mlp.classes_, layers[-1])
    return {"schema": _schema([*scalers, mlp][0], n_inputs), "members": [member]} | ending


def _stages(estimator: Any) -> Iterator[Any]:
    """The estimators that the data passes through, with pipelines opened up."""
    if hasattr(estimator, "steps"):
        for _, stage in estimator.steps:
            yield from _stages(stage)
    elif estimator not in (None, "passthrough"):
        yield estimator


def _layers(mlp: Any) -> list[Dense]:
    name = type(mlp).__name__
    if not any(kind.__name__ in ("MLPClassifier", "MLPRegressor") for kind in type(mlp).__mro__):
        raise TypeError(
            "from_sklearn takes an MLPClassifier or an MLPRegressor, alone or at the end of a "
            f"Pipeline, not {name}. A search has its best_estimator_, an Auto estimator its model_."
        )
    if not hasattr(mlp, "coefs_"):
        raise ValueError(f"This {name} is not fitted yet. Call its fit first.")
    hidden = mlp.activation
    if isinstance(hidden, str):
        hidden = [hidden] * (len(mlp.coefs_) - 1)
    names = ["sigmoid" if n == "logistic" else n for n in (*hidden, mlp.out_activation_)]
    dtype = np.result_type(*mlp.coefs_, np.float32)
    return [
        Dense(np.array(weights, dtype), np.array(biases, dtype), activation)
        for weights, biases, activation in zip(mlp.coefs_, mlp.intercepts_, names, strict=True)
    ]


def _scaling(scaler: Any, width: int) -> Iterator[Step]:
    def each(value: Any) -> tuple[float, ...]:
        return floats(np.broadcast_to(value, width))

    name = type(scaler).__name__  # not its bases: a subclass may transform in its own way
    if name not in _SCALERS or not type(scaler).__module__.startswith("sklearn."):
        raise ValueError(
            f"A Model cannot hold the Pipeline's {name} step, only {', '.join(_SCALERS)}. "
            "Apply that step yourself, and pass the Pipeline without it."
        )
    if not hasattr(scaler, "scale_"):
        raise ValueError(f"The Pipeline's {name} is not fitted yet. Call fit first.")
    scale = 1.0 if scaler.scale_ is None else np.asarray(scaler.scale_, float)
    low, high = -1, 1
    if name == "MinMaxScaler":
        low, high = scaler.feature_range
        yield Affine(each(scaler.data_min_), each(scale))
        yield Affine(each(-low), each(1))
    elif name == "StandardScaler":
        yield Affine(each(scaler.mean_ if scaler.with_mean else 0), each(1 / scale))
    elif name == "RobustScaler":
        yield Affine(each(scaler.center_ if scaler.with_centering else 0), each(1 / scale))
    else:
        yield Affine(each(0), each(1 / scale))
    if getattr(scaler, "clip", False):
        yield Clip(each(low), each(high))


def _schema(first_stage: Any, width: int) -> Schema:
    names = getattr(first_stage, "feature_names_in_", None)
    if names is None:
        return Schema.of_numbers(width)
    return Schema(tuple(Column(str(name), "number") for name in names))


def _values(n_outputs: int, task: Any) -> dict[str, Any]:
    names = ("y",) if n_outputs == 1 else tuple(f"y{i}" for i in range(n_outputs))
    return {"target": Target(names, task), "decoding": Decoding.unchanged(n_outputs)}


def _classes(classes: Any, last: Dense) -> dict[str, Any]:
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes]
    if len(set(labels)) < len(labels) or not all(isinstance(label, Label) for label in labels):
        raise ValueError("Classes must be text, numbers or booleans, and all different.")
    n_outputs = len(last.biases)
    if len(labels) == 1 == n_outputs:
        decoding = Decoding(Features((0,)), softmax=True)  # always 1
    elif (last.activation, n_outputs, len(labels)) == ("sigmoid", 1, 2):
        decoding = Decoding.two_classes()
    elif (last.activation, n_outputs) == ("softmax", len(labels)):
        decoding = Decoding.unchanged(n_outputs)
    else:
        raise ValueError(
            f"{n_outputs} {last.activation} outputs are not probabilities of {len(labels)} "
            "classes. That takes a softmax output for each, or one sigmoid output for two."
        )
    return {"target": Target.of_labels("y", labels), "decoding": decoding}
