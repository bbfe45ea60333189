"""When more cores pay. Results never depend on the choice, so it can follow the clock."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from nanoprop.network.checks import check_count

Item = TypeVar("Item")

# Seconds that a team may fall behind one thread before it is sent to rest: at first enough to wake
# a sleeping core, and later some of what it has gained.
_FIRST_CREDIT, _MOST_CREDIT = 0.005, 0.05
_REST_PER_SECOND_LOST = 30


@cache
def _cores() -> int:
    import joblib  # slow to import, and small jobs never ask

    return int(joblib.cpu_count())


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and check_count("n_jobs", n_jobs, least=-(2**16)) == 0:
        raise ValueError("n_jobs must not be 0. Use 1 for one core, or -1 for all.")


def thread_limit(n_jobs: int | None) -> int:
    """The most threads to use. Process pools tell their workers through OMP_NUM_THREADS."""
    if n_jobs is None:
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = int(allowed) if allowed.isdecimal() and int(allowed) else -1
    if n_jobs == 1:
        return 1
    return min(n_jobs, _cores()) if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def for_each(work: Callable[[Item], object], items: Sequence[Item], n_jobs: int | None) -> None:
    """Share the items between this thread and some helpers. An error or Ctrl-C drops the rest."""
    helpers = min(thread_limit(n_jobs), len(items)) - 1 if len(items) > 1 else 0
    waiting = deque(items)

    def drain() -> None:
        try:
            while True:
                try:
                    item = waiting.popleft()
                except IndexError:
                    return
                work(item)
        finally:
            waiting.clear()

    if not helpers:
        drain()
        return
    with ThreadPoolExecutor(helpers) as pool:
        shares = [pool.submit(drain) for _ in range(helpers)]
        drain()
    for share in shares:
        share.result()


class SerialBlas:
    """Holds BLAS to one thread, in the whole process, for as long as any thread asks for that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit = ExitStack()
        self._libraries: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        from threadpoolctl import ThreadpoolController

        with self._lock:
            if self._holders == 0:
                self._libraries = self._libraries or ThreadpoolController().select(user_api="blas")
                self._limit.enter_context(self._libraries.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limit.close()


class Foreman:
    """Keeps a team of threads at work only while it beats a single thread.

    Threads that wait for each other at every batch crawl when another program wants their cores.
    """

    def __init__(self) -> None:
        self._solo_pace: float | None = None
        self._credit = _FIRST_CREDIT
        self._is_tried = False
        self._rest_until = 0.0

    def wants_team(self) -> bool:
        return self._solo_pace is not None and time.perf_counter() >= self._rest_until

    def trusts_team(self) -> bool:
        """Whether to risk a long stretch of work on it."""
        return self._is_tried and self._credit > _FIRST_CREDIT / 2

    def record(self, workers: int, seconds: float, cycles: float) -> None:
        if workers == 1 or self._solo_pace is None:
            self._solo_pace = seconds / cycles
            return
        self._credit = min(self._credit + cycles * self._solo_pace - seconds, _MOST_CREDIT)
        self._is_tried = self._credit >= 0
        if self._credit < 0:
            lost, self._credit = _FIRST_CREDIT - self._credit, _FIRST_CREDIT
            self._rest_until = time.perf_counter() + lost * _REST_PER_SECOND_LOST
