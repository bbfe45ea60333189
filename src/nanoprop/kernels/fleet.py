"""The side-by-side loop: nets of one shape, one per vector lane, each learning a row at a time.

Every number of a net becomes a vector here. Vectors are two registers wide, because a tiny net is
one long chain of dependent steps, and a second chain runs in its shadow.
"""

from typing import NamedTuple

from nanoprop.kernels.activations import activate
from nanoprop.kernels.compiler import Kernel, part
from nanoprop.kernels.losses import OutputRow, score
from nanoprop.kernels.machine import flush_denormals, set_float_mode
from nanoprop.kernels.randomness import derive, shuffle
from nanoprop.kernels.records import Data, Net
from nanoprop.kernels.rules import ADAM, DELTA_RULE, Rule, Slots, make_step, update, warm_up
from nanoprop.kernels.types import Indices, Reals, Vector
from nanoprop.kernels.vector import (
    at_least,
    doubled,
    given,
    lanes,
    load,
    splat,
    store,
    total,
    where,
)

# The rows of Fleet.settings. The first five follow Rule's floats.
RATE, MOMENTUM, BETA2, EPSILON, WEIGHT_DECAY, L2, FIRST_MASS, SECOND_MASS = range(8)
TOLERANCE, ERROR_LIMIT, WORST_ERROR = range(8, 11)
N_SETTINGS = 11


class Fleet(NamedTuple):
    """The last axis of every array is the lane. The layers' offsets count whole vectors."""

    rule: int
    settings: Reals
    first: Reals
    second: Reals
    outputs: Reals
    slopes: Reals
    deltas: Reals
    seeds: Indices
    steps: Indices


class Voyage(NamedTuple):
    """A stretch of whole epochs."""

    rows: Indices
    n_rows: int
    orders: Indices  # one per lane; None to keep the rows in order
    epochs: int
    errors: Reals  # a vector per epoch


@part
def _vectors(pointer: Reals, first: int) -> Reals:
    wide = doubled(pointer)
    return wide + first * lanes(wide)


@part
def _setting(fleet: Fleet, row: int) -> Vector:
    return load(_vectors(fleet.settings, row), 0)


@part
def _present(out: Reals, table: Reals, width: int, rows: Indices, lane_step: int) -> None:
    """Give each lane its row of the table. A `lane_step` of zero gives all the same one."""
    if lane_step == 0:
        for unit in range(width):
            store(out, unit * lanes(out), splat(out, table[rows[0] * width + unit]))
        return
    for unit in range(width):
        for lane in range(lanes(out)):
            out[unit * lanes(out) + lane] = table[rows[lane * lane_step] * width + unit]


@part
def _forward(net: Net, fleet: Fleet, data: Data, rows: Indices, lane_step: int) -> Vector:
    """Returns each lane's error, and leaves its deltas in the output layer."""
    first, last = net.layers[0], net.layers[net.depth - 1]
    inputs, deltas = (
        _vectors(fleet.outputs, first.input_column),
        _vectors(fleet.deltas, last.column),
    )
    width = lanes(inputs)
    _present(inputs, data.values, first.inputs, rows, lane_step)
    _present(deltas, data.targets, last.outputs, rows, lane_step)
    for index in range(net.depth):
        layer = net.layers[index]
        outputs, slopes = (
            _vectors(fleet.outputs, layer.column),
            _vectors(fleet.slopes, layer.column),
        )
        for unit in range(layer.outputs):
            weights = _vectors(net.parameters, layer.weights + unit)
            z = load(_vectors(net.parameters, layer.biases + unit), 0)
            for source in range(layer.inputs):
                z += load(inputs, source * width) * load(weights, source * layer.outputs * width)
            if index < net.depth - 1:
                z, slope = activate(layer.activation, z, splat(outputs, 1))
                store(slopes, unit * width, slope)
            store(outputs, unit * width, z)
        inputs = outputs
    spare = _vectors(fleet.slopes, last.column)
    row = OutputRow(inputs, deltas, spare, last.outputs * width, last.activation, True)
    return score(net.loss, row, 1.0)


@part
def _backward(code: int, net: Net, fleet: Fleet) -> None:
    rule = Rule(
        code,
        _setting(fleet, RATE),
        _setting(fleet, MOMENTUM),
        _setting(fleet, BETA2),
        _setting(fleet, EPSILON),
        _setting(fleet, WEIGHT_DECAY),
    )
    rate, decay = rule.rate, rule.rate * rule.weight_decay
    if code == ADAM:
        masses = warm_up(rule, _setting(fleet, FIRST_MASS), _setting(fleet, SECOND_MASS))
        store(_vectors(fleet.settings, FIRST_MASS), 0, masses[0])
        store(_vectors(fleet.settings, SECOND_MASS), 0, masses[1])
        rate *= masses[2]
    slots = Slots(doubled(net.parameters), doubled(fleet.first), doubled(fleet.second))
    like, width, l2 = slots.first, lanes(slots.first), _setting(fleet, L2)
    for index in range(net.depth - 1, -1, -1):
        layer = net.layers[index]
        deltas = _vectors(fleet.deltas, layer.column)
        step = make_step(like, rule, rate * layer.weight_rate, l2, decay * layer.weight_decay)
        for source in range(layer.inputs):
            below = layer.input_column + source
            x, blame = load(_vectors(fleet.outputs, below), 0), splat(like, 0)
            for unit in range(layer.outputs):
                at = (layer.weights + source * layer.outputs + unit) * width
                delta = load(deltas, unit * width)
                blame += delta * load(slots.parameters, at)
                update(code, step, slots, at, x * delta)
            store(_vectors(fleet.deltas, below), 0, blame * load(_vectors(fleet.slopes, below), 0))
        step = make_step(like, rule, rate * layer.bias_rate, 0.0, decay * layer.bias_decay)
        for unit in range(layer.outputs):
            update(code, step, slots, (layer.biases + unit) * width, load(deltas, unit * width))


@part
def _epoch(net: Net, fleet: Fleet, data: Data, voyage: Voyage) -> Vector:
    """Returns each lane's mean error."""
    like = doubled(fleet.settings)
    order, lane_step = voyage.rows, 0
    if given(voyage.orders):
        order, lane_step = voyage.orders, voyage.n_rows
        for lane in range(lanes(like)):
            key = derive(fleet.seeds[lane], fleet.steps[lane])
            shuffle(order + lane * lane_step, voyage.rows, voyage.n_rows, key)
    errors = lost = splat(like, 0)
    for position in range(voyage.n_rows):
        error = _forward(net, fleet, data, order + position, lane_step) + lost
        errors, lost = errors + error, error - ((errors + error) - errors)  # Kahan's summation
        if fleet.rule == DELTA_RULE:  # so cheap that the switch would show
            _backward(DELTA_RULE, net, fleet)
        else:
            _backward(fleet.rule, net, fleet)
    for lane in range(lanes(like)):
        fleet.steps[lane] += voyage.n_rows
    return errors / voyage.n_rows


@part
def _any(mask: Vector, like: Reals) -> bool:
    return total(where(mask, splat(like, 1), 0)) > 0


@part
def _any_converged(net: Net, fleet: Fleet, data: Data, voyage: Voyage) -> bool:
    """Note each lane's worst error, giving up once no lane can be under its tolerance."""
    worst_errors = _vectors(fleet.settings, WORST_ERROR)
    store(worst_errors, 0, splat(worst_errors, 0))
    for position in range(voyage.n_rows + 1):
        if not _any(load(worst_errors, 0) < _setting(fleet, TOLERANCE), worst_errors):
            return False
        if position < voyage.n_rows:
            error = _forward(net, fleet, data, voyage.rows + position, 0)
            store(worst_errors, 0, at_least(error, load(worst_errors, 0)))
    return True


@Kernel
def train_fleet(net: Net, fleet: Fleet, data: Data, voyage: Voyage) -> int:
    """Run the epochs, or fewer if a net converges or diverges. Returns how many ran."""
    mode = flush_denormals()
    like, epochs = doubled(voyage.errors), 0
    while epochs < voyage.epochs:
        errors = _epoch(net, fleet, data, voyage)
        store(like, epochs * lanes(like), errors)
        epochs += 1
        is_sound = where(errors < _setting(fleet, ERROR_LIMIT), splat(like, 1), 0)
        if _any_converged(net, fleet, data, voyage) or total(is_sound) < lanes(like):
            break
    set_float_mode(mode)
    return epochs
