"""The report's charts, as inline SVG whose colours follow the page's.

Users' text never enters a chart: the page sets it in HTML, where it is escaped and can wrap.
"""

import io
import re
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import pairwise
from typing import Concatenate, ParamSpec

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from nanoprop.model.intervals import Interval
from nanoprop.model.member import Member
from nanoprop.model.metrics import GRID, Scores
from nanoprop.model.record import Curve, Trial

P = ParamSpec("P")

# Stand-ins that become the style sheet's variables of the same names.
_COLOURS = {"accent": "#0000f1", "second": "#0000f2", "muted": "#0000f3", "line": "#0000f4"}
ACCENT, SECOND, MUTED, LINE = _COLOURS.values()

_STYLE = {
    "figure.figsize": (4.6, 3.3),
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "svg.fonttype": "none",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], MUTED),
    **dict.fromkeys(["grid.color", "axes.edgecolor"], LINE),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "axes.spines.left"], False),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 0),
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_MOST_CURVES = 10
_MOST_UNITS = 9


def _chart(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, Markup]:
    """Turn a function that draws on axes into one that returns SVG."""

    @wraps(draw)
    def as_svg(*arguments: P.args, **keywords: P.kwargs) -> Markup:
        text = io.StringIO()
        with matplotlib.style.context(["default", _STYLE, {"svg.hashsalt": draw.__name__}]):
            figure = Figure()
            draw(figure.subplots(), *arguments, **keywords)
            figure.savefig(text, format="svg", transparent=True, metadata=_NO_METADATA)
        opening = r'(?s)^.*?<svg [^>]*(viewBox="[^"]*")[^>]*>'
        svg = re.sub(opening, r'<svg class="chart" role="img" \1>', text.getvalue())
        svg = re.sub(r' id="[\w.]+_\d+"', "", svg)  # every chart numbers its parts from 1
        for name, stand_in in _COLOURS.items():
            svg = svg.replace(f": {stand_in}", f": var(--{name})")
        return Markup(svg)

    return as_svg


@_chart
def learning_curves(axes: Axes, curves: Sequence[Curve]) -> None:
    shown = curves[:_MOST_CURVES]
    for label, colour, runs in [
        ("training", SECOND, [curve.errors for curve in shown]),
        ("validation", ACCENT, [curve.validation_errors for curve in shown]),
    ]:
        for i, errors in enumerate(filter(None, runs)):
            epochs = range(1, len(errors) + 1)
            axes.plot(epochs, errors, color=colour, lw=1.1, alpha=0.75, label=None if i else label)
    every = [error for curve in shown for error in curve.errors + curve.validation_errors]
    _logarithmic_if_wide(axes.yaxis, every, axes.set_yscale)
    lengths = [len(curve.errors) for curve in shown]
    _logarithmic_if_wide(axes.xaxis, [1, *lengths], axes.set_xscale)
    axes.set(xlabel="epoch", ylabel="error")
    _legend(axes)


@_chart
def trials(axes: Axes, leaderboard: Sequence[Trial]) -> None:
    """A dropped trial saw only some folds, so its error is not comparable: it shows its size."""
    scored = [t for t in leaderboard if t.status == "finished" and np.isfinite(t.loss)]
    for label, colour, chosen in [("in the model", ACCENT, True), ("not chosen", MUTED, False)]:
        if points := [(t.parameters, t.loss) for t in scored if bool(t.weight) == chosen]:
            axes.plot(*np.transpose(points), "o", ms=7, mew=0, color=colour, label=label)
    if dropped := [t.parameters for t in leaderboard if t.status == "dropped early"]:
        top = [0.97] * len(dropped)
        along = axes.get_xaxis_transform()
        axes.plot(dropped, top, "x", color=MUTED, transform=along, label="dropped early")
    axes.margins(x=0.08, y=0.15)
    _logarithmic_if_wide(axes.xaxis, [t.parameters for t in leaderboard], axes.set_xscale)
    _logarithmic_if_wide(axes.yaxis, [trial.loss for trial in scored], axes.set_yscale)
    axes.set(xlabel="parameters of one net", ylabel="validation error")
    _legend(axes)


@_chart
def calibration(axes: Axes, scores: Scores) -> None:
    claimed, observed, rows = np.transpose(scores.reliability)
    axes.plot([0, 1], [0, 1], color=MUTED, lw=1, ls="--")
    areas = 12 + 220 * rows / rows.max()
    axes.scatter(claimed, observed, areas, color=ACCENT, lw=0, alpha=0.85, clip_on=False, zorder=3)
    axes.set(xlabel="probability given", ylabel="share that came true")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


@_chart
def predicted_against_actual(axes: Axes, scores: Scores) -> None:
    low, high = scores.span
    cells = np.transpose(scores.cells)
    actual, predicted = low + (cells[:2] + 0.5) * (high - low) / GRID
    shades = np.round(3 * np.log(cells[2]) / np.log(max(cells[2].max(), 2)))
    for shade in np.unique(shades):
        points = actual[shades == shade], predicted[shades == shade]
        axes.plot(*points, "o", ms=4, mew=0, color=ACCENT, alpha=0.4 + 0.2 * shade)
    axes.plot(scores.span, scores.span, color=MUTED, lw=1, ls="--")
    axes.locator_params(nbins=5)
    axes.set(xlabel="actual", ylabel="predicted")


@_chart
def intervals(axes: Axes, interval: Interval, span: tuple[float, float]) -> None:
    predicted = np.linspace(*span, 100)
    for coverage, alpha in [(0.9, 0.25), (0.5, 0.6)]:
        below, above = np.subtract(interval.around(predicted, coverage), predicted)
        label = f"{coverage:.0%} of rows"
        axes.fill_between(predicted, below, above, color=ACCENT, alpha=alpha, lw=0, label=label)
    axes.axhline(0, color=MUTED, lw=1, ls="--")
    axes.locator_params(nbins=5)
    axes.margins(x=0, y=0.2)
    axes.set(xlabel="predicted", ylabel="actual − predicted")
    _legend(axes)


@_chart
def net(axes: Axes, member: Member) -> None:
    """The first few units of each layer, with the real weights between them."""
    shown = [min(size, _MOST_UNITS) for size in member.sizes]
    heights = [(n - 1) / 2 - np.arange(n) for n in shown]
    for x, (layer, (left, right)) in enumerate(zip(member.layers, pairwise(heights), strict=True)):
        weights = layer.weights[: len(left), : len(right)].ravel()
        strengths = np.abs(weights) / (np.abs(weights).max() or 1)
        links = [[(x, start), (x + 1, end)] for start in left for end in right]
        colours = np.where(weights < 0, SECOND, ACCENT).tolist()
        widths = 0.15 + 1.5 * strengths**2
        axes.add_collection(LineCollection(links, colors=colours, linewidths=widths, alpha=0.65))
    names = ["inputs", *(layer.activation for layer in member.layers)]
    bottom = -max(shown) / 2
    for x, (size, name, ys) in enumerate(zip(member.sizes, names, heights, strict=True)):
        axes.plot(np.full(len(ys), x), ys, "o", ms=10, mfc=LINE, mec=MUTED)
        if size > len(ys):
            axes.plot([x] * 3, bottom - np.arange(3) / 5, "o", ms=1.5, color=MUTED)
        axes.text(x, bottom - 0.8, f"{size:,}\n{name}", ha="center", va="top")
    axes.set(xlim=(-0.3, len(shown) - 0.7), ylim=(bottom - 2, -bottom))
    axes.set_axis_off()


def _logarithmic_if_wide(
    axis: Axis, values: Sequence[float], set_scale: Callable[[str], None]
) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    finite = [value for value in values if np.isfinite(value)]
    if finite and 0 < 8 * min(finite) < max(finite):
        set_scale("log")
        few_decades = max(finite) < 200 * min(finite)
        axis.set_major_locator(LogLocator(subs=(1, 3) if few_decades else (1,)))
        axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))


def _legend(axes: Axes) -> None:
    if axes.lines:
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=3,
            borderaxespad=0,
            borderpad=0.2,
            handlelength=1.2,
            handletextpad=0.4,
            columnspacing=1,
        )
