"""Published results that a net must match: Rprop on PROBEN1, and 784-300-10 on MNIST.

python benchmarks/classic_results.py DATA_FOLDER

The folder holds mnist.npz and proben1/NAME.csv, with Prechelt's split in the column `part`.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from nanoprop import Adam, Network, Rprop, train_many

# Hidden layers, then the mean and standard deviation of the test error in % (Prechelt, 1994).
PROBEN1 = {
    "cancer1": ((4, 2), 1.38, 0.49),
    "card1": ((32,), 14.05, 1.03),
    "diabetes1": ((32,), 24.10, 1.91),
    "glass1": ((16, 8), 32.70, 5.34),
    "thyroid1": ((16, 8), 2.38, 0.35),
}


def percent_wrong(net, X, Y):
    return 100 * np.mean(net.predict(X).argmax(axis=1) != Y.argmax(axis=1))


def proben1(path, hidden, runs=30):
    parts = pl.read_csv(path, infer_schema_length=None).partition_by("part", maintain_order=True)
    train, validation, test = (
        (part.select("^x.*$").to_numpy(), part.select("^y.*$").to_numpy()) for part in parts
    )
    sizes = [train[0].shape[1], *hidden, train[1].shape[1]]
    settings = {"activation": "softsign", "output": "identity", "init": (-0.01, 0.01)}
    nets = [Network(sizes, optimizer=Rprop(), seed=seed, **settings) for seed in range(runs)]
    train_many(nets, *train, epochs=3000, validation=validation, patience=500)
    return [percent_wrong(net, *test) for net in nets]


def mnist(path):
    with np.load(path) as data:
        train, test = (
            (data[f"x_{part}"].reshape(-1, 784) / np.float32(255), np.eye(10)[data[f"y_{part}"]])
            for part in ("train", "test")
        )
    settings = {"activation": "relu", "output": "softmax", "loss": "cross_entropy"}
    net = Network([784, 300, 10], optimizer=Adam(0.003), seed=0, **settings)
    net.train(*train, epochs=10, batch_size=128, schedule=lambda done: 1 - done)
    return 100 - percent_wrong(net, *test)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print("| Problem | Hidden layers | Test error, % | Published |\n| --- | --- | ---: | ---: |")
    for name, (hidden, mean, deviation) in PROBEN1.items():
        errors = proben1(folder / "proben1" / f"{name}.csv", hidden)
        ours, layers = f"{np.mean(errors):.2f} ± {np.std(errors):.2f}", ", ".join(map(str, hidden))
        print(f"| {name} | {layers} | {ours} | {mean:.2f} ± {deviation:.2f} |", flush=True)
    print(f"\nMNIST, 784-300-10: {mnist(folder / 'mnist.npz'):.2f}% of the test set right.")


if __name__ == "__main__":
    main()
