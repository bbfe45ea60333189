"""Where nets are trained: on this machine's threads, or on a Dask cluster."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import joblib

from nanoprop.search.options import Options
from nanoprop.search.problem import Problem
from nanoprop.search.training import Fit, Job, train

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10


class Submit(Protocol):
    def __call__(self, job: Job, deadline: float, /) -> Future[Fit]: ...


def open_workers(problem: Problem, options: Options) -> AbstractContextManager[Submit]:
    """A way to start jobs. Leaving the context abandons those that are left."""
    if options.scheduler is not None or _joblib_client() is not None:
        return _cluster(problem, options.scheduler)
    return _threads(problem, options.n_jobs or 1)


@contextmanager
def _threads(problem: Problem, n_jobs: int) -> Iterator[Submit]:
    n_threads = n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)
    pool = ThreadPoolExecutor(n_threads, thread_name_prefix="nanoprop-search")
    abandoned = threading.Event()
    try:
        yield partial(pool.submit, train, problem, abandoned=abandoned)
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
        yield partial(executor.submit, train, shared)


def _send(client: Client, problem: Problem) -> Any:
    """Send the table as a task. Scattered data would die with its holder; a task is run again."""
    import dask

    packed = pickle.dumps(problem, pickle.HIGHEST_PROTOCOL)
    with dask.config.set(
        {"distributed.admin.large-graph-warning-threshold": 2 * len(packed) + 1e7}
    ):
        return client.submit(pickle.loads, packed, pure=False)


def _connect(address: str) -> Client:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            'A scheduler needs Dask. Install it with: pip install "dask[distributed]"'
        ) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ValueError(
            f"No Dask scheduler answers at {address}. Start one, or correct the address."
        ) from error


def _joblib_client() -> Any:
    """The client of an enclosing `joblib.parallel_config(backend="dask")`, if there is one."""
    backend, _ = joblib.parallel.get_active_backend()
    client = getattr(backend, "client", None)
    if client is None:
        return None
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return client
    return None  # a task that waited for tasks of its own could leave no worker to run them
