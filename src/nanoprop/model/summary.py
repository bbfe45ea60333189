"""A model in words: what `show` prints, and the phrases that the report shares with it."""

import json
import math
from collections import Counter

from nanoprop.model.metrics import Scores
from nanoprop.model.model import Model
from nanoprop.model.record import Evaluation
from nanoprop.tables.words import counted

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


def figure(metric: str, value: float | None) -> str:
    """A score as people read it: a percentage, or four significant digits."""
    if value is None or not math.isfinite(value):
        return "undefined"
    if metric.endswith("accuracy"):
        return f"{min(value, 0.999) if value < 1 else 1:.1%}"  # 100% means no mistake
    if metric in ("auc", "log_loss", "r2"):
        return f"{value:.3f}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def guess(scores: Scores) -> str:
    return "the commonest class" if scores.metric == "accuracy" else "the mean"


def describe_scores(scores: Scores) -> str:
    """One target's score beside guessing, then its other figures."""
    others = ", ".join(
        f"{METRIC_NAMES.get(name, name)} {figure(name, value)}"
        for name, value in scores.metrics.items()
        if name != scores.metric
    )
    return (
        f"{METRIC_NAMES[scores.metric]} {figure(scores.metric, scores.score)}, against "
        f"{figure(scores.metric, scores.baseline)} for always guessing {guess(scores)} ({others})"
    )


def describe_rows(evaluation: Evaluation) -> str:
    """Which rows the scores come from."""
    rows = counted(evaluation.rows, "row")
    if evaluation.on_training_rows:
        return f"{rows} that the model was trained on, so expect less on new rows"
    return f"{rows}, each by nets that were not trained on it" if evaluation.held_out else rows


def describe_nets(model: Model) -> list[str]:
    """A line for each shape of net, commonest first."""
    shapes: Counter[str] = Counter()
    for member in model.members:
        hidden = "/".join(dict.fromkeys(layer.activation for layer in member.layers[:-1]))
        shapes[f"{'-'.join(map(str, member.sizes))} ({hidden or 'no hidden layer'})"] += 1
    return [f"{count} × {shape}" for shape, count in shapes.most_common()]


def describe(model: Model) -> str:
    """What a model is and which columns it needs, with every category spelt out."""
    target, record = model.target, model.record
    lines = [f"Predicts {', '.join(map(_shown, target.names))} ({target.task})"]
    if target.labels:
        lines.append(f"  classes: {', '.join(_shown(str(label)) for label in target.labels)}")
    if model.decision_weights is not None:
        lines.append("  labels are chosen with class weights; probabilities are not weighted")
    if record:
        lines += ["", f"Scored on {describe_rows(record.evaluation)}"]
        lines += [f"  {_shown(s.target)}: {describe_scores(s)}" for s in record.evaluation.scores]
    size = f"{counted(len(model.members), 'net')}, {counted(model.n_parameters, 'parameter')}"
    lines += ["", size, *(f"  {line}" for line in describe_nets(model))]
    return "\n".join(lines + _column_lines(model))


def _column_lines(model: Model) -> list[str]:
    schema = model.schema
    width = min(max(len(_shown(column.name)) for column in schema.columns), 32)
    needed, ignored = [], []
    for column in schema.columns:
        name = _shown(column.name).ljust(width)
        if column.kind == "ignored":
            ignored.append(f"  {name}  {column.reason}")
        else:
            detail = ", ".join(map(_shown, column.levels)) or column.describe()
            needed.append(f"  {name}  {column.kind:8}  {detail}".rstrip())
    lines = ["", f"Needs {counted(len(needed), 'column')}", *needed]
    return [*lines, "", "Ignores", *ignored] if ignored else lines


def _shown(text: str) -> str:
    """Text for a terminal: quoted if it would blur into a list, with control codes spelt out."""
    if text and text.isprintable() and text == text.strip() and not set(text) & set(',"'):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
