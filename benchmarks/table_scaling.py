"""How reading and predicting grow with the rows, and what a small prediction costs.

    python benchmarks/table_scaling.py [--rows 100000 1000000] [--fit]

Each figure is of a whole process. `--fit` adds a one-trial fit at each size.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAKE = """
import sys, numpy as np, polars as pl
rows, random = int(sys.argv[2]), np.random.default_rng(0)
x = random.normal(size=(16, rows)).round(4)
pl.DataFrame({
    "id": np.arange(rows),
    **{f"x{i}": column for i, column in enumerate(x)},
    "day": random.integers(15_000, 20_000, rows).astype("datetime64[D]"),
    "town": random.choice(["Bern", "Basel", "Chur", "Sion"], rows),
    "y": x[0] * x[1] + np.sin(x[2]),
}).write_csv(sys.argv[1])
"""
READ = """
import sys
from nanoprop.tables.files.reader import TableFile
from nanoprop.tables.training import Roles, prepare
prepare(TableFile(sys.argv[1]).read(), Roles())
"""
NANOPROP = ("-m", "nanoprop")


def run(*arguments):
    """Wall seconds, CPU seconds and peak megabytes of one Python process."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes


def show(job, rows, figures):
    print(
        f"| {job} | {rows} | {figures[0]:.2f} | {figures[1]:.2f} | {figures[2]:.0f} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, model, out = (Path(folder, name) for name in ("data.csv", "model", "out"))
        fit = (*NANOPROP, "fit", data, "--trials", 1, "--hidden", "32,32", "-o")
        predict = (*NANOPROP, "predict", model, data, "-o", out)
        run("-c", MAKE, data, 500)
        run(*fit, model)
        print(
            "| Job | Rows of 20 columns | Seconds | CPU seconds | Peak MB |\n|---|--:|--:|--:|--:|"
        )
        show(
            "import sklearn.neural_network",
            "",
            min(run("-c", "import sklearn.neural_network") for _ in range(3)),
        )
        show("predict", 500, min(run(*predict) for _ in range(3)))
        for rows in arguments.rows:
            run("-c", MAKE, data, rows)
            show("read, type and parse", f"{rows:,}", run("-c", READ, data))
            show("predict", f"{rows:,}", run(*predict))
            if arguments.fit:
                show("fit, one trial", f"{rows:,}", run(*fit, out))


if __name__ == "__main__":
    main()
