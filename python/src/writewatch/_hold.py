"""Keeps a connection for one gated call. Whoever else shares it waits, and so never joins that call's transaction."""

import asyncio
import threading
from contextvars import ContextVar
from typing import Any

import psycopg

WAIT_SECONDS = 30

current_session: ContextVar[Any] = ContextVar("writewatch.session", default=None)


class Busy(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__(
            "the connection is held by a gated tool call. Use a pool for calls that run side by side, "
            "and start a tool's own threads with contextvars.copy_context().run"
        )


async def acquire(lock: Any) -> None:
    """Takes a thread's lock or a task's. A wait that may be for the waiter itself must have an end."""
    if isinstance(lock, asyncio.Lock):
        try:
            await (asyncio.wait_for(lock.acquire(), WAIT_SECONDS) if lock.locked() else lock.acquire())
        except asyncio.TimeoutError:
            raise Busy from None
    elif not lock.acquire(timeout=WAIT_SECONDS):
        raise Busy


class Hold:
    """Stands in for `connection.lock`, which psycopg takes around all that it sends."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._session = current_session.get()
        self._thread = threading.get_ident() if self._session.is_async else None
        lock = connection.lock
        self._outer: Any = lock._outer if isinstance(lock, Hold) else lock
        self._inner: Any = asyncio.Lock() if isinstance(self._outer, asyncio.Lock) else threading.Lock()
        self._taken: list[Any] = []

    async def take(self, marking_lock: Any) -> None:
        """`marking_lock` keeps it from coming between somebody's marker and their statement."""
        if isinstance(self._connection.lock, Hold):
            self._connection.lock._refuse_own_thread()
        try:
            for lock in filter(None, (marking_lock, self._outer)):
                await acquire(lock)
                self._taken.append(lock)
        except BaseException:
            self.release()
            raise
        self._connection.lock = self

    def release(self) -> None:
        if self._connection.lock is self:
            self._connection.lock = self._outer
        while self._taken:
            self._taken.pop().release()

    def is_mine(self) -> bool:
        return current_session.get() is self._session

    def _refuse_own_thread(self) -> None:
        """To block the event loop would be to block the holder."""
        if self._taken and self._thread == threading.get_ident() and not isinstance(self._outer, asyncio.Lock):
            raise Busy

    def __enter__(self) -> None:
        if self.is_mine():
            self._inner.acquire()
            return
        self._refuse_own_thread()
        if not self._outer.acquire(timeout=WAIT_SECONDS):
            raise Busy

    def __exit__(self, *_: object) -> None:
        (self._inner if self.is_mine() else self._outer).release()

    async def __aenter__(self) -> None:
        await (self._inner.acquire() if self.is_mine() else acquire(self._outer))

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()
