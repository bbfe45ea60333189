"""What the default search promises of its predictions."""

from itertools import product

import numpy as np
import pytest
from msgspec.structs import replace

from nanoprop.search import workers
from nanoprop.search.training import train
from tests.search.tables import coins, curve, rmse, run, score_of, table_of


@pytest.fixture(scope="module")
def curve_result():
    return run(table_of(*curve(800), "regression"))


def test_the_default_comes_near_the_noise_and_reports_what_new_rows_get(curve_result):
    X, y = curve(4000, seed=1)
    error = rmse(y, curve_result.model.predict(X))
    assert error < 0.16
    assert score_of(curve_result).score == pytest.approx(error, rel=0.2)


def test_intervals_cover_their_share_of_new_rows(curve_result):
    X, y = curve(4000, seed=1)
    lower, upper = curve_result.model.predict_interval(X, 0.9)
    assert 0.87 < np.mean((lower <= y) & (y <= upper)) < 0.94


def test_the_leaderboard_starts_with_the_best_and_losers_cost_less(curve_result):
    board = curve_result.model.record.leaderboard
    finished = [row.loss for row in board if row.status == "finished"]
    assert board[0].settings == curve_result.best_settings
    assert board[0].loss == min(finished)
    assert sum(row.weight for row in board) == pytest.approx(1)
    assert any(row.status == "dropped early" and row.weight == 0 for row in board)


def test_shuffled_labels_get_no_skill_and_no_confidence():
    random = np.random.default_rng(0)
    gains, confidences = [], []
    for seed in range(4):
        X, y = random.normal(size=(200, 8)), random.permutation(200) % 2
        result = run(table_of(X, y, "classification"), seed=seed)
        gains.append(score_of(result).score - 0.5)
        confidences.append(result.model.predict_proba(X + 1).max(axis=1).mean())
    assert np.mean(gains) < 0.04
    assert np.mean(confidences) < 0.6


@pytest.mark.parametrize("bias", [0.0, -5.0])
def test_probabilities_are_near_the_true_chances(bias):
    X, y, _ = coins(3000, bias=bias)
    model = run(table_of(X, y, "classification"), trials=4).model
    X, _, chance = coins(5000, seed=1, bias=bias)
    claimed = model.predict_proba(X)[:, 1]
    assert np.abs(claimed - chance).mean() < 0.035
    assert claimed.mean() == pytest.approx(chance.mean(), rel=0.15)
    assert claimed[chance < 0.005].mean() < 0.015


def test_balancing_changes_the_labels_and_not_the_probabilities():
    X, y, _ = coins(1000, bias=-4)
    table = table_of(X, y, "classification")
    plain = run(table, trials=1).model
    balanced = run(table, trials=1, class_weight="balanced").model
    np.testing.assert_array_equal(plain.predict_proba(X), balanced.predict_proba(X))
    assert balanced.predict(X)[y == 1].mean() > plain.predict(X)[y == 1].mean() + 0.25


def test_a_linear_trend_goes_on_beyond_the_training_range():
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (600, 2))
    y = 3 * X[:, 0] + 4 * (X[:, 1] > 5) + random.normal(0, 0.3, 600)
    model = run(table_of(X, y, "regression")).model
    beyond = np.array([[-2.0, 2], [-1, 8], [11, 2], [12, 8]])
    np.testing.assert_allclose(model.predict(beyond), [-6, 1, 33, 40], atol=0.8)
    assert abs(model.predict(np.array([[1e12, 2]]))[0]) < 100


def test_wild_inputs_and_targets_do_not_wreck_the_fit():
    X, y = curve(800)
    X[:8, 0], y[8:16] = 1e9, 1e6
    model = run(table_of(X, y, "regression"), trials=4).model
    X, y = curve(2000, seed=1)
    assert rmse(y, model.predict(X)) < 0.5 * y.std()


def test_an_outlier_among_the_latest_rows_does_not_wreck_the_final_nets():
    X, y = curve(400)
    y[-1] = 1000
    model = run(table_of(X, y, "regression", order=np.arange(400))).model
    X, y = curve(2000, seed=1)
    assert rmse(y, model.predict(X)) < 0.5 * y.std()


def test_a_final_net_that_runs_away_gives_way_to_the_folds_nets(monkeypatch):
    def unlucky(problem, job, *rest):
        if job.fold is None:
            job = replace(job, settings=replace(job.settings, learning_rate=30.0))
        return train(problem, job, *rest)

    monkeypatch.setattr(workers, "train", unlucky)
    X, y = curve(400)
    result = run(table_of(X, y, "regression"), trials=1)
    assert rmse(y, result.model.predict(X)) < score_of(result).score


def test_noise_alone_gives_predictions_near_the_mean():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 12)), random.normal(size=300)
    model = run(table_of(X, y, "regression"), trials=1).model
    assert model.predict(random.normal(size=(500, 12))).std() < 0.15


def test_a_few_columns_are_found_among_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(400, 1000))
    y = 2 * X[:, 0] + X[:, 1] - X[:, 2]
    model = run(table_of(X[:200], y[:200], "regression"), trials=5).model
    assert rmse(y[200:], model.predict(X[200:])) < 0.3 * y.std()


def test_a_skewed_target_keeps_its_mean():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 2))
    y = (random.random(2000) < 0.1) * np.exp(X[:, 0] / 2 + random.normal(0, 0.7, 2000))
    model = run(table_of(X, y, "regression"), trials=2).model
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.12)


def test_several_targets_are_each_fitted_in_their_own_units():
    X, y = curve(500)
    Y = np.column_stack([1e9 + y, 1e-6 * X[:, 3], np.full(500, 7.0)])
    predicted = run(table_of(X, Y, "regression"), trials=3).model.predict(X)
    assert rmse(Y[:, 0], predicted[:, 0]) < 0.3 * y.std()
    assert rmse(Y[:, 1], predicted[:, 1]) < 0.3e-6
    np.testing.assert_allclose(predicted[:, 2], 7)


@pytest.mark.parametrize("bits", [2, 3, 6])
def test_parity_is_fitted_exactly_and_its_score_is_marked(bits):
    X = np.array(list(product([0, 1], repeat=bits)))
    result = run(table_of(X, X.sum(axis=1) % 2, "classification"))
    np.testing.assert_array_equal(result.model.predict(X), X.sum(axis=1) % 2)
    assert result.model.record.evaluation.on_training_rows
    assert np.isnan(result.out_of_fold).all()


def test_rows_of_weight_zero_change_nothing():
    X, y = curve(300)
    weights = (np.arange(300) < 200).astype(float)
    X[200:], y[200:] = 50, -1e4
    weighted = run(table_of(X, y, "regression", sample_weight=weights), trials=1)
    without = run(table_of(X[:200], y[:200], "regression"), trials=1)
    np.testing.assert_allclose(weighted.model.predict(X), without.model.predict(X), atol=1e-3)


def test_weights_decide_between_rows_that_disagree():
    X = np.tile(np.arange(20.0), 10)[:, None]
    y = (np.arange(200) // 20 % 2).astype(float)
    model = run(table_of(X, y, "regression", sample_weight=1 + 8 * y), trials=1).model
    assert model.predict(X).mean() == pytest.approx(0.9, abs=0.04)


def test_a_noisy_grid_is_validated_and_not_learnt_by_heart():
    X = np.array(list(product(range(6), repeat=3)))
    y = X[:, 0] - 2.5 + 2 * np.random.default_rng(0).normal(size=len(X)) > 0
    assert score_of(run(table_of(X, y, "classification"), trials=2)).score < 0.85
