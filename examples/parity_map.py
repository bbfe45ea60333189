"""How often does a net learn parity? 5,040 runs over hidden sizes, learning rates and momenta.

Give a file name to draw the heat map, which needs matplotlib.
"""

import sys
from itertools import product

import numpy as np

from nanoprop import DeltaRule, Network, train_many

HIDDEN = [2, 3, 6]
RATES = [0.1, 0.3, 1, 2, 4, 8, 16]
MOMENTA = [0, 0.2, 0.4, 0.6, 0.8, 1]


def success_rates(starts=40, epochs=5000):
    """The share of random starts that bring every row under 0.01, by size, rate and momentum."""
    inputs = list(product([0, 1], repeat=3))
    targets = [a ^ b ^ c for a, b, c in inputs]
    nets = [
        Network([3, hidden, 1], optimizer=DeltaRule(rate, momentum), init=(-1, 1), seed=seed)
        for hidden, rate, momentum, seed in product(HIDDEN, RATES, MOMENTA, range(starts))
    ]
    histories = train_many(nets, inputs, targets, epochs=epochs, shuffle=False, tolerance=0.01)
    converged = [history.converged for history in histories]
    return np.reshape(converged, (len(HIDDEN), len(RATES), len(MOMENTA), starts)).mean(axis=-1)


def draw(shares, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(HIDDEN), sharey=True)
    for panel, hidden, grid in zip(panels, HIDDEN, shares, strict=True):
        image = panel.imshow(grid, vmin=0, vmax=1, origin="lower", aspect="auto")
        panel.set(title=f"3-{hidden}-1", xlabel="momentum")
        panel.set_xticks(range(len(MOMENTA)), MOMENTA)
    panels[0].set_yticks(range(len(RATES)), RATES)
    panels[0].set_ylabel("learning rate")
    figure.colorbar(image, label="share of starts that converge")
    figure.savefig(path)


if __name__ == "__main__":
    shares = success_rates()
    for hidden, grid in zip(HIDDEN, shares, strict=True):
        print(f"\n3-{hidden}-1  momentum", *(f"{momentum:5}" for momentum in MOMENTA))
        for rate, row in zip(RATES, grid, strict=True):
            print(f"{'rate':>9} {rate:5}", *(f"{share:5.0%}" for share in row))
    if len(sys.argv) > 1:
        draw(shares, sys.argv[1])
