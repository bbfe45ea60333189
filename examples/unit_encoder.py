"""The 8-3-8 encoder, written one unit at a time: three hidden units invent a code for 8 patterns.

    python examples/unit_encoder.py [picture.png]

Read the units and their training loop in src/nanoprop/demos/unit_encoder.py, which
`nanoprop demo encoder --units` runs too; docs/units.md builds them up step by step.
"""

import sys

import numpy as np

from nanoprop.demos.unit_encoder import Array, train_encoder


def draw(errors: Array, codes: Array, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 2.6), layout="constrained")
    curve, table = figure.subplots(1, 2, width_ratios=[2, 1])
    curve.plot(np.arange(1, len(errors) + 1), errors)
    curve.set(xscale="log", xlabel="epoch", ylabel="mean distance from target", ylim=0)
    figure.colorbar(table.imshow(codes, cmap="Blues", vmin=0, vmax=1, aspect="auto"))
    table.set(xlabel="hidden unit", ylabel="pattern", xticks=range(3), yticks=range(8))
    figure.savefig(path)


if __name__ == "__main__":
    errors, codes, outputs = train_encoder(8, 3, learning_rate=0.5, epochs=10_000, seed=0)
    for epoch in (1, 10, 100, 1000, 10_000):
        print(f"epoch {epoch:>6}: error {errors[epoch - 1]:.3f}")
    for pattern, (code, output) in enumerate(zip(codes, outputs, strict=True)):
        print(
            f"pattern {pattern} -> code", *(f"{y:.2f}" for y in code), "-> output", output.argmax()
        )
    if len(sys.argv) > 1:
        draw(errors, codes, sys.argv[1])
