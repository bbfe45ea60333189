"""Checking X and y as scikit-learn does, and holding rows out for early stopping."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import _check_sample_weight, column_or_1d, validate_data

from nanoprop.network.examples import is_sparse
from nanoprop.network.layout import Array

_FLOATS = (np.float64, np.float32)
# Up to this many numbers, scikit-learn's checks cost more than the net does.
_FEW = 200_000


class Rows(NamedTuple):
    """Examples: as the user gave them, or checked and with a column of Y for each output."""

    X: Any
    Y: Any
    weights: Any = None

    def take(self, indices: Array) -> "Rows":
        return Rows(*(None if part is None else part[indices] for part in self))


def _is_plain(array: Any) -> bool:
    if type(array) is not np.ndarray or not 0 < array.size <= _FEW:
        return False
    return array.dtype.kind in "biuU" or (array.dtype in _FLOATS and bool(np.isfinite(array).all()))


def _needs_no_check(estimator: Any, X: Any) -> bool:
    return (
        _is_plain(X)
        and X.dtype in _FLOATS
        and X.shape[1:] == (getattr(estimator, "n_features_in_", None),)
        and not hasattr(estimator, "feature_names_in_")
    )


def checked_X(estimator: Any, X: Any) -> Any:
    """X for a fitted estimator. It keeps its type: the engine converts a piece at a time."""
    if _needs_no_check(estimator, X):
        return X
    return validate_data(estimator, X, accept_sparse="csr", reset=False)


def _validated(estimator: Any, *data: Any, **options: Any) -> Any:
    """Data to train on. The first X that an estimator sees sets its features."""
    is_first = not hasattr(estimator, "n_features_in_")
    options |= {"accept_sparse": "csr", "dtype": _FLOATS, "reset": is_first}
    return validate_data(estimator, *data, **options)


def checked_training_X(estimator: Any, X: Any) -> Any:
    return X if _needs_no_check(estimator, X) else _validated(estimator, X)


def checked_rows(estimator: Any, given: Rows, **options: Any) -> Rows:
    X, y, weights = given
    if not (_needs_no_check(estimator, X) and _is_plain(y) and y.shape == X.shape[:1]):
        X, y = _validated(estimator, X, y, multi_output=True, **options)
        y = y.toarray() if is_sparse(y) else y
        if y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
    return Rows(X, y, checked_weights(weights, X))


def checked_weights(weights: Any, X: Any) -> Any:
    if weights is None:
        return None
    return _check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)


def given_validation(X_val: Any, y_val: Any, weights: Any) -> Rows | None:
    if X_val is None and y_val is None and weights is None:
        return None
    if X_val is None or y_val is None:
        raise ValueError("A validation set needs both X_val and y_val.")
    return Rows(X_val, y_val, weights)


def hold_out(
    rows: Rows, fraction: float, strata: Array | None, rng: np.random.RandomState
) -> tuple[Array, Rows]:
    """The indices of the rows to train on, and the other rows: scikit-learn's own split."""
    n_rows = rows.X.shape[0]
    n_held = math.ceil(fraction * n_rows)
    problems = []
    if n_held < 2:
        problems.append(f"The validation set is too small: {n_held} of {n_rows} samples.")
    try:
        kept, held = train_test_split(
            np.arange(n_rows), test_size=fraction, stratify=strata, random_state=rng
        )
    except ValueError as error:
        problems.append(f"{str(error).rstrip('.')}.")
    else:
        if rows.weights is not None and not (rows.weights[kept].any() and rows.weights[held].any()):
            problems.append("All training rows or all validation rows have a weight of zero.")
    if problems:
        raise ValueError(
            f"{' '.join(problems)} Change validation_fraction, give more rows or a validation set "
            "of your own (X_val), or set early_stopping=False."
        )
    return kept, rows.take(held)
