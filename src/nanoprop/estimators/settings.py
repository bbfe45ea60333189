"""The parameters that the three net estimators share, and what the engine calls them."""

import sys
from dataclasses import dataclass
from numbers import Integral, Real
from operator import is_
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, Options, StrOptions

from nanoprop.kernels.activations import HIDDEN_ACTIVATIONS
from nanoprop.network import LBFGS, SGD, Adam, Optimizer

_ENGINE_NAMES = {
    "logistic": "sigmoid",
    "log_loss": "cross_entropy",
    "squared_error": "squared",
    "absolute_error": "absolute",
}
_SCIPY_ERROR_TOLERANCE = 1e7 * sys.float_info.epsilon  # its default, which scikit-learn keeps

ACTIVATIONS = {*HIDDEN_ACTIVATIONS, "logistic"}
LOSSES = {
    "squared_error", "squared", "absolute_error", "absolute", "huber", "log_loss", "cross_entropy",
}  # fmt: skip
COUNT = Interval(Integral, 1, None, closed="left")
_POSITIVE = Interval(Real, 0, None, closed="neither")
_NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
_SHARE = Interval(Real, 0, 1, closed="left")


def engine_name(name: str) -> str:
    """The engine's word for an activation or a loss."""
    return _ENGINE_NAMES.get(name, name)


@dataclass(kw_only=True, eq=False, repr=False)
class Settings(BaseEstimator):  # type: ignore[misc]
    """A dataclass's `__init__` stores its arguments untouched, as scikit-learn requires."""

    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    dropout: float = 0.0
    n_jobs: int | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", COUNT],
        "activation": [StrOptions(ACTIVATIONS), "array-like"],
        "loss": [StrOptions(LOSSES)],
        "solver": [StrOptions({"adam", "sgd", "lbfgs"})],
        "alpha": [_NOT_NEGATIVE],
        "batch_size": [StrOptions({"auto"}), COUNT],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive"})],
        "learning_rate_init": [_POSITIVE],
        "power_t": [_NOT_NEGATIVE],
        "max_iter": [COUNT],
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
        "tol": [_NOT_NEGATIVE],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
        "momentum": [Interval(Real, 0, 1, closed="both")],
        "nesterovs_momentum": ["boolean"],
        "early_stopping": ["boolean"],
        "validation_fraction": [_SHARE],
        "beta_1": [_SHARE],
        "beta_2": [_SHARE],
        "epsilon": [_POSITIVE],
        "n_iter_no_change": [COUNT, Options(Real, {np.inf})],
        "max_fun": [COUNT],
        "dropout": [_SHARE],
        "n_jobs": [Integral, None],
    }

    def _validate_changed_params(self) -> None:
        """Validating at every call would take longer than a small `partial_fit` does."""
        values = [getattr(self, name) for name in self._parameter_constraints]
        known = getattr(self, "_valid_params", None)
        if known is None or not all(map(is_, values, known)):
            self._validate_params()
            self._valid_params = values


def optimizer_for(settings: Settings, slowdown: float) -> Optimizer:
    """The solver. The rate schedules, which only `sgd` follows, divide its rate by `slowdown`."""
    rate = float(settings.learning_rate_init)
    if settings.solver == "sgd":
        return SGD(rate / slowdown, float(settings.momentum), bool(settings.nesterovs_momentum))
    if settings.solver == "adam":
        return Adam(rate, (settings.beta_1, settings.beta_2), float(settings.epsilon))
    return LBFGS(settings.tol, _SCIPY_ERROR_TOLERANCE, settings.max_fun)


def takes_steps(settings: Settings) -> bool:
    """The condition on which `partial_fit` exists."""
    if settings.solver not in ("sgd", "adam"):
        raise AttributeError(
            f"partial_fit is only available for stochastic optimizers, and {settings.solver} is "
            "not stochastic. Use solver='adam' or 'sgd', or call fit with warm_start=True."
        )
    return True
