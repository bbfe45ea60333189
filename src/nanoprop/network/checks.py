"""Checks of single arguments."""

import math
from collections.abc import Sequence
from numbers import Integral, Real


def check_count(name: str, value: object, least: int = 1) -> int:
    if type(value) is not int and (not isinstance(value, Integral) or isinstance(value, bool)):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def check_number(name: str, value: object, least: float = 0, below: float = math.inf) -> float:
    if type(value) is not float and not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not least <= float(value) < below:
        upper = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{name} must be at least {least} and {upper}, not {value}.")
    return float(value)


def check_choice(name: str, value: object, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"Unknown {name} {value!r}. Choose from {', '.join(choices)}.")
    return str(value)
