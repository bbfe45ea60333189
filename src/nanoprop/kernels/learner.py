"""What a net needs in order to learn, beyond its parameters; shared by the training loops."""

from typing import Annotated, Any, NamedTuple

from nanoprop.kernels.backward import weight_shape
from nanoprop.kernels.compiler import part, shared_part
from nanoprop.kernels.records import Layer, Net
from nanoprop.kernels.rules import ADAM, Rule, Step, make_step, warm_up
from nanoprop.kernels.types import Doubles, Indices, Reals
from nanoprop.kernels.vector import lanes, load, splat, total


class Clock(NamedTuple):
    """How far a net has come over its whole life."""

    steps: int
    first_mass: float  # Adam's 1 - beta^t
    second_mass: float


class Learner(NamedTuple):
    rule: Rule
    clock: Annotated[Any, Clock]
    gradient: Reals  # these three are laid out like the parameters
    first: Reals
    second: Reals
    squares: Reals  # room for Muon to work in; None for any other optimizer
    l2: float
    l2_per_batch: bool  # divide it by each batch's weight, as scikit-learn does
    # Zero divides each batch's gradient by its own weight, which would cancel a lone row's.
    weight_divisor: float
    dropout: float
    seed: int
    scales: int  # offset among the parameters of a vector per input, all lanes holding its scale
    scale_rate: float  # zero where the inputs have no learned scale


class Progress(NamedTuple):
    """How far one call of `train` has come."""

    epoch: int
    position: int  # among the epoch's rows
    step: int
    error: float  # weighted sums over the epoch so far
    penalty: float
    weight: float
    batch_weight: float  # of the batch under way


class Job(NamedTuple):
    """One stretch of training, short enough for Ctrl-C to be heard after it."""

    progress: Annotated[Any, Progress]
    rows: Indices
    order: Indices  # the rows as this epoch takes them
    n_rows: int
    batch_size: int
    shuffle: bool
    budget: int  # return once this many rows are done
    factors: Doubles  # on the rate, from this stretch's first step on; None for a constant rate
    errors: Doubles  # error and penalty of each epoch that ends in this stretch
    tolerance: float  # return when the witness is under it, so that Python checks all rows
    witness: Indices
    workers: int
    signals: Indices


class Pace(NamedTuple):
    """What varies from one update to the next."""

    rate: float
    plain_rate: float  # without Adam's correction
    decay: float
    l2: float


@part
def divisor(learner: Learner, batch_weight: float) -> float:
    if learner.weight_divisor > 0:
        return learner.weight_divisor
    return batch_weight if batch_weight > 0 else 1.0


@part
def tick(learner: Learner, clock: Clock, factor: float, weight: float) -> tuple[Clock, Pace]:
    """Begin an update for a batch of this total weight."""
    rule = learner.rule
    rate = rule.rate * factor
    first_mass, second_mass, correction = clock.first_mass, clock.second_mass, 1.0
    if rule.code == ADAM:
        first_mass, second_mass, correction = warm_up(rule, first_mass, second_mass)
    l2 = learner.l2 / weight if learner.l2_per_batch else learner.l2
    pace = Pace(rate * correction, rate, rate * rule.weight_decay, l2)
    return Clock(clock.steps + 1, first_mass, second_mass), pace


@part
def weight_step(learner: Learner, pace: Pace, layer: Layer) -> Step:
    rate, decay = pace.rate * layer.weight_rate, pace.decay * layer.weight_decay
    return make_step(learner.first, learner.rule, rate, pace.l2, decay)


@part
def bias_step(learner: Learner, pace: Pace, layer: Layer) -> Step:
    rate, decay = pace.rate * layer.bias_rate, pace.decay * layer.bias_decay
    return make_step(learner.first, learner.rule, rate, 0.0, decay)


@shared_part
def sum_of_squares(numbers: Reals, length: int) -> float:
    width = lanes(numbers)
    even = odd = splat(numbers, 0)  # two chains, so that neither waits for the other
    paired = length & -(2 * width)
    for at in range(0, paired, 2 * width):
        even += load(numbers, at) * load(numbers, at)
        odd += load(numbers, at + width) * load(numbers, at + width)
    if paired < length:
        even += load(numbers, paired) * load(numbers, paired)
    return total(even + odd)


@part
def squared_weights(net: Net) -> float:
    squares = 0.0
    for index in range(net.depth):
        layer = net.layers[index]
        length = weight_shape(layer)[0] * layer.weight_stride
        squares += sum_of_squares(net.parameters + layer.weights, length)
    return squares
