"""Where jobs run: in this process, in local ones, or on a Dask cluster.

Each is a pool of futures. This module imports nothing heavy, as a Dask scheduler loads it too.
"""

import gc
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cloudpickle

from abm_recourse.settings import InputError
from abm_recourse.user_objects import dumps

MAX_WORKERS = 256
_IDLE_SECONDS = 60  # local processes wait this long for the next study
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60
_YOUNG_OBJECTS = 20_000  # made between two collections during a job, where Python has 700
_ONE_AT_A_TIME = threading.Lock()  # thread limits hold for a whole process
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Failure:
    cause: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return cls(cause, "".join(traceback.format_exception(error)))


@contextmanager
def _collecting_late() -> Iterator[None]:
    """Let a small world die young.

    Its agents would otherwise grow old, and every few worlds set off a collection that goes through
    all the objects of torch and pandas, and takes longer than a run.
    """
    before = gc.get_threshold()
    if not (gc.isenabled() and 0 < before[0] < _YOUNG_OBJECTS):  # the user's, or another thread's
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.collect(1)
        gc.set_threshold(before[0])


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        with _collecting_late():
            return function(*arguments)
    except (Exception, SystemExit) as error:
        return Failure.of(error)


def _dumps(value: Any, modules: Iterable[str]) -> bytes:
    """The user's modules travel as code, so that no worker needs their files."""
    added = set(modules) - set(cloudpickle.list_registry_pickle_by_value())
    loaded = [sys.modules[name] for name in added if name in sys.modules]
    for module in loaded:
        cloudpickle.register_pickle_by_value(module)
    try:
        return dumps(value)
    finally:
        for module in loaded:
            cloudpickle.unregister_pickle_by_value(module)


@dataclass(frozen=True)
class _Sealed:
    """An object on its way from one job to the next, which opens when it is unpickled.

    Opening it in between would let cloudpickle replace the methods of the user's classes.
    """

    content: bytes

    def __reduce__(self) -> Any:
        return pickle.loads, (self.content,)


def _work(payload: bytes, source: str | None, modules: Iterable[str] = ()) -> Any:
    """A worker's side of a job. Gives bytes, a pickle in a list, or a Failure."""

    def work() -> bytes | list[bytes]:
        from abm_recourse.fingerprint import package_digest

        if source not in (None, package_digest()):
            raise InputError("a worker has another version of abm-recourse; install the same one")
        for name in set(modules) - {"__main__"}:  # an earlier study may have imported older code
            sys.modules.pop(name, None)
        function, *arguments = pickle.loads(payload)
        answer = function(*arguments)
        return answer if isinstance(answer, bytes) else [dumps(answer)]

    with _ONE_AT_A_TIME:
        return _attempt(work)


def was_lost(future: Future[Any]) -> bool:
    """Whether a job that has ended lost its worker. An error of its own would be its result."""
    return future.cancelled() or future.exception() is not None


class Pool:
    """Runs each job at once, in this process."""

    slots = 1  # how many jobs may be under way

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(_attempt(function, *arguments))
        return future

    def result(self, future: Future[Any]) -> Any:
        """A finished job's bytes or Failure. Any other answer is only for passing to a job.

        A worker's death also ends jobs that did not cause it. So one that `was_lost` is done again
        here, and fails only if it is lost again. Ask for it when no other is under way.
        """
        return future.result()

    def check(self, value: Any) -> None:
        """Refuse what cannot reach the workers."""

    def close(self) -> None:
        """Stop whatever is still under way."""


class _Elsewhere(Pool):
    def __init__(self, modules: Iterable[str]) -> None:
        self._modules = modules
        self._sent: dict[Future[Any], bytes] = {}

    def _send(self, payload: bytes) -> Future[Any]:
        raise NotImplementedError

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        payload = _dumps((function, *arguments), self._modules)
        future = self._send(payload)
        self._sent[future] = payload
        return future

    def result(self, future: Future[Any]) -> Any:
        if was_lost(future):
            payload = self._sent.pop(future)
            future = self._send(payload)
            self._sent[future] = payload
        try:
            answer = future.result()
        except Exception as error:
            cause = f"its worker was lost, perhaps for lack of memory ({type(error).__name__})"
            answer = Failure(cause, Failure.of(error).traceback)
        del self._sent[future]
        return _Sealed(*answer) if isinstance(answer, list) else answer

    def check(self, value: Any) -> None:
        if isinstance(failure := _attempt(_dumps, value, self._modules), Failure):
            problem = f"the scenario cannot be sent to other processes ({failure.cause})"
            raise InputError(f"{problem}. Run it with one worker.")


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the coordinator, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@lru_cache(maxsize=1)
def _executor(count: int) -> Any:
    """It serves later studies too, as its processes have done their imports.

    loky's own reusable executor would be shared with joblib, which a user's model may use.
    """
    from joblib.externals import loky

    one_thread = dict.fromkeys(_THREAD_LIMITS, "1")
    return loky.ProcessPoolExecutor(
        count, timeout=_IDLE_SECONDS, initializer=_follow, initargs=(os.getpid(),), env=one_thread
    )


class _Processes(_Elsewhere):
    def __init__(self, count: int, modules: Iterable[str]) -> None:
        super().__init__(modules)
        self.slots = count

    def _send(self, payload: bytes) -> Future[Any]:
        job = _work, payload, None, self._modules
        try:
            future: Future[Any] = _executor(self.slots).submit(*job)
        except RuntimeError:  # one of its processes has died, or it was shut down
            _executor.cache_clear()
            future = _executor(self.slots).submit(*job)
        return future

    def close(self) -> None:
        if not all(future.done() for future in self._sent):
            _executor(self.slots).shutdown(kill_workers=True)


class _Cluster(_Elsewhere):
    def __init__(self, address: str, modules: Iterable[str], source: str) -> None:
        super().__init__(modules)
        self._source = source
        try:
            from distributed import Client
        except ImportError:
            problem = "needs Dask: pip install 'abm-recourse[cluster]'"
            raise InputError(problem, "scheduler") from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"no Dask scheduler answers at {address}", "scheduler") from None
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            self._client.close()
            raise InputError(f"no worker has joined {address}", "scheduler") from None
        self._executor = self._client.get_executor(pure=False)

    @property
    def slots(self) -> int:  # type: ignore[override]
        """Asked each time, since workers come and go. A second job each hides the network."""
        return 2 * max(len(self._ask(self._client.nthreads)), 1)

    def _send(self, payload: bytes) -> Future[Any]:
        future: Future[Any] = self._ask(self._executor.submit, _work, payload, self._source)
        return future

    def _ask(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except Exception as error:  # its type depends on how far the client has got in closing
            raise ConnectionError("lost the Dask scheduler") from error

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


@contextmanager
def pool(workers: int, scheduler: str | None, modules: set[str], source: str) -> Iterator[Pool]:
    if type(workers) is not int or not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"should be from 1 to {MAX_WORKERS}, not {workers!r}", "workers")
    if scheduler is not None and workers > 1:
        raise InputError("workers and scheduler contradict each other; set one")
    if scheduler is not None:
        chosen: Pool = _Cluster(scheduler, modules, source)
    else:
        chosen = _Processes(workers, modules) if workers > 1 else Pool()
    try:
        yield chosen
    finally:
        chosen.close()
