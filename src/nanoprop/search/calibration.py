"""Turning the nets' averaged outputs into probabilities and values that mean what they say."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from nanoprop.model.decoding import LEAST_PROBABILITY, Decoding
from nanoprop.search.problem import Targets
from nanoprop.tables.encoding import Affine, Clip, Features, Floats, floats

_MAX_CELLS = 400_000
_FLOOR = 0.01  # of a class's share: below that, the nets' outputs are noise
_LEAST_SLOPE = 0.05
_PRIOR = 2.0  # how firmly the fit holds to the nets' own probabilities, in units of log loss


def shrinkage(
    outputs: Floats, values: NDArray[Any], weights: NDArray[Any] | None, wild: float
) -> tuple[Floats, Floats]:
    """Slopes and offsets that pull each output to its mean, as far as it only followed noise."""
    means = np.average(outputs, axis=0, weights=weights)
    claims, misses = outputs - means, (values - outputs).clip(-wild, wild)
    excess = -np.average(claims * misses, axis=0, weights=weights)
    variances = np.average(claims * claims, axis=0, weights=weights)
    pulls = (excess / np.maximum(variances, 1e-30)).clip(0, 1 - _LEAST_SLOPE)
    return 1 - pulls, pulls * means


def calibrate(
    outputs: Floats, codes: NDArray[Any], weights: NDArray[Any] | None, targets: Targets
) -> Decoding:
    """Undo the label smoothing, then fit a sharpness and a bias per class by held-out log loss."""
    stride = slice(None, None, 1 + outputs.size // _MAX_CELLS)
    shares = np.maximum(targets.centres, LEAST_PROBABILITY)
    classes, ones = tuple(range(len(shares))), np.ones(len(shares))
    unsmoothing = (
        Affine(floats(targets.smoothing * shares), floats(ones / (1 - targets.smoothing))),
        Clip(floats(_FLOOR * shares), floats(ones)),
    )
    priors = np.log(shares)
    evidence = np.log(Features(classes, unsmoothing)(outputs[stride].T).T) - priors
    truth = np.eye(len(priors))[codes[stride]]
    row_weights = np.ones((len(truth), 1)) if weights is None else weights[stride, None]

    def loss_and_gradient(x: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax((1 + x[0]) * evidence + priors + x[1:], axis=1)
        errors = row_weights * (np.exp(log_chances) - truth)
        loss = -(row_weights * truth * log_chances).sum() + _PRIOR / 2 * (x * x).sum()
        gradient = np.append((errors * evidence).sum(), errors.sum(axis=0)) + _PRIOR * x
        return loss / len(truth), gradient / len(truth)

    bounds = [(-1.0, None)] + [(None, None)] * len(priors)
    x = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    sharpening = Decoding.calibrated(1 + x[0], x[1:] - x[0] * priors).features.steps
    return Decoding(Features(classes, (*unsmoothing, *sharpening)), softmax=True)
