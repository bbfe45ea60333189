"""One shape for every table that comes in: named columns of numbers, dates or text."""

from __future__ import annotations

import numbers
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.words import fold, listed

if TYPE_CHECKING:
    import polars as pl

# A column as it arrived: an array of real numbers or of datetime64, or a Polars series of text.
Cells: TypeAlias = "NDArray[Any] | pl.Series"


Mark = Literal[".", ","]


class Spelling(NamedTuple):
    """What is known of how a table writes its numbers and dates."""

    decimal: Mark | None = None
    date_format: str = ""
    separator: str = ""  # between a file's cells


@dataclass(frozen=True)
class Frame:
    """Columns by name. Each is converted only when asked for, so extras cost nothing."""

    names: tuple[str, ...]
    rows: int
    native: Callable[[int], Any]
    named: bool = True  # False when the names are made up from positions
    matrix: NDArray[Any] | None = None  # the whole table, if it came as one numeric array
    spelling: Spelling = Spelling()  # noqa: RUF009 (it is immutable)

    def cells(self, position: int) -> Cells:
        try:
            return as_cells(self.native(position))
        except TypeError as error:
            raise TypeError(f"column {self.names[position]!r}: {error}") from None

    def is_categorical(self, position: int) -> bool:
        """Whether the column's own type says that it holds categories."""
        dtype = str(getattr(self.native(position), "dtype", ""))
        return dtype.startswith(("category", "Categorical", "Enum"))

    def find(self, name: str) -> int | None:
        """The position of a column, by its exact name or else in any spacing and letter case."""
        if name in self._positions:
            return self._positions[name]
        matches = self._folded_positions.get(fold(name), [])
        if len(matches) > 1:
            alike = listed(self.names[i] for i in matches)
            raise ValueError(f"{name!r} could be any of the columns {alike}; rename one")
        return matches[0] if matches else None

    def position(self, name: str) -> int:
        """The position of a column given by name or by 1-based number."""
        found = self.find(name)
        if found is not None:
            return found
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        from difflib import get_close_matches

        close = get_close_matches(name, self.names, n=1)
        guess = f" (did you mean {close[0]!r}?)" if close else ""
        raise ValueError(
            f"there is no column {name!r}{guess}; the columns are {listed(self.names, 30)}"
        )

    def keep_rows(self, rows: NDArray[np.intp]) -> Frame:
        return replace(self, rows=len(rows), native=lambda i: self.native(i)[rows], matrix=None)

    @cached_property
    def _folded_positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            positions.setdefault(fold(name), []).append(i)
        return positions

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}


def as_frame(data: Any) -> Frame:
    """Take a pandas, Polars or Arrow frame, a 2-D array, a list of rows or a dict of columns."""
    if isinstance(data, Frame):
        return data
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if hasattr(data, "toarray"):
        raise TypeError("sparse input is not supported here; pass X.toarray(), or use an MLP")
    if hasattr(data, "columns"):
        return _from_dataframe(data)
    return _from_array(data)


def as_cells(values: Any) -> Cells:
    polars = sys.modules.get("polars")
    if polars and isinstance(values, polars.Series):
        return _from_polars(values)
    array = as_array(values)
    if array.ndim != 1:
        raise TypeError(f"a column must have one dimension, not the shape {array.shape}")
    if array.dtype.kind in "iufM":
        return array
    if array.dtype.kind == "m":
        return np.asarray(array / np.timedelta64(1, "s"))
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported; pass the real and imaginary parts as columns")
    if array.dtype.kind == "O" and (numeric := _as_numbers(array)) is not None:
        return numeric
    import polars as pl

    return pl.Series([spell(value) for value in array.tolist()], dtype=pl.String)


def as_array(values: Any) -> NDArray[Any]:
    """Like `numpy.asarray`, but numbers that share a list with text stay numbers."""
    if isinstance(values, np.ma.MaskedArray):
        kind = float if values.dtype.kind in "iuf" else object
        return np.asarray(np.ma.filled(values.astype(kind), np.nan))
    if hasattr(values, "iloc"):  # pandas' own way is much quicker than NumPy's protocol
        return np.asarray(values.to_numpy())
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)
    return array


def distinct(cells: Cells) -> tuple[list[str], NDArray[np.intp]]:
    """The different cells as text, "" for a gap, and each row's index among them."""
    if len(cells) > 1000 and not isinstance(cells, np.ndarray):
        text = cells.fill_null("")
        return text.unique().sort().to_list(), text.rank("dense").to_numpy().astype(np.intp) - 1
    if isinstance(cells, np.ndarray):
        values, index = np.unique(cells, return_inverse=True)
        return [spell(value) for value in values], index
    seen: dict[str, int] = {}
    rows = [seen.setdefault(word or "", len(seen)) for word in cells.to_list()]
    return list(seen), np.array(rows, dtype=np.intp)


def spell(value: Any) -> str:
    """A cell as a file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, Collection):
        raise TypeError(
            "a cell's argument must be a string, a date or a real number, "
            f"not a {type(value).__name__}"
        )
    if _is_missing(value):
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    return str(value)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _as_numbers(objects: NDArray[Any]) -> NDArray[Any] | None:
    """The objects as a numeric array, if each is a real number or None."""
    kinds = set(map(type, objects.flat))
    if kinds == {int} and all(abs(value) < 2**63 for value in objects.flat):
        return objects.astype(np.int64)
    real = (numbers.Real, Decimal, type(None))
    if bool not in kinds and all(issubclass(kind, real) for kind in kinds):
        return objects.astype(np.float64)
    return None


def _from_polars(series: pl.Series) -> Cells:
    import polars as pl

    dtype = series.dtype
    if dtype == pl.String:
        return series
    if dtype in (pl.Categorical, pl.Enum):
        return series.cast(pl.String)
    if dtype.is_decimal() or dtype == pl.Int128:
        return series.cast(pl.Float64).to_numpy()
    if dtype.is_nested():
        raise TypeError(f"a cell must hold one value, not a {dtype}; unnest or drop the column")
    return as_cells(series.to_numpy())


def _from_mapping(data: Mapping[Any, Any]) -> Frame:
    # A dict of single values is one row.
    columns = [
        [v] if isinstance(v, str | bytes) or not hasattr(v, "__len__") else v for v in data.values()
    ]
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise ValueError(f"all columns must have one length, not {listed(sorted(lengths))}")
    return Frame(_unique(data), max(lengths, default=0), columns.__getitem__)


def _from_dataframe(data: Any) -> Frame:
    import narwhals as nw

    frame = nw.from_native(data, eager_only=True)
    labels, native = frame.columns, frame.to_native()
    names = _unique(labels)
    return Frame(names, len(frame), lambda i: native[labels[i]])


def _from_array(data: Any) -> Frame:
    array = as_array(data)
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2D array of rows and columns, got the shape {array.shape}. "
            "Reshape your data with X.reshape(-1, 1) for one column, or reshape(1, -1) for one row"
        )
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    elif array.dtype.kind == "O" and (numeric := _as_numbers(array)) is not None:
        array = numeric
    matrix = array if array.dtype.kind in "iuf" else None
    return Frame(
        positional_names(array.shape[1]),
        len(array),
        array.T.__getitem__,
        named=False,
        matrix=matrix,
    )


@lru_cache(maxsize=8)
def positional_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(width))


def _unique(labels: Iterable[Any]) -> tuple[str, ...]:
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"more than one column is named {listed(repeated)}; rename them")
    return names
