"""Everything about a net that training reads or changes."""

import threading
from collections.abc import Callable
from functools import cached_property

import numpy as np

from nanoprop.kernels.learner import Clock, Learner
from nanoprop.kernels.records import Data, Workspace
from nanoprop.kernels.rules import NO_UPDATE, Rule
from nanoprop.kernels.types import record_dtype
from nanoprop.network.design import Design
from nanoprop.network.evaluation import Evaluator
from nanoprop.network.examples import Examples
from nanoprop.network.layout import Array, layout_of
from nanoprop.network.optimizers import LBFGS, Adam, Muon, Optimizer
from nanoprop.network.threads import Foreman

_CLOCK = record_dtype(Clock)


class State:
    def __init__(self, design: Design, seed: int) -> None:
        self.layout = layout_of(design)
        self.parameters = self.layout.zeros()
        self.parameters[self.layout.scales :] = 1
        self.net = self.layout.net(self.parameters)
        self.evaluator = Evaluator(self.layout, self.net)
        # Made by the first predict. A cached_property would be slower to read.
        self.shortcut: Callable[[Array], Array | None] | None = None
        self.foreman = Foreman()
        self.clock = np.zeros(1, _CLOCK)
        self.seed = seed  # of shuffling and dropout
        self.optimizer: Optimizer = Adam()
        self.l2 = 0.0
        self.l2_per_batch = False
        self.dropout = 0.0
        self.penalty = 0.0
        self.kept_step: tuple[object, Callable[[Data], float]] | None = None
        self._workspace: tuple[object, Workspace] | None = None

    @cached_property
    def gradient(self) -> Array:
        return self.layout.zeros()

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """What the optimizer remembers about each parameter."""
        return self.layout.zeros(), self.layout.zeros()

    @cached_property
    def _squares(self) -> Array:
        return self.layout.squares()

    @property
    def has_moments(self) -> bool:
        return "moments" in vars(self)

    def forget_moments(self) -> None:
        vars(self).pop("moments", None)
        self.kept_step = None
        self.clock[0] = Clock(self.clock["steps"][0], 0.0, 0.0)

    def start_over(self, parameters: Array) -> None:
        """Go back to these parameters after divergence, which has spoilt the moments too."""
        self.parameters[:] = parameters
        self.forget_moments()

    def learns_by_row(self, examples: Examples) -> bool:
        """Whether the one-row loops can do the work. The batch loop can do anything."""
        has_scales = self.layout.design.factors.input_scale_rate > 0
        is_special = self.dropout or has_scales or isinstance(self.optimizer, LBFGS | Muon)
        return not (is_special or examples.is_sparse)

    def learner(self, examples: Examples, batch_size: int) -> Learner:
        weights, weight_divisor = examples.data.weights, 0.0
        if batch_size == 1 and weights is not None and not self.l2_per_batch:
            weight_divisor = float(weights[examples.weighted_rows()].mean())
        l2 = self.l2 / examples.weight_unit if self.l2_per_batch else self.l2
        first, second = self.moments
        return Learner(
            rule=self.optimizer.rule(),
            clock=self.clock,
            gradient=self.gradient,
            first=first,
            second=second,
            squares=self._squares if isinstance(self.optimizer, Muon) else None,
            l2=l2,
            l2_per_batch=self.l2_per_batch,
            weight_divisor=weight_divisor,
            dropout=self.dropout,
            seed=self.seed,
            scales=self.layout.scales,
            scale_rate=self.layout.design.factors.input_scale_rate,
        )

    def observer(self, gradient: Array) -> Learner:
        """A learner that writes the plain gradient into `gradient`, and changes nothing else."""
        return Learner(
            rule=Rule(NO_UPDATE, 0.0),
            clock=self.clock.copy(),
            gradient=gradient,
            first=None,
            second=None,
            squares=None,
            l2=0.0,
            l2_per_batch=False,
            weight_divisor=0.0,
            dropout=0.0,
            seed=0,
            scales=0,
            scale_rate=0.0,
        )

    def workspace(self, capacity: int, is_sparse: bool, workers: int) -> Workspace:
        """Room to train in, kept for this thread's next call of the same shape."""
        key, kept = (capacity, is_sparse, workers, threading.get_ident()), self._workspace
        if kept is None or kept[0] != key:
            kept = key, self.layout.workspace(capacity, is_sparse=is_sparse, workers=workers)
            self._workspace = kept
        return kept[1]
