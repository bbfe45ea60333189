"""Update rules: how a gradient moves a vector of parameters."""

from typing import Any, NamedTuple

from nanoprop.kernels.compiler import part
from nanoprop.kernels.types import Reals, Vector
from nanoprop.kernels.vector import at_least, at_most, load, splat, sqrt, store, where

NO_UPDATE, DESCENT, DELTA_RULE, MOMENTUM, NESTEROV, ADAM, RPROP = range(7)

# Rprop's step sizes, as multiples of the learning rate.
_GROW, _SHRINK, _SMALLEST, _LARGEST = 1.2, 0.5, 1e-5, 500.0


class Rule(NamedTuple):
    """An optimizer's settings. Where each lane is a net, the floats are vectors."""

    code: int
    rate: float
    momentum: float = 0.0  # Adam's first beta
    beta2: float = 0.0
    epsilon: float = 0.0
    weight_decay: float = 0.0


class Step(NamedTuple):
    """What one update of one block of parameters needs, as vectors."""

    rate: Vector
    momentum: Vector
    momentum_rest: Vector  # 1 - momentum, worked out before rounding to float32
    beta2: Vector
    beta2_rest: Vector
    epsilon: Vector
    l2: Vector
    keep: Vector  # what decoupled decay leaves of a weight


class Slots(NamedTuple):
    """Parameters, and the two numbers that a rule may remember about each."""

    parameters: Reals
    first: Reals
    second: Reals


@part
def slots_from(slots: Slots, offset: int) -> Slots:
    return Slots(slots.parameters + offset, slots.first + offset, slots.second + offset)


@part
def warm_up(rule: Rule, first_mass: Any, second_mass: Any) -> tuple[Any, Any, Any]:
    """Advance Adam's 1 - beta^t by a step. Returns both, and their correction of the rate."""
    first_mass = rule.momentum * first_mass + (1 - rule.momentum)
    second_mass = rule.beta2 * second_mass + (1 - rule.beta2)
    return first_mass, second_mass, sqrt(second_mass) / first_mass


@part
def make_step(like: Reals, rule: Rule, rate: Any, l2: Any, decay: Any) -> Step:
    one = splat(like, 1)
    return Step(
        rate=one * rate,
        momentum=one * rule.momentum,
        momentum_rest=one * (1 - rule.momentum),
        beta2=one * rule.beta2,
        beta2_rest=one * (1 - rule.beta2),
        epsilon=one * rule.epsilon,
        l2=one * l2,
        keep=one * (1 - decay),
    )


@part
def update(code: int, step: Step, slots: Slots, at: int, gradient: Vector) -> None:
    """Move the vector of parameters at offset `at`."""
    weight = load(slots.parameters, at)
    gradient += step.l2 * weight
    if code == DESCENT:
        weight -= step.rate * gradient
    elif code == DELTA_RULE:
        descent = step.rate * gradient
        weight -= descent + step.momentum * load(slots.first, at)
        store(slots.first, at, descent)
    elif code == MOMENTUM or code == NESTEROV:  # noqa: SIM109
        velocity = step.momentum * load(slots.first, at) - step.rate * gradient
        store(slots.first, at, velocity)
        weight += velocity if code == MOMENTUM else step.momentum * velocity - step.rate * gradient
    elif code == ADAM:
        mean = step.momentum * load(slots.first, at) + step.momentum_rest * gradient
        square = step.beta2 * load(slots.second, at) + step.beta2_rest * gradient * gradient
        store(slots.first, at, mean)
        store(slots.second, at, square)
        weight = step.keep * weight - step.rate * mean / (sqrt(square) + step.epsilon)
    elif code == RPROP:
        one = splat(slots.first, 1)
        sign = where(gradient > 0, one, where(gradient < 0, -one, 0))
        agreement = sign * load(slots.first, at)
        size = load(slots.second, at)
        size = where(size > 0, size, 1)  # zero stands for the first step
        size = where(agreement > 0, at_most(size * _GROW, _LARGEST), size)
        size = where(agreement < 0, at_least(size * _SHRINK, _SMALLEST), size)
        sign = where(agreement < 0, 0, sign)
        store(slots.first, at, sign)
        store(slots.second, at, size)
        weight -= step.rate * size * sign
    store(slots.parameters, at, weight)
