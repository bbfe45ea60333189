"""What a fitted model costs to use, and how closely its exports follow it. Needs gcc.

python benchmarks/models.py TABLES [NAME ...]
"""

import argparse
import ctypes
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnxruntime
from shared_tables import read_tables

from nanoprop import AutoClassifier, AutoRegressor, Model

MANY_ROWS = 100_000


def milliseconds(work, calls=1):
    return f"{min(timeit.repeat(work, number=calls, repeat=2)) / calls * 1000:,.2f}"


def onnx_feed(model, X):
    feed = {}
    for column in model.schema.inputs:
        values = X[[column.name]]
        if column.kind == "category":
            feed[column.name] = values.astype("string").fillna("").to_numpy(object)
        else:
            feed[column.name] = values.to_numpy(float)
    return feed


def c_outputs(source, columns, width):
    library = source.with_suffix(".so")
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    predict = getattr(ctypes.CDLL(str(library)), f"{source.stem}_predict")
    rows = np.column_stack(columns).astype(float)
    outputs = np.empty((len(rows), width), np.float32)
    for row, out in zip(rows, outputs, strict=True):
        predict(row.ctypes, out.ctypes)
    return outputs


def measure(table, folder):
    split = next(table.splits())
    estimator = AutoClassifier() if table.classification else AutoRegressor()
    model = estimator.fit(split.X_train[:2000], split.y_train[:2000]).model_
    X, many = split.X_test[:1000], split.X_test.sample(MANY_ROWS, replace=True, random_state=0)
    one, path = X[:1], folder / "net"
    figures = {
        "Nets": len(model.members),
        "Parameters": f"{model.n_parameters:,}",
        "save, ms": milliseconds(lambda: model.save(path)),
        "load, ms": milliseconds(lambda: Model.load(path)),
        "Export to ONNX, ms": milliseconds(lambda: model.export(path.with_suffix(".onnx"))),
        "Export to C, ms": milliseconds(lambda: model.export(path.with_suffix(".c"))),
        "report, ms": milliseconds(lambda: model.report(path.with_suffix(".html"))),
        "predict, one-row pandas frame, ms": milliseconds(lambda: model.predict(one), 100),
        f"predict, {MANY_ROWS:,} rows, ms": milliseconds(lambda: model.predict(many)),
    }
    session = onnxruntime.InferenceSession(path.with_suffix(".onnx"))
    feed = onnx_feed(model, many)
    figures["The same in ONNX Runtime, ms"] = milliseconds(lambda: session.run(None, feed))
    columns = model.schema.parse(X).columns
    expected = model.outputs(columns)
    exported = {
        "ONNX": session.run(None, onnx_feed(model, X))[-1].reshape(expected.shape),
        "C": c_outputs(path.with_suffix(".c"), columns, expected.shape[1]),
    }
    for name, outputs in exported.items():
        scale = 1 if table.classification else expected.std()
        figures[f"Largest difference, {name}"] = f"{np.abs(outputs - expected).max() / scale:.0e}"
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("names", nargs="*", default=["titanic", "concrete"])
    arguments = parser.parse_args()
    results = {}
    for table in read_tables(arguments.tables, arguments.names):
        with tempfile.TemporaryDirectory() as folder:
            results[table.name] = measure(table, Path(folder))
    print("| |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    for row in next(iter(results.values())):
        print(f"| {row} |", " | ".join(str(figures[row]) for figures in results.values()), "|")


if __name__ == "__main__":
    main()
