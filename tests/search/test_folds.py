import numpy as np
import pytest

from nanoprop.search import Options
from nanoprop.search.folds import make_folds
from tests.search.tables import QUICK, coins, curve_table, run, score_of, table_of


def test_every_row_is_validated_once_and_a_rare_class_reaches_every_fold():
    X, _, _ = coins(200)
    y = (np.arange(200) < 5).astype(int)
    folds = make_folds(table_of(X, y, "classification"), Options())
    assert sorted(np.concatenate([fold.validation for fold in folds])) == list(range(200))
    assert [y[fold.validation].sum() for fold in folds] == [1] * 5
    assert all(sorted([*fold.training, *fold.validation]) == list(range(200)) for fold in folds)


@pytest.mark.parametrize(("n_groups", "n_folds"), [(2, 2), (37, 5)])
def test_a_group_is_never_on_both_sides(n_groups, n_folds):
    groups = np.array([f"g{i % n_groups}" for i in range(300)])
    folds = make_folds(curve_table(groups=groups), Options())
    assert len(folds) == n_folds
    assert not any(set(groups[f.training]) & set(groups[f.validation]) for f in folds)


def test_rows_are_validated_only_by_strictly_earlier_rows_of_other_groups():
    order = np.random.default_rng(0).integers(0, 40, 300)
    groups = np.arange(300) % 100
    folds = make_folds(curve_table(order=order, groups=groups), Options())
    assert len(folds) == 5
    for training, validation in folds:
        assert order[training].max() < order[validation].min()
        assert not set(groups[training]) & set(groups[validation])


def test_groups_take_away_the_skill_that_repeated_rows_fake():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 5)
    X, y = random.normal(size=(80, 6))[groups], random.integers(0, 2, 80)[groups]
    assert score_of(run(table_of(X, y, "classification"), trials=1)).score > 0.9
    assert score_of(run(table_of(X, y, "classification", groups=groups), trials=1)).score < 0.65


def test_an_ordered_search_still_learns_from_the_latest_rows():
    time = np.arange(400.0)
    X = np.column_stack([time, np.random.default_rng(0).normal(size=400)])
    result = run(table_of(X, 5.0 * (time >= 370), "regression", order=time), trials=1)
    assert result.model.predict(X[-20:]).mean() > 4
    assert np.isnan(result.out_of_fold[:200]).all()
    assert result.out_of_fold[-20:].max() < 2


def test_overlapping_splits_give_each_validated_row_one_prediction():
    rows = np.arange(300)
    cv = [(rows[100:], rows[:100]), (rows[150:], rows[50:150])]
    result = run(curve_table(), cv=cv, space=QUICK, trials=2)
    assert np.isfinite(result.out_of_fold[:150]).all()
    assert np.isnan(result.out_of_fold[150:]).all()


@pytest.mark.parametrize(
    ("extras", "cv", "message"),
    [
        ({"groups": np.zeros(300)}, None, "one group"),
        ({"groups": np.array(["a", None] * 150)}, None, "mix types"),
        ({"order": np.zeros(300)}, None, "No row comes after"),
        ({}, 1, "at least 2"),
        ({}, [], "no splits"),
        ({}, [([0, 1], [300])], "row indices"),
        ({}, [([0, 1], [1, 2])], "rows that it trains on"),
    ],
)
def test_splits_that_cannot_work_are_refused(extras, cv, message):
    with pytest.raises(ValueError, match=message):
        make_folds(curve_table(**extras), Options(cv=cv))
