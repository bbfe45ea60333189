"""Drives the training kernels in short stretches, on one thread or a team."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from nanoprop.kernels.epochs import DIVERGED, WITNESS_PASSED, train_batches, train_rows
from nanoprop.kernels.learner import Job, Learner, Progress
from nanoprop.kernels.machine import SIGNAL_SPACING
from nanoprop.kernels.muon import products_per_step
from nanoprop.kernels.records import Data
from nanoprop.kernels.rules import NO_UPDATE
from nanoprop.kernels.types import record_dtype
from nanoprop.network.examples import Examples
from nanoprop.network.history import DivergenceError
from nanoprop.network.layout import Array
from nanoprop.network.optimizers import Muon
from nanoprop.network.state import State
from nanoprop.network.threads import thread_limit

Schedule = Callable[[float], float]

_PROGRESS = record_dtype(Progress)

# Work is estimated in processor cycles. A stretch takes some 20 ms; Ctrl-C is heard after each.
STRETCH_CYCLES = 60_000_000
_TRIAL_STRETCH_CYCLES = 4_000_000
_STRETCH_CYCLES_WORTH_A_TEAM = 1_000_000
_CHUNK_CYCLES_PER_WORKER = 15_000
_MOST_CHUNKS_PER_TEAM_STRETCH = 200
_MOST_WORKERS = 8
_MOST_ROWS_PER_CHUNK = 512


class Course(NamedTuple):
    """How the rows are presented."""

    epochs: int
    batch_size: int
    shuffle: bool = False
    tolerance: float = 0.0
    schedule: Schedule | None = None
    n_jobs: int | None = None
    cancelled: threading.Event | None = None  # Ctrl-C reaches only the main thread

    def stop_if_cancelled(self) -> None:
        if self.cancelled is not None and self.cancelled.is_set():
            raise CancelledError


class Runner:
    """One course of training. `errors` and `penalty` follow the epochs as they end."""

    def __init__(self, state: State, examples: Examples, course: Course) -> None:
        self._state, self._examples, self._course = state, examples, course
        self._n_rows = len(examples.rows)
        self._order = examples.rows.copy() if course.shuffle else examples.rows
        self._witness = examples.weighted_rows()[:1].copy()
        self._progress = np.zeros(1, _PROGRESS)
        self._now = Progress(0, 0, 0, 0.0, 0.0, 0.0, 0.0)
        self._pool: ThreadPoolExecutor | None = None
        self.errors: list[Array] = []
        self.penalty = 0.0

        vectors = state.layout.size / state.layout.lanes
        self._row_cycles = 200 + vectors * (1.5 + 10 / course.batch_size)
        if isinstance(state.optimizer, Muon):
            products = sum(map(products_per_step, pairwise(state.layout.design.sizes[:-1])))
            self._row_cycles += products / (2 * state.layout.lanes * course.batch_size)
        most_rows = max(_MOST_WORKERS, int(5 * STRETCH_CYCLES / vectors))
        capacity = min(course.batch_size, _MOST_ROWS_PER_CHUNK, most_rows)
        useful = int(capacity * self._row_cycles / _CHUNK_CYCLES_PER_WORKER)
        self._team = min(useful, capacity // 4, _MOST_WORKERS)
        self._team = min(self._team, thread_limit(course.n_jobs)) if self._team > 1 else 1
        self._work = state.workspace(capacity, examples.is_sparse, self._team)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()

    @property
    def epoch(self) -> int:
        return self._now.epoch

    def run_until(self, epoch: int, learner: Learner) -> bool:
        """Train until that many epochs are done. True if the tolerance was met first."""
        while self._now.epoch < epoch:
            self._course.stop_if_cancelled()
            remaining = (epoch - self._now.epoch) * self._n_rows - self._now.position
            status = self._stretch(remaining, learner)
            if status == DIVERGED:
                raise DivergenceError.in_epoch(min(self._now.epoch, epoch - 1))
            if status == WITNESS_PASSED and self.meets_tolerance():
                return True
        return False

    def meets_tolerance(self) -> bool:
        """Check every row. The worst becomes the witness, the one row that the kernel watches."""
        self._witness[0], error = self._state.evaluator.worst_row(
            self._examples, self._course.n_jobs
        )
        return error < self._course.tolerance

    def as_step(self, learner: Learner) -> Callable[[Data], float] | None:
        """One epoch as a function of data shaped like the examples, if it is brief.

        For a small batch, setting up costs more than learning, so callers keep this function.
        """
        if self._n_rows * self._row_cycles > _STRETCH_CYCLES_WORTH_A_TEAM:
            return None
        state, job = self._state, self._job(self._n_rows, 1)
        kernel, net, work = self._kernel(learner), state.net, self._work
        start, rest = job.progress.view(np.int64), job[1:]

        def step(data: Data) -> float:
            if kernel(net, learner, work, data, (start.copy(), *rest), 0) == DIVERGED:
                raise DivergenceError.in_epoch(0)
            error, state.penalty = job.errors[0].tolist()
            return float(error)

        return step

    def _stretch(self, remaining: int, learner: Learner) -> int:
        foreman = self._state.foreman
        rows, workers = min(remaining, self._rows_in(STRETCH_CYCLES)), 1
        is_timed = self._team > 1 and rows * self._row_cycles > _STRETCH_CYCLES_WORTH_A_TEAM
        if is_timed and foreman.wants_team():
            workers = self._team
            rows = min(rows, _MOST_CHUNKS_PER_TEAM_STRETCH * self._work.capacity)
        if is_timed and not foreman.trusts_team():
            rows = min(rows, self._rows_in(_TRIAL_STRETCH_CYCLES))

        kernel, job = self._kernel(learner), self._job(rows, workers)
        before, began = self._now, time.perf_counter()
        status = self._call(kernel, learner, job)
        self._now = Progress(*self._progress.item())
        ended = self._now.epoch - before.epoch
        if is_timed and status != DIVERGED:
            done = ended * self._n_rows + self._now.position - before.position
            foreman.record(workers, time.perf_counter() - began, done * self._row_cycles)
        if ended:
            self.errors.append(job.errors[:ended, 0].copy())
            self.penalty = float(job.errors[ended - 1, 1])
        return status

    def _rows_in(self, cycles: int) -> int:
        return 1 + int(cycles / self._row_cycles)

    def _job(self, rows: int, workers: int) -> Job:
        # The last chunk may run past the budget, but not past the end of its epoch.
        most_epochs = 1 + (self._now.position + rows) // self._n_rows
        return Job(
            progress=self._progress,
            rows=self._examples.rows,
            order=self._order,
            n_rows=self._n_rows,
            batch_size=self._course.batch_size,
            shuffle=self._course.shuffle,
            budget=rows,
            factors=self._factors(rows),
            errors=np.empty((most_epochs, 2)),
            tolerance=self._course.tolerance,
            witness=self._witness,
            workers=workers,
            signals=np.zeros((workers + 1) * SIGNAL_SPACING, np.int64) if workers > 1 else None,
        )

    def _factors(self, rows: int) -> Array | None:
        """The schedule's factor for each step that the next `rows` rows reach."""
        schedule, batch_size = self._course.schedule, self._course.batch_size
        if schedule is None:
            return None
        per_epoch = -(-self._n_rows // batch_size)
        later, position = divmod(self._now.position + rows - 1, self._n_rows)
        last = (self._now.epoch + later) * per_epoch + position // batch_size
        steps, total = range(self._now.step, last + 1), self._course.epochs * per_epoch
        factors = np.array([float(schedule(step / total)) for step in steps])
        if not 0 <= factors.min() <= factors.max() < np.inf:
            raise ValueError("schedule must return finite factors that are not negative.")
        return factors

    def _kernel(self, learner: Learner) -> Callable[..., int]:
        by_row = self._course.batch_size == 1 and learner.rule.code != NO_UPDATE
        by_row = by_row and self._state.learns_by_row(self._examples)
        return (train_rows if by_row else train_batches)[self._state.layout.dtype]

    def _call(self, kernel: Callable[..., int], learner: Learner, job: Job) -> int:
        arguments = self._state.net, learner, self._work, self._examples.data, job
        if job.workers == 1:
            return kernel(*arguments, 0)
        self._pool = self._pool or ThreadPoolExecutor(self._team - 1)
        try:
            for worker in range(1, job.workers):
                self._pool.submit(kernel, *arguments, worker)
            return kernel(*arguments, 0)
        finally:
            job.signals[0] = 1  # frees the others if Ctrl-C kept this thread from joining them


def mean_gradient(state: State, examples: Examples, n_jobs: int | None) -> tuple[float, Array]:
    """The error of the rows, and its gradient laid out like the parameters."""
    gradient = state.layout.zeros()
    with Runner(state, examples, Course(1, len(examples.rows), n_jobs=n_jobs)) as runner:
        runner.run_until(1, state.observer(gradient))
    return float(runner.errors[0][0]), gradient
