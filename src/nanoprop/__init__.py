"""Back-propagation nets that train at the speed of the processor."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nanoprop.estimators.auto import AutoClassifier, AutoRegressor
    from nanoprop.estimators.autoencoder import Autoencoder
    from nanoprop.estimators.mlp import MLPClassifier, MLPRegressor
    from nanoprop.model import Model
    from nanoprop.network import (
        LBFGS,
        SGD,
        Adam,
        DeltaRule,
        DivergenceError,
        History,
        Muon,
        Network,
        Rprop,
        train_many,
    )

__all__ = [
    "LBFGS",
    "SGD",
    "Adam",
    "AutoClassifier",
    "AutoRegressor",
    "Autoencoder",
    "DeltaRule",
    "DivergenceError",
    "History",
    "MLPClassifier",
    "MLPRegressor",
    "Model",
    "Muon",
    "Network",
    "Rprop",
    "train_many",
]

# Names load on first use: Numba and scikit-learn together take two seconds to import.
_HOMES = {
    "AutoClassifier": "estimators.auto",
    "AutoRegressor": "estimators.auto",
    "Autoencoder": "estimators.autoencoder",
    "MLPClassifier": "estimators.mlp",
    "MLPRegressor": "estimators.mlp",
    "Model": "model",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'nanoprop' has no attribute {name!r}")
    return getattr(import_module(f"nanoprop.{_HOMES.get(name, 'network')}"), name)


def __dir__() -> list[str]:
    return __all__
