"""Timing contenders against each other, on one task, in turns."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

US = "nanoprop"
MOST_UNLIKE_LOSS = 1.5


class Race(NamedTuple):
    """Nanoseconds per unit of work, and the final loss where something was trained."""

    case: str
    nanoseconds: dict[str, float]
    losses: dict[str, float]


def race(case: str, work: int, jobs: dict[str, Callable], rounds: int = 5) -> Race:
    """Run each job once to warm it up, then keep its best time of `rounds`.

    A job that trains returns a function that gives its loss; that function is not timed.
    """
    seconds = {name: [] for name in jobs}
    results = {name: job() for name, job in jobs.items()}
    for _ in range(rounds):
        for name, job in jobs.items():
            if _is_hopeless(name, seconds):
                continue
            time.sleep(0.15)  # the last contender's threads may still be spinning
            start = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start)
    losses = {name: float(result()) for name, result in results.items() if callable(result)}
    if losses and not max(losses.values()) < MOST_UNLIKE_LOSS * min(losses.values()):
        raise SystemExit(f"{case}: the contenders did not reach a like loss: {losses}")
    return Race(case, {n: 1e9 * min(s) / work for n, s in seconds.items()}, losses)


def _is_hopeless(name, seconds):
    """A peer five times slower than another is not worth timing twice."""
    peers = [min(times) for peer, times in seconds.items() if peer != US and times]
    return name != US and bool(seconds[name]) and min(seconds[name]) > 5 * min(peers)


def teacher_data(sizes, rows, output="identity", dtype=np.float32):
    """Random inputs, and noisy targets that a net can learn."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, sizes[0]))
    sums = X @ rng.normal(size=(sizes[0], sizes[-1])) / np.sqrt(sizes[0])
    sums += 0.5 * rng.normal(size=sums.shape)
    if output == "softmax":
        Y = np.eye(sizes[-1])[sums.argmax(axis=1)]
    else:
        Y = np.tanh(sums) if output == "identity" else 0.5 + 0.4 * np.tanh(sums)
    return X.astype(dtype), Y.astype(dtype)


def label(sizes) -> str:
    return "-".join(map(str, sizes))
