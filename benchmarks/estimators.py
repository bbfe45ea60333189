"""MLPClassifier and MLPRegressor against scikit-learn's, with the same parameters and data.

python benchmarks/estimators.py speed
python benchmarks/estimators.py accuracy TABLES_FOLDER
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
from scipy import sparse
from shared_tables import Split, Table, read_tables, relative_error
from sklearn import neural_network
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nanoprop

LIBRARIES = (neural_network, nanoprop)
# Layer sizes, batch size, and enough epochs to keep scikit-learn busy for about a second.
BATCH_CASES = [
    ((4, 32, 16, 4), 32, 10),
    ((20, 100, 1), 200, 40),
    ((32, 64, 64, 1), 32, 10),
    ((32, 64, 64, 1), 256, 30),
    ((784, 128, 10), 128, 10),
    ((54, 256, 256, 256, 7), 256, 6),
]
ROWS = 10_000


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable[[ModuleType], object]  # returns the estimator


def teacher_data(inputs: int, outputs: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, inputs))
    Y = np.tanh(X @ rng.normal(size=(inputs, outputs)) / np.sqrt(inputs))
    return X.astype(dtype), Y.squeeze().astype(dtype)


def fitting(name: str, kind: str, data: tuple, **options) -> Case:
    """Both libraries run all `max_iter` epochs, so that they do the same work."""
    options |= {"n_iter_no_change": np.inf, "random_state": 0}
    return Case(name, lambda library: getattr(library, kind)(**options).fit(*data))


def batch_cases(kind: str) -> Iterator[Case]:
    for sizes, batch_size, epochs in BATCH_CASES:
        X, y = teacher_data(sizes[0], sizes[-1], np.float32)
        if kind == "MLPClassifier":
            y = y > 0 if y.ndim == 1 else y.argmax(axis=1)
        name = f"{'-'.join(map(str, sizes))}, batch {batch_size}"
        options = {"hidden_layer_sizes": sizes[1:-1], "batch_size": batch_size, "max_iter": epochs}
        yield fitting(name, kind, (X, y), **options)


def stepping(batch_size: int, calls: int) -> Case:
    X, y = teacher_data(20, 3, np.float64)
    y = y.argmax(axis=1)

    def run(library: ModuleType) -> object:
        net = library.MLPClassifier(random_state=0)
        for start in range(0, calls * batch_size, batch_size):
            batch = slice(start, start + batch_size)
            net.partial_fit(X[batch], y[batch], classes=[0, 1, 2])
        return net

    return Case(f"partial_fit, {calls} calls, batch {batch_size}", run)


def predicting(rows: int, calls: int) -> Case:
    X, y = teacher_data(20, 1, np.float64)
    nets = {library: library.MLPClassifier(max_iter=1, random_state=0) for library in LIBRARIES}
    for net in nets.values():
        net.fit(X, y > 0)

    def run(library: ModuleType) -> object:
        for _ in range(calls):
            nets[library].predict(X[:rows])
        return nets[library]

    return Case(f"predict, {calls} calls, batch {rows}", run)


def other_cases() -> Iterator[Case]:
    iris, (pixels, digit) = load_iris(return_X_y=True), load_digits(return_X_y=True)
    digits = pixels / 16, digit
    yield fitting("150 rows", "MLPClassifier", iris)
    yield fitting("150 rows, one epoch", "MLPClassifier", iris, max_iter=1)
    yield fitting("150 rows, lbfgs", "MLPClassifier", iris, solver="lbfgs", max_iter=50)
    yield fitting("digits, float64", "MLPClassifier", digits, max_iter=50)
    yield fitting("digits, lbfgs", "MLPClassifier", digits, solver="lbfgs", max_iter=20)
    yield fitting(
        "digits, early stopping", "MLPClassifier", digits, max_iter=50, early_stopping=True
    )
    large = {"hidden_layer_sizes": (256, 256, 256), "batch_size": 256, "max_iter": 2}
    yield fitting("54-256-256-256-7, float64", "MLPRegressor", teacher_data(54, 7, float), **large)
    words = sparse.random_array((2000, 100_000), density=5e-4, format="csr", rng=0)
    texts = words, words[:, :50_000].sum(axis=1) > words[:, 50_000:].sum(axis=1)
    yield fitting(
        "100,000 sparse columns", "MLPClassifier", texts, hidden_layer_sizes=32, max_iter=2
    )
    yield stepping(batch_size=1, calls=300)
    yield stepping(batch_size=32, calls=300)
    yield predicting(rows=1, calls=1000)
    yield predicting(rows=ROWS, calls=20)


def print_timings(title: str, cases: Iterator[Case], repeats: int) -> list[float]:
    print(f"\n| {title} | scikit-learn, ms | nanoprop, ms | Times faster | Their loss | Our loss |")
    print("|---|---:|---:|---:|---:|---:|")
    ratios = []
    for case in cases:
        case.run(nanoprop)  # loads the compiled code
        (theirs, their_loss), (ours, our_loss) = (best_of(repeats, case, lib) for lib in LIBRARIES)
        ratios.append(theirs / ours)
        print(
            f"| {case.name} | {1000 * theirs:.1f} | {1000 * ours:.1f} | {ratios[-1]:.1f} "
            f"| {their_loss:.3g} | {our_loss:.3g} |",
            flush=True,
        )
    return ratios


def best_of(repeats: int, case: Case, library: ModuleType) -> tuple[float, float]:
    """The shortest time, and the final loss as a mean over any targets, as scikit-learn has it."""
    time.sleep(0.2)  # BLAS threads spin for a while after their last job
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        net = case.run(library)
        seconds.append(time.perf_counter() - began)
    is_summed = isinstance(net, nanoprop.MLPRegressor)
    return min(seconds), net.loss_ / (net.n_outputs_ if is_summed else 1)


def speed(repeats: int) -> None:
    for kind in ("MLPRegressor", "MLPClassifier"):
        ratios = print_timings(f"{kind}.fit, float32", batch_cases(kind), repeats)
        print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.1f} | | |")
    print_timings("Other work", other_cases(), repeats)


def held_out_error(library: ModuleType, table: Table, split: Split, seed: int) -> float:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=categories
    )
    if table.classification:
        net = library.MLPClassifier(random_state=seed)
    else:
        net = library.MLPRegressor(random_state=seed)
        net = TransformedTargetRegressor(net, transformer=StandardScaler())
    pipeline = make_pipeline(columns, net).fit(split.X_train, split.y_train)
    return table.error(split.y_test, pipeline.predict(split.X_test))


def accuracy(folder: Path, seeds: int, most_rows: int) -> None:
    """Default parameters on each table's first split, with at most so many training rows."""
    print("| Table | scikit-learn's test error | nanoprop's | Difference, in seed deviations |")
    print("|---|---:|---:|---:|")
    means = []
    for table in read_tables(folder):
        whole = next(table.splits())
        X, y = whole.X_train[:most_rows], whole.y_train[:most_rows]
        split = Split(X, y, whole.X_test, whole.y_test)
        theirs, ours = (
            np.array([held_out_error(library, table, split, seed) for seed in range(seeds)])
            for library in LIBRARIES
        )
        means.append((ours.mean(), theirs.mean()))
        deviation = np.sqrt((theirs.var(ddof=1) + ours.var(ddof=1)) / 2)
        gap = f"{(ours.mean() - theirs.mean()) / deviation:+.1f}" if deviation > 1e-12 else ""
        cells = (f"{errors.mean():.4f} ± {errors.std(ddof=1):.4f}" for errors in (theirs, ours))
        print(f"| {table.name} | {' | '.join(cells)} | {gap} |", flush=True)
    print(f"\nError relative to scikit-learn's: {relative_error(*zip(*means, strict=True)):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("speed").add_argument("--repeats", type=int, default=2)
    tables = commands.add_parser("accuracy")
    tables.add_argument("folder", type=Path)
    tables.add_argument("--seeds", type=int, default=3)
    tables.add_argument("--most-rows", type=int, default=1000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    if arguments.command == "speed":
        speed(arguments.repeats)
    else:
        accuracy(arguments.folder, arguments.seeds, arguments.most_rows)


if __name__ == "__main__":
    main()
