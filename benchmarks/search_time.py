"""The default search's time beside RealMLP-TD's, on the same cores in the same run.

    python benchmarks/search_time.py TABLES [--only NAME ...] [--threads N]

It needs pytabkit, and a PyTorch that still has `torch.jit.script`, such as 2.13.
"""

import argparse
import os
import time
from pathlib import Path

import pandas as pd
from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor
from shared_tables import Table, markdown, read_tables


def measure(table: Table, threads: int) -> dict[str, float]:
    split = next(table.splits())
    medians = split.X_train.median(numeric_only=True)
    X_train, X_test = split.X_train.fillna(medians), split.X_test.fillna(medians)
    peer = RealMLP_TD_Classifier if table.classification else RealMLP_TD_Regressor
    common = {"device": "cpu", "n_threads": threads, "random_state": 0}
    contestants = {
        "nanoprop": (table.auto(n_jobs=threads), table.auto(trials=1)),
        "RealMLP": (peer(**common), peer(n_epochs=1, **common)),
    }
    figures = {"rows": len(X_train)}
    for name, (estimator, warm_up) in contestants.items():
        warm_up.fit(X_train, split.y_train)  # imports and compiled code are not timed
        started, cpu_started = time.perf_counter(), time.process_time()
        estimator.fit(X_train, split.y_train)
        figures[f"{name} seconds"] = time.perf_counter() - started
        figures[f"{name} CPU seconds"] = time.process_time() - cpu_started
        figures[f"{name} error"] = table.error(split.y_test, estimator.predict(X_test))
    return figures | {"times faster": figures["RealMLP seconds"] / figures["nanoprop seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", nargs="+", default=["concrete", "segment", "spambase"])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    tables = read_tables(arguments.tables, arguments.only)
    rows = {table.name: measure(table, arguments.threads) for table in tables}
    print(markdown(pd.DataFrame.from_dict(rows, orient="index")))


if __name__ == "__main__":
    main()
