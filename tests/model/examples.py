"""Untrained models that use every kind of column, step and activation, and tables for them."""

from itertools import pairwise

import numpy as np

from nanoprop.model import Model
from nanoprop.model.decoding import Decoding
from nanoprop.model.evaluation import with_record
from nanoprop.model.member import HIDDEN_ACTIVATIONS, Dense, Member
from nanoprop.model.record import Curve, Trial
from nanoprop.tables import encoding as steps
from nanoprop.tables.columns import UNSEEN, Column, Schema
from nanoprop.tables.targets import Target

COLOURS = ("red", "green", "blue")
SCHEMA = Schema(
    (
        Column("id", "ignored", identifier=True, reason="identifier"),
        Column("size", "number", low=-4.0, high=4.0, gaps=3),
        Column("colour", "category", levels=COLOURS),
        Column("day", "date", low=19000.0, high=19700.0),
        Column("meter", "number", low=1e9, high=1e9 + 1),
    )
)
TARGETS = {
    "binary": Target(("kept",), "classification", (False, True)),
    "multi-class": Target(("kind",), "classification", ("ant", "bee", "cat")),
    "multi-label": Target(("hot", "wet"), "multilabel"),
    "single-target": Target(("price",), "regression"),
    "multi-target": Target(("width", "height"), "regression"),
}


def table(rows=60, seed=0):
    """Columns for SCHEMA, with gaps in each and an unseen category."""
    random = np.random.default_rng(seed)
    columns = {
        "id": np.arange(rows),
        "size": random.normal(size=rows),
        "colour": random.choice([*COLOURS, "", "mauve"], rows),
        "day": random.integers(19000, 19700, rows).astype("datetime64[D]"),
        "meter": 1e9 + random.random(rows),
    }
    columns["size"][1::7] = columns["meter"][2::9] = np.nan
    columns["day"][3::11] = np.datetime64("NaT", "D")
    return columns


def encodings():
    scale = steps.Affine((0.1, 19350.0, 1e9 + 0.5), (0.8, 0.005, 3.0))
    fill = steps.Fill((0.1, 19350.0, 1e9 + 0.5))
    vectors = np.arange(10).reshape(5, 2) / 5 - 1
    first = (
        steps.Features((0, 2, 3), (fill, scale, steps.SoftClip((3.0, 3.0, 2.0)))),
        steps.gap_flags([0, 3]),
        steps.one_hot((1, code) for code in range(UNSEEN, 3)),
        steps.seasons([(2, 7), (2, 365.25)]),
    )
    second = (
        steps.ramps([(0, 0, -1, 0), (0, 0, 0, 1), (3, 1e9, 1e9, 1e9 + 1)]),
        steps.gap_flags([]),
        steps.embedding(1, vectors, first_code=UNSEEN),
    )
    return steps.Encoding(first), steps.Encoding(second)


def layers(sizes, activations, seed=0, dtype=np.float32):
    random = np.random.default_rng(seed)
    return [
        Dense(
            (random.normal(size=(m, n)) * 1.5 / m**0.5).astype(dtype),
            (random.normal(size=n) / 4).astype(dtype),
            activation,
        )
        for (m, n), activation in zip(pairwise(sizes), activations, strict=True)
    ]


def model(kind, dtype=np.float32):
    """An ensemble with a member for each activation, so that one wrong rule shows."""
    target, weights = TARGETS[kind], None
    n_outputs = target.n_outputs
    if kind == "binary":
        output, n_outputs, decoding = "sigmoid", 1, Decoding.two_classes()
    elif kind == "multi-class":
        output, decoding = "softmax", Decoding.calibrated(1.4, [0.2, 0, -0.1])
        weights = (1.0, 1.3, 0.9)
    elif kind == "multi-label":
        output, decoding = "sigmoid", Decoding.unchanged(2)
    elif kind == "single-target":
        output, decoding = "identity", Decoding.rescaled([1.0], [1.25])
    else:
        output, decoding = "exp", Decoding.rescaled([10, -5], [3, 20])
    members = []
    for seed, name in enumerate(HIDDEN_ACTIVATIONS):
        encoding = encodings()[seed % 2]
        net = layers((encoding.width, 7, 3, n_outputs), (name, name, output), seed, dtype)
        members.append(Member(encoding, net, 1 / len(HIDDEN_ACTIVATIONS)))
    return Model(SCHEMA, target, members, decoding, weights)


def labelled_table(fitted, rows=60, seed=0):
    """`table` with targets drawn around the model's own answers."""
    columns = table(rows, seed)
    random = np.random.default_rng(seed + 1)
    outputs = fitted.outputs(fitted.schema.parse(columns).columns)
    if fitted.target.task == "classification":
        drawn = (outputs.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
        targets = [fitted.classes[drawn]]
    elif fitted.target.task == "multilabel":
        targets = (random.random(outputs.shape) < outputs).astype(int).T
    else:
        targets = (outputs + random.normal(size=outputs.shape) * outputs.std(axis=0) / 3).T
    return columns | dict(zip(fitted.target.names, targets, strict=True))


def recorded_model(kind):
    """`model` with everything that a search adds, as if fitted on `labelled_table`."""
    fitted = model(kind)
    data = labelled_table(fitted)
    columns = fitted.schema.parse(data).columns
    settings = {"hidden_layer_sizes": (7, 3), "activation": "silu", "learning_rate": 0.04}
    common = {"settings": settings, "seconds": 0.5}
    leaderboard = [
        Trial(parameters=140, score=0.9, loss=0.2, weight=1.0, **common),
        Trial(parameters=9000, score=0.8, loss=0.4, status="dropped early", **common),
        Trial(parameters=30, score=np.nan, loss=np.inf, status="diverged", **common),
    ]
    curves = [Curve(errors=(1.0, 0.3, 0.05), validation_errors=(0.9, 0.4, 0.3))]
    y, outputs = fitted.target.take(data), fitted.outputs(columns)
    return with_record(fitted, columns, y, outputs, curves=curves, leaderboard=leaderboard)
