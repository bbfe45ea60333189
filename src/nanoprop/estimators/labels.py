"""Class labels as a net's targets, its outputs as labels, and the weights of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nanoprop.network.layout import Array


def class_indices(y: Array, classes: Array) -> Array:
    """Each label's place among the sorted classes."""
    try:
        indices = np.searchsorted(classes, y)
        is_known = classes.take(indices, mode="clip") == y
    except TypeError:  # text among numbers, or the reverse
        indices, is_known = np.zeros(len(y), int), np.zeros(len(y), bool)
    if not is_known.all():
        unknown = list(dict.fromkeys(y[~is_known].tolist()))[:10]
        raise ValueError(
            f"`y` has classes not in `self.classes_`: {unknown} are not among {classes}. "
            "Every class must be in the y of fit, or the `classes` of the first partial_fit."
        )
    return indices


def one_hot(indices: Array, n_classes: int) -> Array:
    """A column per class. Two classes share one, which tells the second."""
    first = 0 if n_classes > 2 else 1
    return np.equal(indices[:, None], np.arange(first, max(n_classes, 2)))


def indicators(y: Array, n_classes: int) -> Array:
    """The targets of a multi-label problem."""
    if y.shape[1:] != (n_classes,) or not ((y == 0) | (y == 1)).all():
        raise ValueError(
            f"A multi-label y must hold only 0 and 1, in a column for each of {n_classes} classes. "
            f"This one has shape {y.shape} and the values {np.unique(y)[:10]}."
        )
    return y.astype(bool)


def decide(outputs: Array, activation: str) -> Array:
    """Per row, the index of the likeliest class, or a 0 or 1 for each logistic output."""
    decisions: Array
    decisions = outputs.argmax(axis=1, keepdims=True) if activation == "softmax" else outputs > 0.5
    return decisions.astype(int, copy=False)


def weighted_by_class(
    class_weight: Mapping[Any, float] | str, classes: Array, indices: Array, weights: Array | None
) -> Array:
    """The rows' weights, each times that of its class."""
    if isinstance(class_weight, str):
        totals = np.bincount(indices, weights)
        share = totals.sum() / np.count_nonzero(totals)
        factors = share / np.where(totals > 0, totals, np.inf)
    else:
        factors = _given_factors(class_weight, classes.tolist())
    weighted: Array = factors[indices] if weights is None else factors[indices] * weights
    if not weighted.any():
        raise ValueError("class_weight leaves every row with a weight of zero. Raise one.")
    return weighted


def _given_factors(class_weight: Mapping[Any, float], labels: list[Any]) -> Array:
    # A fold may lack a class. But a stray key beside a class without one is a misspelling.
    strays = [key for key in class_weight if key not in labels]
    missing = [label for label in labels if label not in class_weight]
    if strays and missing:
        raise ValueError(
            f"The classes, {missing}, are not in class_weight, whose keys {strays} are no classes. "
            "Spell the keys as y does."
        )
    factors = np.array([class_weight.get(label, 1) for label in labels], dtype=np.float64)
    if not (np.isfinite(factors).all() and factors.min() >= 0):
        raise ValueError(f"class_weight must be finite and not negative, not {class_weight}.")
    return factors
