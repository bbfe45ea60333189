"""From the members' summed outputs to calibrated probabilities or real-scale values."""

from __future__ import annotations

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from nanoprop.tables.encoding import Affine, Clip, Features, Floats, Log, floats

LEAST_PROBABILITY = 1e-12  # keeps a logarithm finite


class Decoding(msgspec.Struct, frozen=True):
    """The encoding's steps, run on the nets' outputs, and then a softmax if asked for."""

    features: Features
    softmax: bool = False

    @classmethod
    def unchanged(cls, n_outputs: int) -> Decoding:
        return cls(Features(tuple(range(n_outputs))))

    @classmethod
    def rescaled(cls, centres: ArrayLike, scales: ArrayLike) -> Decoding:
        """centre + scale × output, for each target."""
        factors = floats(scales)
        zeros, ones = (0.0,) * len(factors), (1.0,) * len(factors)
        steps = (Affine(zeros, factors), Affine(floats(np.negative(centres)), ones))
        return cls(Features(tuple(range(len(factors))), steps))

    @classmethod
    def calibrated(cls, sharpness: float, biases: ArrayLike) -> Decoding:
        """Probabilities in proportion to exp(sharpness × log p + bias), with a bias per class."""
        shifts = floats(np.negative(biases))
        n = len(shifts)
        steps = (
            Clip((LEAST_PROBABILITY,) * n, (1.0,) * n),
            Log(),
            Affine((0.0,) * n, (float(sharpness),) * n),
            Affine(shifts, (1.0,) * n),
        )
        return cls(Features(tuple(range(n)), steps), softmax=True)

    @classmethod
    def two_classes(cls) -> Decoding:
        """(1 − p, p) from the single output p."""
        return cls(Features((0, 0), (Affine((1.0, 0.0), (-1.0, 1.0)),)))

    @property
    def width(self) -> int:
        return len(self.features.columns)

    def apply(self, outputs: ArrayLike) -> Floats:
        """From (rows, net outputs) to (rows, width)."""
        values = self.features(np.asarray(outputs, float).T)
        if self.softmax:
            values = np.exp(values - values.max(axis=0))
            values /= values.cumsum(axis=0)[-1]  # `sum` would order its terms by the block's shape
        return values.T
