"""What a user waits for besides arithmetic: start-up, compiling, Ctrl-C, options and busy cores.

python benchmarks/everyday.py
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import timeit
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import sparse

from nanoprop import Network
from nanoprop.tables.example import PENGUINS

SIZES = (32, 64, 64, 1)


def show(what, figure):
    print(f"| {what} | {figure} |", flush=True)


def best(job, calls=1, rounds=5):
    job()
    return min(timeit.repeat(job, number=calls, repeat=rounds)) / calls


def problem(sizes=SIZES, rows=16_384, **settings):
    net = Network(sizes, activation="relu", output="identity", seed=0, **settings)
    X = np.random.default_rng(0).normal(size=(rows, sizes[0])).astype(net.dtype)
    return net, X, np.tanh(X[:, : sizes[-1]])


def processes(folder):
    def seconds(*arguments):
        start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": str(folder)}
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(command, check=True, capture_output=True, cwd=folder, env=environment)
        return time.perf_counter() - start

    first, second = (seconds("-m", "nanoprop", "fit", "--example") for _ in range(2))
    show("`fit --example`: empty cache, then warm", f"{first:.1f} s, {second:.1f} s")
    predict = ("-m", "nanoprop", "predict", "penguins.nanoprop", PENGUINS)
    pairs = [(seconds(*predict), seconds("-c", "import sklearn.neural_network")) for _ in range(5)]
    ours, theirs = np.min(pairs, axis=0)
    show("`predict`, whole process; importing scikit-learn's MLP", f"{ours:.2f} s; {theirs:.2f} s")


def options():
    def epochs(net, X, Y, **arguments):
        return best(lambda: net.train(X, Y, epochs=5, batch_size=128, n_jobs=1, **arguments))

    net, X, Y = problem()
    plain = epochs(net, X, Y)
    variants = {
        "float64": epochs(*problem(dtype="float64")),
        "dropout": epochs(*problem(dropout=0.1)),
        "a fifth as many validation rows": epochs(net, X, Y, validation=(X[::5], Y[::5])),
        "sparse X, a tenth full": epochs(net, sparse.csr_array(X * (X > 1.28)), Y),
    }
    for name, seconds in variants.items():
        show(f"Training with {name}, against without", f"{seconds / plain:.2f} times")
    show("`step` on one row", f"{1e6 * best(lambda: net.step(X[0], Y[0]), 2000):.0f} µs")


def late_epochs():
    net, X, Y = problem(rows=2048)
    ends = []
    net.train(X, Y, epochs=1020, n_jobs=1, callback=lambda *_: ends.append(time.perf_counter()))
    lengths = np.diff(ends)
    ratio = np.median(lengths[998:1018]) / np.median(lengths[:20])
    show("Twenty epochs from the 1,000th against twenty from the 2nd", f"{ratio:.2f} times")


def scratch_memory():
    peaks = []
    for rows in (100_000, 1_000_000):
        net, X, _ = problem(rows=rows)
        X = X.astype(np.float64)
        tracemalloc.start()
        outputs = net.predict(X)
        peaks.append(f"{(tracemalloc.get_traced_memory()[1] - outputs.nbytes) / 1e6:.1f} MB")
        tracemalloc.stop()
    show("Scratch memory of `predict` on 100,000 and 1,000,000 rows", ", ".join(peaks))


def ctrl_c():
    delays = []
    for sizes, batch_size in (((3, 3, 1), 1), (SIZES, 256), ((784, 2048, 2048, 10), None)):
        net, X, Y = problem(sizes)
        net.train(X[:8], Y[:8], epochs=1, batch_size=batch_size)
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        pressed = time.perf_counter() + 1
        with suppress(KeyboardInterrupt):
            net.train(X, Y, epochs=10**9, batch_size=batch_size)
        delays.append(time.perf_counter() - pressed)
    show("Ctrl-C, the slowest of a tiny, a small and a large net", f"{max(delays):.2f} s")


def timed_training(sizes, epochs, n_jobs, start_at):
    net, X, Y = problem(sizes)
    time.sleep(max(0, start_at - time.time()))
    start = time.perf_counter()
    net.train(X, Y, epochs=epochs, batch_size=256, n_jobs=n_jobs)
    return time.perf_counter() - start


def busy_cores():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:

        def slower_of_two(*arguments):
            start_at = time.time() + 0.5
            runs = [pool.submit(timed_training, *arguments, start_at) for _ in range(2)]
            return max(run.result() for run in runs)

        slower_of_two(SIZES, 50, None)
        for sizes, epochs in ((SIZES, 200), ((54, 256, 256, 256, 7), 10)):
            ratio = slower_of_two(sizes, epochs, None) / slower_of_two(sizes, epochs, 1)
            name = "-".join(map(str, sizes))
            show(
                f"Two processes training {name}: default threads against one", f"{ratio:.2f} times"
            )


if __name__ == "__main__":
    print("| What | Measured |\n| --- | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        processes(Path(folder))
    for measure in (options, late_epochs, scratch_memory, ctrl_c, busy_cores):
        measure()
