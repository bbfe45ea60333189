"""Prediction intervals from held-out residuals (conformal prediction, Lei et al. 2018)."""

from __future__ import annotations

import msgspec
import numpy as np

from nanoprop.tables.encoding import Floats, floats

_MAX_BANDS = 16
_ROWS_PER_BAND = 50
_MAX_QUANTILES = 1999


class Interval(msgspec.Struct, frozen=True):
    """How far one target strays from its prediction.

    The typical error is `spreads[i]` where the prediction is `predictions[i]`, so a dear house
    gets a wider interval than a cheap one. `residuals` are in units of that spread and sorted:
    a new row's is equally likely to fall in each of the gaps around them.
    """

    predictions: tuple[float, ...]
    spreads: tuple[float, ...]
    residuals: tuple[float, ...]

    def __post_init__(self) -> None:
        if not (self.residuals and self.spreads and len(self.spreads) == len(self.predictions)):
            raise ValueError("An interval needs residuals, and a spread for each prediction.")

    @classmethod
    def fit(cls, actual: Floats, predicted: Floats) -> Interval:
        """Calibrate on one target's values and their held-out predictions."""
        errors = actual - predicted
        predictions, spreads = _spreads(predicted, np.abs(errors))
        residuals = np.sort(errors / np.interp(predicted, predictions, spreads))
        if len(residuals) > _MAX_QUANTILES:
            residuals = np.quantile(residuals, np.linspace(0, 1, _MAX_QUANTILES + 2)[1:-1])
        return cls(floats(predictions), floats(spreads), floats(residuals))

    @property
    def greatest_coverage(self) -> float:
        return len(self.residuals) / (len(self.residuals) + 1)

    def around(self, predicted: Floats, coverage: float) -> tuple[Floats, Floats]:
        """Lower and upper bounds that hold `coverage` of new rows, and the prediction itself."""
        gaps_outside = int((len(self.residuals) + 1) * (1 - coverage) + 1e-9)
        if gaps_outside == 0:
            raise ValueError(
                f"The held-out rows support a coverage of at most {self.greatest_coverage:.4g}, "
                f"not {coverage:g}. Ask for less, or fit on more rows."
            )
        if tail := gaps_outside // 2:
            below, above = min(self.residuals[tail - 1], 0), max(self.residuals[-tail], 0)
        else:  # too few to share between the two tails
            above = max(-self.residuals[0], self.residuals[-1])
            below = -above
        spread = np.interp(predicted, self.predictions, self.spreads)
        return predicted + below * spread, predicted + above * spread


def _spreads(predicted: Floats, misses: Floats) -> tuple[Floats, Floats]:
    """Predictions in ascending order, and the mean miss around each."""
    n_bands = min(max(len(misses) // _ROWS_PER_BAND, 1), _MAX_BANDS)
    bands = np.array_split(np.argsort(predicted, kind="stable"), n_bands)
    centres = np.maximum.accumulate([predicted[band].mean() for band in bands])  # despite rounding
    spreads = np.maximum([misses[band].mean() for band in bands], misses.mean() / 100 or 1.0)

    def continued(band: int, end: float) -> float:
        """Errors that grow towards an outer band go on growing as far as the last prediction."""
        distance = centres[band] - centres.mean()
        slope = (spreads[band] - spreads.mean()) / distance if distance else 0
        return float(spreads[band] + max(slope * (end - centres[band]), 0))

    low, high = min(predicted.min(), centres[0]), max(predicted.max(), centres[-1])
    return np.r_[low, centres, high], np.r_[continued(0, low), spreads, continued(-1, high)]
