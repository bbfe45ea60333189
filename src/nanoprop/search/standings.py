"""Trials, and how they compare on the rows that they did not train on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nanoprop.search.blending import Blender, products_of, pruned
from nanoprop.search.folds import Rows
from nanoprop.search.problem import Matrix, Problem
from nanoprop.search.settings import Settings
from nanoprop.search.training import Fit, Job
from nanoprop.tables.encoding import Floats

_NOISE = 2.0  # standard errors
_SLIGHT_LOSS = 0.005  # guessing loses about 1
_NETS = (5, 24)  # in a model, least and most; in between, one for every two trials run


@dataclass(eq=False)
class Trial:
    """One setting, with a net for each fold that it has been through."""

    number: int
    settings: Settings
    parameters: int  # of one net
    fits: dict[int, Fit] = field(default_factory=dict)  # by fold
    refits: dict[tuple[int, ...], Fit] = field(default_factory=dict)  # on every row, by seed
    folds: set[int] = field(default_factory=set)  # that it has been through
    seconds: float = 0.0
    seconds_per_row: float = 0.0
    diverged: bool = False
    figures: tuple[float, float] | None = None  # the score and the loss, once it is retired

    @property
    def retired(self) -> bool:
        return self.figures is not None

    def add(self, job: Job, fit: Fit, problem: Problem) -> None:
        self.seconds += fit.seconds
        self.seconds_per_row = fit.seconds / len(problem.fold(job.fold).training)
        if job.fold is None:
            self.refits |= {job.seed: fit} if self._is_sound(fit, problem) else {}
        elif fit.layers:
            self.fits[job.fold] = fit
            self.folds.add(job.fold)
        else:
            self.diverged = True

    def _is_sound(self, refit: Fit, problem: Problem) -> bool:
        """Having learnt the first fold's rows, it should do no worse there than that fold's net."""
        if not refit.layers or 0 not in self.fits:
            return False
        rows = problem.fold(0).validation
        loss, expected = (problem.measure(fit.outputs, rows)[1] for fit in (refit, self.fits[0]))
        return loss <= 1.5 * expected + _SLIGHT_LOSS

    def outputs(self, folds: Sequence[int]) -> Matrix:
        return np.concatenate([self.fits[fold].outputs for fold in folds])

    def measure(self, problem: Problem) -> tuple[float, float]:
        """The score and the loss on its own folds."""
        if self.figures is not None:
            return self.figures
        if self.diverged or not self.fits:
            return math.nan, math.nan
        folds = sorted(self.fits)
        return problem.measure(self.outputs(folds), problem.validation_rows(folds))

    def retire(self, problem: Problem) -> None:
        self.figures = self.measure(problem)
        self.fits = {}


@dataclass
class Standings:
    """Trials that have all been through the same folds."""

    problem: Problem
    trials: Sequence[Trial]
    folds: Sequence[int]
    single: bool
    max_parameters: float
    effort: int  # how many trials the search has run

    @cached_property
    def rows(self) -> Rows:
        return self.problem.validation_rows(self.folds)

    @cached_property
    def ranked(self) -> list[Trial]:
        """Best first."""
        if not self.trials:
            return []
        return [self.trials[i] for i in np.argsort(self._products.diagonal(), kind="stable")]

    def team(self, *, unlimited: bool = False) -> list[tuple[Trial, float]]:
        """The trials of the best blend, with their shares; if `unlimited`, of any size."""
        if not self.trials:
            return []
        blender = Blender([0] * len(self.trials)) if unlimited else self._blender
        shares = blender.weights(self._products)
        if not unlimited:
            shares = pruned(shares)
        return [(t, share) for t, share in zip(self.trials, shares.tolist(), strict=True) if share]

    def final_nets(self, share: float) -> int:
        """How many nets a trial of the team is to train on all rows."""
        nets = math.ceil(share * np.clip(self.effort // 2, *_NETS))
        is_bounded = self.single or self.max_parameters < math.inf
        return min(nets, self._most_nets) if is_bounded else nets

    def nets_of(self, trial: Trial, share: float) -> list[Fit]:
        """Its nets in the model. The folds' nets stand in if the final ones are not all there."""
        refits = [fit for _, fit in sorted(trial.refits.items())]
        if len(refits) >= min(self.final_nets(share), self._most_nets):
            return refits
        return [*refits, *(fit for _, fit in sorted(trial.fits.items()))][: self._most_nets]

    def honest_outputs(self) -> Floats:
        """The team's outputs for `rows`, with each row kept out of the choice of its own team."""
        outputs = [trial.outputs(self.folds) for trial in self.trials]
        return self._blender.cross_fit(self._residuals, outputs)

    def estimate(self, trial: Trial) -> tuple[float, float]:
        """Its score and loss, allowing for how easy the best trial found the same folds."""
        figures = np.array(trial.measure(self.problem))
        best, own = self.ranked[0], sorted(trial.folds)
        if own and trial.folds < best.folds:
            on_own = self.problem.measure(best.outputs(own), self.problem.validation_rows(own))
            figures += np.subtract(best.measure(self.problem), on_own)
        score, loss = figures.clip(0).tolist()
        return min(score, 1.0) if self.problem.classification else score, loss

    def is_near_best(self, trial: Trial) -> bool:
        """Whether chance could explain its distance from the best, by a paired test of the rows."""
        own, best = (self._residuals[self.trials.index(t)] for t in (trial, self.ranked[0]))
        excess = np.square(own, dtype=float).sum(axis=1) - np.square(best, dtype=float).sum(axis=1)
        return bool(excess.mean() <= _NOISE * excess.std() / math.sqrt(len(excess)))

    def smallest_near_best(self) -> Trial:
        by_size = sorted(self.ranked, key=lambda trial: trial.parameters)
        return next(filter(self.is_near_best, by_size))

    @property
    def _most_nets(self) -> int:
        return 1 if self.single else len(self.problem.folds)

    @cached_property
    def _blender(self) -> Blender:
        sizes = [self._most_nets * trial.parameters for trial in self.trials]
        return Blender(sizes, self.max_parameters, self.single)

    @cached_property
    def _residuals(self) -> list[Matrix]:
        return [self.problem.residuals(t.outputs(self.folds), self.rows) for t in self.trials]

    @cached_property
    def _products(self) -> Floats:
        return products_of(self._residuals)
