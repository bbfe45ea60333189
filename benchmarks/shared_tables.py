"""The tables, splits and error measure that the accuracy benchmarks share.

A folder of tables holds NAME.csv.gz files, each with its target last, and an index.csv with the
columns `name` and `task`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from nanoprop import AutoClassifier, AutoRegressor


@dataclass(frozen=True)
class Split:
    X_train: pd.DataFrame
    y_train: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray


@dataclass(frozen=True)
class Table:
    name: str
    classification: bool
    X: pd.DataFrame
    y: np.ndarray

    def splits(self) -> Iterator[Split]:
        """Five random 80/20 splits under 2,000 rows, two under 10,000, else one."""
        rows = len(self.y)
        for seed in range(5 if rows < 2_000 else 2 if rows < 10_000 else 1):
            order = np.random.RandomState(seed).permutation(rows)
            train, test = np.split(order, [rows * 4 // 5])
            yield Split(self.X.iloc[train], self.y[train], self.X.iloc[test], self.y[test])

    def error(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        """The share misclassified, or the RMSE over the target's standard deviation."""
        if self.classification:
            return float(np.mean(predicted != truth))
        return float(np.sqrt(np.mean((predicted - truth) ** 2)) / np.std(truth))

    def auto(self, **options):
        return (AutoClassifier if self.classification else AutoRegressor)(**options)

    def boosted_trees(self):
        kind = (
            HistGradientBoostingClassifier if self.classification else HistGradientBoostingRegressor
        )
        return kind(random_state=0)


def read_tables(folder: Path, names: Sequence[str] = ()) -> Iterator[Table]:
    """The named tables of the folder, or all of them."""
    tasks = pd.read_csv(folder / "index.csv", index_col="name")["task"]
    for name in names or sorted(tasks.index):
        frame = pd.read_csv(folder / f"{name}.csv.gz")
        X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
        text = X.select_dtypes(exclude="number").columns
        X = X.astype(dict.fromkeys(text, "category"))
        yield Table(name, tasks[name] == "classification", X, y)


def relative_error(errors: Sequence[float], peer_errors: Sequence[float]) -> float:
    """The geometric mean of the ratios. Adding 0.01 keeps nearly solved tables from ruling it."""
    ratios = (np.asarray(errors) + 0.01) / (np.asarray(peer_errors) + 0.01)
    return float(np.exp(np.log(ratios).mean()))


def markdown(results: pd.DataFrame) -> str:
    """A table with a row per entry of the index."""

    def spelt(value: float) -> str:
        return "" if np.isnan(value) else f"{value:,.0f}" if value >= 100 else f"{value:.4g}"

    lines = [["table", *results.columns], ["---", *["---:"] * len(results.columns)]]
    lines += [[name, *map(spelt, row)] for name, row in results.iterrows()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
