"""Whether more effort pays: the default search, one of ten times as long, and a tuned MLP.

    python benchmarks/search_effort.py TABLES [--only NAME ...] [--optuna]

The tables under 10,000 rows are used, on one thread. `--optuna` takes only the first split of each,
and adds scikit-learn's MLP, tuned by Optuna for the processor time that the long search took.
"""

import argparse
import time
import warnings
from itertools import islice
from pathlib import Path

import pandas as pd
from shared_tables import Split, Table, markdown, read_tables, relative_error
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits


def mlp(table: Table, *, width: int, depth: int, **settings):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    settings |= {"hidden_layer_sizes": (width,) * depth, "random_state": 0}
    if table.classification:
        return make_pipeline(columns, MLPClassifier(**settings))
    regressor = TransformedTargetRegressor(MLPRegressor(**settings), transformer=StandardScaler())
    return make_pipeline(columns, regressor)


def tuned_mlp(table: Table, split: Split, seconds: float):
    """The MLP that did best on a fifth of the training rows, refitted outside the time allowed."""
    import optuna

    X, X_held, y, y_held = train_test_split(
        split.X_train, split.y_train, test_size=0.2, random_state=0
    )

    def objective(trial) -> float:
        candidate = mlp(
            table,
            width=trial.suggest_int("width", 16, 256, log=True),
            depth=trial.suggest_int("depth", 1, 3),
            alpha=trial.suggest_float("alpha", 1e-6, 1, log=True),
            learning_rate_init=trial.suggest_float("learning_rate_init", 3e-4, 3e-2, log=True),
        )
        return table.error(y_held, candidate.fit(X, y).predict(X_held))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", ConvergenceWarning)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    stop = time.process_time() + seconds
    while time.process_time() < stop:
        study.optimize(objective, n_trials=1)
    return mlp(table, **study.best_params).fit(split.X_train, split.y_train)


def measure(table: Table, split: Split, with_optuna: bool) -> dict[str, float]:
    table.auto(trials=1).fit(split.X_train, split.y_train)  # loads the compiled code
    figures, time_limit = {}, None
    for name in ("default", "tenfold"):
        started = time.process_time()
        auto = table.auto(time_limit=time_limit, n_jobs=1).fit(split.X_train, split.y_train)
        figures[f"{name} seconds"] = time.process_time() - started
        figures[name] = table.error(split.y_test, auto.predict(split.X_test))
        time_limit = 10 * figures["default seconds"]
    figures["trials"] = len(auto.leaderboard_)
    if with_optuna:
        tuned = tuned_mlp(table, split, figures["tenfold seconds"])
        figures["tuned MLP"] = table.error(split.y_test, tuned.predict(split.X_test))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--optuna", action="store_true")
    arguments = parser.parse_args()
    tables = [t for t in read_tables(arguments.tables, arguments.only) if len(t.y) < 10_000]
    rows = {}
    for table in tables:
        splits = islice(table.splits(), 1 if arguments.optuna else None)
        with threadpool_limits(1):
            figures = [measure(table, split, arguments.optuna) for split in splits]
        rows[table.name] = pd.DataFrame(figures).mean()
    results = pd.DataFrame.from_dict(rows, orient="index")
    print(markdown(results))
    for peer in results.columns.intersection(["default", "tuned MLP"]):
        ratio = relative_error(results["tenfold"], results[peer])
        print(f"- Error of ten times the time, relative to the {peer}: {ratio:.3f}")


if __name__ == "__main__":
    main()
