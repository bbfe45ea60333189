"""Checkpoints and Ctrl-C."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nanoprop.search import SearchInterrupted, workers
from tests.search.tables import QUICK, assert_same_model, curve, curve_table, rmse, run, table_of

KILLED_HALFWAY = """
import os, signal, sys
from tests.search.tables import QUICK, curve_table, run

def die(progress):
    if progress.trials >= 6:
        os.kill(os.getpid(), signal.SIGKILL)

run(curve_table(), die, space=QUICK, trials=16, checkpoint=sys.argv[1])
"""


@pytest.fixture
def jobs(monkeypatch):
    """The jobs that are really trained."""
    trained, train = [], workers.train

    def counting(problem, job, *arguments, **keywords):
        trained.append(job)
        return train(problem, job, *arguments, **keywords)

    monkeypatch.setattr(workers, "train", counting)
    return trained


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
def test_a_killed_search_resumes_to_the_same_model(tmp_path, jobs):
    command = [sys.executable, "-c", KILLED_HALFWAY, tmp_path]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    resumed = run(curve_table(), space=QUICK, trials=16, checkpoint=tmp_path)
    n_resumed = len(jobs)
    assert_same_model(resumed, run(curve_table(), space=QUICK, trials=16))
    assert 0 < n_resumed <= len(jobs) - n_resumed - 20


def test_only_a_damaged_net_is_trained_again(tmp_path, jobs):
    first = run(curve_table(), space=QUICK, ensemble=False, checkpoint=tmp_path)
    next(tmp_path.glob("*.net")).write_bytes(b"")
    jobs.clear()
    assert_same_model(first, run(curve_table(), space=QUICK, ensemble=False, checkpoint=tmp_path))
    assert len(jobs) == 1


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"cv": 3}, {"ensemble": False}, {"space": QUICK | {"epochs": [9]}}]
)
def test_a_checkpoint_of_other_settings_is_refused(tmp_path, change):
    options = {"space": QUICK, "trials": 1, "checkpoint": tmp_path}
    run(curve_table(), **options)
    with pytest.raises(ValueError, match="other settings"):
        run(curve_table(), **options | change)


def test_a_checkpoint_of_other_data_is_refused(tmp_path):
    run(curve_table(), space=QUICK, trials=1, checkpoint=tmp_path)
    X, y = curve()
    X[[5, 6], 2] = X[[6, 5], 2]
    with pytest.raises(ValueError, match="other data"):
        run(table_of(X, y, "regression"), space=QUICK, trials=1, checkpoint=tmp_path)


@pytest.mark.parametrize("ensemble", [True, False])
def test_ctrl_c_hands_over_the_best_model_so_far(ensemble):
    def interrupt(progress):
        if progress.trials >= 3:
            raise KeyboardInterrupt

    with pytest.raises(SearchInterrupted) as caught:
        run(curve_table(), interrupt, trials=10**6, ensemble=ensemble)
    model = caught.value.result.model
    X, y = curve(seed=1)
    assert rmse(y, model.predict(X)) < 0.7 * np.std(y)
    assert ensemble or len(model.members) == 1


def test_ctrl_c_before_any_net_stops_the_threads_and_stays_a_plain_interrupt():
    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        run(curve_table(), interrupt, space={"epochs": [10**7]})
    assert not isinstance(caught.value, SearchInterrupted)
