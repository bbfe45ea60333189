"""Whole epochs in compiled code, around either the batch loop or the one-row loop."""

import math
from collections.abc import Callable
from typing import Any

from nanoprop.kernels.batches import batch_error, learn_batch
from nanoprop.kernels.compiler import Kernel
from nanoprop.kernels.learner import Job, Learner, Progress, sum_of_squares
from nanoprop.kernels.machine import flush_denormals, meet, set_float_mode
from nanoprop.kernels.randomness import derive, shuffle
from nanoprop.kernels.records import Data, Net, Workspace
from nanoprop.kernels.rows import learn_row, row_error

PAUSED, WITNESS_PASSED, DIVERGED = range(3)


def _epoch_loop(learn: Callable[..., Any], error_of: Callable[..., float]) -> Kernel:
    def train(
        net: Net, learner: Learner, work: Workspace, data: Data, job: Job, worker: int
    ) -> int:
        """Carry on from `job.progress`. All workers take each branch together."""
        clock, progress = learner.clock[0], job.progress[0]
        if not meet(job.signals, worker, job.workers):
            return PAUSED
        mode = flush_denormals()
        start = progress
        end = start.epoch * job.n_rows + start.position + job.budget
        status = PAUSED
        while progress.epoch * job.n_rows + progress.position < end:
            if progress.position == 0 and job.shuffle:
                if worker == 0:
                    shuffle(job.order, job.rows, job.n_rows, derive(learner.seed, clock.steps))
                meet(job.signals, worker, job.workers)
            state = (clock, progress)
            clock, progress = learn(net, learner, work, data, job, worker, state, start.step)
            if not progress.error <= data.error_limit * job.n_rows:
                status = DIVERGED
                break
            if progress.position == job.n_rows:
                if worker == 0:
                    figures = job.errors + 2 * (progress.epoch - start.epoch)
                    figures[0] = progress.error / progress.weight
                    figures[1] = progress.penalty / progress.weight
                progress = Progress(progress.epoch + 1, 0, progress.step, 0.0, 0.0, 0.0, 0.0)
                if job.tolerance > 0:
                    error = error_of(net, work, data, job.witness, worker)
                    meet(job.signals, worker, job.workers)
                    if error < job.tolerance:
                        status = WITNESS_PASSED
                        break
        if worker == 0:
            learner.clock[0], job.progress[0] = clock, progress
            if not sum_of_squares(net.parameters, net.size) < math.inf:
                status = DIVERGED
        set_float_mode(mode)
        return status

    train.__name__ = train.__qualname__ = f"train_by_{learn.__name__}"
    return Kernel(train)


train_batches = _epoch_loop(learn_batch, batch_error)
train_rows = _epoch_loop(learn_row, row_error)
