"""Blocking sources under `stream`, each in a thread of its own, so that the event loop goes on.

anyio's pool would hand each read to any of its threads. A generator may be tied to one, by a database connection or by
torch's `no_grad`.
"""

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any
from weakref import finalize

import anyio

from blockfold._io.backends import scheduler_for_threads

_END = object()


class WorkerThread:
    """A thread that runs functions in order. It starts with the first, and ends when it is finished or dropped."""

    def __init__(self) -> None:
        self.has_started = False
        self.is_busy = False  # It stays so after a wait that was cancelled, until that function returns.
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._end = finalize(self, self._jobs.put, None)

    async def run(self, function: Callable[[], Any]) -> Any:
        """Call the function in the thread, and return its result. Cancelling the wait does not stop the function."""
        done, schedule = anyio.Event(), scheduler_for_threads()
        result: Any = None
        failure: BaseException | None = None

        def job() -> None:
            nonlocal result, failure
            try:
                result = function()
            except BaseException as error:
                failure = error
            self.is_busy = False
            with suppress(RuntimeError):  # The event loop has ended meanwhile.
                schedule(done.set)

        if not self.has_started:
            self.has_started = True
            Thread(target=copy_context().run, args=(_work, self._jobs), name="blockfold", daemon=True).start()
        self.is_busy = True
        self._jobs.put(job)
        await done.wait()
        if failure:
            raise failure
        return result

    async def finish(self, clean_up: Callable[[], object]) -> None:
        """Run `clean_up` as the thread's last job. Wait for it, unless an earlier job still blocks the thread."""
        if self.is_busy or not self.has_started:
            self.finish_later(clean_up)
            return
        try:
            await self.run(clean_up)
        finally:
            self._end()

    def finish_later(self, clean_up: Callable[[], object]) -> None:
        """Queue `clean_up` as the thread's last job, without waiting. If no thread has started, call it at once."""
        if self.has_started:
            self._jobs.put(clean_up)
        else:
            clean_up()
        self._end()


def _work(jobs: SimpleQueue[Callable[[], object] | None]) -> None:
    """The body of a worker thread: run the queued jobs until None comes."""
    while job := jobs.get():
        job()
        del job  # It refers to the `WorkerThread`, which must be free to be dropped.


class ReadsInThread:
    """A blocking iterator as an async one. `owned` is closed in the same thread."""

    def __init__(self, reads: Iterator[Any], holder: Any, owned: list[Any], thread: WorkerThread) -> None:
        self._read = partial(next, reads, _END)
        self._holder = holder
        self._owned = owned
        self._thread = thread

    def __aiter__(self) -> "ReadsInThread":
        return self

    async def __anext__(self) -> Any:
        data = await self._thread.run(self._read)
        if data is _END:
            raise StopAsyncIteration
        return data

    async def aclose(self) -> None:
        if self._thread.is_busy:
            with suppress(Exception):
                _wake_reader(self._holder)
        await self._thread.finish(partial(close_all, self._owned))


def close_all(owned: list[Any]) -> None:
    """Close and remove each object in the list, and ignore what that raises."""
    while owned:
        with suppress(Exception):  # The answer, or the first error, matters more.
            owned.pop(0).close()


def _wake_reader(holder: Any) -> None:
    """Shut down a response's socket, so that a thread that is blocked in reading it returns."""
    if not hasattr(holder, "extensions"):  # boto3 and requests read through urllib3.
        (getattr(holder, "_raw_stream", None) or getattr(holder, "raw", holder)).shutdown()
    elif holder.http_version != "HTTP/2":  # Other responses would share the socket.
        holder.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)
