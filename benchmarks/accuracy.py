"""The Auto estimators against boosted trees: error, log loss, coverage and the reported score.

    python benchmarks/accuracy.py TABLES [--only NAME ...] [--peers peers.csv]

It takes under a second of processor time per 1,000 training rows. `--peers` names a CSV of other
methods' errors, with a row per table.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from shared_tables import Split, Table, markdown, read_tables, relative_error
from sklearn.metrics import log_loss

LARGER_TABLE_ROWS = 2_000


def measure(table: Table, split: Split) -> dict[str, float]:
    started = time.process_time()
    auto = table.auto(n_jobs=1).fit(split.X_train, split.y_train)
    seconds = time.process_time() - started
    trees = table.boosted_trees().fit(split.X_train, split.y_train)
    reported = auto.model_.record.evaluation.scores[0].score
    figures = {
        "error": table.error(split.y_test, auto.predict(split.X_test)),
        "trees' error": table.error(split.y_test, trees.predict(split.X_test)),
        "reported error": 1 - reported if table.classification else reported / split.y_test.std(),
        "CPU seconds": seconds,
    }
    if table.classification:
        for name, fitted in (("log loss", auto), ("trees' log loss", trees)):
            chances = fitted.predict_proba(split.X_test)
            figures[name] = log_loss(split.y_test, chances, labels=fitted.classes_)
    else:
        lower, upper = auto.predict_interval(split.X_test, 0.9)
        figures["90% coverage"] = np.mean((lower <= split.y_test) & (split.y_test <= upper))
    return figures


def summarise(results: pd.DataFrame, peers: pd.DataFrame) -> None:
    errors = results["error"]
    for name, peer in {"trees": results["trees' error"], **peers.reindex(results.index)}.items():
        print(f"- Error relative to {name}: {relative_error(errors, peer):.3f}")
    ratios = errors / results["trees' error"]
    print(f"- Worst table against the trees: {ratios.idxmax()}, {ratios.max():.3f}")
    print(f"- Reported over true error: {relative_error(results['reported error'], errors):.3f}")
    if "log loss" in results:
        ratios = (results["log loss"] / results["trees' log loss"]).dropna()
        print(
            f"- Log loss relative to the trees: {np.exp(np.log(ratios).mean()):.3f}; "
            f"worst {ratios.idxmax()}, {ratios.max():.3f}"
        )
    if "90% coverage" in results:
        covered = results["90% coverage"][results["rows"] >= LARGER_TABLE_ROWS]
        print(f"- Coverage on the larger tables: {covered.min():.3f} to {covered.max():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--peers", type=Path)
    arguments = parser.parse_args()
    rows = {}
    for table in read_tables(arguments.tables, arguments.only):
        splits = pd.DataFrame([measure(table, split) for split in table.splits()])
        rows[table.name] = {"rows": len(table.y), **splits.mean()}
    results = pd.DataFrame.from_dict(rows, orient="index")
    print(markdown(results))
    peers = pd.read_csv(arguments.peers, index_col=0) if arguments.peers else pd.DataFrame()
    summarise(results, peers)


if __name__ == "__main__":
    main()
