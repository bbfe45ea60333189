"""SciPy's L-BFGS-B, fed by the batch kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nanoprop.network.examples import Examples
from nanoprop.network.history import DivergenceError, Stop
from nanoprop.network.layout import Array
from nanoprop.network.optimizers import LBFGS
from nanoprop.network.runner import Course, Runner, mean_gradient
from nanoprop.network.state import State
from nanoprop.network.threads import SerialBlas

# On several threads SciPy's own sums round differently, and those threads get in the way of ours.
_serial_blas = SerialBlas()


class _Objective:
    """The error plus the L2 penalty, as a function of the packed parameters."""

    def __init__(self, state: State, examples: Examples, n_jobs: int | None) -> None:
        self._state, self._examples, self._n_jobs = state, examples, n_jobs
        self._n_weights = sum(layer.inputs * layer.outputs for layer in state.layout.layers)
        self._l2 = state.l2
        if state.l2_per_batch:
            self._l2 /= examples.total_weight()
        self._places = state.layout.pack(np.arange(state.layout.size))
        self._gradient = state.layout.zeros()
        runner = Runner(state, examples, Course(1, len(examples.rows)))
        self._quick_pass = runner.as_step(state.observer(self._gradient))
        self.first_error: float | None = None

    def place(self, point: Array) -> None:
        with np.errstate(over="ignore"):
            self._state.parameters[self._places] = point

    def penalty(self, point: Array) -> float:
        weights = point[: self._n_weights]
        return 0.5 * self._l2 * float(np.einsum("i,i", weights, weights))

    def __call__(self, point: Array) -> tuple[float, Array]:
        self.place(point)
        try:
            if self._quick_pass:
                error, gradient = self._quick_pass(self._examples.data), self._gradient
            else:
                error, gradient = mean_gradient(self._state, self._examples, self._n_jobs)
        except DivergenceError:
            if self.first_error is None:
                raise
            # The line search overshot, and steps back when it sees this.
            return self._examples.data.error_limit, np.zeros_like(point)
        if self.first_error is None:
            self.first_error = error
        slope = gradient[self._places].astype(np.float64, copy=False)
        slope[: self._n_weights] += self._l2 * point[: self._n_weights]
        return error + self.penalty(point), slope


def check_course(state: State, *, is_whole_set: bool = True) -> None:
    if not is_whole_set or state.dropout or state.layout.design.factors.input_scale_rate:
        raise ValueError(
            "LBFGS works on the whole set and finds its own step: it takes no batch_size, "
            "dropout, schedule or input scales. Use Adam for those."
        )


def minimize(
    state: State,
    settings: LBFGS,
    examples: Examples,
    course: Course,
    judge: Callable[[int, float], Stop | None],
) -> tuple[Array, Stop]:
    """Each iteration's error from before it, and why they stopped."""
    from scipy import optimize  # slow to import

    check_course(state)
    if course.epochs == 0:
        return np.empty(0), "epochs"
    objective = _Objective(state, examples, course.n_jobs)
    accepted = state.layout.pack(state.parameters).astype(np.float64)
    errors_after: list[float] = []
    stop: Stop | None = None

    def after_iteration(intermediate_result: Any) -> None:
        nonlocal stop
        accepted[:] = intermediate_result.x
        objective.place(accepted)
        state.penalty = objective.penalty(accepted)
        before = errors_after[-1] if errors_after else objective.first_error or 0.0
        errors_after.append(intermediate_result.fun - state.penalty)
        if stop := judge(len(errors_after) - 1, before):
            raise StopIteration

    options: Any = {
        "maxiter": course.epochs,
        "maxfun": settings.max_evaluations,
        "gtol": settings.gradient_tolerance,
        "ftol": settings.error_tolerance,
    }
    try:
        with _serial_blas():
            result = optimize.minimize(
                objective,
                accepted.copy(),
                method="L-BFGS-B",
                jac=True,
                callback=after_iteration,
                options=options,
            )
    finally:
        objective.place(accepted)  # never a point that the line search was only trying
        state.penalty = objective.penalty(accepted)
    if stop is None and len(errors_after) == course.epochs:
        stop = "epochs"
    errors = np.array([objective.first_error, *errors_after][:-1], dtype=np.float64)
    return errors, stop or ("evaluations" if result.status == 1 else "minimum")
