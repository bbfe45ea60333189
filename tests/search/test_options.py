"""The space of settings, the limits on size, and the effort."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from nanoprop import DivergenceError
from tests.search.tables import (
    QUICK,
    coins,
    curve,
    curve_table,
    leaderboard_of,
    rmse,
    run,
    table_of,
)


def test_the_classic_question_is_asked_exactly():
    X = np.array(list(product([0, 1], repeat=3)))
    y = X.sum(axis=1) % 2
    grid = {"hidden_layer_sizes": [(1,), (6, 6)], "learning_rate": [0.2, 0.5], "momentum": [0, 0.1]}
    space = grid | {"activation": ["sigmoid"], "optimizer": ["delta"]}
    result = run(table_of(X, y, "classification"), space=space)
    tried = [tuple(row.settings[name] for name in grid) for row in leaderboard_of(result)]
    assert sorted(tried) == sorted(product(*grid.values()))
    assert result.best_settings["hidden_layer_sizes"] == (6, 6)
    assert {member.layers[0].activation for member in result.model.members} == {"sigmoid"}
    np.testing.assert_array_equal(result.model.predict(X), y)


def test_a_fixed_setting_holds_in_every_trial_while_the_rest_are_searched():
    board = leaderboard_of(run(curve_table(), space=QUICK | {"momentum": [0.7]}, trials=20))
    assert len(board) == 20
    assert {row.settings["hidden_layer_sizes"] for row in board} == {(16,)}
    assert {row.settings["momentum"] for row in board} == {0.7}
    assert len({row.settings["learning_rate"] for row in board}) > 4


def test_distributions_are_drawn_from():
    space = QUICK | {"dropout": stats.uniform(0.1, 0.2), "hidden_layer_sizes": stats.randint(4, 9)}
    board = leaderboard_of(run(curve_table(), space=space, trials=6))
    assert len({row.settings["dropout"] for row in board}) == 6
    assert all(0.1 <= row.settings["dropout"] <= 0.3 for row in board)
    assert all(4 <= row.settings["hidden_layer_sizes"][0] < 9 for row in board)


def test_a_diverging_trial_is_dropped_and_the_search_goes_on():
    space = {"optimizer": ["sgd"], "activation": ["relu"], "learning_rate": [1e4, 0.01]}
    result = run(curve_table(), space=space)
    assert [row.status for row in leaderboard_of(result)] == ["finished", "diverged"]
    assert result.best_settings["learning_rate"] == 0.01
    with pytest.raises(DivergenceError, match="Lower the learning rate"):
        run(curve_table(), space=space | {"learning_rate": [1e4]})


@pytest.mark.parametrize("limit", [5, 60, 500, 60_000])
@pytest.mark.parametrize("ensemble", [True, False])
def test_max_parameters_bounds_the_whole_model(limit, ensemble):
    model = run(curve_table(100), max_parameters=limit, ensemble=ensemble, trials=5).model
    assert model.n_parameters <= limit
    assert ensemble or len(model.members) == 1


def test_a_small_single_net_still_fits():
    model = run(curve_table(600), max_parameters=300, ensemble=False).model
    X, y = curve(1000, seed=1)
    assert rmse(y, model.predict(X)) < 0.25


def test_the_smallest_net_within_noise_of_the_best_is_named():
    X, y, _ = coins(400)
    space = {"hidden_layer_sizes": [(4,), (48, 48)], "epochs": [20], "encoding": ["plain"]}
    result = run(table_of(X, y, "classification"), space=space)
    assert result.smallest_settings["hidden_layer_sizes"] == (4,)
    result = run(curve_table(600), space=space)
    assert result.smallest_settings["hidden_layer_sizes"] == (48, 48)


def test_a_time_limit_ends_work_that_would_take_hours_and_says_so():
    result = run(curve_table(), space={"epochs": [10**7]}, time_limit=0.3)
    assert np.isfinite(result.model.predict(curve()[0])).all()
    assert any("more time" in note for note in result.notes)


def test_trials_end_a_search_before_its_time_limit():
    assert len(leaderboard_of(run(curve_table(), space=QUICK, trials=9, time_limit=1e4))) == 9


def test_progress_never_goes_back_and_ends_whole():
    reports = []
    run(curve_table(), reports.append, space=QUICK, trials=14)
    fractions = [report.fraction for report in reports]
    assert fractions == sorted(fractions)
    assert (reports[-1].fraction, reports[-1].trials) == (1, 14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 0}, "trials must be"),
        ({"time_limit": -1}, "time limit"),
        ({"ensemble": "no"}, "True or False"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"seed": -1}, "seed"),
        ({"max_parameters": 4}, "the smallest .* has 5"),
        ({"max_parameters": 99, "space": {"hidden_layer_sizes": [(64,)]}}, "has 385"),
        ({"space": {"rate": [0.1]}}, "no setting 'rate'"),
        ({"space": {"learning_rate": 0.1}}, "list of one"),
        ({"space": {"learning_rate": [0]}}, "positive number"),
        ({"space": {"activation": ["swish"]}}, "one of sigmoid"),
        ({"space": {"hidden_layer_sizes": [(8, 0)]}}, "positive whole widths"),
        ({"space": {"dropout": stats.uniform(2, 1)}}, "below 1"),
        ({"class_weight": "balanced"}, "for classification"),
    ],
)
def test_bad_options_are_refused_with_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        run(curve_table(), **options)


def test_each_combination_of_a_grid_is_trained_both_briefly_and_at_length():
    sizes = [(4,), (6,), (8,), (10,), (12,)]
    board = leaderboard_of(run(curve_table(100), space={"hidden_layer_sizes": sizes}))
    for size in sizes:
        tried = [row.settings for row in board if row.settings["hidden_layer_sizes"] == size]
        brief, long = sorted(settings["epochs"] for settings in tried)
        assert long > 4 * brief
