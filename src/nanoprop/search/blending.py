"""Which trials to average, and with what weights (Caruana et al., 2004).

A blend's residual is the blend of its trials' residuals, so its squared error follows from their
products with each other, however many rows there are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.encoding import Floats, row_blocks

_PICKS = 20
_LEAST_SHARE = 0.15  # of the heaviest trial's
_CROSS_FITS = 5


@dataclass(frozen=True)
class Blender:
    """Chooses among trials that cost `sizes` parameters each."""

    sizes: Sequence[int]
    max_parameters: float = math.inf
    single: bool = False

    def weights(self, products: Floats) -> Floats:
        """Add whichever trial helps most, again and again. A trial may be picked many times."""
        sizes = np.array(self.sizes)
        picks = np.zeros(len(sizes))
        for _ in range(1 if self.single else _PICKS):
            added_error = 2 * (products * picks).sum(axis=1) + products.diagonal()
            room = self.max_parameters - sizes[picks > 0].sum()
            added_error[(picks == 0) & (sizes > room)] = np.inf
            picks[added_error.argmin()] += 1
        return picks / float(picks.sum())

    def cross_fit(
        self, residuals: Sequence[NDArray[Any]], outputs: Sequence[NDArray[Any]]
    ) -> Floats:
        """Blended held-out outputs for which no row helped to choose its own blend."""
        bounds = np.linspace(0, len(outputs[0]), _CROSS_FITS + 1).astype(int)
        parts = [slice(start, stop) for start, stop in pairwise(bounds)]
        products = [products_of([residual[part] for residual in residuals]) for part in parts]
        total = np.sum(products, axis=0)
        blended = np.zeros(outputs[0].shape)
        for part, own in zip(parts, products, strict=True):
            for weight, output in zip(self.weights(total - own), outputs, strict=True):
                blended[part] += weight * output[part]
        return blended


def pruned(weights: Floats) -> Floats:
    """The weights without those too light to be worth a net."""
    kept = np.where(weights < weights.max() * _LEAST_SHARE, 0, weights)
    return kept / float(kept.sum())


def products_of(residuals: Sequence[NDArray[Any]]) -> Floats:
    """The sum over rows of each trial's residual times each other's."""
    products = np.zeros((len(residuals), len(residuals)))
    n_rows, width = residuals[0].shape
    for part in row_blocks(n_rows, width * len(residuals)):
        block = np.array([residual[part].ravel() for residual in residuals], float)
        products += np.einsum("ik,jk->ij", block, block)  # BLAS's sums vary with its threads
    return products
