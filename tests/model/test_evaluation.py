from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from nanoprop.model.evaluation import evaluate, importance, with_record
from nanoprop.model.intervals import Interval
from nanoprop.model.member import Member
from nanoprop.model.metrics import score_classes, score_values
from nanoprop.tables.encoding import Encoding, Features, Fill
from tests.model import examples


@pytest.mark.parametrize("n_classes", [2, 5])
def test_class_scores_match_scikit_learns(n_classes):
    random = np.random.default_rng(0)
    counts = random.integers(1, 5, (300, n_classes))  # few distinct values, so there are ties
    chances = counts / counts.sum(axis=1, keepdims=True)
    actual, chosen = random.integers(n_classes, size=300), chances.argmax(axis=1)
    weighted = {"sample_weight": random.random(300)}
    scores = score_classes("y", actual, chances, chosen=chosen, weights=weighted["sample_weight"])
    ranked = chances[:, 1] if n_classes == 2 else chances
    assert scores.score == pytest.approx(metrics.accuracy_score(actual, chosen, **weighted))
    assert scores.metrics == pytest.approx(
        {
            "auc": metrics.roc_auc_score(actual, ranked, multi_class="ovr", **weighted),
            "log_loss": metrics.log_loss(actual, chances, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(actual, chosen, **weighted),
        }
    )
    confusion = metrics.confusion_matrix(actual, chosen)
    assert scores.cells == tuple((a, p, n) for (a, p), n in np.ndenumerate(confusion) if n)


def test_value_scores_match_scikit_learns():
    actual, predicted = 1e9 + np.random.default_rng(0).normal(size=(2, 200))
    scores = score_values("y", actual, predicted, weights=np.ones(200))
    assert scores.baseline == pytest.approx(actual.std())
    assert scores.metrics == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(actual, predicted),
            "mae": metrics.mean_absolute_error(actual, predicted),
            "r2": metrics.r2_score(actual, predicted),
        }
    )


def test_one_row_leaves_auc_and_r2_undefined():
    for kind, name in [("binary", "auc"), ("single-target", "r2")]:
        model = examples.model(kind)
        assert evaluate(model, examples.labelled_table(model, 1)).figures()["metrics"][name] is None


def test_an_unseen_class_is_a_miss_and_a_row_with_no_target_is_skipped():
    model, data = examples.model("multi-class"), examples.table(5)
    evaluation = evaluate(model, data | {"kind": [*model.predict(data)[:3], "dog", ""]})
    assert (evaluation.rows, evaluation.figures()["score"]) == (4, 0.75)
    with pytest.raises(ValueError, match="No row has a target"):
        evaluate(model, data | {"kind": [""] * 5})


def test_several_targets_key_their_figures():
    figures = examples.recorded_model("multi-target").record.evaluation.figures()
    assert figures["metric"] == "rmse"
    assert figures["score"]["height"] == figures["metrics"]["height"]["rmse"]
    assert list(figures["baseline"]) == ["width", "height"]


@pytest.mark.parametrize("kind", ["multi-class", "multi-target"])
def test_the_training_table_is_known_in_any_order(kind):
    model = examples.recorded_model(kind)
    data = {name: values[::-1].copy() for name, values in examples.labelled_table(model).items()}
    assert evaluate(model, data).on_training_rows
    data["size"][[0, 1]] = data["size"][[1, 0]]
    assert not evaluate(model, data).on_training_rows


def test_the_record_counts_only_rows_that_were_held_out_and_have_weight():
    model = examples.model("single-target")
    columns = model.schema.parse(examples.table()).columns
    y = model.outputs(columns)
    out_of_fold, weights = y + 2, np.ones(60)
    out_of_fold[:10], out_of_fold[10:15], weights[10:15] = np.nan, 1e6, 0
    record = with_record(model, columns, y, out_of_fold, weights=weights).record
    assert (record.rows, record.evaluation.rows) == (60, 45)
    assert record.evaluation.scores[0].score == pytest.approx(2)
    assert not with_record(model, columns, y, y, on_training_rows=True).intervals


def test_importance_goes_to_the_columns_that_the_nets_read():
    encoding = Encoding((Features((0,), (Fill((0.0,)),)),))
    member = Member(encoding, examples.layers((1, 1), ["identity"]))
    model = replace(examples.model("single-target"), members=[member])
    assert importance(model, model.schema.parse(examples.table()).columns) == (1, 0, 0, 0)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_intervals_cover_small_and_large_predictions_alike(coverage):
    random = np.random.default_rng(0)
    predicted = random.uniform(10, 100, 40_000)
    actual = predicted * random.lognormal(0, 0.2, 40_000)
    lower, upper = Interval.fit(actual[::2], predicted[::2]).around(predicted[1::2], coverage)
    covered = (lower <= actual[1::2]) & (actual[1::2] <= upper)
    for half in (predicted[1::2] < 55, predicted[1::2] > 55):
        assert covered[half].mean() == pytest.approx(
            coverage, abs=0.15 * (coverage - coverage**2) ** 0.5
        )


def test_intervals_go_on_widening_for_the_few_largest_predictions():
    random = np.random.default_rng(0)
    predicted = random.lognormal(0, 1, 20_000)
    actual = predicted * random.normal(1, 0.2, 20_000)
    largest = predicted > np.quantile(predicted, 0.98)
    lower, upper = Interval.fit(actual[:400], predicted[:400]).around(predicted[largest], 0.9)
    assert np.mean((lower <= actual[largest]) & (actual[largest] <= upper)) > 0.8


@pytest.mark.parametrize("rows", [12, 19, 45])
def test_intervals_from_few_rows_keep_their_promise_on_average(rows):
    covered = []
    for sample in np.random.default_rng(0).normal(size=(400, rows + 100)):
        lower, upper = Interval.fit(sample[:rows], np.zeros(rows)).around(np.zeros(100), 0.9)
        covered.append((lower <= sample[rows:]) & (sample[rows:] <= upper))
    assert 0.89 < np.mean(covered) < 0.95


@pytest.mark.parametrize(("coverage", "message"), [(90, "such as 0.9"), (0.999, "at most 0.98")])
def test_a_coverage_that_cannot_be_kept_is_refused(coverage, message):
    with pytest.raises(ValueError, match=message):
        examples.recorded_model("single-target").predict_interval(examples.table(), coverage)
