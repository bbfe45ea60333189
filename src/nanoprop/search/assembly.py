"""From the trials of a search to its model, leaderboard and notes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from nanoprop.model import Model, record
from nanoprop.model.decoding import Decoding
from nanoprop.model.evaluation import with_record
from nanoprop.model.member import Member
from nanoprop.network import DivergenceError
from nanoprop.search.calibration import calibrate, shrinkage
from nanoprop.search.features import Number
from nanoprop.search.options import TrainingTable
from nanoprop.search.outcome import Result
from nanoprop.search.standings import Standings, Trial
from nanoprop.search.trend import with_trend
from nanoprop.tables.encoding import Floats
from nanoprop.tables.words import counted


@dataclass(frozen=True)
class Assembly:
    table: TrainingTable
    numbers: Sequence[Number]
    decision_weights: tuple[float, ...] | None

    def result(self, standings: Standings, trials: Sequence[Trial]) -> Result:
        if not standings.trials:
            raise DivergenceError(
                f"Training diverged in {counted(len(trials), 'trial')} out of {len(trials)}. "
                "Lower the learning rate or the momentum."
            )
        table, problem, team = self.table, standings.problem, dict(standings.team())
        outputs = standings.honest_outputs()
        decoding = self._decoding(standings, outputs)
        out_of_fold = self._per_row(standings, decoding.apply(outputs))
        members = [*_members(standings, team)]
        model = Model(table.schema, table.target, members, decoding, self.decision_weights)
        if not (table.classification or standings.single):
            trending = with_trend(model, table, self.numbers)
            model = trending if trending.n_parameters <= standings.max_parameters else model
        if problem.exact:
            out_of_fold = model.outputs(table.columns)
        curves = (trial.fits[0].curve for trial in team if 0 in trial.fits)
        model = with_record(
            model,
            table.columns,
            table.y,
            out_of_fold,
            weights=table.sample_weight,
            curves=(curve for curve in curves if curve is not None and curve.errors),
            leaderboard=_leaderboard(standings, trials, team),
            on_training_rows=problem.exact,
        )
        return Result(
            model=model,
            out_of_fold=np.full_like(out_of_fold, np.nan) if problem.exact else out_of_fold,
            best_settings=msgspec.structs.asdict(standings.ranked[0].settings),
            smallest_settings=msgspec.structs.asdict(standings.smallest_near_best().settings),
            notes=tuple(_notes(standings, trials)),
        )

    def _decoding(self, standings: Standings, outputs: Floats) -> Decoding:
        problem, rows = standings.problem, standings.rows
        targets = problem.targets
        weights = None if problem.weights is None else problem.weights[rows]
        if targets.spreads is not None:
            if problem.has_unlearnt_rows:  # the final nets may know what no fold's net could
                return Decoding.rescaled(targets.centres, targets.spreads)
            slopes, offsets = shrinkage(outputs, targets.values[rows], weights, targets.wild)
            centres = targets.centres + offsets * targets.spreads
            return Decoding.rescaled(centres, slopes * targets.spreads)
        if problem.exact:
            return Decoding.calibrated(1.0, np.zeros(problem.n_outputs))
        return calibrate(outputs, self.table.y[rows], weights, targets)

    def _per_row(self, standings: Standings, values: Floats) -> Floats:
        """Each table row's mean over the folds that validate it, or NaN if none does."""
        n_rows = len(self.table.y)
        counts = np.bincount(standings.rows, minlength=n_rows).astype(float)
        counts[counts == 0] = np.nan
        return np.column_stack([np.bincount(standings.rows, v, n_rows) / counts for v in values.T])


def _members(standings: Standings, team: Mapping[Trial, float]) -> Iterator[Member]:
    for trial, share in team.items():
        fits = standings.nets_of(trial, share)
        encoding = standings.problem.encodings[trial.settings.encoding]
        yield from (Member(encoding, fit.layers, share / len(fits)) for fit in fits)


def _leaderboard(
    standings: Standings, trials: Sequence[Trial], team: Mapping[Trial, float]
) -> list[record.Trial]:
    """Finished trials by their loss, then the dropped ones, then those that diverged."""
    rows = []
    for trial in trials:
        if not (trial.folds or trial.diverged):
            continue
        score, loss = standings.estimate(trial)
        is_finished = len(trial.folds) >= len(standings.folds)
        rows.append(
            record.Trial(
                settings=msgspec.structs.asdict(trial.settings),
                parameters=trial.parameters,
                score=score,
                loss=loss,
                seconds=trial.seconds,
                status="diverged"
                if trial.diverged
                else "finished"
                if is_finished
                else "dropped early",
                weight=team.get(trial, 0.0),
            )
        )
    return sorted(rows, key=lambda row: (row.status != "finished", math.isnan(row.loss), row.loss))


def _notes(standings: Standings, trials: Sequence[Trial]) -> Iterator[str]:
    problem = standings.problem
    if problem.exact:
        yield (
            "No row of so small a table can be spared, so the nets learnt them all. "
            "The score says nothing about new rows."
        )
    elif len(standings.folds) < len(problem.folds):
        yield (
            f"The search stopped after {len(standings.folds)} of {len(problem.folds)} folds, so "
            "the model and its score rest on part of the rows. Give it more time."
        )
    if diverged := sum(trial.diverged for trial in trials):
        yield f"Left out {counted(diverged, 'trial')} that diverged."
    best, smallest = standings.ranked[0], standings.smallest_near_best()
    if smallest is not best and not problem.exact:
        hidden = ",".join(map(str, smallest.settings.hidden_layer_sizes)) or "none"
        yield (
            f"The smallest net within noise of the best has {smallest.parameters:,} parameters "
            f"(hidden layers: {hidden}); the best has {best.parameters:,}."
        )


def decision_weights(table: TrainingTable, class_weight: Any) -> tuple[float, ...] | None:
    """What each class's probability is multiplied by when the label is chosen."""
    if class_weight is None:
        return None
    if not table.classification:
        raise ValueError("Balancing and class weights are for classification, not regression.")
    labels = table.target.labels
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(table.y, table.sample_weight, len(labels))
        return tuple(float(totals.mean() / total) if total else 0.0 for total in totals)
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f'class_weight must be "balanced" or map labels to weights, not {class_weight!r}.'
        )
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes are {list(labels)}.")
    weights = tuple(float(class_weight.get(label, 1)) for label in labels)
    if not (all(0 <= weight < math.inf for weight in weights) and any(weights)):
        raise ValueError("Class weights must be finite, not negative, and not all zero.")
    return weights
