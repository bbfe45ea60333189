"""A Hopfield memory: store three letters, then recall each from a damaged copy.

python examples/hopfield.py [picture.png]
"""

import sys

import numpy as np
from numpy.typing import NDArray

from nanoprop.units import Each, Inputs, Layer, PerLink, Unit, dot, order, others

DRAWING = """
########   ##....##   ..####..
########   ###..###   .######.
...##...   .######.   ##....##
...##...   ..####..   ##....##
...##...   ..####..   ##....##
...##...   .######.   ##....##
...##...   ###..###   .######.
...##...   ##....##   ..####..
"""
PIXELS = np.array([list(row) for row in DRAWING.split()]).reshape(8, 3, 8)
LETTERS = np.where(PIXELS == "#", 1, -1).transpose(1, 0, 2)


class Neuron(Unit):
    state: int  # +1 or -1
    x = Inputs(int)
    w = PerLink(x)

    def show(self, value: Each[int]) -> None:
        self.state = value

    def memorise(self) -> None:
        self.w.add(self.state, self.x)  # Hebb's rule

    @order("random")  # one at a time, each seeing the changes so far
    def settle(self) -> bool:
        before = self.state
        self.state = 1 if dot(self.w, self.x) >= 0 else -1
        return self.state != before


def recall(cues: NDArray[np.int64]) -> NDArray[np.int64]:
    net = Layer(Neuron, (8, 8), seed=0)
    net.x.connect(net.state, others)
    for letter in LETTERS:
        net.show(letter)
        net.memorise()

    recalled = np.empty_like(cues)
    for i, cue in enumerate(cues):
        net.show(cue)
        while net.settle().any():
            pass
        recalled[i] = net.state
    return recalled


def draw(rows: dict[str, NDArray[np.int64]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4, 2.6), layout="constrained")
    for row, (label, images) in zip(figure.subplots(2, 3), rows.items(), strict=True):
        row[0].set_ylabel(label)
        for axes, image in zip(row, images, strict=True):
            axes.imshow(image, cmap="Blues")
            axes.set(xticks=[], yticks=[])
    figure.savefig(path)


if __name__ == "__main__":
    flipped = np.random.default_rng(0).random(LETTERS.shape) < 0.2
    damaged = np.where(flipped, -LETTERS, LETTERS)
    results = {"damaged": damaged, "recalled": recall(damaged)}
    for label, images in results.items():
        print(label)
        for rows in images.transpose(1, 0, 2):
            print("   ".join("".join(np.where(row > 0, "#", ".")) for row in rows))
    if len(sys.argv) > 1:
        draw(results, sys.argv[1])
