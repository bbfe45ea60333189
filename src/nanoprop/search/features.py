"""The encodings that a search chooses among, with constants measured on the training table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nanoprop.search.options import TrainingTable
from nanoprop.tables.columns import UNSEEN
from nanoprop.tables.encoding import (
    Affine,
    Clip,
    Encoding,
    Features,
    Fill,
    Floats,
    Sine,
    SoftClip,
    embedding,
    floats,
    gap_flags,
    one_hot,
    ramps,
    seasons,
)


class Detail(NamedTuple):
    """What each number gets beside its scaled value, and the most for all numbers together."""

    ramps: int = 0
    waves: int = 0
    most: int = 0


ENCODINGS = {
    "plain": Detail(),
    "ramps": Detail(ramps=12, most=192),
    "fine_ramps": Detail(ramps=24, most=320),
    "finest_ramps": Detail(ramps=64, most=640),
    "waves": Detail(waves=4, most=128),
    "ramps_and_waves": Detail(ramps=12, waves=5, most=384),
}

_SOFT_LIMIT = 3.0
_RAMP_HEIGHT = 0.7
_WAVE_HEIGHT = 0.3
_SLOWEST_WAVE = 0.16  # turns per spread; each further wave is twice as fast
_GRID = 240  # quantiles kept of each number

_MATRIX_CELLS = 2**25  # ramps, waves and one-hot codes may not grow a matrix beyond this
_ONE_HOT_WIDTHS = (64, 1024)  # what all categories together may take at least, and at most
_CODE_WIDTH = 12
_LEAST_ROWS = 3  # a feature for a rarer level or gap would only serve to learn its rows by heart
_FEW_ROWS = 256  # but a table this small may be exact, and then every row counts

_YEAR = 365.2425
_SEASONS = (_YEAR, 7.0, 1.0)  # days
_HARMONICS = (1, 2, 3)


@dataclass(frozen=True)
class Number:
    """A summary of a column of numbers or dates."""

    column: int
    median: float
    centre: float
    spread: float
    gaps: int
    quantiles: Floats
    marks: Floats  # where ramps may start and end, from the least value to the greatest

    @classmethod
    def measure(cls, column: int, values: NDArray[Any]) -> Number:
        known = values[~np.isnan(values)].astype(float)
        gaps = len(values) - len(known)
        known = np.sort(known) if len(known) else np.zeros(1)
        quantiles = known[((np.arange(_GRID) + 0.5) / _GRID * len(known)).astype(int)]
        # The root leaves marks for the rest of a column that is mostly one value, such as zero.
        distinct, counts = np.unique(known, return_counts=True)
        mass = np.sqrt(counts).cumsum()
        marks = distinct[np.searchsorted(mass, np.linspace(0, mass[-1], _GRID + 1))]
        centre, spread = centre_and_spread(_without_tails(known, quantiles))
        return cls(column, quantiles[_GRID // 2], centre, spread, gaps, quantiles, marks)

    @property
    def n_values(self) -> int:
        return len(np.unique(self.marks))

    def knots(self, n_ramps: int) -> Floats:
        """The ends of the ramps. A column with few values gets a ramp from each to the next."""
        if self.n_values <= n_ramps + 1:
            return np.unique(self.marks)
        return np.unique(self.marks[np.linspace(0, _GRID, n_ramps + 1).astype(int)])


def centre_and_spread(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation, free of overflow. A constant has a spread of 1."""
    reach = np.abs(values - values[0]).max()
    if reach < 1e-300:
        return float(values[0]), 1.0
    scaled = (values - values[0]) / reach
    return float(values[0] + scaled.mean() * reach), float(scaled.std() * reach)


def _without_tails(known: Floats, quantiles: Floats) -> Floats:
    low, lower, upper, high = np.quantile(quantiles, [0.02, 0.25, 0.75, 0.98])
    if upper > lower:
        fence = 3 * (upper - lower)
        low, high = max(low, lower - fence), min(high, upper + fence)
    return known.clip(low, high) if high > low else known


def measure_numbers(table: TrainingTable) -> list[Number]:
    return [
        Number.measure(column, table.columns[column][table.rows])
        for column, described in enumerate(table.schema.inputs)
        if described.kind != "category"
    ]


def make_encodings(table: TrainingTable, numbers: Sequence[Number]) -> dict[str, Encoding]:
    """An encoding for each name. Where there is no room for detail, some are equal."""
    room = _MATRIX_CELLS // len(table.y)
    least = 1 if len(table.rows) <= _FEW_ROWS else _LEAST_ROWS
    plain = [
        _scaled(numbers),
        gap_flags(number.column for number in numbers if number.gaps >= least),
        seasons(_cycles(table, numbers)),
        *_categories(table, room, least),
    ]
    room -= Encoding(tuple(plain)).width
    encodings = {}
    for name, detail in ENCODINGS.items():
        groups = [*plain, *_details(numbers, detail, min(detail.most, room))]
        encodings[name] = Encoding(tuple(group for group in groups if group.columns))
    return encodings


def _scaled(numbers: Sequence[Number]) -> Features:
    steps = (
        Fill(floats([number.median for number in numbers])),
        Affine(
            floats([number.centre for number in numbers]),
            floats([1 / number.spread for number in numbers]),
        ),
        SoftClip((_SOFT_LIMIT,) * len(numbers)),
    )
    return Features(tuple(number.column for number in numbers), steps)


def _details(numbers: Sequence[Number], detail: Detail, room: int) -> list[Features]:
    """As much of the detail as fits in `room` features."""
    graded = [(number, number.n_values) for number in numbers if number.n_values > 2]
    smooth = [number for number, n_values in graded if n_values > 4]
    for share in np.linspace(1, 1 / 8, 22):
        n_ramps, n_waves = round(detail.ramps * share), round(detail.waves * share)
        n_ramps = n_ramps if n_ramps > 1 else 0
        width = sum(min(n_ramps, n_values - 1) for _, n_values in graded)
        if width + 2 * n_waves * len(smooth) <= room:
            return [_ramps([number for number, _ in graded], n_ramps), _waves(smooth, n_waves)]
    return []


def _ramps(numbers: Sequence[Number], n_ramps: int) -> Features:
    """Piecewise linear codes (Gorishniy et al., 2022), which make thresholds easy to learn."""
    spans, means = [], []
    for number in numbers:
        knots = number.knots(n_ramps)
        for low, high in pairwise(knots):
            if high - low > 1e-300:
                spans.append((number.column, number.median, low, high))
                means.append(np.mean(number.quantiles.clip(low, high) - low) / (high - low))
    climbing = ramps(spans)
    centred = Affine(floats(means), (_RAMP_HEIGHT,) * len(means))
    return Features(climbing.columns, (*climbing.steps, centred))


def _waves(numbers: Sequence[Number], n_waves: int) -> Features:
    """Sines and cosines, which tell near values from far ones. They stop at the range's ends."""
    waves = [
        (number, _SLOWEST_WAVE * 2**octave / number.spread, phase)
        for number in numbers
        for octave in range(n_waves)
        for phase in (0.0, 0.25)
    ]
    steps = (
        Fill(floats([number.median for number, _, _ in waves])),
        Clip(
            floats([number.marks[0] for number, _, _ in waves]),
            floats([number.marks[-1] for number, _, _ in waves]),
        ),
        Affine(
            floats([number.centre - phase / pace for number, pace, phase in waves]),
            floats([pace for _, pace, _ in waves]),
        ),
        Sine(),
        Affine((0.0,) * len(waves), (_WAVE_HEIGHT,) * len(waves)),
    )
    return Features(tuple(number.column for number, _, _ in waves), steps)


def _cycles(table: TrainingTable, numbers: Sequence[Number]) -> Iterator[tuple[int, float]]:
    """The year, week and day of each date column that spans them and varies within them."""
    for number in numbers:
        if table.schema.inputs[number.column].kind != "date":
            continue
        for period in _SEASONS:
            if np.ptp(number.marks) >= period and np.ptp(number.marks % period) > 1e-6:
                yield from ((number.column, period / harmonic) for harmonic in _HARMONICS)


def _categories(table: TrainingTable, room: int, least: int) -> list[Features]:
    """One-hot codes for the commonest levels. If others are left over, short random codes."""
    levels = []
    for column, described in enumerate(table.schema.inputs):
        if described.kind == "category":
            counts = np.bincount(table.columns[column][table.rows] - UNSEEN)
            common = np.flatnonzero(counts >= min(least, counts.max()))
            levels += [(-counts[level], column, int(level) + UNSEEN) for level in common]
    levels.sort()
    n_columns = len({column for _, column, _ in levels})
    width = max(int(np.clip(room // 2, *_ONE_HOT_WIDTHS)), 2 * n_columns)
    left_over: dict[int, list[int]] = {}
    for _, column, code in levels[width:]:
        left_over.setdefault(column, []).append(code)
    chosen = [(column, code) for _, column, code in levels[:width]]
    coded = []
    for column, codes in sorted(left_over.items()):
        if len(codes) <= _CODE_WIDTH:
            chosen += [(column, code) for code in codes]
            continue
        vectors = np.zeros((len(table.schema.inputs[column].levels) - UNSEEN, _CODE_WIDTH))
        draws = np.random.default_rng(column).choice([-0.5, 0.5], (len(codes), _CODE_WIDTH))
        vectors[np.array(codes) - UNSEEN] = draws
        coded.append(embedding(column, vectors, first_code=UNSEEN))
    return [one_hot(sorted(chosen)), *coded]
