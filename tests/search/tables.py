"""Small synthetic tables, and a short way to search them."""

import numpy as np

from nanoprop.search import Options, TrainingTable, search
from nanoprop.tables.inference import infer_schema
from nanoprop.tables.targets import Target

QUICK = {"hidden_layer_sizes": [(16,)], "epochs": [10]}


def table_of(X, y, task, **extras):
    schema, target = infer_schema(X), Target.infer(y, task)
    return TrainingTable(
        schema=schema, columns=schema.parse(X).columns, target=target, y=target.encode(y), **extras
    )


def run(table, progress=None, **options):
    return search(table, Options(**{"n_jobs": 1, **options}), progress)


def curve(rows=300, seed=0):
    """Four numbers, and a smooth function of three of them with noise of 0.1."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + random.normal(0, 0.1, rows)


def coins(rows=300, seed=0, bias=0.0):
    """Three numbers, a class drawn from them, and the true chance of class 1."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    chance = 1 / (1 + np.exp(-(2 * X[:, 0] - X[:, 1] + bias)))
    return X, (random.random(rows) < chance).astype(int), chance


def curve_table(rows=300, **extras):
    return table_of(*curve(rows), "regression", **extras)


def score_of(result):
    return result.model.record.evaluation.scores[0]


def leaderboard_of(result):
    return result.model.record.leaderboard


def rmse(actual, predicted):
    return np.sqrt(np.mean((actual - predicted) ** 2))


def assert_same_model(first, second):
    X, _ = curve(50, seed=9)
    np.testing.assert_array_equal(first.model.predict(X), second.model.predict(X))
    np.testing.assert_array_equal(first.out_of_fold, second.out_of_fold)
