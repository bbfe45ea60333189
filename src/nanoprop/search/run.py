"""The search from end to end."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from importlib import metadata

import numpy as np

from nanoprop import network
from nanoprop.search.assembly import Assembly, decision_weights
from nanoprop.search.checkpoint import Checkpoint, Manifest, digest
from nanoprop.search.features import make_encodings, measure_numbers
from nanoprop.search.folds import make_folds
from nanoprop.search.options import Options, TrainingTable
from nanoprop.search.outcome import Progress, Result, SearchInterrupted
from nanoprop.search.portfolio import Proposer
from nanoprop.search.problem import Problem
from nanoprop.search.race import Race
from nanoprop.search.settings import Space
from nanoprop.search.workers import open_workers

_LEAST_SECONDS = 0.05  # of training, however little of the time limit is left


def search(
    table: TrainingTable, options: Options, progress: Callable[[Progress], None] | None = None
) -> Result:
    """Find and train the nets for a table.

    Raises:
        SearchInterrupted: On Ctrl-C, once there is a net. It holds the best result so far.
        DivergenceError: Every trial diverged.
    """
    started = time.time()
    report = progress or (lambda _: None)
    space = Space(options.space)
    class_weights = decision_weights(table, options.class_weight)
    folds = make_folds(table, options)
    numbers = measure_numbers(table)
    encodings = make_encodings(table, numbers)
    problem = Problem.of(table, folds, encodings, smooth_labels=not space.has_plain_nets)
    proposer = Proposer(problem, space, options)
    checkpoint = None
    if options.checkpoint is not None:
        checkpoint = Checkpoint(options.checkpoint, _manifest(table, problem, space, options))
    started += _load_engine(report)
    race = Race(
        problem=problem,
        options=options,
        proposer=proposer,
        checkpoint=checkpoint,
        progress=report,
        deadline=_deadline(problem, options, started),
    )
    assembly = Assembly(table, numbers, class_weights)
    try:
        with open_workers(problem, options) as submit:
            race.run(submit)
        problem.free_matrices()
        result = assembly.result(race.standings(), race.trials)
    except KeyboardInterrupt:
        standings = race.standings()
        if not standings.trials:
            raise
        raise SearchInterrupted(assembly.result(standings, race.trials)) from None
    report(Progress("training", 1.0, len(race.trials)))
    return result


def _load_engine(report: Callable[[Progress], None]) -> float:
    """The seconds spent compiling. That happens once on a machine, outside any time limit."""
    began = []

    def on_compile() -> None:
        began.append(time.time())
        report(Progress("compiling", 0.0, 0))

    network.prepare("float32", on_compile)
    return time.time() - began[0] if began else 0.0


def _deadline(problem: Problem, options: Options, started: float) -> float:
    """When training must end, to leave time for blending, calibrating and scoring."""
    if options.time_limit is None:
        return math.inf
    closing = 0.05 + 0.02 * options.time_limit + 1e-6 * problem.targets.values.size
    return max(started + options.time_limit - closing, time.time() + _LEAST_SECONDS)


def _manifest(table: TrainingTable, problem: Problem, space: Space, options: Options) -> Manifest:
    """The effort and the workers are left out: a search may be resumed with more of either."""
    weights = np.ones(1) if problem.weights is None else problem.weights
    data = digest([table.schema.inputs, table.target], [*table.columns, table.y, weights])
    draws = space.draws(options.seed)
    choices = [space.lists, [next(draws) for _ in range(4)]]
    fixed = [int(options.seed), int(options.max_parameters or 0), bool(options.ensemble)]
    release = metadata.version("nanoprop")
    fold_rows = [rows for fold in problem.folds for rows in fold]
    return Manifest(
        data, digest([release, choices, fixed, list(problem.encodings.values())], fold_rows)
    )
