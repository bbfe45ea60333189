"""Times unit layers beside hand-written Numba loops and SciPy. Prints Markdown tables.

python benchmarks/unit_layers.py
"""

import math
import os
import runpy
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numba
import numpy as np
from scipy import ndimage

from nanoprop.demos import unit_encoder
from nanoprop.units import Each, Inputs, Layer, Unit, neighbours, sigmoid

RATE = 0.25


@numba.njit
def array_loops(w1, b1, w2, b2, patterns, rate, errors):
    """The encoder as one would write it by hand, with a row of weights per unit."""
    m, n = w1.shape
    hidden, output, blame = np.empty(m), np.empty(n), np.empty(m)
    for epoch in range(len(errors)):
        total = 0.0
        for x in patterns:
            for j in range(m):
                net = 0.0
                for i in range(n):
                    net += w1[j, i] * x[i]
                hidden[j] = 1.0 / (1.0 + math.exp(-(net + b1[j])))
            for k in range(n):
                net = 0.0
                for j in range(m):
                    net += w2[k, j] * hidden[j]
                output[k] = 1.0 / (1.0 + math.exp(-(net + b2[k])))
            blame[:] = 0.0
            squares = 0.0
            for k in range(n):
                error = x[k] - output[k]
                squares += error * error
                delta = output[k] * (1 - output[k]) * error
                step = rate * delta
                b2[k] += step
                for j in range(m):
                    blame[j] += delta * w2[k, j]
                    w2[k, j] += step * hidden[j]
            for j in range(m):
                step = rate * (hidden[j] * (1 - hidden[j]) * blame[j])
                b1[j] += step
                for i in range(n):
                    w1[j, i] += step * x[i]
            total += math.sqrt(squares)
        errors[epoch] = total / len(patterns)


class Indexed(unit_encoder.Neuron):
    def fire(self) -> None:
        net = 0.0
        for i in range(len(self.w)):
            net += self.w[i] * self.x[i]
        self.y = sigmoid(net + self.bias)

    def move(self, step: float) -> None:
        self.bias += step
        for i in range(len(self.w)):
            self.w[i] += step * self.x[i]


class IndexedHidden(Indexed):
    def learn(self, rate: float) -> None:
        blame = 0.0
        for i in range(len(self.blame)):
            blame += self.blame[i]
        self.move(rate * self.delta(blame))


class IndexedOutput(Indexed):
    error: float

    def learn(self, target: Each[float], rate: float) -> None:
        self.error = target - self.y
        delta = self.delta(self.error)
        for i in range(len(self.w)):
            self.blame[i] = delta * self.w[i]
        self.move(rate * delta)


class Probe(Unit):
    y: float
    x = Inputs()

    def tick(self) -> None:
        self.y += 1.0


def fastest(*jobs, rounds=9):
    """Each job's least CPU time in seconds. They take turns, so that all meet the same noise."""
    seconds = np.empty((rounds, len(jobs)))
    for row in seconds:
        for column, job in enumerate(jobs):
            start = time.thread_time()
            job()
            row[column] = time.thread_time() - start
    return seconds.min(axis=0)


def encoder_row(n, m):
    patterns = np.eye(n)
    errors = np.empty((3, max(2, 3_000_000 // (n * n * m))))
    plain = unit_encoder.build(n, m, seed=0)
    indexed = unit_encoder.build(
        n, m, seed=0, hidden_class=IndexedHidden, output_class=IndexedOutput
    )
    arrays = [np.array(a) for layer in plain[1:] for a in (layer.w[...], layer.bias)]
    seconds = fastest(
        lambda: array_loops(*arrays, patterns, RATE, errors[0]),
        lambda: unit_encoder.train(*plain, patterns, RATE, errors[1]),
        lambda: unit_encoder.train(*indexed, patterns, RATE, errors[2]),
    )
    np.testing.assert_allclose(errors[1:], errors[[0, 0]], rtol=1e-9)
    by_hand, *units = seconds * 1e9 / (errors.shape[1] * n)
    cells = " | ".join(f"{ns:,.0f} ({ns / by_hand:.2f}×)" for ns in units)
    return f"| {n}-{m}-{n} | {by_hand:,.0f} | {cells} |"


def call_rows():
    bare = numba.njit(lambda array: None)
    inputs, hidden, outputs = unit_encoder.build(2, 1, seed=0)
    probe, x, calls = Layer(Probe, 1), np.zeros(2), range(20_000)
    jobs = {
        "A bare Numba call with one array": lambda: [bare(x) for _ in calls],
        "`layer.tick()`": lambda: [probe.tick() for _ in calls],
        "`hidden.fire()`": lambda: [hidden.fire() for _ in calls],
        "`hidden.learn(rate)`": lambda: [hidden.learn(RATE) for _ in calls],
        "`inputs.show(pattern)`": lambda: [inputs.show(x) for _ in calls],
        "`outputs.learn(pattern, rate)`": lambda: [outputs.learn(x, RATE) for _ in calls],
    }
    costs = fastest(*jobs.values()) * 1e9 / len(calls)
    rows = zip(jobs, costs, strict=True)
    return [f"| {name} | {ns:,.0f} ({ns / costs[0]:.1f}×) |" for name, ns in rows]


def life_rows():
    life = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "life.py"))
    board = np.random.default_rng(0).random((1000, 1000)) < 0.3
    cells = life["world"](board)
    kernel = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)

    def convolve():
        count = ndimage.convolve(board.view(np.uint8), kernel, mode="wrap")
        board[...] = (count == 3) | (board & (count == 2))

    scipy_seconds, unit_seconds = fastest(convolve, cells.step)
    np.testing.assert_array_equal(cells.alive, board)
    return [
        f"| Life, 1000 × 1000, a step by `scipy.ndimage.convolve` | {scipy_seconds * 1e3:.1f} ms |",
        f"| The same by unit layers | {unit_seconds * 1e3:.1f} ms |",
    ]


def wiring_rows():
    def wire(shape, relation):
        layer = Layer(Probe, shape)
        layer.x.connect(layer.y, relation)

    grid, predicate = fastest(
        lambda: wire((1000, 1000), neighbours()),
        lambda: wire(2000, lambda r, s: abs(r[0] - s[0]) % 3 == 1),
        rounds=2,
    )
    tracemalloc.start()
    wire((1000, 1000), neighbours())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [
        f"| Wiring 1000 × 1000 by `neighbours` | {grid:.2f} s, at most {peak / 1e6:.0f} MB |",
        f"| Wiring 2,000 to 2,000 units by a predicate | {predicate:.2f} s |",
    ]


def compile_rows():
    script = (
        "import time, numba; from nanoprop.demos.unit_encoder import train_encoder;"
        "start = time.process_time(); train_encoder(8, 3, 0.5, 1, 0);"
        "print(time.process_time() - start)"
    )
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"NUMBA_CACHE_DIR": folder}
        command = [sys.executable, "-c", script]
        cold, warm = (float(subprocess.check_output(command, env=env)) for _ in range(2))
    return [
        f"| Compiling the encoder example | {cold:.2f} s |",
        f"| Loading it in a second process | {warm:.2f} s |",
    ]


def main():
    print("| Encoder, ns per pattern | Array loops | Units: `dot`, `add` | Units: indexed loops |")
    print("|---|---|---|---|")
    print(*(encoder_row(n, m) for n, m in [(8, 3), (64, 6), (256, 8)]), sep="\n")
    print("\n| A call from Python | ns |\n|---|---|", *call_rows(), sep="\n")
    print(
        "\n| Work | CPU time |\n|---|---|", *life_rows(), *wiring_rows(), *compile_rows(), sep="\n"
    )


if __name__ == "__main__":
    main()
