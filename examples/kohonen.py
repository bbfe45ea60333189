"""A Kohonen map: a 10 x 10 sheet of units spreads itself over points in a square.

python examples/kohonen.py [picture.png]
"""

import math
import sys

import numpy as np
from numpy.typing import NDArray

from nanoprop.units import Layer, Unit, Vector, program

Array = NDArray[np.float64]


class Node(Unit):
    w = Vector(2)

    def distance(self, point: Array) -> float:
        return math.hypot(point[0] - self.w[0], point[1] - self.w[1])

    def approach(self, point: Array, winner: tuple[int, int], rate: float, reach: float) -> None:
        apart = math.hypot(self.index[0] - winner[0], self.index[1] - winner[1])
        pull = rate * math.exp(-0.5 * (apart / reach) ** 2)
        for i in range(len(self.w)):
            self.w[i] += pull * (point[i] - self.w[i])


@program
def train(sheet: Layer, points: Array) -> None:
    for t, point in enumerate(points):
        winner = divmod(sheet.distance(point).argmin(), sheet.shape[1])
        fading = 0.1 ** (t / len(points))
        sheet.approach(point, winner, rate=0.3 * fading, reach=5 * fading)


def mean_distance(sheet: Layer, points: Array) -> float:
    """From a point to the nearest unit."""
    return float(np.mean([sheet.distance(point).min() for point in points]))


def draw(nets: dict[str, Array], points: Array, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.6, 3), layout="constrained")
    for axes, (title, net) in zip(figure.subplots(1, 2), nets.items(), strict=True):
        axes.plot(*points.T, ".", color="0.8", markersize=3)
        for lines in (net, net.transpose(1, 0, 2)):
            axes.plot(lines[..., 0], lines[..., 1], ".-", color="C0", linewidth=1)
        axes.set(title=title, xticks=[], yticks=[], aspect="equal")
    figure.savefig(path)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    points = rng.random((5000, 2))
    sheet = Layer(Node, (10, 10))
    sheet.w[...] = start = rng.uniform(0.4, 0.6, (10, 10, 2))
    print(f"mean distance to the nearest unit, before: {mean_distance(sheet, points[:500]):.3f}")
    train(sheet, points)
    print(f"mean distance to the nearest unit, after:  {mean_distance(sheet, points[:500]):.3f}")
    if len(sys.argv) > 1:
        draw({"before": start, "after": sheet.w[...]}, points[:500], sys.argv[1])
