"""How closely a time limit is kept, and the time and memory of a default fit on a big table.

    python benchmarks/search_limits.py [--rows 1000000]

The big fit takes a minute or two, and `--rows 0` leaves it out. Memory is read as Linux counts it.
"""

import argparse
import resource
import time

import numpy as np

from nanoprop import AutoRegressor

COLUMNS = 50


def make_table(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """A target that no model can predict with an RMSE under 0.1."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns), np.float32)
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(0, 0.1, rows)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def big_table(rows: int) -> None:
    overhead = peak_megabytes()
    X, y = make_table(rows, COLUMNS)
    started, cpu_started = time.perf_counter(), time.process_time()
    model = AutoRegressor().fit(X, y).model_
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    matrices = (peak_megabytes() - overhead) / (X.nbytes / 1e6)
    print("| table | seconds | CPU seconds | RMSE | MB before | peak beyond that, in matrices |")
    print("|---|---:|---:|---:|---:|---:|")
    print(
        f"| {rows:,} × {COLUMNS} | {seconds:.0f} | {cpu_seconds:.0f} "
        f"| {model.record.evaluation.scores[0].score:.3f} | {overhead:.0f} | {matrices:.2f} |\n"
    )


def time_limits() -> None:
    print("| rows | ensemble | limit | seconds | trials |\n|---:|---|---:|---:|---:|")
    for rows, ensemble, limit in ((500, True, 2), (5_000, False, 4), (200_000, True, 6)):
        X, y = make_table(rows, 10)
        started = time.perf_counter()
        auto = AutoRegressor(time_limit=limit, ensemble=ensemble).fit(X, y)
        seconds = time.perf_counter() - started
        print(f"| {rows:,} | {ensemble} | {limit} | {seconds:.2f} | {len(auto.leaderboard_)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    AutoRegressor(trials=1).fit(*make_table(100, 3))  # loads the compiled code
    if rows:
        big_table(rows)
    time_limits()


if __name__ == "__main__":
    main()
