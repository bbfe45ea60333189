"""How well predictions match the truth: the figures of fit, evaluate and the report."""

from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from nanoprop.model.decoding import LEAST_PROBABILITY
from nanoprop.tables.encoding import Floats

Codes = NDArray[np.integer[Any]]
Cells = tuple[tuple[int, int, int], ...]  # (actual, predicted, rows) for each pair that occurs

GRID = 64  # predicted against actual is kept as counts on a grid, never as the rows' values
_CONFIDENCE_BINS = 10


class Scores(msgspec.Struct, frozen=True, kw_only=True):
    """One target's figures, and the counts that the report draws."""

    target: str
    metric: Literal["accuracy", "rmse"]
    score: float
    baseline: float  # the score of always guessing the commonest class, or the mean
    metrics: dict[str, float | None]  # None where the rows do not define one
    cells: Cells = ()  # of class codes, or of places on the grid
    span: tuple[float, float] = (0.0, 1.0)  # the values at the grid's two ends
    reliability: tuple[tuple[float, float, int], ...] = ()  # (claimed, observed, rows) per bin


def score_classes(
    target: str, actual: Codes, probabilities: Floats, *, chosen: Codes, weights: Floats
) -> Scores:
    """Score class codes. A negative code is a class that the model never saw, and is a miss."""
    known = actual >= 0
    n_classes = probabilities.shape[1]
    class_totals = np.bincount(actual[known], weights[known], n_classes)
    hits = chosen == actual
    class_hits = np.bincount(actual[hits], weights[hits], n_classes)
    present = np.flatnonzero(class_totals)
    unseen_total = weights[~known].sum()
    recalls = class_hits[present] / class_totals[present]
    given = np.where(known, probabilities[np.arange(len(actual)), np.maximum(actual, 0)], 0)
    log_loss = np.average(-np.log(np.maximum(given, LEAST_PROBABILITY)), weights=weights)
    n_present = len(present) + int(unseen_total > 0)
    auc = None
    if n_present > 1:
        auc = float(np.mean([_auc(actual == k, probabilities[:, k], weights) for k in present]))
    if n_classes == 2:
        reliability = _reliability(probabilities[:, 1], actual == 1, weights)
    else:
        likeliest = probabilities.argmax(axis=1)
        reliability = _reliability(probabilities.max(axis=1), actual == likeliest, weights)
    return Scores(
        target=target,
        metric="accuracy",
        score=float(np.average(hits, weights=weights)),
        baseline=float(class_totals.max() / weights.sum()),
        metrics={
            "auc": auc,
            "log_loss": float(log_loss),
            "balanced_accuracy": float(recalls.sum() / n_present),
        },
        cells=_count_pairs(actual[known], chosen[known], n_classes),
        reliability=reliability,
    )


def score_values(target: str, actual: Floats, predicted: Floats, *, weights: Floats) -> Scores:
    """Score real values."""
    errors = actual - predicted
    squared_error = np.average(errors**2, weights=weights)
    shifted = actual - actual[0]  # so that a constant target has a variance of exactly 0
    variance = np.average((shifted - np.average(shifted, weights=weights)) ** 2, weights=weights)
    cells, span = _on_grid(np.stack([actual, predicted]))
    return Scores(
        target=target,
        metric="rmse",
        score=float(np.sqrt(squared_error)),
        baseline=float(np.sqrt(variance)),
        metrics={
            "rmse": float(np.sqrt(squared_error)),
            "mae": float(np.average(np.abs(errors), weights=weights)),
            "r2": float(1 - squared_error / variance) if variance else None,
        },
        cells=cells,
        span=span,
    )


def _on_grid(pairs: Floats) -> tuple[Cells, tuple[float, float]]:
    """Count (2, rows) pairs on a grid, but for outliers that would squeeze the rest into a cell."""
    low, high = np.quantile(pairs, 0.02, method="lower"), np.quantile(pairs, 0.98, method="higher")
    reach = 2 * (high - low) or np.inf
    pairs = pairs[:, ((low - reach <= pairs) & (pairs <= high + reach)).all(axis=0)]
    low, high = pairs.min(), pairs.max()
    places = np.minimum((pairs - low) / (high - low or 1) * GRID, GRID - 1).astype(np.intp)
    return _count_pairs(places[0], places[1], GRID), (float(low), float(high))


def _auc(positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    _, ranks = np.unique(scores, return_inverse=True)
    positives = np.bincount(ranks, weights * positive)
    negatives = np.bincount(ranks, weights * ~positive)
    beaten = np.cumsum(negatives) - negatives / 2
    return float((positives * beaten).sum() / (positives.sum() * negatives.sum()))


def _reliability(
    claimed: Floats, happened: NDArray[np.bool_], weights: Floats
) -> tuple[tuple[float, float, int], ...]:
    bins = np.clip(claimed * _CONFIDENCE_BINS, 0, _CONFIDENCE_BINS - 1).astype(np.intp)
    totals = np.bincount(bins, weights)
    claims, outcomes = np.bincount(bins, weights * claimed), np.bincount(bins, weights * happened)
    counts = np.bincount(bins)
    return tuple(
        (float(claims[i] / totals[i]), float(outcomes[i] / totals[i]), int(counts[i]))
        for i in np.flatnonzero(totals)
    )


def _count_pairs(actual: Codes, predicted: Codes, size: int) -> Cells:
    pairs, counts = np.unique(actual.astype(np.int64) * size + predicted, return_counts=True)
    return tuple(
        (pair // size, pair % size, count)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True)
    )
