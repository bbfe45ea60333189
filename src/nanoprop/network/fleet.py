"""Moves nets in and out of the vector lanes of the side-by-side kernel."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nanoprop.kernels import fleet as kernel
from nanoprop.kernels.learner import Clock
from nanoprop.kernels.records import Layer
from nanoprop.kernels.types import record_dtype
from nanoprop.network.examples import Examples
from nanoprop.network.history import DivergenceError, History, Stop
from nanoprop.network.layout import Array, Layout, aligned_zeros
from nanoprop.network.runner import STRETCH_CYCLES, Course
from nanoprop.network.state import State

Outcome = History | DivergenceError

# Past these sizes a net fills the vectors by itself, or one epoch keeps Ctrl-C waiting.
_MOST_PARAMETERS = 1000
_MOST_CYCLES_PER_EPOCH = 5 * STRETCH_CYCLES


def _row_cycles(layout: Layout) -> int:
    return 300 + 10 * layout.n_parameters


def fits_a_lane(state: State, examples: Examples, course: Course) -> bool:
    return (
        course.batch_size == 1
        and course.epochs > 0
        and course.schedule is None
        and state.learns_by_row(examples)
        and examples.data.weights is None
        and state.layout.n_parameters <= _MOST_PARAMETERS
        and len(examples.rows) * _row_cycles(state.layout) <= _MOST_CYCLES_PER_EPOCH
    )


def _packed_layers(layout: Layout) -> Array:
    """The layers' offsets among packed parameters, and among units listed input first."""
    weights, biases = 0, sum(layer.inputs * layer.outputs for layer in layout.layers)
    layers, below = [], 0
    for layer in layout.layers:
        own = below + layer.inputs
        layers.append(
            layer._replace(weights=weights, biases=biases, input_column=below, column=own)
        )
        weights, biases, below = weights + layer.inputs * layer.outputs, biases + layer.outputs, own
    return np.array(layers, record_dtype(Layer))


@dataclass
class _Passenger:
    state: State
    epochs: int = 0
    errors: list[Array] = field(default_factory=list)


class Fleet:
    """Trains nets of one design and rule. When one is done, the next takes over its lane."""

    def __init__(self, example: State, examples: Examples, course: Course) -> None:
        layout, self._examples, self._course = example.layout, examples, course
        self._layout, self._lanes = layout, 2 * layout.lanes
        self._places = layout.pack(np.arange(layout.size))
        self._passengers: dict[int, _Passenger] = {}
        self._numbers = self._vectors(3 * layout.n_parameters).reshape(3, -1, self._lanes)
        self._settings = self._vectors(kernel.N_SETTINGS)
        self._settings[kernel.EPSILON] = 1
        self._settings[kernel.ERROR_LIMIT] = min(
            examples.data.error_limit, float(np.finfo(layout.dtype).max)
        )
        self._net = example.net._replace(layers=_packed_layers(layout), parameters=self._numbers[0])
        units = sum(layout.design.sizes)
        self._fleet = kernel.Fleet(
            rule=example.optimizer.rule().code,
            settings=self._settings,
            first=self._numbers[1],
            second=self._numbers[2],
            outputs=self._vectors(units),
            slopes=self._vectors(units),
            deltas=self._vectors(units),
            seeds=np.zeros(self._lanes, np.int64),
            steps=np.zeros(self._lanes, np.int64),
        )
        self._orders = np.tile(examples.rows, self._lanes) if course.shuffle else None

    def _vectors(self, count: int) -> Array:
        return aligned_zeros(count * self._lanes, self._layout.dtype).reshape(count, self._lanes)

    def train(self, waiting: deque[State]) -> Iterator[tuple[State, Outcome]]:
        """Take nets from the queue, which other fleets may share, until all are done."""
        try:
            yield from self._sail(waiting)
        finally:  # after Ctrl-C, the nets still aboard keep what they have learnt
            for lane, passenger in self._passengers.items():
                if np.isfinite(self._numbers[:, :, lane]).all():
                    self._copy_back(lane, passenger.state)

    def _sail(self, waiting: deque[State]) -> Iterator[tuple[State, Outcome]]:
        rows = self._examples.rows
        most_epochs = 1 + STRETCH_CYCLES // (len(rows) * _row_cycles(self._layout))
        while self._fill(waiting):
            self._course.stop_if_cancelled()
            oldest = max(passenger.epochs for passenger in self._passengers.values())
            epochs = min(most_epochs, self._course.epochs - oldest)
            errors = np.empty((epochs, self._lanes), self._layout.dtype)
            voyage = kernel.Voyage(rows, len(rows), self._orders, epochs, errors)
            run = kernel.train_fleet[self._layout.dtype]
            errors = errors[: run(self._net, self._fleet, self._examples.data, voyage)].copy()
            is_sound = (errors[-1] < self._settings[kernel.ERROR_LIMIT]).tolist()
            passed = (
                self._settings[kernel.WORST_ERROR] < self._settings[kernel.TOLERANCE]
            ).tolist()
            for lane, passenger in list(self._passengers.items()):
                passenger.epochs += len(errors)
                passenger.errors.append(errors[:, lane])
                if outcome := self._outcome(lane, is_sound[lane], passed[lane]):
                    self._vacate(lane)
                    yield passenger.state, outcome

    def _fill(self, waiting: deque[State]) -> bool:
        for lane in set(range(self._lanes)) - self._passengers.keys():
            try:
                state = waiting.popleft()
            except IndexError:
                break
            self._board(lane, state)
        return bool(self._passengers)

    def _board(self, lane: int, state: State) -> None:
        self._passengers[lane] = _Passenger(state)
        for numbers, own in zip(self._numbers, (state.parameters, *state.moments), strict=True):
            numbers[:, lane] = own[self._places]
        steps, *masses = state.clock.item()
        self._fleet.seeds[lane], self._fleet.steps[lane] = state.seed, steps
        settings = (*state.optimizer.rule()[1:], state.l2, *masses, self._course.tolerance)
        self._settings[: kernel.TOLERANCE + 1, lane] = settings

    def _copy_back(self, lane: int, state: State) -> None:
        for numbers, own in zip(self._numbers, (state.parameters, *state.moments), strict=True):
            own[self._places] = numbers[:, lane]
        masses = self._settings[kernel.FIRST_MASS : kernel.SECOND_MASS + 1, lane]
        state.clock[0] = Clock(self._fleet.steps[lane], *masses)
        if state.l2:
            squares = sum(np.square(w).sum() for w in self._layout.weights(state.parameters))
            state.penalty = 0.5 * state.l2 * float(squares)

    def _vacate(self, lane: int) -> None:
        """An empty lane runs a net of zeros at a rate of zero, which never asks for attention."""
        del self._passengers[lane]
        self._numbers[:, :, lane] = 0
        self._settings[[kernel.RATE, kernel.TOLERANCE], lane] = 0

    def _outcome(self, lane: int, is_sound: bool, has_passed: bool) -> Outcome | None:
        passenger = self._passengers[lane]
        state, is_last = passenger.state, passenger.epochs == self._course.epochs
        if is_sound and not (has_passed or is_last):
            return None
        if not is_sound or not np.isfinite(self._numbers[0, :, lane]).all():
            state.forget_moments()  # its weights were never copied back
            return DivergenceError.in_epoch(passenger.epochs - 1)
        self._copy_back(lane, state)
        # `predict` may round differently, and it has the last word.
        tolerance = self._course.tolerance
        converged = has_passed and state.evaluator.worst_row(self._examples, 1)[1] < tolerance
        if not (converged or is_last):
            return None
        errors = np.concatenate(passenger.errors, dtype=np.float64)
        stop: Stop = "tolerance" if converged else "epochs"
        return History(errors, np.empty(0), passenger.epochs, stop, converged)
