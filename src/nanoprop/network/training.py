"""What happens between epochs: validation, patience, callbacks and divergence."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nanoprop.network.examples import Examples
from nanoprop.network.history import DivergenceError, History, Stop
from nanoprop.network.layout import Array
from nanoprop.network.lbfgs import minimize
from nanoprop.network.optimizers import LBFGS
from nanoprop.network.runner import Course, Runner
from nanoprop.network.state import State


class Oversight(NamedTuple):
    validation: Examples | None = None
    patience: int | None = None
    callback: Callable[[int, float], object] | None = None

    @property
    def is_needed(self) -> bool:
        return self != (None, None, None)


class _Referee:
    """Looks at each epoch, and keeps the best parameters."""

    def __init__(self, state: State, oversight: Oversight, n_jobs: int | None) -> None:
        self._state, self._oversight, self._n_jobs = state, oversight, n_jobs
        self._best_error, self._best_epoch = math.inf, -1
        self.best_parameters: Array | None = None
        self.validation_errors: list[float] = []

    def judge(self, epoch: int, error: float) -> Stop | None:
        validation, patience, callback = self._oversight
        watched = error
        if validation is not None:
            watched = self._state.evaluator.error(validation, self._n_jobs)
            self.validation_errors.append(watched)
        if watched < self._best_error:
            self._best_error, self._best_epoch = watched, epoch
            if validation is not None:
                self.best_parameters = self._state.parameters.copy()
        answer = None if callback is None else callback(epoch, error)
        if isinstance(answer, bool | np.bool_) and answer:  # not just anything truthy
            return "callback"
        if patience is not None and epoch - self._best_epoch >= patience:
            return "patience"
        return None


def train(state: State, examples: Examples, course: Course, oversight: Oversight) -> History:
    referee = _Referee(state, oversight, course.n_jobs)
    start = state.parameters.copy()
    with Runner(state, examples, course) as runner:
        try:
            if isinstance(state.optimizer, LBFGS):

                def judge(epoch: int, error: float) -> Stop | None:
                    stop = referee.judge(epoch, error)
                    return "tolerance" if course.tolerance and runner.meets_tolerance() else stop

                errors, stop = minimize(state, state.optimizer, examples, course, judge)
            else:
                stop = _descend(
                    state, runner, examples, course, referee if oversight.is_needed else None
                )
                errors = np.concatenate(runner.errors or [np.empty(0)])
        except DivergenceError:
            referee.best_parameters = None
            state.start_over(start)
            raise
        finally:  # also after Ctrl-C
            if referee.best_parameters is not None:
                state.parameters[:] = referee.best_parameters
        converged = course.tolerance > 0 and runner.meets_tolerance()
    return History(errors, np.array(referee.validation_errors), len(errors), stop, converged)


def step(state: State, examples: Examples) -> float:
    """One update on all the examples. Returns their error from before it."""
    key = (examples.n_rows, examples.is_sparse, state.optimizer, state.l2, state.dropout)
    kept = state.kept_step
    if kept is None or kept[0] != key:
        course = Course(epochs=1, batch_size=examples.n_rows)
        quick_step = None
        if not isinstance(state.optimizer, LBFGS):
            learner = state.learner(examples, course.batch_size)
            quick_step = Runner(state, examples, course).as_step(learner)
        if quick_step is None:
            errors = train(state, examples, course, Oversight()).errors
            return float(errors[0]) if len(errors) else state.evaluator.error(examples, None)
        kept = state.kept_step = key, quick_step
    start = state.parameters.copy()
    try:
        return kept[1](examples.data)
    except DivergenceError:
        state.start_over(start)
        raise


def _descend(
    state: State, runner: Runner, examples: Examples, course: Course, referee: _Referee | None
) -> Stop:
    while runner.epoch < course.epochs:
        if isinstance(state.optimizer, LBFGS):
            raise ValueError("LBFGS cannot take over during training. Call train again instead.")
        goal = runner.epoch + 1 if referee else course.epochs
        converged = runner.run_until(goal, state.learner(examples, course.batch_size))
        state.penalty = runner.penalty
        stop = referee.judge(goal - 1, float(runner.errors[-1][-1])) if referee else None
        if converged:
            return "tolerance"
        if stop:
            return stop
    return "epochs"
