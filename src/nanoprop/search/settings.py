"""The settings of one trial, and the user's space of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle, pairwise
from numbers import Integral, Real
from typing import Any

import msgspec
import numpy as np

from nanoprop.model.member import HIDDEN_ACTIVATIONS
from nanoprop.search.features import ENCODINGS

TUNED_OPTIMIZERS = ("adam", "muon")  # these follow the recipe; the others train plain nets
OPTIMIZERS = (*TUNED_OPTIMIZERS, "sgd", "delta")
_MAX_DRAWS = 100_000


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that differs from one trial to the next."""

    hidden_layer_sizes: tuple[int, ...]
    activation: str = "gelu"
    optimizer: str = "adam"
    learning_rate: float
    momentum: float = 0.9  # for Adam and Muon, the first beta
    weight_decay: float = 0.0
    dropout: float = 0.0
    batch_size: int = 32
    epochs: int
    encoding: str = "plain"
    input_scale_rate: float = 0.0  # how fast a scale per input is learnt, as a factor on the rate
    first_layer_rate: float = 1.0  # a factor on its weights' rate and starting variance

    @property
    def is_tuned(self) -> bool:
        return self.optimizer in TUNED_OPTIMIZERS

    def parameters(self, n_inputs: int, n_outputs: int) -> int:
        """The weights and biases of one net."""
        sizes = (n_inputs, *self.hidden_layer_sizes, n_outputs)
        return sum((fan_in + 1) * width for fan_in, width in pairwise(sizes))


def _whole(value: Any) -> int | None:
    return int(value) if isinstance(value, Integral) and int(value) >= 1 else None


def _widths(value: Any) -> tuple[int | None, ...] | None:
    listed = value if isinstance(value, Sequence | np.ndarray) else [value]
    widths = tuple(map(_whole, listed))
    return None if None in widths else widths


def _between(low: float, high: float) -> Callable[[Any], float | None]:
    def read(value: Any) -> float | None:
        return float(value) if isinstance(value, Real) and low <= float(value) < high else None

    return read


def _among(names: Sequence[str]) -> tuple[Callable[[Any], str | None], str]:
    def read(value: Any) -> str | None:
        return str(value) if isinstance(value, str) and value in names else None

    return read, f"one of {', '.join(names)}"


# For each setting: a function that gives its value in plain form or else None, and what it takes.
_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "hidden_layer_sizes": (_widths, "positive whole widths, such as (64, 64)"),
    "activation": _among(HIDDEN_ACTIVATIONS),
    "optimizer": _among(OPTIMIZERS),
    "learning_rate": (_between(math.ulp(0), math.inf), "a positive number"),
    "momentum": (_between(0, 1), "at least 0 and below 1"),
    "weight_decay": (_between(0, math.inf), "zero or more"),
    "dropout": (_between(0, 1), "at least 0 and below 1"),
    "batch_size": (_whole, "a positive whole number"),
    "epochs": (_whole, "a positive whole number"),
    "encoding": _among(list(ENCODINGS)),
    "first_layer_rate": (_between(math.ulp(0), math.inf), "a positive number"),
    "input_scale_rate": (_between(0, math.inf), "zero or more"),
}


def _read(name: str, value: Any) -> Any:
    reader, wanted = _READERS[name]
    plain = reader(value)
    if plain is None:
        raise ValueError(f"The setting {name} must be {wanted}, not {value!r}.")
    return plain


class Space:
    """The settings that the user has taken in hand, each a list or a SciPy distribution."""

    def __init__(self, space: Mapping[str, Any] | None) -> None:
        if not isinstance(space, Mapping | None):
            raise TypeError(f"space must map settings' names to lists, not be {space!r}.")
        self.lists: dict[str, list[Any]] = {}
        self.distributions: dict[str, Any] = {}
        for name, values in sorted((space or {}).items()):
            if name not in _READERS:
                raise ValueError(f"space has no setting {name!r}. It has {', '.join(_READERS)}.")
            if hasattr(values, "rvs"):
                self.distributions[name] = values
                continue
            listed = isinstance(values, Sequence | np.ndarray) and not isinstance(values, str)
            if not listed or len(values) == 0:
                raise ValueError(
                    f"space[{name!r}] must be a list of values or a SciPy distribution, "
                    f"not {values!r}. To fix a setting, give a list of one."
                )
            self.lists[name] = list(dict.fromkeys(_read(name, value) for value in values))

    @property
    def combinations(self) -> int:
        """How many ways there are to take a value from each list."""
        return math.prod(map(len, self.lists.values()))

    @property
    def has_plain_nets(self) -> bool:
        return not set(self.lists.get("optimizer", ())) <= set(TUNED_OPTIMIZERS)

    def draws(self, seed: int) -> Iterator[dict[str, Any]]:
        """Every combination once, in a random order that repeats, with fresh draws of the rest."""
        random = np.random.default_rng(seed)
        places = random.choice(self.combinations, min(self.combinations, _MAX_DRAWS), replace=False)
        for place in cycle(places.tolist()):
            chosen = {}
            for name, values in self.lists.items():
                place, index = divmod(place, len(values))
                chosen[name] = values[index]
            for name, distribution in self.distributions.items():
                chosen[name] = _read(name, distribution.rvs(random_state=random))
            yield chosen
