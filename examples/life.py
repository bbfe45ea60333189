"""Conway's Game of Life: each cell sees its neighbours, and all cells change at once.

python examples/life.py [picture.png]
"""

import sys

import numpy as np
from numpy.typing import NDArray

from nanoprop.units import Inputs, Layer, Unit, neighbours, order


class Cell(Unit):
    alive: bool
    around = Inputs(bool)

    @order("synchronous")  # every cell sees the board as it was before the step
    def step(self) -> None:
        count = sum(self.around)
        self.alive = count == 3 or (self.alive and count == 2)


def world(board: NDArray[np.bool_]) -> Layer:
    cells = Layer(Cell, board.shape)
    cells.around.connect(cells.alive, neighbours(wrap=True))
    cells.alive[...] = board
    return cells


def glider_flight() -> dict[int, NDArray[np.bool_]]:
    """The board at every fourth step, by when the glider has moved one cell down and right."""
    board = np.zeros((8, 8), bool)
    board[:3, :3] = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
    cells = world(board)
    boards = {}
    for step in range(17):
        if step % 4 == 0:
            boards[step] = cells.alive.copy()
        cells.step()
    return boards


def draw(boards: dict[int, NDArray[np.bool_]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1.7), layout="constrained")
    for axes, (step, board) in zip(figure.subplots(1, len(boards)), boards.items(), strict=True):
        axes.imshow(board, cmap="Blues")
        axes.set(title=f"step {step}", xticks=[], yticks=[])
    figure.savefig(path)


if __name__ == "__main__":
    boards = glider_flight()
    print("   ".join(f"step {step:<3}" for step in boards))
    for rows in zip(*boards.values(), strict=True):
        print("   ".join("".join(np.where(row, "#", ".")) for row in rows))
    if len(sys.argv) > 1:
        draw(boards, sys.argv[1])
