"""The picture that a demo's `--plot` writes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from nanoprop.extras import require_extra
from nanoprop.storage import StrPath, atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def plot_format(path: StrPath) -> str:
    """The format that `path` asks for. Call it before training, to refuse what cannot be drawn."""
    require_extra("report", "Plotting", "matplotlib")
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise ValueError(f"Cannot tell what to draw in {path}: end its name in .png, .svg or .pdf.")
    return suffix


def plot_demo(path: StrPath, errors: ArrayLike, codes: ArrayLike | None = None) -> None:
    """Draw the error after each epoch and, if given, the (patterns, code units) codes."""
    file_format = plot_format(path)
    from matplotlib.figure import Figure

    panels = 1 if codes is None else 2
    figure = Figure(figsize=(3 + 3 * panels, 4), dpi=120, layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False, width_ratios=[3, 2][:panels])[0]
    _draw_errors(axes[0], np.asarray(errors))
    if codes is not None:
        _draw_codes(axes[1], np.asarray(codes))
    with atomic_write(path) as file:
        figure.savefig(file, format=file_format)


def _draw_errors(axes: Axes, errors: np.ndarray) -> None:
    axes.plot(np.arange(1, len(errors) + 1), errors, marker="o" if len(errors) == 1 else "")
    if (errors > 0).any():
        axes.set(xscale="log", yscale="log")
    axes.set(title="Error", xlabel="epoch")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_codes(axes: Axes, codes: np.ndarray) -> None:
    n_patterns, n_units = codes.shape
    from_one = (0.5, n_units + 0.5, n_patterns + 0.5, 0.5)
    image = axes.imshow(
        codes, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=from_one
    )
    axes.locator_params(integer=True, min_n_ticks=1)
    axes.set(title="Codes", xlabel="hidden unit", ylabel="pattern")
    axes.figure.colorbar(image, label="output")
