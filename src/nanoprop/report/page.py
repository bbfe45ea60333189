"""What the report says about a model, gathered for the template."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from nanoprop.model import Model, summary
from nanoprop.model.evaluation import evaluate_parsed, importance
from nanoprop.model.metrics import Scores
from nanoprop.model.record import Setting, Trial
from nanoprop.report import charts
from nanoprop.tables.frames import as_frame
from nanoprop.tables.words import counted

_MOST_CLASSES = 12


@dataclass(frozen=True)
class Confusion:
    labels: list[str]
    counts: list[list[int]]  # a row per actual class, a column per predicted class
    totals: list[int]  # each actual class's rows, shown or not
    left_out: int


def render(model: Model, data: Any) -> str:
    record = model.record
    evaluation, shares = (record.evaluation, record.importance) if record else (None, ())
    if data is not None:
        frame = as_frame(data)
        columns = model.schema.parse(frame).columns
        evaluation = evaluate_parsed(model, columns, model.target.take(frame))
        shares = importance(model, columns)
    names = (column.name for column in model.schema.inputs)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nanoprop.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        model=model,
        record=record,
        evaluation=evaluation,
        given_data=data is not None,
        ranking=sorted(zip(shares, names, strict=False), key=lambda entry: -entry[0]),
        main_member=max(model.members, key=lambda member: (len(member.layers) > 1, member.weight)),
        confusion=lambda scores: _confusion(model, scores),
        compare_settings=_compare_settings,
        spell_setting=_spell_setting,
        charts=charts,
        summary=summary,
        counted=counted,
    )


def _confusion(model: Model, scores: Scores) -> Confusion:
    """The whole matrix or, of many classes, the part for those most often mixed up."""
    labels = [str(label) for label in model.target.labels] or ["0", "1"]
    cells = Counter({(actual, predicted): rows for actual, predicted, rows in scores.cells})
    totals: Counter[int] = Counter()
    mistakes: Counter[int] = Counter()
    for (actual, predicted), rows in cells.items():
        totals[actual] += rows
        if actual != predicted:
            mistakes.update({actual: rows, predicted: rows})
    shown = sorted(sorted(range(len(labels)), key=lambda code: -mistakes[code])[:_MOST_CLASSES])
    return Confusion(
        labels=[labels[code] for code in shown],
        counts=[[cells[actual, predicted] for predicted in shown] for actual in shown],
        totals=[totals[code] for code in shown],
        left_out=len(labels) - len(shown),
    )


def _compare_settings(trials: Sequence[Trial]) -> tuple[list[str], list[str]]:
    """The names of the settings that differ, and a phrase for each of the others."""
    differing, shared = [], []
    for name, value in trials[0].settings.items():
        if any(trial.settings.get(name) != value for trial in trials):
            differing.append(name)
        else:
            shared.append(f"{name} {_spell_setting(value)}")
    return differing, shared


def _spell_setting(value: Setting) -> str:
    if isinstance(value, tuple):
        return "-".join(map(_spell_setting, value)) or "none"
    if isinstance(value, float):
        return f"{value:.3g}"
    return "" if value is None else str(value)
