"""Threads, and a real Dask scheduler with two worker processes on loopback."""

import joblib
import psutil
import pytest
from distributed import Client, LocalCluster
from distributed.diagnostics.plugin import SchedulerPlugin

from nanoprop.search import workers
from tests.search.tables import QUICK, assert_same_model, curve_table, run

OPTIONS = {"space": QUICK, "trials": 14}


class Log(SchedulerPlugin):
    """Notes the tasks that clients send, and the worker that finishes each."""

    def __init__(self):
        self.sent, self.finished = [], []

    def update_graph(self, scheduler, *, keys, **_):
        self.sent += keys

    def transition(self, key, start, finish, *arguments, worker=None, **_):
        if (start, finish) == ("processing", "memory"):
            self.finished.append((key, worker))

    def workers_of(self, function):
        return [worker for key, worker in self.finished if key.startswith(function)]


@pytest.fixture(scope="module")
def alone():
    return run(curve_table(), **OPTIONS)


@pytest.fixture(scope="module")
def cluster(alone):
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


@pytest.fixture
def log(cluster):
    log = Log()
    cluster.scheduler.add_plugin(log, name="log")
    yield log
    cluster.scheduler.remove_plugin("log")


def test_two_threads_give_the_model_of_one(alone):
    assert_same_model(alone, run(curve_table(), n_jobs=2, **OPTIONS))


def test_the_cluster_gives_the_same_model_and_is_sent_the_table_once(alone, cluster, log):
    assert_same_model(alone, run(curve_table(), scheduler=cluster.scheduler_address, **OPTIONS))
    assert sum(key.startswith("loads") for key in log.sent) == 1
    assert len(log.workers_of("train")) > 14


def test_joblibs_dask_backend_is_followed(alone, cluster, log):
    with Client(cluster), joblib.parallel_config(backend="dask"):
        assert_same_model(alone, run(curve_table(), **OPTIONS))
    assert len(log.workers_of("train")) > 14


def test_killing_the_worker_that_holds_the_table_loses_nothing(alone, cluster, log):
    finished_before = []

    def kill_holders(progress):
        if progress.trials >= 2 and not finished_before:
            finished_before.append(len(log.workers_of("train")))
            table = next(key for key in log.sent if key.startswith("loads"))
            holders = {worker.address for worker in cluster.scheduler.tasks[table].who_has}
            for nanny in cluster.workers.values():
                if nanny.worker_address in holders:
                    psutil.Process(nanny.pid).kill()

    result = run(curve_table(), kill_holders, scheduler=cluster.scheduler_address, **OPTIONS)
    assert_same_model(alone, result)
    assert len(log.workers_of("loads")) > 1
    assert len(log.workers_of("train")) > finished_before[0] + 10


def test_a_scheduler_that_has_gone_is_named(monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as gone:
        address = gone.scheduler_address
    with pytest.raises(ValueError, match="No Dask scheduler answers"):
        run(curve_table(), scheduler=address)
