"""Small problems that the estimators' tests share."""

import numpy as np
import pytest

SHORT_FITS = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(120, 5))
TWO_CLASSES = (X[:, 0] + X[:, 1] > 0).astype(int)
THREE_CLASSES = X[:, :3].argmax(axis=1)
LABELS = (X[:, :3] > 0).astype(int)
VALUES = X[:, 0] - 0.5 * X[:, 1] ** 2
THREE_VALUES = np.column_stack([VALUES, X[:, 2], np.tanh(X[:, 3])])
COUNTS = np.round(np.exp(X[:, 0]))
WEIGHTS = np.random.default_rng(1).uniform(0.5, 3, len(X))


def parameters(estimator):
    """A copy of all the weights, in one vector."""
    return np.concatenate([np.ravel(array) for array in estimator.coefs_ + estimator.intercepts_])
