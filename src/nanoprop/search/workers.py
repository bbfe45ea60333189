"""Where nets are trained: on this machine's threads, or on a Dask cluster."""

from __future__ import annotations

import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from nanoprop.extras import require_extra
from nanoprop.network.threads import thread_limit
from nanoprop.search.options import Options
from nanoprop.search.problem import Problem
from nanoprop.search.training import Fit, Job, train

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10


Submit = Callable[[Job, float], Future[Fit]]  # takes a job and its deadline


def open_workers(problem: Problem, options: Options) -> AbstractContextManager[Submit]:
    """A way to start jobs. Leaving the context abandons those that are left."""
    if options.scheduler is not None or _joblib_client() is not None:
        return _cluster(problem, options.scheduler)
    return _threads(problem, options.n_jobs)


@contextmanager
def _threads(problem: Problem, n_jobs: int | None) -> Iterator[Submit]:
    pool = ThreadPoolExecutor(thread_limit(n_jobs), thread_name_prefix="nanoprop-search")
    abandoned = threading.Event()
    try:
        yield lambda job, deadline: pool.submit(train, problem, job, deadline, abandoned)
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(problem: Problem, address: str | None) -> Iterator[Submit]:
    with ExitStack() as stack:
        client = _joblib_client() if address is None else stack.enter_context(_connect(address))
        shared = _send(client, problem)
        stack.callback(shared.release)
        executor: Executor = client.get_executor(pure=False)
        stack.callback(executor.shutdown, wait=False)
        yield lambda job, deadline: executor.submit(train, shared, job, deadline)


def _send(client: Client, problem: Problem) -> Any:
    """Send the table as a task. Scattered data would die with its holder; a task is run again."""
    import dask

    packed = pickle.dumps(problem, pickle.HIGHEST_PROTOCOL)
    with dask.config.set(
        {"distributed.admin.large-graph-warning-threshold": 2 * len(packed) + 1e7}
    ):
        return client.submit(pickle.loads, packed, pure=False)


def _connect(address: str) -> Client:
    require_extra("dask", "A scheduler", "dask", "distributed")
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ValueError(
            f"No Dask scheduler answers at {address}. Start one, or correct the address."
        ) from error


def _joblib_client() -> Any:
    """The client of an enclosing `joblib.parallel_config(backend="dask")`, if there is one."""
    if "joblib" not in sys.modules:  # then nobody has chosen a backend, and the import is slow
        return None
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    client = getattr(backend, "client", None)
    if client is None:
        return None
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return client
    return None  # a task that waited for tasks of its own could leave no worker to run them
