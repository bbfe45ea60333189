"""Feed-forward nets on plain arrays."""

from nanoprop.network.design import Factors
from nanoprop.network.history import DivergenceError, History
from nanoprop.network.many import train_many
from nanoprop.network.network import Network, prepare
from nanoprop.network.optimizers import LBFGS, SGD, Adam, DeltaRule, Muon, Optimizer, Rprop

__all__ = [
    "LBFGS",
    "SGD",
    "Adam",
    "DeltaRule",
    "DivergenceError",
    "Factors",
    "History",
    "Muon",
    "Network",
    "Optimizer",
    "Rprop",
    "prepare",
    "train_many",
]
