"""From parsed columns to the matrix that a net reads.

An encoding is data. Every step works on one number at a time, so NumPy, ONNX and C each need one
line for it. A feature may read the same column as its neighbours, which is all that ramps,
one-hot codes and seasons need.

The steps' tags and fields are part of the model file's format.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from nanoprop.memory import require_memory

Floats = NDArray[np.float64]
Columns = Sequence[NDArray[Any]] | NDArray[Any]  # a 1-D array per input, or (inputs, rows)

SATURATED = 1e9  # past this many limits a soft clip is flat, and squaring more could overflow
_BLOCK_VALUES = 2**17


class _Step(msgspec.Struct, frozen=True, dict=True, tag_field="step"):
    """A function of one number. Each field holds a constant per feature."""

    @cached_property
    def constants(self) -> tuple[Floats, ...]:
        """The fields, shaped to broadcast over a (features, rows) block."""
        return tuple(np.array(field, float)[:, None] for field in msgspec.structs.astuple(self))


class Fill(_Step, frozen=True, tag="fill"):
    """A gap becomes the given value."""

    values: tuple[float, ...]

    def __call__(self, x: Floats) -> Floats:
        return np.where(np.isnan(x), self.constants[0], x)


class Flag(_Step, frozen=True, tag="flag"):
    """1 for a gap, else 0."""

    def __call__(self, x: Floats) -> Floats:
        return np.isnan(x).astype(float)


class Equals(_Step, frozen=True, tag="equals"):
    """1 for the given value, else 0."""

    values: tuple[float, ...]

    def __call__(self, x: Floats) -> Floats:
        return np.equal(x, self.constants[0]).astype(float)


class Lookup(_Step, frozen=True, tag="lookup"):
    """Entry number x of a table that the features share. A gap reads the first."""

    table: tuple[float, ...]

    def __call__(self, x: Floats) -> Floats:
        positions = np.fmin(np.fmax(x, 0), len(self.table) - 1).astype(np.intp)
        return self.constants[0].take(positions)


class Affine(_Step, frozen=True, tag="affine"):
    """(x − centre) × factor. Subtracting first keeps the small differences of large values."""

    centres: tuple[float, ...]
    factors: tuple[float, ...]

    def __call__(self, x: Floats) -> Floats:
        centres, factors = self.constants
        return (x - centres) * factors


class Clip(_Step, frozen=True, tag="clip"):
    """x, held between low and high."""

    lows: tuple[float, ...]
    highs: tuple[float, ...]

    def __call__(self, x: Floats) -> Floats:
        lows, highs = self.constants
        return np.minimum(np.maximum(x, lows), highs)


class SoftClip(_Step, frozen=True, tag="soft_clip"):
    """x / √(1 + (x / limit)²): nearly x around zero, and never beyond ±limit."""

    limits: tuple[float, ...]

    def __call__(self, x: Floats) -> Floats:
        limits = self.constants[0]
        ratio: Floats = (x / limits).clip(-SATURATED, SATURATED)
        return limits * ratio / np.sqrt(1 + ratio * ratio)


class Sine(_Step, frozen=True, tag="sine"):
    """sin(2πx): x counts turns."""

    def __call__(self, x: Floats) -> Floats:
        return np.sin(math.tau * (x - np.floor(x)))


class Log(_Step, frozen=True, tag="log"):
    """The natural logarithm. Put a Clip before it."""

    def __call__(self, x: Floats) -> Floats:
        return np.log(x)


Step = Fill | Flag | Equals | Lookup | Affine | Clip | SoftClip | Sine | Log


class Features(msgspec.Struct, frozen=True, dict=True):
    """Features that take the same steps: feature i starts as input number `columns[i]`."""

    columns: tuple[int, ...]
    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        if min(self.columns, default=0) < 0:
            raise ValueError("A feature's column index is negative.")
        for step in self.steps:
            for constants in step.constants:
                needed = max(1, len(constants)) if isinstance(step, Lookup) else len(self.columns)
                if len(constants) != needed or not np.isfinite(constants).all():
                    raise ValueError(f"{type(step).__name__} needs a finite constant per feature.")

    @cached_property
    def _indices(self) -> NDArray[np.intp]:
        return np.array(self.columns, np.intp)

    def __call__(self, block: Floats) -> Floats:
        """From (inputs, rows) to (features, rows)."""
        values = block.take(self._indices, axis=0)
        for step in self.steps:
            values = step(values)
        return values


class Encoding(msgspec.Struct, frozen=True):
    """Groups of features, side by side."""

    groups: tuple[Features, ...]

    @property
    def width(self) -> int:
        return sum(len(group.columns) for group in self.groups)

    def apply(self, columns: Columns, rows: NDArray[np.intp] | None = None) -> NDArray[np.float32]:
        """The (rows, width) matrix for a schema's parsed columns, or for the given rows of them."""
        n_rows = len(columns[0] if rows is None else rows)
        require_memory(4 * n_rows * self.width, f"A matrix of {n_rows:,} × {self.width:,} inputs")
        matrix = np.empty((n_rows, self.width), np.float32)
        for part in row_blocks(n_rows, max(self.width, len(columns))):
            matrix[part] = self.encode(stack(columns, part if rows is None else rows[part]))
        return matrix

    def encode(self, block: Floats, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """The (rows, width) matrix for one block from `stack`."""
        matrix = np.empty((block.shape[1], self.width), dtype)
        start = 0
        for group in self.groups:
            stop = start + len(group.columns)
            matrix[:, start:stop] = group(block).T
            start = stop
        return matrix


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows short enough that `width` values for each stay in the processor's cache."""
    length = max(64, _BLOCK_VALUES // max(width, 1))
    return (slice(start, start + length) for start in range(0, n_rows, length))


def stack(columns: Columns, rows: slice | NDArray[np.intp]) -> Floats:
    """Some rows of the parsed columns, as one (inputs, rows) block."""
    if isinstance(columns, np.ndarray):
        return np.ascontiguousarray(columns[:, rows], float)
    return np.array([column[rows] for column in columns], float)


def floats(values: ArrayLike) -> tuple[float, ...]:
    """Constants in the form that steps hold them."""
    return tuple(np.asarray(values, float).ravel().tolist())


def gap_flags(columns: Iterable[int]) -> Features:
    """A feature per column that is 1 where it has a gap."""
    return Features(tuple(map(int, columns)), (Flag(),))


def one_hot(codes: Iterable[tuple[int, int]]) -> Features:
    """A feature per (column, code) that is 1 where the column holds that code."""
    pairs = list(codes)
    columns = tuple(int(column) for column, _ in pairs)
    return Features(columns, (Equals(floats([code for _, code in pairs])),))


def embedding(column: int, vectors: ArrayLike, *, first_code: int) -> Features:
    """Features that hold row `code − first_code` of `vectors`, which is (codes, features)."""
    table = np.asarray(vectors, float)
    n_codes, width = table.shape
    positions = Affine(floats(first_code - n_codes * np.arange(width)), (1.0,) * width)
    return Features((int(column),) * width, (positions, Lookup(floats(table.T))))


def ramps(spans: Iterable[tuple[int, float, float, float]]) -> Features:
    """A feature per (column, fill, low, high) that climbs from 0 at low to 1 at high."""
    columns, fills, lows, highs = np.array(list(spans), float).reshape(-1, 4).T
    climb = Affine(floats(lows), floats(1 / (highs - lows)))
    level_off = Clip((0.0,) * len(columns), (1.0,) * len(columns))
    return Features(tuple(map(int, columns)), (Fill(floats(fills)), climb, level_off))


def seasons(cycles: Iterable[tuple[int, float]]) -> Features:
    """A sine and a cosine per (column, period). Both are 0 for a gap."""
    columns, periods = np.array(list(cycles), float).reshape(-1, 2).repeat(2, axis=0).T
    quarter_turn = np.arange(len(columns)) % 2 / 4
    turns = Affine(floats(-periods * quarter_turn), floats(1 / periods))
    return Features(tuple(map(int, columns)), (turns, Fill((0.0,) * len(columns)), Sine()))
