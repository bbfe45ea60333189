"""Training many nets at once."""

import dataclasses
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numpy as np

from nanoprop.network import training
from nanoprop.network.arguments import TrainArguments
from nanoprop.network.examples import Examples
from nanoprop.network.fleet import Fleet, Outcome, fits_a_lane
from nanoprop.network.history import DivergenceError, History
from nanoprop.network.network import Network
from nanoprop.network.runner import Course
from nanoprop.network.state import State
from nanoprop.network.threads import thread_limit

_MOST_ERRORS = 1000

Task = Callable[[], Iterable[tuple[State, Outcome]]]


def train_many(nets: Iterable[Network], X: Any, Y: Any, **train_arguments: Any) -> list[History]:
    """Train each net as `net.train(X, Y, **train_arguments)` would, on all cores.

    Small nets of one shape that learn a row at a time share the processor's vector lanes. Each
    history keeps at most 1,000 errors, evenly spaced from the first epoch to the last.

    Raises:
        DivergenceError: After all the others are trained, if any net diverged. Its `histories`
            has None in those nets' places.
    """
    nets = list(nets)
    if not all(isinstance(net, Network) for net in nets):
        raise TypeError("train_many takes a list of Network objects.")
    if len(set(nets)) < len(nets):
        raise ValueError("The same net is in the list twice. Make a Network for each run.")
    arguments = TrainArguments(**train_arguments)
    threads, cancelled = thread_limit(arguments.n_jobs), threading.Event()
    tasks = _plan(nets, X, Y, dataclasses.replace(arguments, n_jobs=1), threads, cancelled)

    def run(task: Task) -> dict[State, Outcome]:
        return {state: _thinned(outcome) for state, outcome in task()}

    outcomes: dict[State, Outcome] = {}
    with ThreadPoolExecutor(threads) as pool:
        try:
            pending = {pool.submit(run, task) for task in tasks}
            while pending:
                # Not every interrupt can break into a wait that has no timeout.
                done, pending = wait(pending, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in done:
                    outcomes |= future.result()
        finally:
            cancelled.set()
    return _histories([outcomes[net._state] for net in nets])


def _plan(
    nets: list[Network],
    X: Any,
    Y: Any,
    arguments: TrainArguments,
    threads: int,
    cancelled: threading.Event,
) -> list[Task]:
    """Check everything before any net is touched, and sort the nets into fleets and solo runs."""
    tasks: list[Task] = []
    checked: dict[object, tuple[Examples, Examples | None]] = {}
    queues: dict[object, deque[State]] = {}
    for net in nets:
        state = net._state
        demands = net.sizes[0], net.sizes[-1], net.output, net.loss, net.dtype
        if demands not in checked:
            examples = arguments.examples(state, X, Y)
            checked[demands] = examples, arguments.held_out(state, examples)
        examples, held_out = checked[demands]
        course = arguments.course(state, examples)._replace(cancelled=cancelled)
        oversight = arguments.oversight(held_out, net)
        if oversight.is_needed or not fits_a_lane(state, examples, course):
            tasks.append(partial(_solo, state, examples, course, oversight))
            continue
        queue = queues.setdefault((state.layout.design, state.optimizer.rule().code), deque())
        lanes = 2 * state.layout.lanes
        if len(queue) % lanes == 0 and len(queue) < threads * lanes:
            tasks.append(partial(Fleet(state, examples, course).train, queue))
        queue.append(state)
    return tasks


def _solo(
    state: State, examples: Examples, course: Course, oversight: training.Oversight
) -> list[tuple[State, Outcome]]:
    try:
        course.stop_if_cancelled()
        return [(state, training.train(state, examples, course, oversight))]
    except DivergenceError as error:
        return [(state, error)]


def _thinned(outcome: Outcome) -> Outcome:
    if isinstance(outcome, DivergenceError) or outcome.epochs <= _MOST_ERRORS:
        return outcome
    kept = np.arange(_MOST_ERRORS) * (outcome.epochs - 1) // (_MOST_ERRORS - 1)
    validation = outcome.validation_errors
    return dataclasses.replace(
        outcome,
        errors=outcome.errors[kept],
        validation_errors=validation[kept] if validation.size else validation,
    )


def _histories(outcomes: list[Outcome]) -> list[History]:
    histories = [outcome for outcome in outcomes if isinstance(outcome, History)]
    if len(histories) == len(outcomes):
        return histories
    first = next(i for i, outcome in enumerate(outcomes) if not isinstance(outcome, History))
    error = DivergenceError(
        f"{len(outcomes) - len(histories)} of {len(outcomes)} nets diverged; the others are "
        f"trained. Net {first}: {outcomes[first]}"
    )
    error.histories = [outcome if isinstance(outcome, History) else None for outcome in outcomes]
    raise error
