import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from nanoprop import AutoClassifier, AutoRegressor, Model
from tests.search.tables import coins, curve

SMALL = {"trials": 1, "space": {"hidden_layer_sizes": [(16,)], "epochs": [30]}, "n_jobs": 1}

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Repeating a row changes the folds and the batches; weighting it does not."
    ),
}


@parametrize_with_checks(
    [AutoClassifier(**SMALL), AutoRegressor(**SMALL)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def shop(rows=240):
    """Text, booleans, dates, codes and gaps, and a label that needs the text and a number."""
    random = np.random.default_rng(0)
    price = random.normal(10, 2, rows)
    colour = random.choice(["red", "green", "blue"], rows)
    columns = {
        "price": np.where(np.arange(rows) % 20 == 0, np.nan, price),
        "colour": colour.tolist(),
        "member": random.random(rows) < 0.5,
        "sold": (np.datetime64("2024-01-01") + random.integers(0, 400, rows)).astype("M8[ms]"),
        "store": random.integers(1, 4, rows),
    }
    return columns, np.where((price > 10) | (colour == "red"), "yes", "no")


def test_pandas_and_polars_frames_give_the_same_model_and_columns_match_by_name():
    columns, y = shop()
    frame = pd.DataFrame(columns).astype({"colour": "category"})
    first = AutoClassifier(categorical=["store"], **SMALL).fit(frame, y)
    second = clone(first).fit(pl.DataFrame(columns), pl.Series(y))
    kinds = [column.kind for column in first.model_.schema.columns]
    assert kinds == ["number", "category", "category", "date", "category"]
    assert first.feature_names_in_.tolist() == list(columns)
    assert first.score(frame, y) > 0.9
    shuffled = frame.iloc[:, ::-1].assign(extra=1)
    np.testing.assert_array_equal(first.predict_proba(frame), second.predict_proba(shuffled))


def test_a_list_of_mixed_rows_is_read_like_a_frame():
    rows = [[colour, float(size)] for size in range(30) for colour in ("red", "blue")]
    y = [colour == "red" for colour, _ in rows]
    assert AutoClassifier(**SMALL).fit(rows, y).predict(rows).tolist() == y


def test_the_leaderboard_is_a_table_and_its_best_row_a_space():
    X, y = curve()
    fitted = AutoRegressor(trials=3).fit(X, y)
    board = pd.DataFrame(fitted.leaderboard_)
    assert len(board) == 3
    assert {"hidden_layer_sizes", "learning_rate", "parameters", "score", "seconds"} < {*board}
    again = AutoRegressor(space={name: [value] for name, value in fitted.best_params_.items()})
    assert again.fit(X, y).best_params_ == fitted.best_params_


def test_pickles_and_model_files_predict_the_same(tmp_path):
    X, y = curve()
    fitted = AutoRegressor(**SMALL).fit(X, y)
    fitted.model_.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(fitted)), Model.load(tmp_path / "model")):
        np.testing.assert_array_equal(copy.predict(X), fitted.predict(X))
        np.testing.assert_array_equal(copy.predict_interval(X), fitted.predict_interval(X))


def test_a_new_fit_on_a_dict_forgets_the_earlier_columns():
    X, y = curve(60)
    auto = AutoRegressor(**SMALL).fit(pd.DataFrame(X).add_prefix("old"), y)
    auto.fit({"a": X[:, 0], "b": X[:, 1]}, y)
    assert (auto.feature_names_in_.tolist(), auto.n_features_in_) == (["a", "b"], 2)


def test_predictions_take_the_shape_of_the_target():
    X, y = curve()
    for target in (y, y[:, None], np.column_stack([y, -y])):
        assert AutoRegressor(**SMALL).fit(X, target).predict(X).shape == target.shape


def test_they_work_inside_scikit_learns_tools():
    X, y = curve()
    pipeline = make_pipeline(StandardScaler(), AutoRegressor(**SMALL))
    grid = GridSearchCV(pipeline, {"autoregressor__ensemble": [True, False]}, cv=2, n_jobs=2)
    assert grid.fit(X, y).score(X, y) > 0.6
    assert BaggingRegressor(AutoRegressor(**SMALL), 2, random_state=0).fit(X, y).score(X, y) > 0.6
    X, y, _ = coins()
    assert CalibratedClassifierCV(AutoClassifier(**SMALL), cv=2).fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize(
    ("cv", "groups", "held_out"),
    [(3, None, 300), (GroupKFold(3), np.arange(300) // 10, 300), (TimeSeriesSplit(2), None, 200)],
)
def test_cv_takes_what_scikit_learn_takes(cv, groups, held_out):
    fitted = AutoRegressor(cv=cv, **SMALL).fit(*curve(), groups=groups)
    assert fitted.model_.record.evaluation.rows == held_out


def test_class_weights_go_by_label():
    X, codes, _ = coins()
    y = np.array(["no", "yes"])[codes]
    eager = AutoClassifier(class_weight={"yes": 50}, **SMALL).fit(X, y)
    assert np.mean(eager.predict(X) == "yes") > 0.8
    with pytest.raises(ValueError, match="the classes are"):
        AutoClassifier(class_weight={"Yes": 50}).fit(X, y)


def test_a_gap_in_the_target_is_refused():
    with pytest.raises(ValueError, match="no target"):
        AutoClassifier().fit(curve(30)[0], ["a", "b", None] * 10)


def test_verbose_reports_on_standard_error_only(capsys):
    AutoRegressor(**SMALL).fit(*curve())
    assert capsys.readouterr() == ("", "")
    AutoRegressor(verbose=1, **SMALL).fit(*curve())
    output, errors = capsys.readouterr()
    assert not output
    assert "trials done: 1" in errors


def test_splits_that_mix_a_group_are_refused():
    X, y = curve(100)
    with pytest.raises(ValueError, match="group on both sides"):
        AutoRegressor(cv=TimeSeriesSplit().split(X), **SMALL).fit(X, y, groups=np.arange(100) % 7)


def test_one_categorical_name_is_not_read_letter_by_letter():
    X, y = curve(100)
    columns = {"a": X[:, 0], "b": X[:, 1], "ab": np.arange(100) % 3}
    model = AutoRegressor(categorical="ab", **SMALL).fit(columns, y).model_
    assert [column.kind for column in model.schema.inputs] == ["number", "number", "category"]


@pytest.mark.parametrize("seed", range(4))
def test_every_listed_size_that_fits_the_limit_is_tried(seed):
    space = {"hidden_layer_sizes": [(2,), (20, 20)], "epochs": [2], "encoding": ["plain"]}
    auto = AutoRegressor(space=space, max_parameters=1000, random_state=seed).fit(*curve(100))
    assert {tuple(row["hidden_layer_sizes"]) for row in auto.leaderboard_} == {(2,), (20, 20)}
